//! What `sanitize` has found, as plain data.

use crate::history::{Buffer, Sent, Stack};
use crate::protocol::record::{Position, Span, Tally};
use std::rc::Rc;

pub struct Finding<'a> {
    pub problem: Problem,
    pub buffer: Rc<Buffer>,
    pub occasion: Occasion<'a>,
}

pub enum Problem {
    /// The tally is of the canary's bytes, here and in the next.
    WroteBefore(Tally),
    WrotePast(Tally),
    WroteFreed(Tally),
    /// A call's operand leaves the buffer.
    Overreaches(Span),
    /// It is a launch's whole argument, or a call's operand. `is_certain` is false where that may be harmless.
    GivenFreed {
        argument: Option<usize>,
        is_certain: bool,
    },
    /// A word inside that argument points into the freed buffer, and the launch has tainted another.
    MayHaveReadFreed {
        argument: usize,
        taint: Taint,
    },
    /// The launch has left a freed buffer's poison in this one.
    SpreadFreed(Tally),
    /// The launch has tainted a buffer while this one, and any others, had words that nothing had written.
    MayHaveReadUnwritten {
        unwritten: Tally,
        others: Vec<Rc<Buffer>>,
        taint: Taint,
    },
    CopiedUnwritten {
        unwritten: Tally,
        is_download: bool,
    },
    CopiedFreed(Tally),
    /// They `may_be_poison` if the launch was given unwritten words.
    Nans {
        tally: Tally,
        may_be_poison: bool,
    },
    /// The call needs the buffer as the driver gives it, or only as well aligned.
    Unsupported {
        needs_alignment: bool,
    },
}

/// NaNs or poison that a launch has left.
pub struct Taint {
    pub buffer: Rc<Buffer>,
    pub is_nan: bool,
}

pub enum Occasion<'a> {
    /// A launch, or those nodes of a replay that have the buffer. There is at least one.
    Launch(Vec<Sent<'a>>),
    Call(Call),
    /// A graph's copy or fill, with the stack that has captured it if that is known.
    Node {
        captured: Option<Rc<Stack>>,
        replay: Rc<Stack>,
    },
    /// No launch that was given the buffer has done it.
    Unknown,
}

#[derive(Clone)]
pub struct Call {
    pub function: Rc<str>,
    pub stack: Rc<Stack>,
    pub position: Position,
}

impl Problem {
    /// An error is certain. Any other finding is a warning.
    pub fn is_error(&self) -> bool {
        match *self {
            Self::WroteBefore(_) | Self::WrotePast(_) | Self::WroteFreed(_) | Self::Overreaches(_) => true,
            // A single word of random data may be the poison by chance.
            Self::CopiedFreed(tally) => tally.count > 1,
            Self::Nans { may_be_poison, .. } => !may_be_poison,
            Self::GivenFreed { is_certain, .. } => is_certain,
            // A right program may download a struct's padding, or a list's spare room.
            Self::CopiedUnwritten { unwritten, is_download } => is_download && unwritten.count == unwritten.of,
            Self::MayHaveReadFreed { .. }
            | Self::SpreadFreed(_)
            | Self::MayHaveReadUnwritten { .. }
            | Self::Unsupported { .. } => false,
        }
    }
}

impl Occasion<'_> {
    pub fn stack(&self) -> Option<&Rc<Stack>> {
        match self {
            Self::Launch(sent) => sent.first().map(|sent| &sent.launch.stack),
            Self::Call(call) => Some(&call.stack),
            Self::Node { captured, replay } => captured.as_ref().or(Some(replay)),
            Self::Unknown => None,
        }
    }

    /// The name of its kernel, as that stands in its module.
    pub fn kernel(&self) -> Option<&str> {
        if let Self::Launch(sent) = self { sent.first().map(|sent| &*sent.launch.kernel.name) } else { None }
    }
}
