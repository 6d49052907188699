//! Advice for what gpucheck itself has found.

use crate::report::cause::pointers::{Operand, Problem};
use crate::report::{Cause, Report};
use crate::status::Platform;
use crate::track::arguments::{Mismatch, Value};
use crate::track::operands::Matrices;

pub(super) fn advise(report: &Report) -> Option<String> {
    let is_hips = report.platform == Platform::Hip;
    let advice = match report.cause.as_ref()? {
        Cause::Arguments { mismatch, .. } if mismatch.given == mismatch.parameters.sizes.len() => for_misfit(mismatch)?,
        Cause::Arguments { .. } => {
            "compare the arguments with the kernel's declaration, in the build of it that was loaded"
        }
        Cause::Reversed { .. } => "the destination comes first: swap the two pointers, or name the other direction",
        Cause::Pointer(bad) => match (bad.problem, bad.operand) {
            (Problem::Overrun(..), _) => {
                "the size counts bytes: check that it was multiplied once, and allows for the offset"
            }
            (Problem::Freed(_), Operand::Freed) => {
                "give the buffer one owner, or set the pointer to null as it is freed"
            }
            (Problem::NotTheStart(_), _) => "free the very pointer that the allocation gave",
            (Problem::WrongKind(..), Operand::Freed) if is_hips => "only pinned memory goes to `hipHostFree`",
            (Problem::WrongKind(..), Operand::Freed) => {
                "only allocated pinned memory goes to `cudaFreeHost` or `cuMemFreeHost`; registered memory is unregistered"
            }
            _ => return None,
        },
        Cause::NotFound { kernels: Some(kernels), .. } if !kernels.mangled.is_empty() => {
            "C++ mangles names: declare the kernel `extern \"C\"`, or ask for the mangled name"
        }
        Cause::NotFound { .. } if is_hips => "check the spelling, and that the kernel is declared `extern \"C\"`",
        Cause::NotFound { .. } => {
            "check the spelling; if the source has that name, look for an `#if` around it, such as on `__CUDA_ARCH__`, or an older build of the module"
        }
        Cause::NoFile(_) | Cause::BadPtx(_) | Cause::Matrices(_) | Cause::LeftBy(_) => return None,
    };
    Some(advice.into())
}

fn for_misfit(mismatch: &Mismatch) -> Option<&'static str> {
    let argument = mismatch.misfit?;
    let is_wider = argument.size > usize::from(*mismatch.parameters.sizes.get(argument.position)?);
    Some(match argument.value {
        Value::Integer(_) if is_wider => "the value is too large for its parameter: widen that, or split the work",
        Value::Integer(_) | Value::Float => {
            "give the argument its parameter's type: a bare `1.0` is an `f64`, and a bare `1` an `i32`"
        }
        Value::Address => "compare the arguments' order with the kernel's declaration",
        Value::Other => "give the type `#[repr(C)]`, and the fields that it has in the kernel",
    })
}

/// By cuBLAS's rules for a GEMM.
pub(in crate::report) fn for_matrices(report: &Report) -> Option<String> {
    let Some(Cause::Matrices(Matrices { m_n_k: [m, n, k], are_transposed: [a, b], leading })) = report.cause else {
        return None;
    };
    let m = ("m", m);
    let n = ("n", n);
    let k = ("k", k);
    let negative =
        [m, n, k].into_iter().filter(|&(_, size)| size < 0).map(|(name, _)| format!("{name} must not be negative"));
    let rows = [("lda", if a { k } else { m }), ("ldb", if b { n } else { k }), ("ldc", m)];
    let too_short = rows.into_iter().zip(leading).filter(|&((_, (_, rows)), given)| given < rows.max(1)).map(
        |((name, (rows_name, rows)), given)| match rows {
            1.. => {
                format!("{name} is {given} and must be at least {rows_name} = {rows}, since cuBLAS stores by columns")
            }
            _ => format!("{name} is {given} and must be at least 1"),
        },
    );
    let broken: Vec<_> = negative.chain(too_short).collect();
    (!broken.is_empty()).then(|| broken.join("; "))
}
