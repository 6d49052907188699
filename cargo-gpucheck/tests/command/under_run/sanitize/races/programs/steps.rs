//! A program as data, and as C.

use std::ops::Range;

/// The null stream, two blocking ones of which the second is per-thread, and three that do not block.
pub const STREAMS: usize = 6;
pub const NULL: usize = 0;
pub const BLOCKING: Range<usize> = 1..3;
pub const EVENTS: usize = 3;
pub const WORDS: usize = 1024;
pub const SET_UP: &str = "handle s[] = {0, new_blocking_stream(), PER_THREAD, new_stream(), new_stream(), new_stream()}, \
                          e[] = {new_event(), new_event(), new_event()}; address b[100];";

#[derive(Clone, Debug)]
pub struct Part {
    pub buffer: usize,
    pub words: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    On(usize, Work),
    /// From pageable memory, with the synchronous call.
    Upload(Part),
    /// The stream is destroyed, and a new one takes its place.
    Renew(usize),
    SyncStream(usize),
    SyncEvent(usize),
    PollEvent(usize),
    SyncContext,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// The buffer is filled too.
    Allocate(usize),
    Free(usize),
    Fill(Part),
    Copy {
        to: Part,
        from: Part,
    },
    /// To pageable memory, so the host waits for it.
    Download(Part),
    Kernel {
        to: usize,
        from: usize,
        is_in_graph: bool,
    },
    Record(usize),
    Await(usize),
}

impl Part {
    pub fn whole(buffer: usize) -> Self {
        Self { buffer, words: 0..WORDS }
    }

    fn start(&self) -> String {
        format!("b[{}] + {}", self.buffer, 4 * self.words.start)
    }

    fn bytes(&self) -> usize {
        4 * self.words.len()
    }
}

impl Step {
    pub fn is_wait(&self) -> bool {
        use Step::{On, PollEvent, SyncContext, SyncEvent, SyncStream};
        matches!(self, On(_, Work::Await(_)) | SyncStream(_) | SyncEvent(_) | PollEvent(_) | SyncContext)
    }

    pub fn line(&self) -> String {
        match self {
            Self::On(stream, work) => format!("ON(s[{stream}], {});", work.statement()),
            Self::Upload(to) => format!("EXPECT(!cuMemcpyHtoD_v2({}, host, {}));", to.start(), to.bytes()),
            Self::Renew(stream) => format!("cuStreamDestroy_v2(s[{stream}]); s[{stream}] = new_stream();"),
            Self::SyncStream(stream) => format!("EXPECT(!cuStreamSynchronize(s[{stream}]));"),
            Self::SyncEvent(event) => format!("EXPECT(!cuEventSynchronize(e[{event}]));"),
            Self::PollEvent(event) => format!("while (cuEventQuery(e[{event}])) {{}}"),
            Self::SyncContext => "EXPECT(!cuCtxSynchronize());".into(),
        }
    }
}

impl Work {
    fn statement(&self) -> String {
        match self {
            Self::Allocate(buffer) => format!("b[{buffer}] = FROM_POOL(BYTES); FILL(b[{buffer}], BYTES)"),
            Self::Free(buffer) => format!("EXPECT(!cuMemFreeAsync(b[{buffer}], stream))"),
            Self::Fill(to) => format!("FILL({}, {})", to.start(), to.bytes()),
            Self::Copy { to, from } => format!("COPY({}, {}, {})", to.start(), from.start(), to.bytes()),
            Self::Download(from) => format!("COPY(host + BYTES, {}, {})", from.start(), from.bytes()),
            Self::Kernel { to, from, is_in_graph: false } => format!("BLEND(b[{from}], b[{to}])"),
            Self::Kernel { to, from, is_in_graph: true } => {
                format!(
                    "handle graph; ON(capturing, graph = CAPTURE(BLEND(b[{from}], b[{to}]))); EXPECT(!cuGraphLaunch(graph, stream))"
                )
            }
            Self::Record(event) => format!("EXPECT(!cuEventRecord(e[{event}], stream))"),
            Self::Await(event) => format!("EXPECT(!cuStreamWaitEvent(stream, e[{event}], 0))"),
        }
    }
}
