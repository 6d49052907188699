//! Generates function bodies from a seed, and compares each with its annotated twin: the same trace
//! when every call succeeds, and no failure lost when each call fails in turn.

use fastrand::Rng;
use support::scratch;

const BODIES: usize = 60;

struct Generator {
    random: Rng,
    next_id: u32,
    /// `?` needs a `Result` around it.
    can_try: bool,
}

impl Generator {
    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id
    }

    /// Picks a template, and puts fresh code in place of each `$NAME$`.
    fn pick(&mut self, depth: u32, leaves: &[&str], branches: &[&str]) -> String {
        let choices = if depth == 0 || branches.is_empty() || self.random.u8(..4) == 0 { leaves } else { branches };
        let template = choices[self.random.usize(..choices.len())];
        let could_try = self.can_try;
        self.can_try &= !template.contains("/*plain*/");
        let depth = depth.saturating_sub(1);
        let parts = template.split('$').enumerate().map(|(index, part)| match part {
            _ if index % 2 == 0 => part.to_owned(),
            "ID" => self.id().to_string(),
            "NUMBER" => self.number(depth),
            "CALL" => self.call(depth),
            "RESULT" => self.result(depth),
            "BLOCK" => self.block(depth),
            "TRY" => if self.can_try { "?" } else { ".map_err(drop).unwrap()" }.to_owned(),
            other => unreachable!("{other}"),
        });
        let code = parts.collect();
        self.can_try = could_try;
        code
    }

    fn number(&mut self, depth: u32) -> String {
        let branches = [
            "($CALL$ as usize)",
            "(temporary($ID$).len() + $NUMBER$)",
            "($RESULT$$TRY$, $NUMBER$).1",
            "{ let local = temporary($ID$); $CALL$; temporary($ID$).len() + local.len() }",
            "(if $CALL$ == OK { $NUMBER$ } else { $NUMBER$ })",
            "usize::from(matches!($CALL$, OK if $RESULT$.is_ok()))",
            "vec![$NUMBER$, $NUMBER$].len()",
            "(|| /*plain*/ $NUMBER$)()",
        ];
        self.pick(depth, &["effect($ID$)", "temporary($ID$).len()"], &branches)
    }

    fn call(&mut self, depth: u32) -> String {
        let calls = [
            "cuCall(&temporary($ID$), $NUMBER$)",
            "cuMemAlloc_v2(&temporary($ID$), $NUMBER$)",
            "cuMemsetD8Async(&temporary($ID$), 0, $NUMBER$, stream($ID$))",
            "cuMemFree_v2(&temporary($ID$), $NUMBER$)",
            "(unsafe { cuCall(&temporary($ID$), $NUMBER$) })",
        ];
        self.pick(depth, &calls, &[])
    }

    fn result(&mut self, depth: u32) -> String {
        self.pick(
            depth,
            &[
                "$CALL$.result()",
                "temporary($ID$).wait($NUMBER$)",
                "temporary($ID$).launch($NUMBER$)",
                "held.launch($NUMBER$)",
                "launch_own(&temporary($ID$), $NUMBER$, stream($ID$)).result()",
                "held.record(effect($ID$) + $NUMBER$)",
            ],
            &[],
        )
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.random.usize(1..3)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let leaves = [
            "$CALL$;",
            "$RESULT$;",
            "$RESULT$$TRY$;",
            "let _ = $CALL$;",
            "$RESULT$.ok();",
            "pointer()(&temporary($ID$), $NUMBER$);",
        ];
        let branches = [
            "$CALL$;",
            "$RESULT$.map_err(|error| error)$TRY$;",
            "let _kept = ($CALL$, temporary($ID$));",
            "{ let _local = temporary($ID$); $BLOCK$ $CALL$ };",
            "if $NUMBER$ % 2 == 0 { $CALL$ } else { $BLOCK$ $CALL$ };",
            "match $CALL$ { OK if $NUMBER$ > 0 => { $BLOCK$ $CALL$ } _ => $CALL$ };",
            "if let Ok(()) = $RESULT$ { $BLOCK$ } else { $BLOCK$ }",
            "for _ in 0..2 { $BLOCK$ }",
            "loop { $BLOCK$ break $CALL$; };",
            "(|| { /*plain*/ $BLOCK$ })();",
            "assert!($RESULT$.is_ok() || effect($ID$) > 0);",
        ];
        self.pick(depth, &leaves, &branches)
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), next_id: 0, can_try: true };
    let mut program = include_str!("generated_bodies/harness.rs").to_owned();
    let mut pairs = String::new();
    for index in 0..BODIES {
        let (returns, tail) =
            [("gpucheck::Result<usize>", "Ok"), ("Result<usize, DriverError>", "Ok"), ("usize", "")][index % 3];
        generator.can_try = !tail.is_empty();
        let body = format!(
            "-> {returns} {{ let held = temporary(0); {} {tail}({}) }}",
            generator.block(4),
            generator.number(2)
        );
        program +=
            &format!("unsafe fn plain{index}() {body}\n#[gpucheck::gpu_checked]\nunsafe fn checked{index}() {body}\n");
        pairs += &format!("[|| drop(unsafe {{ plain{index}() }}), || drop(unsafe {{ checked{index}() }})],");
    }
    program + &format!("const PAIRS: &[[fn(); 2]] = &[{pairs}];")
}

#[test]
#[ignore = "builds two packages; .ci/run runs it"]
fn annotated_bodies_match_plain_ones_and_lose_no_failure() {
    let seed = std::env::var("GPUCHECK_SEED").map_or(1, |seed| seed.parse().unwrap());
    // The editions drop a tail's temporaries at different times.
    for edition in ["2021", "2024"] {
        let package = scratch::package(
            &format!("bodies{edition}"),
            edition,
            &scratch::gpucheck_dependency(),
            &[("main.rs", &program(seed))],
        );
        let failures_planted: usize =
            scratch::succeed(scratch::cargo(&package).arg("run").env("RUST_BACKTRACE", "0")).trim().parse().unwrap();
        assert!(failures_planted > 5 * BODIES, "only {failures_planted} calls ran");
    }
}
