//! The options, the status and what is kept.

use super::*;

const OVERRUN: &str = "STORE(ALLOCATE(1000) + 1000, 1);";

#[test]
fn the_alignment_decides_how_small_an_overrun_faults() {
    assert_has(&sanitize(&["--align", "4"], OVERRUN).report_of_abort(), &["an illegal address"]);
    sanitize(&["--align", "256"], "for (int bytes = 1; bytes < 600; bytes += 50) EXPECT(ALLOCATE(bytes) % 256 == 0);")
        .assert_nothing_found();
    sanitize(&[], "EXPECT(ALLOCATE(1001) % 16 == 0 && ALLOCATE(1024) % 1024 == 0);").assert_nothing_found();
}

#[test]
fn under_underruns_a_read_before_the_start_faults_and_the_end_has_a_canary() {
    assert_has(
        &sanitize(&["--underruns"], "SAXPY(1, ZEROS(64) - 4, ZEROS(64), 1);").report_of_abort(),
        &["an illegal address"],
    );
    let ran = sanitize(&["--underruns"], "STORE(ALLOCATE(1024) + 1024, 1);");
    assert!(!ran.assert_found(1, &["kernel `store` wrote past the end of a buffer"]).contains("--align"));
}

#[test]
fn an_ipc_handle_gets_its_cure_and_the_cure_works() {
    let body = "address out = ALLOCATE(64);\nif (cuIpcGetMemHandle(host, out)) return 3; EXPECT(*(address*)host == out); STORE(out + 64, 1);";
    let ran = sanitize(&[], body);
    let title = "warning: `cuIpcGetMemHandle` cannot share a buffer that `sanitize` has placed";
    assert_has(ran.assert_found(3, &[title]), &["call    program.c:4", "`--no-guards`"]);
    sanitize(&["--no-guards"], body).assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
}

#[test]
fn a_texture_gets_its_cure_and_the_cure_works() {
    let body =
        "int cuTexObjectCreate(handle*, void*, void*, void*); address linear[18] = {2, ALLOCATE(1000)}; handle texture;
        if (cuTexObjectCreate(&texture, linear, host, 0)) return 3;";
    let title = "warning: `cuTexObjectCreate` needs a buffer that is aligned to more than `sanitize` gives it";
    assert_has(sanitize(&[], body).assert_found(3, &[title]), &["call    program.c:4", "`--align 512`"]);
    sanitize(&["--align=512"], body).assert_nothing_found();
}

#[test]
fn a_card_that_cannot_map_gets_canaries() {
    let (_place, mut command) = prepared(&[], "STORE(ALLOCATE(1024) + 1024, 1);");
    let ran = Ran::of(command.env("GPUCHECK_STAND_IN", "no-mappings"));
    assert_has(
        ran.assert_found(1, &["kernel `store` wrote past the end of a buffer"]),
        &["2 buffers; 2 had canaries alone"],
    );
}

#[test]
fn a_warning_fails_the_run_only_when_asked() {
    let body = "SAXPY(1, FROM_POOL(64), ZEROS(64), 16);";
    assert_eq!(sanitize(&[], body).status.code(), Some(0));
    assert_eq!(sanitize(&["--deny-warnings"], body).status.code(), Some(1));
    sanitize(&["--deny-warnings"], "ZEROS(64);").assert_nothing_found();
}

#[test]
fn the_programs_own_failure_keeps_its_status_and_an_ignored_kernel_costs_none() {
    assert_eq!(sanitize(&[], &format!("{OVERRUN} return 7;")).status.code(), Some(7));
    sanitize(&["--ignore", "store"], OVERRUN).assert_nothing_found();
    assert_eq!(sanitize(&["--ignore", "stor"], OVERRUN).status.code(), Some(1));
}

#[test]
fn a_program_with_no_cuda_call_is_not_called_clean() {
    let ran = Ran::of(&mut Place::new().command("sanitize", &["true"]));
    assert!(ran.status.success() && ran.stderr.contains("no CUDA call was seen") && !ran.stderr.contains("no errors"));
}

#[test]
fn findings_are_written_and_kept_with_their_counts() {
    let body = "address out = ALLOCATE(1000); for (int step = 0; step < 3; step++) STORE(out + 1000, 1);";
    let (place, mut command) = prepared(&["--keep", "--json", "findings.json"], body);
    Ran::of(&mut command);
    let finding: serde_json::Value =
        serde_json::from_slice(&std::fs::read(place.path().join("findings.json")).unwrap()).unwrap();
    assert_eq!(
        ["kind", "level", "call", "file"].map(|field| &finding[field]),
        ["out-of-bounds", "error", "store", "program.c"]
    );
    let later = Ran::of(place.command("explain", &[]).arg(&place.left()[0])).stdout;
    assert_eq!(finding["rendered"], later);
    assert_has(&later, &["count   3 times"]);
}

#[test]
fn it_works_as_a_runner_inside_run_and_a_plain_run_inside_it_changes_nothing() {
    let inner = env!("CARGO_BIN_EXE_cargo-gpucheck");
    let (place, _) = prepared(&[], OVERRUN);
    for (outer, subcommand) in [("run", "sanitize"), ("sanitize", "run")] {
        let ran = Ran::of(&mut place.command(outer, &[inner, subcommand, "./program"]));
        ran.assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
    }
}

#[test]
fn bad_options_are_refused_before_the_program_starts() {
    for (options, cause) in [
        ("--align=3", "power of two"),
        ("--align=0", "power of two"),
        ("--align=-16", "power of two"),
        ("--ignore=", "kernel's name"),
        ("--only=streams --align=4", "belong to the memory check"),
        ("--only=streams --underruns", "belong to the memory check"),
        ("--only=streams --nan", "belong to the memory check"),
    ] {
        let ran = Ran::of(Place::new().command("sanitize", &[]).args(options.split(' ')).args(["echo", "started"]));
        assert_eq!((ran.status.code(), &*ran.stdout), (Some(2), ""));
        assert_has(&ran.stderr, &[cause]);
    }
}

#[test]
fn a_run_with_options_does_not_turn_the_checks_off_and_a_runner_adds_to_its_file() {
    let (place, _) = prepared(&[], OVERRUN);
    let inner = env!("CARGO_BIN_EXE_cargo-gpucheck");
    let ran = Ran::of(&mut place.command("sanitize", &[inner, "run", "--timeout=5", "./program"]));
    assert!(ran.status.code() == Some(2) && ran.stderr.contains("give those options to `sanitize`"), "{}", ran.stderr);
    let lines = || std::fs::read_to_string(place.path().join("found")).unwrap().lines().count();
    let mut command = place.command("sanitize", &["--json=found", "./program"]);
    for expected in [1, 2] {
        Ran::of(command.env("CARGO_MANIFEST_DIR", "."));
        assert_eq!(lines(), expected);
    }
    Ran::of(command.env_remove("CARGO_MANIFEST_DIR"));
    assert_eq!(lines(), 1);
}
