//! What runs the checks of one context, and of its green contexts.

use super::board::{Board, LANES, SIDE_LANE};
use super::job::LANE_BYTES;
use super::lanes::Lanes;
use super::patience::{MOMENT, wait_until};
use super::room::Room;
use crate::driver::{self, Handle, NOT_READY, Status};
use crate::lock::{Lock, lock};
use crate::quiet::quietly;
use std::time::Duration;

const PTX: &str = concat!(include_str!("check.ptx"), "\0");
/// The driver makes streams in lots and waits for running kernels at each lot. With one whole lot for the checks, the program
/// meets that wait at the same stream as without them.
const HELPER_STREAMS: usize = 43;

pub struct Checker {
    pub context: Handle,
    pub device: u32,
    pub board: Board,
    pub room: Lock<Room>,
    pub(super) check_function: Handle,
    pub(super) wait_function: Handle,
    /// Device memory that holds the number of messages so far, and then each lane's memory.
    pub(super) scratch: u64,
    /// Each lane's checks run on one of these. The first is the side stream, for the checks of calls that have no stream.
    pub(super) helper_streams: Vec<Handle>,
    /// Each lane's helper stream waits for the program's stream through one of these.
    pub(super) events: Vec<Handle>,
    /// The latest ticket of each lane.
    pub(super) tickets: [Lock<u64>; LANES],
    pub(super) lanes: Lock<Lanes>,
    /// Whoever waits for a lane holds this, so that the other threads cannot keep theirs busy for good.
    pub(super) turnstile: Lock<()>,
}

impl Checker {
    /// Sets up a checker for the current context. Loading a module waits for running kernels, so this must come before
    /// the first launch.
    pub fn new(context: Handle) -> Result<Self, Status> {
        const SCRATCH_BYTES: u64 = 8 + LANES as u64 * LANE_BYTES;
        let mut device = 0;
        let mut module = 0;
        let mut check_function = 0;
        let mut wait_function = 0;
        let mut scratch = 0;
        driver::cuCtxGetDevice(&mut device)?;
        driver::cuModuleLoadData(&mut module, PTX.as_ptr())?;
        driver::cuModuleGetFunction(&mut check_function, module, c"gpucheck_check".as_ptr())?;
        driver::cuModuleGetFunction(&mut wait_function, module, c"gpucheck_wait".as_ptr())?;
        let helper_streams = (0..HELPER_STREAMS).map(|_| create_stream()).collect::<Result<Vec<_>, _>>()?;
        let events = (0..LANES).map(|_| driver::create_event()).collect::<Result<Vec<_>, _>>()?;
        let side_stream = helper_streams[SIDE_LANE];
        // This byte keeps a page in use, so that the one in `wait_as_a_free_does` needs no new page.
        driver::cuMemAlloc_v2(&mut 0, 1)?;
        driver::cuMemAlloc_v2(&mut scratch, SCRATCH_BYTES)?;
        driver::cuMemsetD8Async(scratch, 0, SCRATCH_BYTES as usize, side_stream)?;
        // A driver that lacks this call must refuse the checks now, and not the program's allocations later.
        driver::cuStreamWriteValue32_v2(side_stream, scratch, 0, 0)?;
        driver::cuStreamSynchronize(side_stream)?;
        Ok(Self {
            context,
            device,
            board: Board::new()?,
            check_function,
            wait_function,
            scratch,
            helper_streams,
            events,
            tickets: std::array::from_fn(|_| Lock::default()),
            lanes: Lock::new(Lanes::new()),
            turnstile: Lock::default(),
            room: Lock::new(Room::new()),
        })
    }

    /// Waits for what `cuMemFree` does, and fails where that would. A context's sync would break a capture.
    pub fn wait_as_a_free_does(&self) -> Result<(), Status> {
        let mut address = 0;
        driver::try_in_context(self.context, || match driver::cuMemAlloc_v2(&mut address, 1) {
            Err(driver::OUT_OF_MEMORY) => driver::cuCtxSynchronize(),
            outcome => outcome.and_then(|()| driver::cuMemFree_v2(address)),
        })
    }

    /// Returns once its checks so far are done or called off. A sync could wait for good behind a full card.
    pub fn wait_for_side_stream(&self) -> Result<(), Status> {
        let ticket = lock(&self.lanes).latest_ticket(SIDE_LANE);
        let side_stream = self.helper_streams[SIDE_LANE];
        let is_idle = || query(side_stream) != Err(NOT_READY);
        // A ticket is done a moment before its kernel's end, and the stream may go on with another thread's checks.
        if self.board.are_checks_off() || !wait_until(is_idle, MOMENT) {
            wait_until(|| self.board.has_finished(SIDE_LANE, ticket) || is_idle(), Duration::MAX);
        }
        query(side_stream).or_else(|status| if status == NOT_READY { Ok(()) } else { Err(status) })
    }

    pub fn are_helper_streams_idle(&self) -> bool {
        self.helper_streams.iter().all(|&stream| query(stream).is_ok())
    }

    /// No turn begins during that work. Returns whether it was done.
    pub fn if_all_lanes_are_idle(&self, work: impl FnOnce()) -> bool {
        let lanes = lock(&self.lanes);
        lanes.are_all_idle(&self.board).then(work).is_some()
    }
}

/// Its priority gets a check in between the blocks of a long kernel.
fn create_stream() -> Result<Handle, Status> {
    const NON_BLOCKING: u32 = 1;
    let mut stream = 0;
    // The driver clamps -100 to its highest priority.
    driver::cuStreamCreateWithPriority(&mut stream, NON_BLOCKING, -100)?;
    Ok(stream)
}

fn query(stream: Handle) -> Result<(), Status> {
    quietly(|| driver::relaxed(|| driver::cuStreamQuery(stream)))
}
