//! Recognises the arguments that may explain a failure.

use super::debug_output;
use crate::cast;
use crate::report::subject::{Expected, Matrices, Shape, Subject};
use cudarc::driver::LaunchConfig;
#[cfg(feature = "runtime")]
use cudarc::runtime::sys as runtime;
use std::fmt::Debug;

/// A grid or a block, as the runtime and the `result` layer take it.
#[inline(always)]
pub(crate) fn axes<T>(value: &T) -> Option<[u32; 3]> {
    #[cfg(feature = "runtime")]
    if let Some(&runtime::dim3 { x, y, z }) = cast::view(value) {
        return Some([x, y, z]);
    }
    cast::view::<T, (u32, u32, u32)>(value).map(|&axes| axes.into())
}

#[inline(always)]
pub(crate) fn shape<T>(value: &T) -> Option<Shape> {
    let &LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = cast::view(value)?;
    Some(Shape::new(grid_dim.into(), block_dim.into(), shared_mem_bytes as usize))
}

/// What a `cudaMemcpyKind` takes the source and the destination for.
#[inline]
pub(crate) fn direction<T>(kind: &T) -> [Expected; 2] {
    let number = cast::view::<T, u32>(kind).copied().or(cast::view::<T, i32>(kind).map(|kind| kind.cast_unsigned()));
    #[cfg(feature = "runtime")]
    let number = number.or(cast::view::<T, runtime::cudaMemcpyKind>(kind).map(|&kind| kind as u32));
    match number {
        Some(0) => [Expected::Host, Expected::Host],
        Some(1) => [Expected::Host, Expected::Device],
        Some(2) => [Expected::Device, Expected::Host],
        Some(3) => [Expected::Device, Expected::Device],
        _ => [Expected::Either; 2],
    }
}

/// See `support::choice` for the tag.
pub trait MayBeSlice<Tag> {
    #[inline]
    fn bytes(_value: &Self) -> Option<usize> {
        None
    }
}

impl<T> MayBeSlice<u8> for T {}

impl<T> MayBeSlice<i32> for &[T] {
    fn bytes(slice: &Self) -> Option<usize> {
        Some(size_of_val(*slice))
    }
}

impl<T> MayBeSlice<i32> for &mut [T] {
    fn bytes(slice: &Self) -> Option<usize> {
        Some(size_of_val(*slice))
    }
}

/// See `support::choice` for the tag.
pub trait MayBePtx<Tag> {
    fn kept(_value: &Self) -> Option<KeptPtx> {
        None
    }
}

pub struct KeptPtx(Box<dyn Debug + Send + Sync>);

impl KeptPtx {
    pub(crate) fn into_subject(self) -> Subject {
        Subject::Image(Box::new(move || debug_output::ptx_image(&self.0)))
    }
}

impl<T> MayBePtx<u8> for T {}

impl<T: Debug + Clone> MayBePtx<i32> for T {
    fn kept(value: &Self) -> Option<KeptPtx> {
        // The program may have that type where gpucheck, without its `nvrtc` feature, cannot name it.
        (std::any::type_name::<T>() == "cudarc::nvrtc::safe::Ptx").then(|| {
            let copy: Box<dyn Debug + '_> = Box::new(value.clone());
            // SAFETY: a `Ptx` borrows nothing, and holds only a string, bytes or a path.
            KeptPtx(unsafe { std::mem::transmute::<Box<dyn Debug + '_>, Box<dyn Debug + Send + Sync>>(copy) })
        })
    }
}

/// See `support::choice` for the tag.
pub trait MayBeGemm<Tag> {
    #[inline]
    fn matrices(_value: &Self) -> Option<Matrices> {
        None
    }
}

impl<T> MayBeGemm<u8> for T {}

#[cfg(feature = "cublas")]
mod gemm {
    use super::{Matrices, MayBeGemm};
    use cudarc::cublas::{GemmConfig, StridedBatchedConfig, sys::cublasOperation_t};

    impl<T> MayBeGemm<i32> for GemmConfig<T> {
        fn matrices(&GemmConfig { transa, transb, m, n, k, lda, ldb, ldc, .. }: &Self) -> Option<Matrices> {
            let are_transposed = [transa, transb].map(|operation| operation != cublasOperation_t::CUBLAS_OP_N);
            Some(Matrices { m_n_k: [m, n, k], are_transposed, leading: [lda, ldb, ldc] })
        }
    }

    impl<T> MayBeGemm<i32> for StridedBatchedConfig<T> {
        fn matrices(config: &Self) -> Option<Matrices> {
            MayBeGemm::<i32>::matrices(&config.gemm)
        }
    }
}
