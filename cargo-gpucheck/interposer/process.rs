//! All that the interposer keeps for one process. A forked child starts anew, so it meets no lock of its parent's.

use crate::captures::Captures;
use crate::driver::Handle;
use crate::dumps::Dumps;
use crate::injector::{Budget, Injector};
use crate::kernels::Kernels;
use crate::listeners::Listeners;
use crate::lock::{Lock, lock};
use crate::marks::Marks;
use crate::protocol::field::from_variable;
use crate::protocol::{
    DEEPEST_STACK, DEPTH_VARIABLE, DUMP_EXTENSION, FOLDER_VARIABLE, PULSE_VARIABLE, checks, injection,
};
use crate::sanitizer::Sanitizer;
use crate::system::{self, AddressMap};
use crate::told_objects::ToldObjects;
use crate::writer::Writer;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

pub struct Process {
    pub id: u32,
    /// Where the driver would write it.
    pub dump: PathBuf,
    pub dumps: Dumps,
    pub writer: Writer,
    pub stack_depth: usize,
    pub objects: Lock<ToldObjects>,
    pub kernels: Kernels,
    /// Only where the command wants to hear of progress.
    pub marks: Option<Marks>,
    pub sanitizer: Option<Sanitizer>,
    pub injector: Option<Injector>,
    pub listeners: Listeners,
    pub captures: Captures,
    pub holds: Holds,
    pub has_told_of_fault: AtomicBool,
    /// How often the program has retained each device's primary context.
    pub primary_users: Lock<AddressMap<u32, usize>>,
    pub greens: Lock<AddressMap<Handle, Green>>,
    /// Those that the program has created.
    pub pools: Lock<AddressMap<Handle, Pool>>,
    /// Counts the contexts that have ended, since a later one may get the same handle.
    pub ended_contexts: AtomicUsize,
    /// The context of each module that the program has loaded.
    pub modules: Lock<AddressMap<Handle, Handle>>,
}

/// A green context.
pub struct Green {
    pub primary: Handle,
    pub device: u32,
}

#[derive(Clone, Copy)]
pub struct Pool {
    /// `None` for one of the host's memory.
    pub device: Option<u32>,
    /// Its buffers are ordinary ones, it has no limit, and no other process can get them.
    pub is_plain: bool,
}

/// What the holds go by.
#[derive(Default)]
pub struct Holds {
    pub has_launched: AtomicBool,
    /// The driver's debugger was loaded before any launch, so it is no sign of a fault.
    pub had_debugger: AtomicBool,
    /// There has been a launch or a wait since the last hold.
    pub is_unsettled: AtomicBool,
    /// How many objects the process had loaded when its ways out were last diverted.
    pub loads: AtomicU64,
    pub has_exit_hook: AtomicBool,
    pub exit_hooks_run: AtomicU32,
}

impl Holds {
    pub fn is_exiting(&self) -> bool {
        self.exit_hooks_run.load(Relaxed) != 0
    }
}

/// ThreadSanitizer knows `pthread_once`, and so sees that the process is set up before any other thread uses it.
#[derive(Default)]
struct Started {
    once: AtomicI32,
    process: OnceLock<Process>,
}

static FIRST: Started = Started { once: AtomicI32::new(0), process: OnceLock::new() };
static CURRENT: AtomicPtr<Started> = AtomicPtr::new((&raw const FIRST).cast_mut());

#[inline]
fn started() -> &'static Started {
    // SAFETY: it is a static, or has been leaked.
    unsafe { &*CURRENT.load(Acquire) }
}

/// `None` where the command is out of reach. The calls then only pass through. `set_up` must call `start`.
#[inline]
pub fn current(set_up: extern "C" fn()) -> Option<&'static Process> {
    system::pthread_once(&started().once, set_up);
    started().process.get()
}

/// Says whether it could.
pub fn start() -> bool {
    let Some(process) = Process::start() else { return false };
    let process = started().process.get_or_init(|| process);
    if let Some(sanitizer) = &process.sanitizer {
        system::spawn("gpucheck-signs", || sanitizer.keep_watching(&process.writer));
    }
    true
}

/// For a hook that a forked child inherits, even through `vfork`.
pub fn if_started() -> Option<&'static Process> {
    started().process.get().filter(|process| process.id == std::process::id())
}

pub fn watch_forks() {
    extern "C" fn start_anew() {
        CURRENT.store(Box::leak(Box::default()), Release);
    }
    system::pthread_atfork(None, None, start_anew);
}

impl Process {
    /// A green context's memory and modules belong to its primary context. Any other context has its own.
    #[inline]
    pub fn owner_of(&self, context: Handle) -> Handle {
        lock(&self.greens).get(&context).map_or(context, |green| green.primary)
    }

    #[inline]
    pub fn budget(&self) -> Option<&Budget> {
        self.injector.as_ref()?.budget.as_ref()
    }

    fn start() -> Option<Self> {
        let stack_depth = std::env::var(DEPTH_VARIABLE).ok()?.parse::<usize>().ok()?.min(DEEPEST_STACK);
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?);
        let host = system::host();
        let id = std::process::id();
        let writer = Writer::open(&folder, &host).ok()?;
        Some(Self {
            id,
            dump: folder.join(format!("{host}.{id}.{DUMP_EXTENSION}")),
            dumps: Dumps::default(),
            writer,
            stack_depth,
            objects: Lock::default(),
            kernels: Kernels::default(),
            marks: std::env::var_os(PULSE_VARIABLE).map(|_| Marks::default()),
            sanitizer: from_variable(checks::VARIABLE).map(Sanitizer::new),
            injector: from_variable(injection::VARIABLE).map(Injector::new),
            listeners: Listeners::default(),
            captures: Captures::default(),
            holds: Holds::default(),
            primary_users: Lock::default(),
            has_told_of_fault: AtomicBool::new(false),
            greens: Lock::default(),
            pools: Lock::default(),
            ended_contexts: AtomicUsize::new(0),
            modules: Lock::default(),
        })
    }
}
