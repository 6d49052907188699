//! `sanitize`'s side of the interposer: guarded memory, and the kernel that looks at canaries and poison.
//!
//! It places buffers and passes on what that kernel sees. The command judges.

mod allocate;
mod board;
mod buffer;
mod checker;
mod deferred;
mod free;
mod gate;
mod heap;
mod job;
mod lanes;
mod lifetime;
mod mapping;
mod patience;
mod quarantine;
mod questions;
mod room;
mod snapshots;
mod state;
mod transfer;
mod turn;
mod watcher;
mod words;
mod work;

pub use allocate::{Allocation, Source};
pub use free::Free;
pub use questions::Answer;
pub use state::Sanitizer;
pub use words::words_of;
pub use work::Work;
