//! The command line.

mod values;

use crate::bindings::BindingOptions;
use crate::terminal;
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use gpucheck_syntax::{Bindings, Pattern, Prefix};
use std::path::PathBuf;

#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Find the GPU calls that nothing checks, and the bugs that no call reports
    #[command(version)]
    Gpucheck(Gpucheck),
}

#[derive(Args)]
struct Gpucheck {
    #[command(subcommand)]
    command: Command,
    /// Print only findings, advice and errors
    #[arg(short, long, global = true, env = "CARGO_TERM_QUIET", hide_env_values = true)]
    quiet: bool,
    /// When to use colours
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        env = "CARGO_TERM_COLOR",
        hide_env_values = true,
        default_value = "auto"
    )]
    color: ColorChoice,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the GPU calls that nothing checks. Exits 0 if there are none, 1 on findings, 2 if it could not run
    Audit(Audit),
    /// Add the fewest `#[gpu_checked]` attributes that cover those calls
    Fix(Fix),
    /// Run a CUDA program, and show the way from your own line to a fault, a hang or a lack of memory. Exits as the program does
    #[cfg(target_os = "linux")]
    Run(Run),
    /// Do all that `run` does, and find the memory errors and the races between streams that no call reports. Exits as the program does, or with 1 if that succeeds despite an error
    #[cfg(target_os = "linux")]
    Sanitize(Sanitize),
    /// Fail each place that allocates, one in each run, and say what the program did. Exits with 1 if it ignored a failure, crashed or hung
    #[cfg(target_os = "linux")]
    Inject(Inject),
    /// Show the fault or the running kernels in a GPU core dump. Needs no GPU
    Explain(Explain),
}

/// It also applies the settings for the terminal. Cargo puts `gpucheck` first. On a machine with no cargo, nobody does.
pub fn parse() -> Command {
    let mut arguments = std::env::args_os().skip(1).peekable();
    arguments.next_if_eq("gpucheck");
    let Cargo::Gpucheck(Gpucheck { command, quiet, color }) =
        Cargo::parse_from(["cargo".into(), "gpucheck".into()].into_iter().chain(arguments));
    terminal::set_quiet(quiet);
    match color {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    command
}

#[cfg(target_os = "linux")]
#[derive(Args)]
pub struct Run {
    /// End a process that has waited this long for a GPU that makes no progress, and show where its kernels stand
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, allow_negative_numbers = true)]
    pub timeout: Option<std::time::Duration>,
    /// How many frames to record of each stack. 0 is the fastest, and gives no line of the host's [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=crate::protocol::DEEPEST_STACK as i64))]
    pub stack_depth: Option<u16>,
    /// Also write the findings there, an object on each line
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Keep all that `explain` needs to give the same report, in a new folder under TMPDIR
    #[arg(long)]
    pub keep: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<std::ffi::OsString>,
}

#[cfg(target_os = "linux")]
impl Run {
    /// Whether it has no option, so that an outer run can do its work.
    pub fn is_plain(&self) -> bool {
        self.timeout.is_none() && self.stack_depth.is_none() && self.json.is_none() && !self.keep
    }
}

#[cfg(target_os = "linux")]
#[derive(Args)]
pub struct Sanitize {
    /// Make only one of the two checks. With `streams`, buffers have no guards, but still start out as poison
    #[arg(long, value_name = "CHECK")]
    pub only: Option<Check>,
    /// Align each buffer's start to so many bytes. With fewer, a smaller overrun faults. The driver's own are aligned to 256 or more [default: 16]
    #[arg(long, value_name = "N", value_parser = values::alignment, allow_negative_numbers = true)]
    pub align: Option<u64>,
    /// Have an access before a buffer's start fault, in place of one past its end
    #[arg(long)]
    pub underruns: bool,
    /// Report the first launch that leaves the GPU's own NaN in a buffer. It reads each buffer around each launch
    #[arg(long)]
    pub nan: bool,
    /// Leave out the findings of a kernel, or of the function that makes a call, by its name or by a pattern with `*`
    #[arg(long, value_name = "KERNEL", value_parser = values::kernel_pattern)]
    pub ignore: Vec<glob::Pattern>,
    /// Fail for a warning too
    #[arg(long)]
    pub deny_warnings: bool,
    /// Leave the buffers to the driver, with a canary behind each, as IPC handles need
    #[arg(long, conflicts_with_all = ["align", "underruns"])]
    pub no_guards: bool,
    #[command(flatten)]
    pub run: Run,
}

#[cfg(target_os = "linux")]
impl Sanitize {
    /// Whether an option asks for a check that `--only` leaves out.
    pub fn contradicts_itself(&self) -> bool {
        self.only == Some(Check::Streams) && (self.align.is_some() || self.underruns || self.nan)
    }
}

#[cfg(target_os = "linux")]
#[derive(Args)]
pub struct Inject {
    /// Fail only the place with this number, and show the program's output
    #[arg(long, value_name = "N", value_parser = values::place_number, allow_negative_numbers = true)]
    pub only: Option<usize>,
    /// Make each card seem this small, such as `8GiB`. Without `--only`, run the program once and say whether it fits
    #[arg(long, value_name = "SIZE", value_parser = values::size, allow_hyphen_values = true)]
    pub memory_limit: Option<u64>,
    /// End a run that takes this long [default: ten times as long as the first run, and 20 more]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, allow_negative_numbers = true)]
    pub timeout: Option<std::time::Duration>,
    /// Also write the rows there, an object on each line
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Check {
    /// Accesses outside a buffer, and freed or unwritten memory
    Memory,
    /// Uses of one buffer on two streams that nothing orders
    Streams,
}

#[derive(Args)]
pub struct Explain {
    /// A dump, or a folder that `run --keep` has left
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Audit {
    /// How to print the findings
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    pub message_format: Format,
    /// Also list the calls that are checked, and those that names cannot decide
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub bindings: OtherBindings,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// As rustc does
    Human,
    /// One line for each
    Short,
    /// One object on each line
    Json,
}

#[derive(Args)]
pub struct Fix {
    /// Write the attributes under `cfg_attr(feature = "NAME", ..)`, so that a library's users can choose
    #[arg(long, value_name = "NAME", value_parser = values::feature_name)]
    pub feature: Option<String>,
    /// Edit files although the tree has uncommitted changes, or is not under git
    #[arg(long)]
    pub allow_dirty: bool,
    /// Edit files although git does not track them
    #[arg(long)]
    pub allow_no_vcs: bool,
    #[command(flatten)]
    pub bindings: OtherBindings,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
#[command(next_help_heading = "The attribute's options, beside those that the source has")]
pub struct OtherBindings {
    /// Another crate's status enum, such as `hip_runtime_sys::hipError_t`
    #[arg(long, value_name = "PATH", value_delimiter = ',', value_parser = values::type_path)]
    statuses: Vec<String>,
    /// A prefix of yours and the one that it stands for, such as `gpu=hip`
    #[arg(long, value_name = "OWN=LIBRARY", value_delimiter = ',', value_parser = values::prefix)]
    prefix: Vec<Prefix>,
    /// Functions that launch kernels, such as `ffi::*` or `launch_*`
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = values::pattern)]
    launchers: Vec<Pattern>,
}

impl OtherBindings {
    pub fn options(&self) -> BindingOptions {
        let statuses = self.statuses.iter().filter_map(|path| syn::parse_str(path).ok()).collect();
        let bindings = BindingOptions::of(&Bindings { prefixes: self.prefix.clone(), statuses });
        BindingOptions { launchers: self.launchers.clone(), ..bindings }
    }
}

#[derive(Args)]
#[command(next_help_heading = "As for cargo")]
pub struct Selection {
    /// A package to look at, by name or by a pattern with `*`
    #[arg(short, long, value_name = "NAME")]
    pub package: Vec<String>,
    /// Look at every package in the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Leave out a package
    #[arg(long, value_name = "NAME", requires = "workspace")]
    pub exclude: Vec<String>,
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Leave Cargo.lock as it is
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both `--locked` and `--offline`
    #[arg(long)]
    pub frozen: bool,
}
