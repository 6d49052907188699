//! Launches. A kernel is found by name, and does on the host what its PTX does.

use crate::memory::Memory;
use crate::modules::Kernel;
use crate::nodes::KernelNode;
use crate::queue::Step;
use crate::{Gpu, Handle, INVALID_VALUE, Outcome, refuse};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

type Body = Box<dyn Fn() -> Step + Send + Sync>;

struct Arguments(*const *const u8);

impl Arguments {
    unsafe fn get<T: Copy>(&self, index: usize) -> T {
        self.0.add(index).read().cast::<T>().read()
    }
}

unsafe fn elements<'a, T>(address: usize, len: usize) -> &'a mut [T] {
    if len == 0 { &mut [] } else { std::slice::from_raw_parts_mut(address as *mut T, len) }
}

/// A card has one NaN, whatever went in.
fn as_on_a_card(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(0x7fff_ffff) } else { value }
}

/// The work, which faults instead if one of these buffers of `len` elements is not there.
fn touching<T>(memory: &Memory, buffers: &[usize], len: usize, work: impl Fn() + Send + Sync + 'static) -> Body {
    let fault = buffers.iter().find_map(|&address| match () {
        () if !memory.holds(address, len * size_of::<T>()) => Some(700),
        () => (!address.is_multiple_of(align_of::<T>())).then_some(716),
    });
    Box::new(move || {
        fault.map_or_else(
            || {
                work();
                Step::Done
            },
            Step::Fault,
        )
    })
}

unsafe fn body(name: &CStr, memory: &Memory, arguments: &Arguments, grid: [u32; 3], block_width: u32) -> Body {
    unsafe extern "C" {
        static job_bytes: usize;
        fn run_check(job: *const u64, columns: u32, rows: u32);
    }
    let threads = grid[0] as usize * block_width as usize;
    match name.to_bytes() {
        b"gpucheck_check" => {
            let job = std::slice::from_raw_parts(arguments.0.read().cast::<u64>(), job_bytes / 8).to_vec();
            Box::new(move || {
                run_check(job.as_ptr(), grid[0], grid[1]);
                Step::Done
            })
        }
        // Its loop would keep every other thread out of this driver.
        b"gpucheck_wait" => {
            let [.., progress, ready_at] = arguments.get::<[u64; 5]>(0);
            let start = OnceLock::new();
            Box::new(move || {
                let has_given_up = start.get_or_init(Instant::now).elapsed() > Duration::from_secs(1);
                Step::done_when(has_given_up || AtomicU64::from_ptr(progress as *mut u64).load(SeqCst) >= ready_at)
            })
        }
        // It copies a word, from the address in the first word of a table to that in the second.
        b"follow" => {
            let [from, to] = *(arguments.get::<usize>(0) as *const [usize; 2]);
            touching::<u32>(memory, &[from, to], 1, move || elements::<u32>(to, 1)[0] = elements(from, 1)[0])
        }
        b"asserts" => Box::new(|| Step::Fault(710)),
        b"relax" => Box::new(|| Step::Blocked),
        b"nop" | b"idle" | b"bounded" | b"tile" => Box::new(|| Step::Done),
        b"trap" | b"_ZN6solver4trapIfEEvv" => Box::new(|| Step::Fault(719)),
        b"store" => {
            let (target, value): (usize, u32) = (arguments.get(0), arguments.get(1));
            touching::<u32>(memory, &[target], 1, move || elements(target, 1)[0] = value)
        }
        b"wait_for" => {
            let flag: usize = arguments.get(0);
            Box::new(move || Step::done_when(AtomicU32::from_ptr(flag as *mut u32).load(SeqCst) != 0))
        }
        b"saxpy" => {
            let (a, x, y, len): (f32, usize, usize, usize) =
                (arguments.get(0), arguments.get(1), arguments.get(2), threads.min(arguments.get(3)));
            touching::<f32>(memory, &[x, y], len, move || {
                elements::<f32>(y, len)
                    .iter_mut()
                    .zip(elements::<f32>(x, len))
                    .for_each(|(y, x)| *y = as_on_a_card(a.mul_add(*x, *y)));
            })
        }
        b"blend" => {
            let (from, to, channels): (usize, usize, u32) = (arguments.get(0), arguments.get(1), arguments.get(2));
            touching::<u32>(memory, &[from, to], threads, move || {
                let bytes = elements::<u8>(to, 4 * threads).iter_mut().zip(elements::<u8>(from, 4 * threads));
                for ((to, from), mask) in bytes.zip(channels.to_le_bytes().iter().cycle()) {
                    *to = to.wrapping_add((*from | 1) & mask);
                }
            })
        }
        b"initial_profile" => {
            let (u, n): (usize, usize) = (arguments.get(0), arguments.get(1));
            touching::<f64>(memory, &[u], n, move || {
                elements(u, n)
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, u)| *u = (std::f64::consts::PI * i as f64 / (n - 1) as f64).sin());
            })
        }
        b"diffuse" => {
            let (u, next, n, r): (usize, usize, usize, f64) =
                (arguments.get(0), arguments.get(1), arguments.get(2), arguments.get(3));
            touching::<f64>(memory, &[u, next], n, move || {
                let around = elements::<f64>(u, n).windows(3);
                elements(next, n)[1..]
                    .iter_mut()
                    .zip(around)
                    .for_each(|(next, u)| *next = u[1] + r * (u[0] - 2.0 * u[1] + u[2]));
            })
        }
        b"cool_ends" => {
            let (u, n): (usize, usize) = (arguments.get(0), arguments.get(1));
            touching::<f64>(memory, &[u], n, move || (elements(u, n)[0], elements(u, n)[n - 1]) = (0.0, 0.0))
        }
        _ => panic!("the stand-in has no kernel {name:?}"),
    }
}

/// While a kernel that fills the card waits, no other kernel starts.
fn when_it_has_room(work: Body, threads: usize) -> impl Fn() -> Step + Send + Sync {
    const THREADS_ON_A_CARD: usize = 132 * 2048;
    static LAUNCHES: AtomicUsize = AtomicUsize::new(1);
    /// The launch that fills the card, or 0.
    static OCCUPANT: AtomicUsize = AtomicUsize::new(0);
    let this = LAUNCHES.fetch_add(1, SeqCst);
    move || {
        if ![0, this].contains(&OCCUPANT.load(SeqCst)) {
            return Step::Blocked;
        }
        let step = work();
        let stays = threads >= THREADS_ON_A_CARD && matches!(step, Step::Blocked);
        OCCUPANT.store(if stays { this } else { 0 }, SeqCst);
        step
    }
}

#[repr(C)]
pub struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: Handle,
}

impl Gpu {
    unsafe fn launch_kernel(
        &mut self,
        config: &LaunchConfig,
        function: Handle,
        arguments: *const *const u8,
        extra: *const usize,
    ) -> Outcome {
        let LaunchConfig { grid, block: [x, y, z], shared, stream } = *config;
        let stream = self.stream(stream)?;
        let &Kernel { name, most_threads, most_dynamic_shared_bytes: most_shared, .. } =
            self.modules.kernel(function)?;
        if grid.contains(&0) || x * y * z == 0 {
            return refuse(
                INVALID_VALUE,
                format!("{} Dimension X must be nonzero", if grid.contains(&0) { "Grid" } else { "Block" }),
            );
        }
        if x * y * z > 1024 {
            return refuse(
                INVALID_VALUE,
                format!(
                    "One or more of block dimensions of ({x},{y},{z}) exceeds correspsonding maximum value of (1024,1024,64)"
                ),
            );
        }
        if x * y * z > most_threads || z > 64 || grid[1].max(grid[2]) > 65535 {
            return Err(INVALID_VALUE.into());
        }
        if shared > most_shared {
            let reason = format!(
                "Requested dynamic shared memory size of {shared} bytes exceeds maximum dynamic shared memory size of {most_shared} bytes"
            );
            return refuse(INVALID_VALUE, reason);
        }
        let layout = self.modules.kernel(function)?.parameters.clone();
        // Packed arguments come behind their key, which callers put first.
        let packed = (arguments.is_null() && !extra.is_null()).then(|| extra.add(1).read() as *const u8);
        let places: Option<Vec<_>> = packed.map(|packed| layout.iter().map(|bytes| packed.add(bytes.start)).collect());
        let arguments = places.as_ref().map_or(arguments, Vec::as_ptr);
        let work = body(name, &self.memory, &Arguments(arguments), grid, x);
        self.launch(stream, when_it_has_room(work, grid[0] as usize * x as usize))?;
        if let Some(capture) = self.captures.of(stream) {
            capture.describe_last_node(KernelNode::new(function, grid, [x, y, z], &layout, arguments));
        }
        Ok(())
    }
}

entry_points! {
    fn cuLaunchKernel(gpu, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: Handle, arguments: *const *const u8, extra: *const usize) {
        gpu.launch_kernel(&LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared, stream }, function, arguments, extra)?;
    }
    fn cuLaunchKernelEx(gpu, config: *const LaunchConfig, function: Handle, arguments: *const *const u8, extra: *const usize) {
        gpu.launch_kernel(&*config, function, arguments, extra)?;
    }
}
