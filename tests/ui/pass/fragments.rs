// Every kind of `macro_rules!` fragment survives being parsed and printed.
#![allow(non_snake_case)]

fn cuInit() -> i32 {
    0
}

macro_rules! define {
    ($vis:vis $name:ident, $result:ty, $object:ty, $statement:stmt, $block:block, $pattern:pat, $path:path, $e:expr, $item:item) => {
        #[gpucheck::gpu_checked]
        $vis fn $name(_: &$object) -> $result {
            $item
            $statement;
            $path();
            let value = $block;
            let $pattern = value else { panic!() };
            Ok(-$e.pow(2))
        }
    };
}

define!(pub run, gpucheck::Result<i32>, dyn Send + Sync, let _unused: i32 = cuInit(), { Some(cuInit()) }, Some(0 | 1), cuInit, 1i32 + 2, const _: () = (););

macro_rules! define_with_statements {
    ($pattern:pat, $($statement:stmt),*) => {
        #[gpucheck::gpu_checked]
        fn statements() -> bool {
            $($statement)*
            matches!(cuInit(), _) && match 2 { number @ $pattern => number == 2, _ => false }
        }
    };
}

define_with_statements!(1 | 2, cuInit(), let _unused = 1, cuInit());

fn main() {
    assert!(statements());
    assert_eq!(run(&()).unwrap(), -9);
}
