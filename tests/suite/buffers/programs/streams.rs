//! The streams that one program has, and a way to keep them busy.

use super::*;
use fastrand::Rng;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

/// A word of pinned memory that counts milliseconds.
pub struct Clock {
    word: &'static AtomicU32,
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Clock {
    pub fn start() -> Self {
        let word = unsafe { AtomicU32::from_ptr(Flag::new().0 as *mut u32) };
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(1)).is_err() {
                word.fetch_add(1, SeqCst);
            }
        });
        Self { word, ticker: Some((stop, thread)) }
    }

    /// Blocks the stream for a few milliseconds.
    fn keep_busy(&self, stream: sys::CUstream) {
        let until = self.word.load(SeqCst) + 3;
        assert_eq!(unsafe { sys::cuStreamWaitValue32_v2(stream, self.word.as_ptr() as u64, until, 0) }, OK);
    }
}

impl Drop for Clock {
    /// The word goes with its context, so the thread has to end first.
    fn drop(&mut self) {
        let (stop, thread) = self.ticker.take().unwrap();
        stop.send(()).unwrap();
        thread.join().unwrap();
    }
}

pub struct Streams<'a> {
    contexts: &'a [Arc<CudaContext>],
    /// Every context's default, per-thread and borrowed streams.
    lasting: Vec<Arc<CudaStream>>,
    /// cudarc records events only in a context that has one of these.
    created: Vec<Arc<CudaStream>>,
    clock: &'a Clock,
}

pub fn is_per_thread(stream: &CudaStream) -> bool {
    stream.cu_stream().addr() == 2
}

impl<'a> Streams<'a> {
    pub fn new(
        contexts: &'a [Arc<CudaContext>],
        borrowed: &[[Arc<CudaStream>; 2]],
        clock: &'a Clock,
        random: &mut Rng,
    ) -> Self {
        let implicit = contexts.iter().flat_map(|context| [context.default_stream(), context.per_thread_stream()]);
        let mut lasting: Vec<_> = implicit.chain(borrowed.iter().flatten().cloned()).collect();
        // With few streams, the same pairs meet often.
        random.shuffle(&mut lasting);
        lasting.truncate(random.usize(1..6));
        let mut streams = Self { contexts, lasting, created: Vec::new(), clock };
        for _ in 0..random.usize(..4) {
            streams.create(random);
        }
        streams
    }

    pub fn create(&mut self, random: &mut Rng) {
        self.created.push(random.choice(self.contexts).unwrap().new_stream().unwrap());
    }

    /// Its work goes on, and its buffers keep it alive.
    pub fn drop_one(&mut self) {
        self.created.pop();
    }

    pub fn any(&self, random: &mut Rng) -> Arc<CudaStream> {
        let index = random.usize(..self.lasting.len() + self.created.len());
        self.lasting.iter().chain(&self.created).nth(index).unwrap().clone()
    }

    pub fn is_created(&self, stream: &Arc<CudaStream>) -> bool {
        self.created.contains(stream)
    }

    pub fn keep_busy(&self, stream: &CudaStream) {
        stream.context().bind_to_thread().unwrap();
        self.clock.keep_busy(stream.cu_stream());
    }
}
