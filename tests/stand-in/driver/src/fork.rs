//! Forks. The real driver's calls return in a child whatever other threads were doing, so no lock may be taken there.

use crate::{GPU, Gpu, log};
use std::cell::Cell;
use std::sync::MutexGuard;

thread_local! {
    static LOCKS: Cell<Option<(MutexGuard<'static, Gpu>, MutexGuard<'static, log::Log>)>> = const { Cell::new(None) };
}

unsafe extern "C" {
    safe fn pthread_atfork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) -> i32;
}

pub fn watch() {
    pthread_atfork(before, in_parent, in_child);
}

extern "C" fn before() {
    LOCKS.set(Some((GPU.lock().unwrap(), log::LOG.lock().unwrap())));
}

extern "C" fn in_parent() {
    LOCKS.take();
}

extern "C" fn in_child() {
    if let Some((mut gpu, _log)) = LOCKS.take() {
        gpu.is_fork |= std::mem::take(&mut gpu.is_initialized);
    }
}
