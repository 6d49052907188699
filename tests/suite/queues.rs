//! Marks take places in a stream's queue, which a program may need before it lets that stream go on.

use crate::common::*;

/// With this value the queues have their ordinary length, as in a plugin or on an older driver.
const LEFT_AS_THEY_ARE: (&str, &str) = ("CUDA_SCALE_LAUNCH_QUEUES", "1x");

#[gpu_checked(no_sync)]
fn launch(gpu: &Gpu, count: usize, bad: Option<usize>) -> Result<()> {
    for index in 0..count {
        let target = if Some(index) == bad { BAD_ADDRESS } else { gpu.good_address };
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&1u32).launch(ONE_THREAD) }?;
    }
    Ok(())
}

/// Gives the outcome of launches that stand behind a wait for this thread, which gpucheck does not see.
fn behind_the_host(count: usize, bad: Option<usize>) -> Result<()> {
    let (gpu, flag) = (Gpu::open(), Flag::new());
    launch(&gpu, 1, None)?;
    flag.hold(&gpu.stream);
    launch(&gpu, count, bad)?;
    flag.raise();
    gpu_check!(gpu.stream.synchronize())
}

fn with_marks() -> Isolated {
    Isolated::default().env("GPUCHECK", "breadcrumbs")
}

#[test]
fn a_program_keeps_all_the_room_that_it_has_without_marks_and_blame_stays_exact() {
    with_marks().run(|| {
        let error = behind_the_host(1000, Some(900)).unwrap_err();
        assert!(SYNC_CHECK || (error.culprit().is_some() && error.to_string().contains("99 launches ago")), "{error}");
    });
}

#[test]
fn in_an_ordinary_queue_marks_give_way_when_the_stream_stands_still() {
    with_marks().env(LEFT_AS_THEY_ARE.0, LEFT_AS_THEY_ARE.1).run(|| {
        assert!(!behind_the_host(700, Some(600)).unwrap_err().suspects().is_empty());
    });
}

#[test]
fn in_an_ordinary_queue_that_advances_every_launch_is_marked() {
    with_marks().env(LEFT_AS_THEY_ARE.0, LEFT_AS_THEY_ARE.1).run(|| {
        let (gpu, flag) = (Gpu::open(), Flag::new());
        launch(&gpu, 1, None).unwrap();
        flag.hold(&gpu.stream);
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            flag.raise();
        });
        let error = launch(&gpu, 1000, Some(600)).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert!(SYNC_CHECK || error.culprit().is_some(), "{error:?}");
    });
}
