//! Who holds the memory.

use crate::allocations;
use crate::common::*;

const MIB: usize = 1 << 20;

fn line(label: &str) -> String {
    format!("{}:{} ", file!(), line_of(include_str!("out_of_memory.rs"), label))
}

#[test]
fn the_report_lists_live_lines_largest_first_and_the_program_goes_on() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let _small = mem::alloc_zeros::<u8>(stream, 3 * MIB).unwrap(); // @small
        let layer = || mem::alloc_zeros::<f32>(stream, 2 * MIB).unwrap(); // @layers
        let _layers = [layer(), layer(), layer()];
        drop(mem::alloc_zeros::<u8>(stream, 64 * MIB).unwrap()); // @freed
        let _reuses_the_address = stream.alloc_zeros::<u8>(64 * MIB).unwrap();
        let raw = mem::raw::malloc(5 * MIB).unwrap(); // @raw

        let error = mem::alloc_zeros::<f64>(stream, TOO_MUCH).unwrap_err();
        assert_eq!((error.kind(), error.is_fatal()), (ErrorKind::OutOfMemory, false));
        let report = whole(&error);
        assert_has(
            &report,
            &["512.00 TiB (70368744177664 × f64)", " free of ", "reserved by the pool", "not accounted for"],
        );
        let rows = [
            format!("24.00 MiB  {}(3 buffers)", line("layers")),
            format!("5.00 MiB  {}", line("raw")),
            format!("3.00 MiB  {}", line("small")),
        ];
        assert!(rows.map(|row| report.find(&row).expect(&report)).is_sorted(), "{report}");
        assert_lacks(&report, &[&line("freed")]);

        unsafe { mem::raw::free(raw) }.unwrap();
        let usage = mem::usage(stream).unwrap();
        assert_eq!(
            usage.holders().iter().map(|holder| (holder.bytes(), holder.count())).collect::<Vec<_>>(),
            [(24 * MIB, 3), (3 * MIB, 1)]
        );
        assert!(usage.unaccounted() >= 64 * MIB && usage.available() < usage.total());
        assert_has(usage.to_string(), &[&line("layers")]);
        mem::alloc_zeros::<f64>(stream, MIB).unwrap();
    });
}

#[test]
fn the_pools_idle_memory_is_shown() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        drop(unsafe { mem::alloc::<u8>(stream, 128 * MIB) }.unwrap());
        assert!(mem::usage(stream).unwrap().idle_in_pool() >= 128 * MIB);
    });
}

#[test]
fn host_memory_is_told_from_the_devices() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let _staging = mem::pinned::<u8>(stream, MIB).unwrap(); // @pinned
        let error = mem::pinned::<u8>(stream, TOO_MUCH).unwrap_err();
        assert_has(error.to_string(), &["of pinned host memory"]);
        assert_has(whole(&error), &[&line("pinned")]);
        assert_lacks(whole(&error), &[" free of "]);
        assert!(mem::usage(stream).unwrap().holders().is_empty());
    });
}

#[test]
fn too_much_managed_memory_and_the_other_device() {
    // Never on a real card, which this can hang.
    on_stand_in("", || {
        let (second, first) = (Gpu::at(1), Gpu::at(0));
        let _elsewhere = mem::alloc_zeros::<u8>(&first.stream, MIB).unwrap(); // @elsewhere
        let error = mem::managed::<u8>(&second.stream, TOO_MUCH).unwrap_err();
        assert_has(error.to_string(), &["of managed memory", "device 1"]);
        assert_lacks(whole(&error), &[&line("elsewhere")]);
    });
}

#[test]
fn a_checked_call_shows_the_size_that_it_asked_for() {
    #[gpu_checked]
    fn ask(gpu: &Gpu, way: usize) -> Result<()> {
        let size = || TOO_MUCH + way;
        match way {
            0 => unsafe { sys::cuMemAlloc_v2(&mut 0, size()) }.result()?,
            1 => unsafe { sys::cuMemAllocAsync(&mut 0, size(), gpu.stream.cu_stream()) }.result()?,
            2 => unsafe { rt::cudaMalloc(&mut null_mut(), size() as _) }.result()?,
            3 => drop(gpu.stream.alloc_zeros::<f32>(size())?),
            _ => drop(unsafe { gpu.stream.alloc::<[u8; 3]>(size()) }?),
        }
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        for (way, unit) in [" bytes", " bytes", " bytes", " × f32", " × [u8; 3]"].iter().enumerate() {
            assert_has(ask(&gpu, way).unwrap_err().to_string(), &[&format!("{}{unit}", TOO_MUCH + way), " free of "]);
        }
    });
}

#[test]
fn ensure_available_fails_early_with_the_report() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let _held = mem::alloc_zeros::<u8>(stream, MIB).unwrap(); // @held
        mem::ensure_available(stream, 0).and(mem::ensure_available(stream, MIB)).unwrap();
        let error = mem::ensure_available(stream, TOO_MUCH).unwrap_err();
        assert_eq!((error.kind(), error.location().line()), (ErrorKind::OutOfMemory, line!() - 1));
        assert_has(whole(&error), &["64.00 TiB", &line("held")]);
    });
}

#[test]
fn the_record_stays_bounded_over_a_million_allocations() {
    fn churn(stream: &Arc<CudaStream>, seed: u64) {
        stream.context().bind_to_thread().unwrap();
        let (mut random, mut live) = (fastrand::Rng::with_seed(seed), [0; 4]);
        for _ in 0..125_000 {
            // Sizes vary so that addresses do.
            let fresh = mem::raw::malloc(random.usize(1..8 * MIB)).unwrap();
            unsafe { mem::raw::free(std::mem::replace(&mut live[random.usize(..4)], fresh)) }.unwrap();
        }
        live.into_iter().for_each(|pointer| unsafe { mem::raw::free(pointer) }.unwrap());
    }
    on_stand_in("", || {
        let stream = &Gpu::open().stream;
        let growth = allocations::growth(|| {
            std::thread::scope(|scope| (0..8).for_each(|seed| drop(scope.spawn(move || churn(stream, seed)))))
        });
        // To keep an entry for each would take 100 MB.
        assert!(growth < 4 << 20, "{growth} bytes");
        assert!(mem::usage(stream).unwrap().holders().is_empty());
    });
}
