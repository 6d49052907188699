use super::*;
use crate::site::Site;

const CONTEXT: Handle = 0x1000;
const OTHER_CONTEXT: Handle = 0x2000;
const FAULT: FaultPlace = FaultPlace { platform: Platform::Cuda, context: Some(CONTEXT), device: Some(0) };
const NON_BLOCKING: QueueInfo =
    QueueInfo { platform: Platform::Cuda, context: CONTEXT, device: Some(0), is_blocking: false };
const BLOCKING: QueueInfo = QueueInfo { is_blocking: true, ..NON_BLOCKING };
const FIRST: QueueId = QueueId::Stream(1);
const SECOND: QueueId = QueueId::Stream(2);

fn line(line: u32) -> Origin {
    Origin::from(&*Box::leak(Box::new(Site { file: "main.rs", line, ..Site::BLANK })))
}

impl PendingLaunches {
    fn launch(&self, queue: QueueId, info: QueueInfo, origin: Origin) {
        self.begin_call(queue, LaunchKey::at(origin), None, || info);
        self.end_call(queue, origin, true);
    }

    /// Each suspect's line and count.
    fn listed(&self, fault: FaultPlace) -> Vec<(u32, u64)> {
        self.suspects(fault, &Timing::Unknown).iter().map(|suspect| (suspect.origin.site.line, suspect.count)).collect()
    }

    fn queues(&self) -> usize {
        self.shards.iter().map(|shard| lock(&shard.0).len()).sum()
    }
}

#[test]
fn a_wait_covers_only_what_was_launched_on_its_stream_before_it_began() {
    let (pending, site) = (PendingLaunches::new(), line(1));
    (0..3).for_each(|_| pending.launch(FIRST, NON_BLOCKING, site));
    pending.launch(SECOND, NON_BLOCKING, line(2));
    let tick = pending.tick();
    (0..2).for_each(|_| pending.launch(FIRST, NON_BLOCKING, site));
    assert_eq!(pending.listed(FAULT), [(1, 5), (2, 1)]);
    pending.finish_stream(FIRST, tick);
    assert_eq!(pending.listed(FAULT), [(1, 2), (2, 1)]);
}

#[test]
fn an_older_wait_that_ends_later_undoes_nothing() {
    let pending = PendingLaunches::new();
    let older = pending.tick();
    pending.launch(FIRST, NON_BLOCKING, line(1));
    pending.finish_stream(FIRST, pending.tick());
    pending.finish_stream(FIRST, older);
    assert_eq!(pending.listed(FAULT), []);
}

#[test]
fn no_wait_clears_a_launch_whose_call_it_overlapped() {
    let (pending, site) = (PendingLaunches::new(), line(1));
    pending.begin_call(FIRST, LaunchKey::at(site), None, || NON_BLOCKING);
    pending.finish_stream(FIRST, pending.tick());
    pending.finish_context(CONTEXT, pending.tick());
    assert_eq!(pending.listed(FAULT), [(1, 1)]);
    let overlapping = pending.tick();
    pending.end_call(FIRST, site, true);
    pending.finish_stream(FIRST, overlapping);
    assert_eq!(
        (
            pending.listed(FAULT),
            pending.suspects(FAULT, &Timing::Blocking(Suspect::new(&pending.own_call(FIRST, site), 1))).len()
        ),
        (vec![(1, 1)], 0)
    );
}

#[test]
fn only_another_threads_call_is_a_rival_to_a_launch_that_met_its_own_fault() {
    let (pending, [wrapper, inner, other]) = (PendingLaunches::new(), [1, 2, 3].map(line));
    [wrapper, inner].into_iter().for_each(|site| pending.begin_call(FIRST, LaunchKey::at(site), None, || NON_BLOCKING));
    std::thread::scope(|scope| {
        drop(scope.spawn(|| pending.begin_call(FIRST, LaunchKey::at(other), None, || NON_BLOCKING)))
    });
    let rivals: Vec<_> = pending
        .suspects(FAULT, &Timing::During(Suspect::new(&pending.own_call(FIRST, inner), 1)))
        .iter()
        .map(|rival| rival.origin.site.line)
        .collect();
    assert_eq!((rivals, pending.listed(FAULT).len()), (vec![3], 3));
}

#[test]
fn a_refused_launch_leaves() {
    let (pending, site) = (PendingLaunches::new(), line(1));
    pending.begin_call(FIRST, LaunchKey::at(site), None, || NON_BLOCKING);
    pending.end_call(FIRST, site, false);
    assert_eq!(pending.listed(FAULT), []);
}

#[test]
fn the_null_stream_covers_the_blocking_streams_of_its_own_context() {
    let pending = PendingLaunches::new();
    pending.launch(FIRST, BLOCKING, line(1));
    pending.launch(SECOND, NON_BLOCKING, line(2));
    pending.launch(QueueId::Stream(3), QueueInfo { context: OTHER_CONTEXT, ..BLOCKING }, line(3));
    pending.finish_stream(QueueId::NullStream { context: CONTEXT }, pending.tick());
    assert_eq!(pending.listed(FAULT), [(2, 1), (3, 1)]);
    pending.finish_context(CONTEXT, pending.tick());
    assert_eq!(pending.listed(FAULT), [(3, 1)]);
    assert_eq!(pending.listed(FaultPlace { context: None, device: Some(1), ..FAULT }), []);
}

#[test]
fn a_launch_in_an_unknown_context_needs_a_sync_of_each_that_it_may_be_in() {
    let pending = PendingLaunches::new();
    let on_second_device = FaultPlace { context: Some(0x3000), device: Some(1), ..FAULT };
    let on_same_card = FaultPlace { context: Some(OTHER_CONTEXT), ..FAULT };
    pending.launch(QueueId::Unknown { current: CONTEXT }, NON_BLOCKING, line(1));
    pending.finish_context(OTHER_CONTEXT, pending.tick());
    let is_listed = || [FAULT, on_same_card, on_second_device].map(|fault| !pending.listed(fault).is_empty());
    assert_eq!(is_listed(), [true, true, true]);
    pending.finish_context(CONTEXT, pending.tick());
    assert_eq!(is_listed(), [false, false, true]);
}

#[test]
fn streams_that_are_never_waited_for_keep_their_launches_in_bounded_room() {
    let (pending, site) = (PendingLaunches::new(), line(1));
    (0..20_000).for_each(|id| pending.launch(QueueId::Stream(id), NON_BLOCKING, site));
    assert!(pending.queues() <= SHARDS * QUEUES_PER_SHARD, "{}", pending.queues());
    assert_eq!(pending.listed(FAULT), [(1, 20_000)]);
    pending.finish_context(CONTEXT, pending.tick());
    assert_eq!(pending.listed(FAULT), []);
}

#[test]
fn counts_stay_whole_in_bounded_room_while_other_streams_are_synced() {
    let (pending, sites) = (PendingLaunches::new(), [line(1), line(2)]);
    let mut ticks = Vec::new();
    for launch in 0..50_000 {
        pending.launch(FIRST, NON_BLOCKING, sites[launch % 2]);
        ticks.push(pending.tick());
    }
    assert!(lock(pending.shard(FIRST))[&FIRST].launches.during(Tick(0)..Tick(u64::MAX)).count() < 5000);
    assert_eq!(pending.listed(FAULT), [(1, 25_000), (2, 25_000)]);
    pending.finish_stream(FIRST, ticks[49_999 - 3]);
    assert_eq!(pending.listed(FAULT), [(1, 1), (2, 2)]);
}

#[test]
fn kernels_without_end_keep_their_count_in_bounded_room() {
    let (pending, site) = (PendingLaunches::new(), line(1));
    for number in 0..50_000 {
        pending.begin_call(FIRST, LaunchKey::at(site), Some(&format!("fused_{number}")), || NON_BLOCKING);
        pending.end_call(FIRST, site, true);
    }
    let suspects = pending.suspects(FAULT, &Timing::Unknown);
    assert!(suspects.len() < 15_000 && suspects.iter().any(|suspect| suspect.kernel() == Some("fused_49999")));
    assert_eq!(suspects.iter().map(Suspect::count).sum::<u64>(), 50_000);
}
