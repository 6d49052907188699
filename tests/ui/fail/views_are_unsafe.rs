use gpucheck::mem::{Managed, Pinned};

fn borrows(pinned: &mut Pinned<u32>, managed: &mut Managed<u32>) {
    let _ = (pinned.as_slice(), managed.slice(..));
    let _ = (managed.as_mut_slice(), pinned.slice_mut(..));
}

fn main() {}
