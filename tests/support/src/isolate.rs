//! Runs a test in a process of its own. A fatal fault ends a process's use of the GPU, and the
//! reporter and its counts are process-wide.

use crate::driver::{self, Driver};
use std::ffi::OsString;
use std::fs::File;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

const IS_CHILD: &str = "GPUCHECK_TEST_CHILD";
/// The last thing that a child prints, so that a test which never ran cannot pass.
const FINISHED: &str = "<the isolated test finished>";
const HUNG_AFTER: Duration = Duration::from_secs(240);

#[derive(Default)]
pub struct Isolated {
    variables: Vec<(&'static str, OsString)>,
    has_no_driver: bool,
    has_no_device: bool,
    has_hip: bool,
    needs_whole_card: bool,
    may_die: bool,
}

/// On whichever driver `GPUCHECK_DRIVER` names. Gives what the test wrote to stderr.
pub fn isolated(test: impl FnOnce()) -> String {
    Isolated::default().run(test)
}

/// For what needs two devices, the record of calls, or one of the stand-in's `options`.
pub fn on_stand_in(options: &'static str, test: impl FnOnce()) -> String {
    Isolated::default().env(driver::VARIABLE, "stand-in").env("GPUCHECK_STAND_IN", options).run(test)
}

/// In a process that has HIP's stand-in, and no CUDA.
pub fn on_hip(options: &'static str, test: impl FnOnce()) -> String {
    Isolated::default().without_driver().with_hip().env("GPUCHECK_STAND_IN", options).run(test)
}

impl Isolated {
    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Loads nothing, and hides any real device.
    pub fn without_driver(self) -> Self {
        Self { has_no_driver: true, ..self.env("CUDA_VISIBLE_DEVICES", "") }
    }

    pub fn without_device(self) -> Self {
        Self { has_no_device: true, ..self.env("CUDA_VISIBLE_DEVICES", "").env("GPUCHECK_STAND_IN", "no-device") }
    }

    /// Loads HIP's stand-in.
    pub fn with_hip(self) -> Self {
        Self { has_hip: true, ..self }
    }

    /// Has cudarc find cuBLAS and cuRAND, where the driver is the stand-in.
    pub fn with_math_libraries(self) -> Self {
        if driver::requested() == Some(Driver::Real) {
            return self;
        }
        let library = driver::built_file("libstand_in_math.so").canonicalize().unwrap();
        let folder = library.with_file_name("stand-in-math");
        std::fs::create_dir_all(&folder).unwrap();
        for name in ["libcublas.so", "libcurand.so"] {
            // Another test may have made it.
            let _ = std::os::unix::fs::symlink(&library, folder.join(name));
        }
        self.env("LD_LIBRARY_PATH", folder)
    }

    /// Keeps other tests off a real card, so that its free memory holds still.
    pub fn alone_on_the_card(self) -> Self {
        Self { needs_whole_card: true, ..self }
    }

    pub fn run(self, test: impl FnOnce()) -> String {
        String::from_utf8_lossy(&self.spawn(test).stderr).into_owned()
    }

    /// For a test that is meant to end its process.
    pub fn run_to_its_death(self, test: impl FnOnce()) -> Output {
        Self { may_die: true, ..self }.spawn(test)
    }

    fn spawn<Test: FnOnce()>(self, test: Test) -> Output {
        let driver = driver::requested().unwrap_or(Driver::StandIn);
        if std::env::var_os(IS_CHILD).is_some() {
            std::thread::spawn(|| {
                std::thread::sleep(HUNG_AFTER);
                eprintln!("the test hangs");
                std::process::abort();
            });
            if !(self.has_no_driver || (self.has_no_device && driver == Driver::Real)) {
                driver::load(driver);
            }
            if self.has_hip {
                crate::hip::load();
            }
            test();
            println!("{FINISHED}");
            std::process::exit(0);
        }
        let _turn = take_turn(self.needs_whole_card);
        // The closure's type is named after the test that it stands in.
        let name = std::any::type_name::<Test>().split_once("::").unwrap().1.replace("::{{closure}}", "");
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", &name, "--nocapture", "--include-ignored"]).stdin(Stdio::null());
        let output = child.env(IS_CHILD, "1").env("RUST_BACKTRACE", "0").envs(self.variables).output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(
            self.may_die || (output.status.success() && stdout.contains(FINISHED)),
            "{name}: {}\n{stdout}\n{stderr}",
            output.status
        );
        output
    }
}

/// Shares a real card with other tests, or waits to have it alone.
pub fn take_turn(needs_whole_card: bool) -> Option<File> {
    driver::requested().filter(|&driver| driver == Driver::Real)?;
    let file = File::create(std::env::temp_dir().join("gpucheck-tests.lock")).unwrap();
    if needs_whole_card { file.lock() } else { file.lock_shared() }.unwrap();
    Some(file)
}
