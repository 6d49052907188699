//! Runs a program, with gpucheck's checks or without.

#![allow(unused_unsafe, reason = "`call!` takes safe calls too")]

use super::model::{Launches, Model, Queue};
use super::program::{Action, CONTEXTS, Delay, EVENTS, MOST_STEPS, Program, SITES, Step, Stream};
use crate::common::*;
use gpucheck::cudarc::driver::{CudaEvent, CudaFunction};
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{OnceLock, RwLock};
use std::time::Duration;
use sys::*;

const MOST_THREADS: usize = 4;
const WORDS: usize = MOST_THREADS * MOST_STEPS;

/// A call has failed, so its thread ends. A checked one has its error.
struct Stop(Option<Error>);

impl From<DriverError> for Stop {
    fn from(_: DriverError) -> Self {
        Self(None)
    }
}

type Outcome<T = ()> = std::result::Result<T, Stop>;

/// Gives whether the work is ready. A report has the line where this macro stands.
macro_rules! call {
    ($run:expr, $call:expr) => {
        match $run.is_checked {
            true => match gpu_check!(unsafe { $call }) {
                Err(error) if !error.is_not_ready() => Err(Stop(Some(error))),
                outcome => Ok(outcome.is_ok()),
            },
            false => match unsafe { $call }.result() {
                Err(DriverError(NOT_READY)) => Ok(false),
                outcome => outcome.map(|_| true).map_err(Stop::from),
            },
        }
    };
}

/// Lets `call!` take the safe layer's calls too.
trait Restated: Sized {
    fn result(self) -> Self {
        self
    }
}

impl<T> Restated for Result<T, DriverError> {}

struct Context {
    cudarc: Arc<CudaContext>,
    store: CudaFunction,
    words: u64,
    pinned: Flag,
    shared: Arc<CudaStream>,
    /// Each with the launches that its latest record is behind.
    events: [Mutex<(CudaEvent, Launches)>; EVENTS],
}

impl Context {
    fn new(cudarc: Arc<CudaContext>) -> Self {
        let module = cudarc.load_module(gpucheck::cudarc::nvrtc::Ptx::from_src(support::PTX)).unwrap();
        let (store, shared) = (module.load_function("store").unwrap(), cudarc.new_stream().unwrap());
        let words = mem::raw::malloc(4 * WORDS).unwrap();
        assert_eq!(unsafe { cuMemsetD8_v2(words, 0, 4 * WORDS) }, OK);
        cudarc.synchronize().unwrap();
        let events = [(); EVENTS].map(|()| Mutex::new((cudarc.new_event(None).unwrap(), Vec::new())));
        Self { store, shared, words, pinned: Flag::new(), events, cudarc }
    }
}

/// What a program can see of its own work: each context's words, and each thread's read-backs and node counts.
#[derive(Debug, PartialEq)]
pub struct Results(Vec<Vec<u32>>);

pub struct Run {
    is_checked: bool,
    contexts: [Context; CONTEXTS],
    /// Keeps a capture from the calls that the driver forbids beside one.
    capture: RwLock<()>,
    queues: AtomicU64,
    pub model: Model,
    pub culprit_line: OnceLock<u32>,
    /// Each checked failure, with the launches that were proven finished as its step began.
    pub failures: Mutex<Vec<(Error, Launches)>>,
}

/// One of the program's threads.
struct Worker<'a> {
    run: &'a Run,
    first_word: usize,
    streams: HashMap<(usize, Stream), (Arc<CudaStream>, u64)>,
    /// The word that this thread last wrote through each queue.
    last_words: HashMap<u64, u64>,
    seen: Vec<u32>,
}

impl Run {
    pub fn new(is_checked: bool, has_two_devices: bool) -> Self {
        let second = if has_two_devices && CudaContext::device_count().unwrap() > 1 {
            CudaContext::new(1)
        } else {
            CudaContext::new_non_primary(0, 0)
        };
        Self {
            is_checked,
            contexts: [CudaContext::new(0), second].map(|context| Context::new(context.unwrap())),
            capture: RwLock::default(),
            queues: AtomicU64::new(2 * CONTEXTS as u64),
            model: Model::default(),
            culprit_line: OnceLock::new(),
            failures: Mutex::default(),
        }
    }

    /// `None` if any call has failed.
    pub fn execute(&self, program: &Program) -> Option<Results> {
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let threads = program.threads.iter().enumerate();
            let threads: Vec<_> =
                threads.map(|(index, steps)| scope.spawn(move || self.thread(index, steps))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for context in &self.contexts {
            results.push(self.attempt(|| {
                let mut words = vec![0; WORDS];
                let _ = context.cudarc.check_err();
                context.cudarc.bind_to_thread()?;
                call!(self, cuCtxSynchronize())?;
                call!(self, cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), context.words, 4 * WORDS))?;
                Ok(words)
            }));
        }
        results.into_iter().collect::<Option<_>>().map(Results)
    }

    fn attempt<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Option<T> {
        let proven = self.model.proven();
        work().map_err(|Stop(error)| self.failures.lock().unwrap().extend(error.map(|error| (error, proven)))).ok()
    }

    fn thread(&self, index: usize, steps: &[Step]) -> Option<Vec<u32>> {
        let (streams, last_words) = Default::default();
        let mut worker = Worker { run: self, first_word: index * MOST_STEPS, streams, last_words, seen: Vec::new() };
        let steps: Vec<_> = steps.iter().enumerate().collect();
        for part in steps.split(|(_, step)| matches!(step.action, Action::ChangeThread)) {
            worker.streams.retain(|(_, stream), _| *stream != Stream::PerThread);
            let run_part = || part.iter().try_for_each(|&(at, step)| self.attempt(|| worker.step(at, *step)));
            std::thread::scope(|scope| scope.spawn(run_part).join().unwrap())?;
        }
        Some(worker.seen)
    }
}

impl Worker<'_> {
    fn stream(&mut self, index: usize, kind: Stream) -> Outcome<(Arc<CudaStream>, Queue)> {
        let context = &self.run.contexts[index];
        if !self.streams.contains_key(&(index, kind)) {
            let fresh = self.run.queues.fetch_add(1, Relaxed);
            let stream = match kind {
                Stream::Null => (context.cudarc.default_stream(), 2 * index as u64),
                Stream::Shared => (context.shared.clone(), 2 * index as u64 + 1),
                Stream::PerThread => (context.cudarc.per_thread_stream(), fresh),
                Stream::Own => (context.cudarc.new_stream()?, fresh),
            };
            self.streams.insert((index, kind), stream);
        }
        let (stream, number) = self.streams[&(index, kind)].clone();
        Ok((stream, Queue { context: index, number }))
    }

    fn step(&mut self, at: usize, Step { context: index, stream: kind, action }: Step) -> Outcome {
        let (run, context) = (self.run, &self.run.contexts[index]);
        context.cudarc.bind_to_thread()?;
        let (stream, queue) = self.stream(index, kind)?;
        let (raw, word) = (stream.cu_stream(), context.words + 4 * (self.first_word + at) as u64);
        // `sync-check` takes the null stream for one that it cannot see.
        let is_forbidden = kind == Stream::Null
            || matches!(action, Action::SyncContext | Action::LaunchUnseen | Action::Routine { .. });
        let _no_capture = is_forbidden.then(|| run.capture.read().unwrap());
        let ahead = run.model.ahead(|other| other == queue);
        let prove_if = |is_ready: bool, launches: &Launches| is_ready.then(|| run.model.prove(launches));
        match action {
            Action::Launch { site } => {
                self.launch(site, &stream, Some(queue), word)?;
                self.last_words.insert(queue.number, word);
            }
            Action::LaunchUnseen => self.launch_unseen(context, &stream, word)?,
            Action::Routine { is_bad } => self.routine(&stream, queue, if is_bad { BAD_ADDRESS } else { word })?,
            Action::LaunchBad { delay } => {
                match delay {
                    Delay::None => {}
                    Delay::Checked => _ = call!(run, cuLaunchHostFunc(raw, Some(sleep), null_mut()))?,
                    Delay::Unchecked => unsafe { cuLaunchHostFunc(raw, Some(sleep), null_mut()) }.result()?,
                }
                self.launch(SITES, &stream, Some(queue), BAD_ADDRESS)?;
            }
            Action::Capture { launches, is_bad } => {
                let graph = self.capture(&stream, launches, if is_bad { BAD_ADDRESS } else { word })?;
                self.replay(graph, raw, queue, is_bad)?;
            }
            Action::Sync if at.is_multiple_of(2) => _ = prove_if(call!(run, stream.synchronize())?, &ahead),
            Action::Sync => _ = prove_if(call!(run, cuStreamSynchronize(raw))?, &ahead),
            Action::Poll => _ = prove_if(call!(run, cuStreamQuery(raw))?, &ahead),
            Action::SyncContext => {
                let ahead = run.model.ahead(|other| other.context == index);
                prove_if(call!(run, cuCtxSynchronize())?, &ahead);
            }
            Action::RecordEvent(event) => {
                let (event, behind) = &mut *context.events[event].lock().unwrap();
                call!(run, event.record(&stream))?;
                *behind = ahead;
            }
            Action::SyncEvent(event) | Action::PollEvent(event) | Action::WaitForEvent(event) => {
                let (event, behind) = &*context.events[event].lock().unwrap();
                match action {
                    Action::SyncEvent(_) => _ = prove_if(call!(run, event.synchronize())?, behind),
                    Action::PollEvent(_) => _ = prove_if(call!(run, cuEventQuery(event.cu_event()))?, behind),
                    _ => _ = call!(run, stream.wait(event))?,
                }
            }
            Action::ReadBack => {
                let (mut value, from) = (0u32, self.last_words.get(&queue.number).copied().unwrap_or(word));
                prove_if(call!(run, cuMemcpyDtoHAsync_v2((&raw mut value).cast(), from, 4, raw))?, &ahead);
                self.seen.push(value);
            }
            Action::ReadBackNothing => _ = call!(run, cuMemcpyDtoHAsync_v2([0u32].as_mut_ptr().cast(), word, 0, raw))?,
            Action::ReadBackToPinned => {
                _ = call!(run, cuMemcpyDtoHAsync_v2(context.pinned.0 as *mut c_void, word, 4, raw))?
            }
            Action::ReplaceOwnStream { is_blocking } => {
                drop((stream, self.streams.remove(&(index, Stream::Own))));
                let mut handle = null_mut();
                if is_blocking {
                    unsafe { cuStreamCreate(&mut handle, 0) }.result()?;
                    let borrowed = unsafe { context.cudarc.wrap_borrowed_stream(handle) };
                    self.streams.insert((index, Stream::Own), (borrowed, run.queues.fetch_add(1, Relaxed)));
                }
            }
            Action::ChangeThread => unreachable!("the steps are split there"),
        }
        Ok(())
    }

    fn context_of(&self, stream: &CudaStream) -> &Context {
        self.run.contexts.iter().find(|context| context.cudarc == *stream.context()).unwrap()
    }

    /// With no queue, it goes into a graph.
    fn launch(&self, site: usize, stream: &CudaStream, queue: Option<Queue>, mut target: u64) -> Outcome {
        let (run, store, mut value) = (self.run, &self.context_of(stream).store, site as u32 + 1);
        macro_rules! site {
            ($call:expr) => {{
                if site == SITES {
                    run.culprit_line.set(line!()).unwrap();
                }
                match queue {
                    Some(_) => run.model.launch(line!(), queue, || call!(run, $call)),
                    None => call!(run, $call),
                }
            }};
        }
        let mut arguments: [*mut c_void; 2] = [(&raw mut target).cast(), (&raw mut value).cast()];
        let (kernel, raw, arguments) = (store.cu_function(), stream.cu_stream(), arguments.as_mut_ptr());
        match site {
            0 => site!(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, raw, arguments, null_mut())),
            1 => site!(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, raw, arguments, null_mut())),
            2 => site!(stream.launch_builder(store).arg(&target).arg(&value).launch(ONE_THREAD)),
            3 => site!(stream.launch_builder(store).arg(&target).arg(&value).launch(ONE_THREAD)),
            4 => site!(cuStreamWriteValue32_v2(raw, target, value, 0)),
            5 => site!(cuMemsetD32Async(target, value, 1, raw)),
            _ => site!(stream.launch_builder(store).arg(&target).arg(&value).launch(ONE_THREAD)),
        }
        .map(drop)
    }

    #[cfg(not(feature = "libraries"))]
    fn routine(&self, stream: &CudaStream, queue: Queue, target: u64) -> Outcome {
        self.launch(if target == BAD_ADDRESS { SITES } else { 0 }, stream, Some(queue), target)
    }

    /// gpucheck sees neither the handle's making nor its stream's setting. It is never destroyed, since that waits.
    #[cfg(feature = "libraries")]
    fn routine(&self, stream: &CudaStream, queue: Queue, target: u64) -> Outcome {
        use gpucheck::cudarc::cublas::{result, sys::cublasSscal_v2};
        let run = self.run;
        let handle = result::create_handle().map_err(|_| Stop(None))?;
        unsafe { result::set_stream(handle, stream.cu_stream().cast()) }.map_err(|_| Stop(None))?;
        if !run.is_checked {
            return unsafe { cublasSscal_v2(handle, 1, &0.0, target as _, 1) }.result().map_err(|_| Stop(None));
        }
        macro_rules! site {
            ($line:expr) => {
                run.model.launch($line, Some(queue), || {
                    gpu_check!(unsafe { cublasSscal_v2(handle, 1, &0.0, target as _, 1) })
                })
            };
        }
        let outcome = match target {
            BAD_ADDRESS => site!(*run.culprit_line.get_or_init(|| line!())),
            _ => site!(line!()),
        };
        outcome.map_err(|error| Stop(Some(error)))
    }

    fn launch_unseen(&self, context: &Context, stream: &CudaStream, word: u64) -> Outcome {
        let launcher = || _ = unsafe { stream.launch_builder(&context.store).arg(&word).arg(&9u32).launch(ONE_THREAD) };
        if self.run.is_checked {
            self.run.model.launch(line!(), None, || gpu_launch!(launcher())).map_err(|error| Stop(Some(error)))
        } else {
            launcher();
            Ok(())
        }
    }

    fn capture(&mut self, stream: &CudaStream, launches: usize, target: u64) -> Outcome<CUgraphExec> {
        let (run, _alone) = (self.run, self.run.capture.write().unwrap());
        let (mut graph, mut executable, mut nodes) = (null_mut(), null_mut(), 0);
        call!(run, stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))?;
        let launched = (0..launches).try_for_each(|site| self.launch(site, stream, None, target));
        launched.and(call!(run, cuStreamEndCapture(stream.cu_stream(), &mut graph)))?;
        call!(run, cuGraphGetNodes(graph, null_mut(), &mut nodes))?;
        call!(run, cuGraphInstantiateWithFlags(&mut executable, graph, 0))?;
        self.seen.push(nodes as u32);
        Ok(executable)
    }

    fn replay(&self, graph: CUgraphExec, stream: CUstream, queue: Queue, is_bad: bool) -> Outcome {
        let run = self.run;
        if is_bad {
            let line = run.culprit_line.get_or_init(|| line!() + 1);
            run.model.launch(*line, Some(queue), || call!(run, cuGraphLaunch(graph, stream)))
        } else {
            run.model.launch(line!(), Some(queue), || call!(run, cuGraphLaunch(graph, stream)))
        }
        .map(drop)
    }
}

extern "C" fn sleep(_: *mut c_void) {
    std::thread::sleep(Duration::from_millis(20));
}
