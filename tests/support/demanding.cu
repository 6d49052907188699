// Kernels with limits of their own, and one that asserts. After a change, run scripts/build-ptx.
#include <assert.h>

extern "C" __global__ void __launch_bounds__(256) bounded() {}

// It has 128 bytes of static shared memory.
extern "C" __global__ void tile(float* p) {
  extern __shared__ float rows[];
  __shared__ float sums[32];
  if (!p) return;
  rows[threadIdx.x] = p[threadIdx.x];
  sums[threadIdx.x] = p[31 - threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = rows[31 - threadIdx.x] + sums[(threadIdx.x + 1) % 32];
}

// It needs more than 64 registers, so 1,024 threads do not fit.
extern "C" __global__ void wide(volatile ulonglong2* p) {
  unsigned long long held[40];
#pragma unroll
  for (int i = 0; i < 40; i++) held[i] = p[i].x;
#pragma unroll
  for (int i = 0; i < 40; i++) p[i].y = held[i];
}

extern "C" __global__ void asserts() { assert(threadIdx.x > 0); }

__global__ void in_cpp(float*) {}
