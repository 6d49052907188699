//! Which process of a cluster job this is.

use std::fmt;

/// Open MPI, PMIx, MPICH and its kin, MVAPICH, then Slurm. An MPI launcher inside a Slurm job
/// leaves Slurm's variable stale, so that comes last.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"];

#[derive(Clone)]
pub(crate) struct Process {
    host: Option<String>,
    id: u32,
    rank: Option<u64>,
}

impl Process {
    pub(super) fn current() -> Self {
        Self {
            host: std::fs::read_to_string("/proc/sys/kernel/hostname").ok(),
            id: std::process::id(),
            rank: RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.trim().parse().ok()),
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "host {}, ", host.trim())?;
        }
        write!(f, "process {}", self.id)?;
        self.rank.map_or(Ok(()), |rank| write!(f, ", rank {rank}"))
    }
}
