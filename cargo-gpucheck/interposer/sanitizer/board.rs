//! The host memory through which a context's checks tell of their progress and of what they have seen.

use super::gate::Gate;
use crate::driver::{self, Status};
use crate::lock::{Lock, lock};
use crate::protocol::checks::{QUEUES, most_checked_streams};
use crate::protocol::record::{Field, Record, Sign, Tally};
use crate::system::{self, MADV_DONTFORK, MAP_PRIVATE_ANONYMOUS, PROT_READ, PROT_WRITE};
use crate::writer::Writer;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

pub const LANES: usize = 1 + most_checked_streams(QUEUES);
/// The side stream has this lane for good.
pub const SIDE_LANE: usize = 0;
/// The number is as in check.cu. The host reads the messages at each launch and wait, and a queue holds fewer launches.
const MESSAGES: usize = 4096;

/// The sequence, and then the occasion, the buffer, the sign and the tally.
type Message = [AtomicU64; 8];

#[repr(C)]
struct Shared {
    gates: [Gate; LANES],
    messages: [Message; MESSAGES],
    are_checks_off: AtomicU64,
}

/// The memory is this library's and only registered with the driver, so that it can be read after the driver's end.
pub struct Board {
    shared: &'static Shared,
    on_device: u64,
    messages_read: AtomicU64,
    reader: Lock<()>,
    /// The board's context has ended, and all work with it.
    is_closed: AtomicBool,
}

impl Board {
    /// Makes a board for the current context.
    pub fn new() -> Result<Self, Status> {
        const PORTABLE_AND_MAPPED: u32 = 3;
        // SAFETY: the mapping is new, and lasts until the drop. Its zeros are valid, and all of it is atomic.
        let shared = unsafe {
            let start = system::mmap(0, size_of::<Shared>(), PROT_READ | PROT_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0);
            if start.addr() == usize::MAX {
                return Err(driver::OUT_OF_MEMORY);
            }
            system::madvise(start, size_of::<Shared>(), MADV_DONTFORK);
            &*start.cast::<Shared>()
        };
        let mut board =
            Self { shared, on_device: 0, messages_read: 0.into(), reader: Lock::default(), is_closed: false.into() };
        let address = std::ptr::from_ref(shared).expose_provenance() as u64;
        driver::cuMemHostRegister_v2(address, size_of::<Shared>(), PORTABLE_AND_MAPPED)?;
        driver::cuMemHostGetDevicePointer_v2(&mut board.on_device, address, 0)?;
        Ok(board)
    }

    /// The address of the lane's gate, which starts with its progress.
    pub fn progress_on_device(&self, lane: usize) -> u64 {
        self.on_device + (lane * size_of::<Gate>()) as u64
    }

    pub fn reached_on_device(&self, lane: usize) -> u64 {
        self.progress_on_device(lane) + std::mem::offset_of!(Gate, reached) as u64
    }

    pub fn messages_on_device(&self) -> u64 {
        self.on_device + std::mem::offset_of!(Shared, messages) as u64
    }

    pub fn are_checks_off_on_device(&self) -> u64 {
        self.on_device + std::mem::offset_of!(Shared, are_checks_off) as u64
    }

    #[inline]
    pub fn has_finished(&self, lane: usize, ticket: u64) -> bool {
        self.progress_of(lane) >= ticket || self.is_closed()
    }

    pub fn progress_of(&self, lane: usize) -> u64 {
        self.shared.gates[lane].progress.load(Acquire)
    }

    pub fn gates(&self) -> &[Gate; LANES] {
        &self.shared.gates
    }

    pub fn progress(&self) -> [u64; LANES] {
        self.gates().each_ref().map(|gate| gate.progress.load(Acquire))
    }

    pub fn are_checks_off(&self) -> bool {
        self.shared.are_checks_off.load(SeqCst) != 0
    }

    /// A job that has just started may still be at work.
    pub fn call_off(&self) {
        /// In check.cu, a job goes by an earlier one's answer for a tenth of this.
        const NOTICE: Duration = Duration::from_millis(20);
        self.shared.are_checks_off.store(1, SeqCst);
        std::thread::sleep(NOTICE);
    }

    /// No job may be left on the card.
    pub fn resume(&self, writer: &Writer) {
        self.forward(writer);
        self.shared.are_checks_off.store(0, SeqCst);
    }

    /// Passes the new messages on to the command.
    #[inline]
    pub fn forward(&self, writer: &Writer) {
        if self.next_message().is_some() {
            self.forward_all(writer);
        }
    }

    #[inline]
    fn next_message(&self) -> Option<&Message> {
        let read = self.messages_read.load(Relaxed);
        let message = &self.shared.messages[read as usize % MESSAGES];
        (message[0].load(Acquire) > read).then_some(message)
    }

    #[cold]
    fn forward_all(&self, writer: &Writer) {
        let _reader = lock(&self.reader);
        while let Some(message) = self.next_message() {
            let [sequence, occasion, buffer, rest @ ..] = message.each_ref().map(|word| word.load(Relaxed));
            // A message from a later round is read in its own turn.
            let is_next = sequence == self.messages_read.fetch_add(1, Relaxed) + 1;
            let rest = &mut rest.as_slice();
            // A job that is called off half way has seen only a part.
            if is_next
                && !self.are_checks_off()
                && let Some((sign, tally)) = Sign::read(rest).zip(Tally::read(rest))
            {
                writer.write(Record::Seen { sign, buffer, occasion, tally });
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    /// For a context that has ended, and the memory's registration with it.
    pub fn close(&self) {
        self.is_closed.store(true, Release);
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        if self.is_closed() {
            // SAFETY: nothing refers to the mapping any longer.
            unsafe { system::munmap(std::ptr::from_ref(self.shared).cast_mut().cast(), size_of::<Shared>()) };
        }
    }
}
