//! The `GPUCHECK` variable.

use crate::common::*;
use support::driver::{self, calls};

#[gpu_checked]
fn store(gpu: &Gpu, target: u64) -> Result<()> {
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&1u32).launch(ONE_THREAD) }?; // @store
    Ok(())
}

#[test]
fn breadcrumbs_names_the_launch_in_any_build() {
    let stderr = Isolated::default().env("GPUCHECK", " BreadCrumbs ").run(|| {
        let gpu = Gpu::open();
        let error = store(&gpu, BAD_ADDRESS).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert_has(whole(&error), &["caused by", &place!("settings.rs", "store"), "store"]);
    });
    assert_eq!(stderr, "");
}

#[test]
fn no_word_adds_a_sync_or_turns_a_check_off_and_bad_ones_get_one_message() {
    let words = "sync-check,off,breadcrumbs,watchdog=100,sync-timeout=9";
    let stderr = Isolated::default().env(driver::VARIABLE, "stand-in").env("GPUCHECK", words).run(|| {
        let gpu = Gpu::open();
        let made = calls(|| (0..3).for_each(|_| store(&gpu, gpu.good_address).unwrap()));
        let count = |word| made.iter().filter(|name| name.contains(word)).count();
        let expected = if SYNC_CHECK { (6, 0) } else { (0, 3) };
        assert_eq!((count("Query") + count("Synchronize"), count("WriteValue")), expected);
        assert!(gpu_check!(gpu.stream.alloc_zeros::<u8>(TOO_MUCH)).is_err());
    });
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert_has(stderr, &["`sync-check` (that is a cargo feature", "`off` (unknown)", "`watchdog=SECONDS`"]);
}

#[test]
fn the_innermost_launchers_rank_is_shown() {
    for (variables, rank) in [
        (&[("RANK", "5")][..], 5),
        (&[("RANK", "5"), ("SLURM_PROCID", "1")], 5),
        (&[("RANK", "5"), ("PMI_RANK", "1")], 1),
        (&[("RANK", "5"), ("PMI_RANK", "1"), ("TORCHELASTIC_RUN_ID", "none")], 5),
    ] {
        let job = variables.iter().fold(Isolated::default(), |job, &(name, value)| job.env(name, value));
        let stderr = job.run(|| eprintln!("{:?}", gpu_check!(INVALID).unwrap_err()));
        assert_has(stderr, &[&format!(", rank {rank}\n")]);
    }
}
