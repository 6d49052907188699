//! Runs the command as a user does.

mod audit;
mod fix;
mod graph;
mod macros;
mod modules;
mod names;
mod project;
mod registry;
