// A C++ library as ports keep them: its own static runtime, and launchers that check nothing.
#include <cuda_runtime.h>

__global__ void store_one(unsigned* target) { *target = 1; }

extern "C" void launch_store(unsigned block, unsigned* target, cudaStream_t stream) {
  store_one<<<1, block, 0, stream>>>(target);
}
