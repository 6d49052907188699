//! Launches of kernels, and replays of graphs.

use crate::call::{Call, Request};
use crate::driver::{self, Handle, OUT_OF_MEMORY, SUCCESS, Status};
use crate::holds;
use crate::kernels::{Given, Layout};
use crate::protocol::record::{KernelCall, Record, Shape, Step};
use crate::sanitizer::{Work, words_of};
use std::ffi::c_void;

/// `CUlaunchConfig`
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct Attribute {
    kind: u32,
    value: [u64; 8],
}

entry_points! {
    fn cuLaunchKernel | cuLaunchKernel_ptsz(
        kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, _shared_bytes: u32,
        stream: Handle, arguments: *const *const u8, extra: *const *const c_void,
    ) => |call| {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z] };
        launch(call, stream, Given { kernel, shape, arguments, extra })
    };
    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, _shared_bytes: u32,
        stream: Handle, arguments: *const *const u8,
    ) => |call| {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z] };
        launch(call, stream, Given { kernel, shape, arguments, extra: std::ptr::null() })
    };
    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        config: *const Config, kernel: Handle, arguments: *const *const u8, extra: *const *const c_void,
    ) => |call| match config.as_ref() {
        Some(config @ &Config { grid, block, stream, .. }) => {
            let status = launch(call, stream, Given { kernel, shape: Shape { grid, block }, arguments, extra });
            if status == SUCCESS && call.tells_order() {
                tell_of_events(call, config);
            }
            status
        }
        None => call.make(),
    };
    fn cuGraphLaunch | cuGraphLaunch_ptsz(executable: Handle, stream: Handle) => |call| replay(call, executable, stream);
}

/// # Safety
///
/// It is the launch that the call gives to the driver.
unsafe fn launch(call: &Call<'_>, stream: Handle, given: Given) -> Status {
    let stream = call.stream(stream);
    let is_captured = call.is_captured(stream);
    let mut words = Vec::new();
    let position = call.with_stack(|stack| {
        let write = |kernel_call: KernelCall<'_>, layout: &Layout| {
            if call.process.sanitizer.is_some() {
                words = words_of(kernel_call.parameters, layout);
            }
            match is_captured {
                true => call.write(Record::NodeMade { call: kernel_call, stack }),
                false => call.write(Record::Launch { stream, call: kernel_call, stack }),
            }
        };
        // SAFETY: the caller's promise.
        call.wait(|| unsafe { call.process.kernels.read(given, &call.process.writer, write) })
    });
    if is_captured {
        return call.make();
    }
    enqueue(call, &Work { stream, position, code: given.kernel, words: &words })
}

/// # Safety
///
/// The driver has accepted the launch.
unsafe fn tell_of_events(call: &Call<'_>, config: &Config) {
    /// The programmatic event, and the one for the launch's completion.
    const WITH_EVENT: [u32; 2] = [7, 12];
    for index in 0..config.attribute_count as usize {
        // SAFETY: the list has that many, and these kinds have their event first.
        unsafe {
            let attribute = config.attributes.add(index);
            if WITH_EVENT.contains(&(*attribute).kind) {
                call.tell_order(Step::RecordedUnseen { event: (*attribute).value[0] });
            }
        }
    }
}

fn replay(call: &Call<'_>, executable: Handle, stream: Handle) -> Status {
    let stream = call.stream(stream);
    if call.is_captured(stream) {
        return call.make();
    }
    let position = call.with_stack(|stack| call.write(Record::Replay { stream, executable, stack }));
    let words = call.process.sanitizer.as_ref().map(|sanitizer| sanitizer.words_in(executable)).unwrap_or_default();
    enqueue(call, &Work { stream, position, code: executable, words: &words })
}

fn enqueue(call: &Call<'_>, work: &Work<'_>) -> Status {
    let Work { stream, position, .. } = *work;
    holds::before_kernel(call.process);
    let status = match &call.process.sanitizer {
        Some(sanitizer) => match call.wait(|| sanitizer.around_launch(work, &call.process.writer, call.real)) {
            OUT_OF_MEMORY => call.retry_or_tell(Request::default()),
            status => status,
        },
        None => call.make(),
    };
    if status == SUCCESS {
        call.mark(stream, position + 1);
    } else if !driver::is_fault(status) {
        // Under `CUDA_LAUNCH_BLOCKING=1` a launch returns its own kernel's fault, and so has been enqueued.
        call.write(Record::Refused { stream, position });
    }
    status
}
