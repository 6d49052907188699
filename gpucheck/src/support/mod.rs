//! What expansions call.
//!
//! # One expansion
//!
//! In a function that returns `R`, the attribute turns `cuStreamSynchronize(s);` into this:
//!
//! ```text
//! const __SITES: &Function = &Function { sites: &[("cuStreamSynchronize(s)", line!(), column!(), FLAGS)], .. };
//! let __path = ReturnPath::<R>::NONE.__or_driver_error().__or_gpucheck_error();   // 1, once for the function
//! {
//!     let mut __call = call_at(__SITES, 0);                                       // 2
//!     match Returned(cuStreamSynchronize(__call.__untyped.__last_operand(s, 0)))  // 3
//!         .__read_status_or_warn()                                                // 4
//!         .check_or_return(&mut __call, __path)                                   // 5
//!     {
//!         Go(value) => value,
//!         Stop(error) => return __path.carry(error),
//!     }
//! };
//! ```
//!
//! A macro sees only names, so each step lets the types decide, without changing what they are
//! inferred to be.
//!
//! 1. Each `__or_..` is an inherent method where `R` is a `Result` whose error converts from that one.
//!    It then adds the conversion to the path's type. Elsewhere method lookup goes on to a trait's
//!    method of the same name, which adds nothing. See `return_path`.
//! 2. The record is plain data, so a future that holds it stays `Send`. Its type is inferred from step
//!    5, so it knows before the call whether the value will be a GPU status. If not, it does nothing.
//!    A call that neither launches, waits nor allocates has no record, and passes its site in step 5.
//! 3. An operand goes through an identity function with no bound, which recognises its type by `TypeId` and
//!    stores a word in that slot. The last also begins the call: it lists a launch, or takes a wait's tick.
//! 4. This picks a reader, again by an inherent method with a fallback. See `checkable`.
//! 5. The reader finds a failure or none, the record ends, and the policy says whether to leave. The check stands
//!    directly around its call, so a failure can still read what the operands point to.
//!
//! Where steps 4 and 5 always go together, one method does both, since each method costs the compiler a look-up. A call
//! that may unwind has a `GuardedCall`, whose record is in the function's one `Room`.
//!
//! A call whose error is converted, as in `call.w()?`, also passes `&mut __guard`. That variable is
//! declared once for the function; see `policy::conversion`.
//!
//! # Dispatch that leaves inference alone
//!
//! - Method lookup on an arbitrary call's value settles its type, wrongly: `"1".parse()?` gets
//!   `DriverError`, and `Default::default()` becomes ambiguous. So step 4 is used only where the type is
//!   sure to be known already: after a C name, and before `?` or `unwrap`. Everywhere else `choice` puts
//!   the decision off until inference is over.
//! - A generic function that compares `TypeId`s has no effect on inference. It serves for arguments, and
//!   for a value whose type is a parameter.
//! - Lookup on a declared return type is safe. An `impl Trait` in its success type can become `_`. As
//!   the whole type or the error it cannot, and `!` cannot be named, so those get the fatal handler.
//!
//! # Traps
//!
//! - Kernel arguments are borrowed pointers, so a call's temporaries must live as long as they did. A
//!   `match` arm drops them early, and so does a block of edition 2024. The call is therefore always an
//!   argument or a scrutinee, and the macro crate is of edition 2021, which its blocks inherit.
//! - A scrutinee lives to the end of its statement, which may be past an `.await`. So `Flow` holds an
//!   `Error`, and never the function's own error, which may not be `Send`.
//! - `line!()` needs the callee's own span. `Location::caller()` cannot stand in for it: inside a user's
//!   `#[track_caller]` function it gives the caller, which is how `Function::__with_caller` finds that.
//! - A user's `impl<T> Ext for T` wins over any method but an inherent one that takes `self`. So the
//!   others have names that start with `__`.
//! - A call's `#[cfg]` moves to its wrapper. An emitted `cfg(feature)` would be evaluated in the user's
//!   crate, so features live here. An emitted `allow` clashes with `forbid`, so only a call that may never return gets one.

pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod checkable;
pub(crate) mod choice;
mod ending;
pub(crate) mod explicit;
mod facts;
pub(crate) mod foreign;
pub(crate) mod kernel;
mod launcher;
mod macros;
pub(crate) mod question_mark;
pub(crate) mod reading;
pub(crate) mod receiver;
pub(crate) mod return_path;
