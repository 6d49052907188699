//! The GPU's exceptions, by their numbers in the toolkit's `cudadebugger.h`.

const TRAP: u32 = 0;
const ASSERT: u32 = 12;

/// Its warp stands at the very next instruction. After any other exception a warp runs on for a while.
pub fn stops_at_once(exception: u32) -> bool {
    matches!(exception, TRAP | ASSERT)
}

pub fn name(exception: u32) -> String {
    let known = match exception {
        TRAP => "a trap",
        4 | 26 | 27 => "an illegal instruction",
        5 => "an address outside shared or local memory",
        6 => "a misaligned address",
        7 => "an address in the wrong kind of memory",
        8 | 23 | 24 => "a jump to a bad address",
        9 | 33 | 35 => "a stack overflow",
        10 | 14 | 30 => "an illegal address",
        ASSERT => "a failed assert",
        17 => "an address outside the cluster's shared memory",
        18 | 34 => "an access to a block that is not running",
        19 => "an overwritten stack",
        20 => "a bad access to tensor memory",
        21 => "a leak of tensor memory",
        22 => "a call that needs a newer driver",
        25 | 28 => "a bad register",
        29 => "an address outside constant memory",
        31 => "a bad arrival at a barrier",
        32 => "poisoned data in a cluster",
        u32::MAX => "an exception that the driver does not know",
        _ => return format!("exception {exception}, which this gpucheck does not know,"),
    };
    known.into()
}

pub fn help(exception: u32) -> Option<&'static str> {
    Some(match exception {
        TRAP | 4 => {
            "look for `__trap`, an abort or a panic, a bad function pointer, or a barrier that not all threads reach"
        }
        5 => "check the index, and the bytes of dynamic shared memory that the launch asks for",
        6 => "a load or store is not aligned to its size: look for pointer casts and byte offsets",
        7 => "an atomic on a local variable does this, and so does a pointer far out of bounds",
        8 | 23 | 24 => "look for a host function pointer or an overwritten stack",
        9 | 33 | 35 => "look for deep recursion, or raise CU_LIMIT_STACK_SIZE",
        10 | 14 | 30 => {
            "a pointer there is out of bounds, freed or the host's. A dump has neither the address nor the one thread"
        }
        ASSERT => "the driver printed the condition and the thread to stderr",
        _ => return None,
    })
}
