//! User objects. A graph, its executables and their replays share one, and the last to go releases it.

use crate::{Handle, IN_HOST_CALLBACK, INVALID_VALUE, NOT_SUPPORTED, refuse};
use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};

type Destructor = unsafe extern "C" fn(usize);

pub struct UserObject {
    destructor: Destructor,
    data: usize,
}

/// Those that no graph has taken yet.
pub type UserObjects = BTreeMap<Handle, Arc<UserObject>>;

impl Drop for UserObject {
    /// Destructors run on a thread of the driver's, where no call is allowed.
    fn drop(&mut self) {
        static RELEASED: LazyLock<Sender<(Destructor, usize)>> = LazyLock::new(|| {
            let (sender, released) = channel::<(Destructor, usize)>();
            std::thread::spawn(move || {
                IN_HOST_CALLBACK.set(true);
                for (destructor, data) in released {
                    unsafe { destructor(data) };
                }
            });
            sender
        });
        RELEASED.send((self.destructor, self.data)).unwrap();
    }
}

entry_points! {
    fn cuUserObjectCreate(gpu, out: *mut Handle, data: usize, destructor: Destructor, _references: u32, flags: u32) {
        const NO_DESTRUCTOR_SYNC: u32 = 1;
        if flags != NO_DESTRUCTOR_SYNC { return Err(INVALID_VALUE.into()) }
        *out = gpu.new_handle();
        gpu.user_objects.insert(*out, Arc::new(UserObject { destructor, data }));
    }
    fn cuGraphRetainUserObject(gpu, graph: Handle, object: Handle, count: u32, flags: u32) {
        const MOVE: u32 = 1;
        if (count, flags) != (1, MOVE) { return refuse(NOT_SUPPORTED, "The stand-in only moves one reference to a graph") }
        gpu.captures.graph(graph)?.retained.push(gpu.user_objects.remove(&object).ok_or(INVALID_VALUE)?);
    }
}
