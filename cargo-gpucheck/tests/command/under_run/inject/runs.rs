//! The places, and the run that each gets.

use super::*;
use rustix::process::{Pid, Signal, kill_process};

#[test]
fn a_million_allocations_from_ten_places_take_eleven_runs() {
    let place = built(&format!(
        "for (int round = 0; round < 100000; round++) {{\n{}}}",
        "cuMemFree_v2(CHECKED(4));\n".repeat(10)
    ));
    let ran = inject_in(&place, &[]);
    assert_eq!((&*ran.stderr, runs_in(&place)), ("gpucheck: 10 places: 10 handled\n", 11));
}

#[test]
fn one_line_is_a_place_for_each_caller_but_not_for_each_depth() {
    let body = "__attribute__((noinline)) void grow(int depth) { CHECKED(4); if (depth) grow(depth - 1); usleep(1); }\ngrow(0);\ngrow(30);";
    let ran = inject(&[], body);
    let rows = ran.rows();
    assert_eq!(rows.len(), 3, "{rows:#?}");
    assert_has(&rows[0], &["program.c:3", "called from program.c:4"]);
    assert_has(&rows[1], &["program.c:3", "called from program.c:5"]);
}

#[test]
fn each_allocation_of_an_installed_library_is_a_place() {
    let place = built("return ((int (*)(void))dlsym(dlopen(\"./libcufft.so\", RTLD_NOW), \"plan\"))();");
    let plan = "int plan(void) { long a, b; if (cuMemAlloc_v2(&a, 4)) return 1; return cuMemAlloc_v2(&b, 4) ? 2 : 0; }";
    super::super::c_programs::build_library(&place, "libcufft.so", "-O0", plan);
    let rows = [1, 2].map(|n| format!("{n} handled program.c:3, in main, through plan ({n} of 2) | exits with {n}"));
    inject_in(&place, &[]).assert_rows(0, &[&rows[0], &rows[1]]);
}

#[test]
fn without_lines_each_call_is_still_a_place() {
    let place = built("CHECKED(4); CHECKED(8);");
    support::scratch::succeed(Command::new("strip").args(["-g", "program"]).current_dir(place.path()));
    assert_has(&inject_in(&place, &[]).stderr, &["2 places: 2 handled", "build with debug information"]);
}

#[test]
fn a_place_keeps_its_number_whichever_thread_is_first() {
    let body = "void* one(void* delay) { usleep((long)delay); cuCtxSetCurrent(context); CHECKED(4); return 0; }
        void* two(void* delay) { usleep((long)delay); cuCtxSetCurrent(context); CHECKED(4); return 0; }
        pthread_t threads[2]; long delay = count > 1 ? 0 : 100000;
        pthread_create(&threads[0], 0, one, (void*)delay); pthread_create(&threads[1], 0, two, (void*)(100000 - delay));
        pthread_join(threads[0], 0); pthread_join(threads[1], 0);";
    let place = built(body);
    let swapped = Ran::of(place.command("inject", &[]).args(["./program", "swapped"]));
    assert_eq!(inject_in(&place, &[]).rows(), swapped.rows());
    assert_eq!(swapped.rows().len(), 2);
}

#[test]
fn only_one_run_is_repeated_with_its_output() {
    let place = built("puts(\"begins\"); CHECKED(4);\nCHECKED(4); puts(\"ends\");");
    let ran = inject_in(&place, &["--only", "2"]);
    let stderr = ran.assert_rows(0, &["begins", "2 handled program.c:4, in main | exits with 3: no memory left"]);
    assert_eq!((stderr, runs_in(&place)), ("no memory left\ngpucheck: 1 place: 1 handled\n", 2));
    assert_has(inject_in(&place, &["--only", "3"]).assert_rows(2, &[]), &["no place 3: the program has 2 places"]);
}

#[test]
fn each_run_reads_the_same_file_as_its_input() {
    let place = built("if (getchar() != 'x') abort(); CHECKED(4);");
    std::fs::write(place.path().join("input"), "x").unwrap();
    let input = std::fs::File::open(place.path().join("input")).unwrap();
    let ran = Ran::of(place.command("inject", &[]).arg("./program").stdin(input));
    ran.assert_rows(0, &["1 handled program.c:3, in main | exits with 3: no memory left"]);
}

#[test]
fn a_program_that_cannot_be_judged_gets_the_reason() {
    let ran = inject(&[], "CHECKED(4); fputs(\"bad deck\\n\", stderr); return 5;");
    assert_has(ran.assert_rows(2, &[]), &["bad deck", "exits with 5 even with no failure"]);
    assert_has(inject(&[], "").assert_rows(2, &[]), &["allocates nothing"]);
    let place = Place::new();
    assert_has(Ran::of(place.command("inject", &[]).arg("true")).assert_rows(2, &[]), &["no CUDA call was seen"]);
    assert_has(inject_in(&place, &[]).assert_rows(127, &[]), &["cannot run ./program"]);
    for option in ["--only=0", "--memory-limit=8", "--memory-limit=-1G", "--memory-limit=8 gigs", "--timeout=0"] {
        assert_has(inject_in(&place, &[option]).assert_rows(2, &[]), &["expected"]);
    }
    assert_eq!(place.left(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn the_json_has_an_object_for_each_row() {
    let place = built("CHECKED(4);\ncuMemcpyHtoD_v2(UNCHECKED(4), host, 4);");
    inject_in(&place, &["--json=rows"]);
    let text = std::fs::read_to_string(place.path().join("rows")).unwrap();
    let fields = |line: &str| {
        let object: serde_json::Value = serde_json::from_str(line).unwrap();
        ["number", "kind", "level", "file", "line", "call"].map(|field| object[field].to_string()).join(" ")
    };
    let expected =
        [r#"1 "handled" "note" "program.c" 3 "cuMemAlloc_v2""#, r#"2 "ignored" "error" "program.c" 4 "cuMemAlloc_v2""#];
    assert_eq!(text.lines().map(fields).collect::<Vec<_>>(), expected);
}

#[test]
fn a_program_that_is_named_behind_json_is_left_whole() {
    let place = built("CHECKED(4);");
    let program = std::fs::read(place.path().join("program")).unwrap();
    for subcommand in ["run", "sanitize", "inject"] {
        let ran = Ran::of(place.command(subcommand, &["--json=./program"]).arg("100"));
        assert_has(ran.assert_rows(2, &[]), &["./program has something else in it"]);
    }
    assert!(std::fs::read(place.path().join("program")).unwrap() == program);
}

#[test]
fn the_programs_own_words_stay_text() {
    let ran = inject(&[], r#"if (!UNCHECKED(4)) { puts("\033[2Jno memory \xff"); return 1; }"#);
    ran.assert_rows(0, &["1 handled program.c:3, in main | exits with 1: \\u{1b}[2Jno memory \u{fffd}"]);
}

#[test]
fn an_interruption_ends_the_program_and_leaves_nothing() {
    let place = built("if (!UNCHECKED(4)) { fclose(fopen(\"waiting\", \"w\")); pause(); }\nCHECKED(4);");
    let mut command = place.command("inject", &[]).arg("./program").spawn().unwrap();
    while !place.path().join("waiting").exists() {
        assert!(command.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&command), Signal::TERM).unwrap();
    assert_eq!(command.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!((runs_in(&place), place.left().len()), (2, 0));
}
