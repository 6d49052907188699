use gpucheck::gpu_checked;

#[gpu_checked]
const fn constant() {}

#[gpu_checked]
struct Solver;

trait Step {
    #[gpu_checked]
    fn step(&self);
}

fn main() {
    let _ = (constant(), Solver);
}
