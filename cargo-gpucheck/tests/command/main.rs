//! Runs the command as a user does.

mod assembled;
mod audit;
mod bindings;
mod explain;
mod fix;
mod graph;
mod heard;
mod input;
mod launchers;
mod macros;
mod modules;
mod names;
mod project;
mod real_bindings;
mod registry;
mod run;
mod under_run;
