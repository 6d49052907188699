use gpucheck::gpu_checked;

#[gpu_checked(on_error = return)]
fn unit() {}

#[gpu_checked(on_error = return)]
fn string() -> Result<(), String> {
    Ok(())
}

fn main() {}
