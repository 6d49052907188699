//! The libraries whose statuses gpucheck knows, and what their numbers mean.

pub(crate) mod bindings;
pub(crate) mod code;
pub(crate) mod names;

use crate::ErrorKind;
use names::Row;

/// The library that a status belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Library {
    /// The driver API, `cu*`.
    Driver,
    /// The runtime API, `cuda*`.
    Runtime,
    /// NVRTC.
    Nvrtc,
    /// cuBLAS.
    Cublas,
    /// cuBLASLt.
    CublasLt,
    /// cuRAND.
    Curand,
    /// cuFFT.
    Cufft,
    /// cuSOLVER.
    Cusolver,
    /// cuSPARSE.
    Cusparse,
    /// cuDNN.
    Cudnn,
    /// NCCL.
    Nccl,
    /// Any other, such as HIP.
    Other,
}

struct Facts {
    library: Library,
    /// How the macros write it in a site.
    word: &'static str,
    rows: &'static [Row],
    out_of_memory: &'static [i32],
}

const fn facts(library: Library, word: &'static str, rows: &'static [Row], out_of_memory: &'static [i32]) -> Facts {
    Facts { library, word, rows, out_of_memory }
}

static LIBRARIES: [Facts; 11] = [
    facts(Library::Driver, "driver", names::DRIVER, &[2]),
    facts(Library::Runtime, "runtime", names::RUNTIME, &[2]),
    facts(Library::Nvrtc, "nvrtc", names::NVRTC, &[1]),
    facts(Library::Cublas, "cublas", names::CUBLAS, &[3]),
    facts(Library::CublasLt, "cublaslt", names::CUBLAS, &[3]),
    facts(Library::Curand, "curand", names::CURAND, &[102]),
    facts(Library::Cufft, "cufft", names::CUFFT, &[2]),
    facts(Library::Cusolver, "cusolver", names::CUSOLVER, &[2]),
    facts(Library::Cusparse, "cusparse", names::CUSPARSE, &[2]),
    facts(Library::Cudnn, "cudnn", names::CUDNN, &[4003, 4004]),
    facts(Library::Nccl, "nccl", names::NCCL, &[]),
];

impl Library {
    fn facts(self) -> Option<&'static Facts> {
        LIBRARIES.iter().find(|facts| facts.library == self)
    }

    fn row(self, code: i32) -> Option<&'static Row> {
        self.facts()?.rows.iter().find(|row| row.number == code)
    }

    pub(crate) fn from_word(word: &str) -> Option<Self> {
        Some(LIBRARIES.iter().find(|facts| facts.word == word)?.library)
    }

    pub(crate) fn is_driver_or_runtime(self) -> bool {
        matches!(self, Self::Driver | Self::Runtime)
    }

    #[inline]
    pub(crate) fn is_success(self, code: i32) -> bool {
        code == 0 || (matches!(self, Self::Nccl) && code == code::NCCL_IN_PROGRESS)
    }

    pub(crate) fn name_of(self, code: i32) -> Option<&'static str> {
        Some(self.row(code)?.name)
    }

    /// Whether the bindings in this build have a variant for the number.
    fn is_bound(self, code: i32) -> bool {
        self.row(code).is_some_and(|row| row.bound_in.contains(&cudarc::driver::sys::CUDA_VERSION))
    }

    pub(crate) fn kind_of(self, code: i32) -> ErrorKind {
        if self.facts().is_some_and(|facts| facts.out_of_memory.contains(&code)) {
            return ErrorKind::OutOfMemory;
        }
        match code {
            _ if !self.is_driver_or_runtime() => ErrorKind::Other,
            _ if code::is_fatal(code) => ErrorKind::Fault,
            code::NOT_READY => ErrorKind::NotReady,
            code::STUB_LIBRARY | code::INSUFFICIENT_DRIVER => ErrorKind::NoDriver,
            code::NO_DEVICE => ErrorKind::NoDevice,
            _ => ErrorKind::Other,
        }
    }
}
