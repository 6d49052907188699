//! One call of the program's, on its way to the driver.

use crate::driver::{self, Handle, OUT_OF_MEMORY, SUCCESS, Status, output};
use crate::lock::lock;
use crate::process::Process;
use crate::protocol::record::{Position, Record, Step, Stream, Transfer, Usage};
use crate::quiet::quietly;
use crate::{stack, streams};
use std::sync::atomic::Ordering::Relaxed;

pub struct Call<'a> {
    pub process: &'static Process,
    pub function: &'static str,
    /// The stream that this form of the function means by 0.
    pub default_stream: Handle,
    pub real: &'a dyn Fn() -> Status,
}

/// What a call needs of memory, as far as it says.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub bytes: usize,
    pub is_pinned: bool,
    /// `None` for the current context's.
    pub device: Option<u32>,
}

impl Call<'_> {
    /// Passes the call on to the driver.
    #[inline]
    pub fn make(&self) -> Status {
        self.make_with(Request::default())
    }

    #[inline]
    pub fn make_with(&self, request: Request) -> Status {
        let status = self.wait(self.real);
        if status == OUT_OF_MEMORY { self.retry_or_tell(request) } else { status }
    }

    /// The freed buffers in quarantine must not cost the program its memory.
    #[cold]
    pub fn retry_or_tell(&self, request: Request) -> Status {
        let has_released =
            self.process.sanitizer.as_ref().is_some_and(|sanitizer| self.wait(|| sanitizer.release_finished()));
        let status = if has_released { self.wait(self.real) } else { OUT_OF_MEMORY };
        if status == OUT_OF_MEMORY {
            self.tell_of_shortage(request);
        }
        status
    }

    /// Makes the call, and does the rest if it has succeeded.
    #[inline]
    pub fn make_and(&self, rest: impl FnOnce()) -> Status {
        let status = self.make();
        if status == SUCCESS {
            rest();
        }
        status
    }

    /// For anything that may block until the GPU has got on.
    #[inline]
    pub fn wait<T>(&self, work: impl FnOnce() -> T) -> T {
        let _waiting = self.process.marks.as_ref().map(|marks| marks.begin_wait());
        work()
    }

    #[inline]
    pub fn stream(&self, handle: Handle) -> Stream {
        streams::identify(handle, self.default_stream)
    }

    #[inline]
    pub fn is_captured(&self, stream: Stream) -> bool {
        self.process.captures.include(stream)
    }

    /// Comes behind work on a stream that is not capturing, whose records stand before that position.
    #[inline]
    pub fn mark(&self, stream: Stream, before: Position) {
        if let Some(marks) = &self.process.marks {
            marks.add(stream, before, &self.process.writer);
        }
    }

    #[inline(always)]
    pub fn write(&self, record: Record<'_>) -> Position {
        self.process.writer.write(record)
    }

    #[inline]
    pub fn tells_order(&self) -> bool {
        self.process.sanitizer.as_ref().is_some_and(|sanitizer| sanitizer.checks.finds_races)
    }

    /// Where the driver writes no dump, this is all that is known of the fault.
    #[cold]
    pub fn tell_of_fault(&self, status: Status) {
        // Every later call returns the same fault.
        if self.process.has_told_of_fault.swap(true, Relaxed) {
            return;
        }
        let function = self.function.as_bytes();
        self.with_stack(|stack| self.write(Record::Faulted { function, status: status as u64, stack }));
    }

    pub fn tell_of_invalid(&self, transfer: Transfer) {
        self.with_stack(|stack| self.write(Record::Invalid { function: self.function.as_bytes(), transfer, stack }));
    }

    #[inline]
    pub fn tell_order(&self, step: Step<'_>) {
        if self.tells_order() {
            self.write(Record::Order { step });
        }
    }

    /// The same for work on that stream, which orders nothing while it is only captured.
    #[inline]
    pub fn tell_order_on<'a>(&self, stream: Handle, step: impl FnOnce(Stream) -> Step<'a>) {
        if self.tells_order() {
            let stream = self.stream(stream);
            if !self.is_captured(stream) {
                self.tell_order(step(stream));
            }
        }
    }

    #[inline]
    pub fn now(&self) -> Position {
        self.process.writer.now()
    }

    #[inline]
    pub fn with_stack<T>(&self, work: impl FnOnce(&[u64]) -> T) -> T {
        stack::with(self.process, work)
    }

    #[cold]
    pub fn tell_of_shortage(&self, Request { bytes, is_pinned, device }: Request) {
        let (device, usage) = quietly(|| {
            let current = output(driver::cuCtxGetDevice);
            let device = device.or(current).unwrap_or(0);
            (device, if current == Some(device) { driver::relaxed(|| self.usage(device)) } else { Usage::default() })
        });
        let function = self.function.as_bytes();
        self.with_stack(|stack| {
            self.write(Record::OutOfMemory {
                function,
                bytes: bytes as u64,
                is_pinned,
                device: device.into(),
                usage,
                stack,
            })
        });
    }

    /// The device is the current context's.
    fn usage(&self, device: u32) -> Usage {
        const RESERVED_BY_POOL: u32 = 5;
        const USED_IN_POOL: u32 = 7;
        const RESERVED_FOR_GRAPHS: u32 = 2;
        let mut usage = Usage::default();
        _ = driver::cuMemGetInfo_v2(&mut usage.free, &mut usage.total);
        // Under a limit, what pools and graphs have reserved does not count.
        if let Some(budget) = self.process.budget() {
            budget.shrink(device, &mut usage.free, &mut usage.total);
            return usage;
        }
        _ = driver::cuDeviceGetGraphMemAttribute(device, RESERVED_FOR_GRAPHS, &mut usage.of_graphs);
        usage.of_guards = self.process.sanitizer.as_ref().map_or(0, |sanitizer| sanitizer.wasted_bytes(device));
        let created = lock(&self.process.pools);
        let on_device = created.iter().filter(|(_, pool)| pool.device == Some(device)).map(|(&pool, _)| pool);
        for pool in on_device.chain(output(|pool| driver::cuDeviceGetDefaultMemPool(pool, device))) {
            let bytes = |attribute: u32| output(|bytes| driver::cuMemPoolGetAttribute(pool, attribute, bytes));
            if let (Some(reserved), Some(used)) = (bytes(RESERVED_BY_POOL), bytes(USED_IN_POOL)) {
                usage.idle_in_pools += reserved.saturating_sub(used);
            }
        }
        usage
    }
}
