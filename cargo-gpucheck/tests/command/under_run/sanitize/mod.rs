//! Programs in C under `sanitize`. The stand-in runs the source of its kernel.

mod bounds;
mod freed;
mod full_card;
mod many_streams;
mod options;
mod poison;
mod races;
mod unchanged;

use super::c_programs::build_c_with;
use super::*;

pub const PRELUDES: &str = concat!(include_str!("prelude.c"), include_str!("races/prelude.c"));

/// The body's first line is line 3 of `program.c`. It has a context, and a `stream` that does not block.
fn prepared(options: &[&str], body: &str) -> (Place, Command) {
    let place = Place::new();
    build_c_with(&place, PRELUDES, &format!("start(); stream = new_stream(); {body}"));
    // The warps of this dump have no parameters, so it fits any launch of `store`.
    std::fs::write(place.path().join("made"), Dump::of(WITH_LINES, "store").faulted_at(0).bytes()).unwrap();
    let mut command = place.command("sanitize", options);
    command.arg("./program");
    (place, command)
}

fn sanitize(options: &[&str], body: &str) -> Ran {
    let (_place, mut command) = prepared(options, body);
    Ran::of(&mut command)
}

impl Ran {
    /// The first line of each report, less the summary.
    fn titles(&self) -> Vec<&str> {
        let titles = self.stderr.lines().filter_map(|line| line.strip_prefix("gpucheck: "));
        titles.filter(|title| !title.contains(" launch") || !title.contains(" buffer")).collect()
    }

    #[track_caller]
    fn assert_found(&self, status: i32, titles: &[&str]) -> &str {
        assert_eq!((self.status.code(), &*self.titles()), (Some(status), titles), "{}", self.stderr);
        &self.stderr
    }

    /// Gives the summary.
    #[track_caller]
    fn assert_nothing_found(&self) -> &str {
        assert!(
            self.stderr.starts_with("gpucheck: no errors in ") && self.stderr.lines().count() == 1,
            "{}",
            self.stderr
        );
        self.assert_found(0, &[])
    }

    /// For a right program that has called `print_memory` twice.
    #[track_caller]
    fn assert_flat(&self) {
        self.assert_nothing_found();
        let kibibytes: Vec<u64> = self.stdout.lines().map(|line| line.parse().unwrap()).collect();
        let [program_early, command_early, program_late, command_late] = kibibytes[..] else { panic!("{kibibytes:?}") };
        assert!(program_late < program_early + 2048 && command_late < command_early + 4096, "{kibibytes:?}");
    }
}

#[test]
fn the_ptx_is_that_of_the_kernels_source() {
    let folder = support::scratch::repository().join("cargo-gpucheck/interposer/sanitizer");
    let sum = Ran::of(Command::new("cksum").stdin(std::fs::File::open(folder.join("check.cu")).unwrap())).stdout;
    let ptx = std::fs::read_to_string(folder.join("check.ptx")).unwrap();
    assert!(ptx.starts_with(&format!("// From check.cu, whose cksum is {sum}")), "run scripts/build-ptx");
}
