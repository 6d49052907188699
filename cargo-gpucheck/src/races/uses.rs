//! One use of a buffer.

use super::order::Moment;
use crate::history::{Buffer, Kernel, Stack};
use crate::protocol::record::Memory;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allocation,
    Free,
    /// A copy's or a fill's. One that `has_gaps` between its rows touches only a part of its range.
    Read {
        has_gaps: bool,
    },
    Write {
        has_gaps: bool,
    },
    /// A kernel has the range's start as that argument, or as a word inside it.
    Pointer {
        argument: usize,
        is_whole_argument: bool,
    },
}

/// What has changed behind a kernel's pointer while it ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    None,
    /// Too little to tell whose work it is, or the kernel was not sampled or may not have run yet.
    Unclear,
    /// Most of it, though not the first word, as with a kernel that leaves a border.
    Most,
    AtPointer,
    /// Something in each run of the sample, as with one field of an array of structs.
    EachRun,
    EachByte,
}

/// A launch, a node, or a call.
pub struct Actor {
    pub kernel: Option<Rc<Kernel>>,
    /// The driver's, for a call.
    pub function: Option<Rc<str>>,
    pub stack: Rc<Stack>,
    pub replay: Option<Rc<Stack>>,
    /// The kernel is given a buffer with chunks, or a pointer into the middle of one.
    pub works_on_a_part: bool,
    /// All that the kernel is given.
    pub(super) buffers: Vec<Rc<Buffer>>,
}

pub struct Use {
    pub moment: Moment,
    pub actor: Rc<Actor>,
    pub buffer: Rc<Buffer>,
    pub action: Action,
    /// A pointer's goes to the buffer's end.
    pub range: Range<u64>,
    pub(super) change: Cell<Change>,
    /// Another stream may have written its range while it ran.
    pub(super) is_disturbed: Cell<bool>,
}

impl Actor {
    pub fn name(&self) -> Option<&str> {
        self.kernel.as_ref().map(|kernel| &*kernel.name).or(self.function.as_deref())
    }

    /// A graph's copy or fill has no function.
    pub(super) fn call(function: Option<&str>, stack: Rc<Stack>) -> Rc<Self> {
        Rc::new(Self {
            kernel: None,
            function: function.map(Into::into),
            stack,
            replay: None,
            works_on_a_part: false,
            buffers: Vec::new(),
        })
    }
}

impl Use {
    pub(super) fn new(
        moment: &Moment,
        actor: &Rc<Actor>,
        buffer: &Rc<Buffer>,
        action: Action,
        range: Range<u64>,
    ) -> Self {
        Self {
            moment: moment.clone(),
            actor: actor.clone(),
            buffer: buffer.clone(),
            action,
            range,
            change: Change::None.into(),
            is_disturbed: false.into(),
        }
    }

    /// A kernel that has shown no change is then no longer sure to be a reader.
    pub(super) fn doubt(&self) {
        if matches!(self.action, Action::Pointer { .. }) && self.change.get() == Change::None {
            self.change.set(Change::Unclear);
        }
    }

    pub(super) fn note_if_written(&self) {
        let mut writers = self.buffer.writers.borrow_mut();
        if let Some(name) = self.actor.name().filter(|name| self.is_known_write() && !writers.contains(*name)) {
            writers.insert(name.into());
        }
    }

    pub fn is_known_write(&self) -> bool {
        match self.change.get() {
            Change::AtPointer | Change::EachRun | Change::EachByte => true,
            Change::Most => self.owns_its_change(),
            Change::None | Change::Unclear => matches!(self.action, Action::Write { .. }),
        }
    }

    pub(super) fn may_write(&self) -> bool {
        match self.action {
            Action::Read { .. } => false,
            Action::Pointer { .. } => self.change.get() != Change::None,
            Action::Allocation | Action::Free | Action::Write { .. } => true,
        }
    }

    pub(super) fn is_whole_argument(&self) -> bool {
        matches!(self.action, Action::Pointer { is_whole_argument: true, .. })
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.range.start < other.range.end && other.range.start < self.range.end
    }

    /// In a buffer with parts, other pointers may explain what has changed behind this one.
    fn owns_its_change(&self) -> bool {
        !self.is_disturbed.get() && !self.buffer.has_parts.get()
    }

    /// Whether the kernel has written to the buffer, by this pointer or another. The host can write pinned and managed
    /// memory while a kernel runs.
    pub(super) fn has_written_somewhere(&self) -> bool {
        let is_shared_with_host = matches!(self.buffer.memory, Memory::Pinned | Memory::Managed);
        matches!(self.change.get(), Change::AtPointer | Change::EachRun | Change::EachByte)
            && !self.is_disturbed.get()
            && !is_shared_with_host
    }

    pub(super) fn has_changed_each_run(&self) -> bool {
        matches!(self.change.get(), Change::EachRun | Change::EachByte)
    }

    pub(super) fn has_written_throughout(&self) -> bool {
        self.has_changed_each_run() && self.owns_its_change() && self.has_written_somewhere()
    }

    /// Whether a kernel's pointer shows where it works.
    pub(super) fn is_placed(&self) -> bool {
        self.range.start != self.buffer.address || !self.buffer.has_chunks.get()
    }
}
