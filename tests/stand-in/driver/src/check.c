// Runs `sanitize`'s own kernel on the host: one block after another, each with one thread.

#include <time.h>

#define __global__ static
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __shared__ static
#define __syncthreads()
#define __threadfence()
#define __threadfence_system() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define atomicAdd(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
#define atomicOr(place, value) __atomic_fetch_or(place, value, __ATOMIC_RELAXED)
#define atomicMax(place, value) (*(place) = *(place) < (value) ? (value) : *(place))

static struct { unsigned x, y; } gridDim, blockIdx;
static const struct { unsigned x; } blockDim = {1}, threadIdx = {0};

static unsigned long long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

#include "../../../../cargo-gpucheck/interposer/sanitizer/check.cu"

const unsigned long job_bytes = sizeof(Job);

// The kernel works with any power of two of blocks in a row, and more than two would only be slow here.
void run_check(const Job* job, unsigned columns, unsigned rows) {
  gridDim.x = columns < 2 ? columns : 2;
  gridDim.y = rows;
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) gpucheck_check(*job);
  }
}
