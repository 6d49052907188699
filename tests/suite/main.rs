//! gpucheck's behaviour, on the driver that `GPUCHECK_DRIVER` names: `stand-in` (the default) or `real`.

mod advice;
mod allocations;
mod at_exit;
mod bad_pointers;
mod blame;
mod buffers;
mod builder_forms;
mod callers;
mod capture;
mod common;
mod conversions;
mod costs;
mod discarded;
mod driver_facts;
mod errors;
mod examples;
mod explicit;
mod forks;
mod gates;
mod gpu_kernel;
mod handlers;
mod hip;
mod hip_libraries;
mod holders;
mod inference;
mod keep_errors;
mod kernel_arguments;
mod launchers;
#[cfg(feature = "libraries")]
mod libraries;
mod listener;
mod loading;
mod memory;
mod never_lost;
mod observer;
mod other_bindings;
mod other_processes;
mod out_of_memory;
mod own_functions;
mod policy;
mod positions;
#[cfg(any(not(feature = "breadcrumbs"), feature = "sync-check"))]
mod proofs;
mod queues;
mod random_programs;
mod records;
mod reports;
mod sanitizer;
mod second_rank;
mod settings;
mod signatures;
mod stalls;
#[cfg(feature = "sync-check")]
mod sync_check;
mod unchanged;
mod unchecked_code;
