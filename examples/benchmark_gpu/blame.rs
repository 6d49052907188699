use gpucheck::cudarc::driver::PushKernelArg;
use gpucheck::{Result, gpu_check};
use std::process::Command;
use support::driver::{self, Driver};
use support::{BAD_ADDRESS, Gpu, ONE_THREAD};

const RUNS: u64 = 100;
const AT_ONCE: u64 = 4;
const LAUNCHES: usize = 1000;

type Site = (u32, fn(&Gpu, u64) -> Result<()>);

macro_rules! site {
    () => {
        (line!(), |gpu, target| {
            gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&1u32).launch(ONE_THREAD) })
                .map(drop)
        })
    };
}

#[rustfmt::skip]
const SITES: [Site; 12] = [
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
    site!(),
];

/// Exits with 0 if the report is right.
pub fn plant_one_fault(seed: u64) {
    let (gpu, mut random) = (Gpu::open(), fastrand::Rng::with_seed(seed));
    let order: Vec<Site> = (0..LAUNCHES).map(|_| SITES[random.usize(..SITES.len())]).collect();
    let (bad, mut accepted) = (random.usize(..LAUNCHES), 0);
    let launched = order.iter().try_for_each(|site| {
        site.1(&gpu, if accepted == bad { BAD_ADDRESS } else { gpu.good_address }).map(|()| accepted += 1)
    });
    let error = launched.and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();

    let (culprit, line) = (format!("{}:{}:", file!(), order[bad].0), error.to_string());
    let is_right = if cfg!(feature = "sync-check") {
        accepted == bad && line.contains(&culprit) && line.contains(": caused by this launch")
    } else if cfg!(feature = "breadcrumbs") {
        let age = match accepted - 1 - bad {
            0 => "the latest launch".into(),
            since => format!(", {since} launch"),
        };
        line.contains(&format!("; caused by the launch at {culprit}")) && line.contains(&age)
    } else {
        format!("{error:?}").contains(&format!("× {culprit}"))
    };
    assert!(is_right, "launch {bad} at {culprit} faulted, and {accepted} were accepted:\n{error:?}");
}

pub fn count_right_answers(driver: Driver) {
    let is_right = |seed: &u64| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.arg(seed.to_string()).env(driver::VARIABLE, if driver == Driver::Real { "real" } else { "stand-in" });
        let output = child.output().unwrap();
        if !output.status.success() {
            eprintln!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        }
        output.status.success()
    };
    let right: usize = std::thread::scope(|scope| {
        let share = |first| scope.spawn(move || (first..RUNS).step_by(AT_ONCE as usize).filter(is_right).count());
        (0..AT_ONCE).map(share).collect::<Vec<_>>().into_iter().map(|share| share.join().unwrap()).sum()
    });
    println!("one bad launch among {LAUNCHES} from {} sites: right in {right} of {RUNS} runs", SITES.len());
}
