#[derive(Clone, Copy)]
struct Newtype(u32);

#[gpucheck::gpu_checked(statuses(Newtype))]
fn not_an_enum() {}

#[gpucheck::gpu_checked(statuses(Missing))]
fn main() {
    not_an_enum();
}
