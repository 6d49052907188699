// Kernels that fault. After a change, run scripts/build-ptx. The tests find lines by their last word.
__device__ float fetch(const float* values, size_t index) {
  return values[index];  // load
}

__device__ float doubled(const float* values, size_t index) {
  return 2 * fetch(values, index);  // fetch
}

namespace solver {
template <class T> __global__ void gather(T* out, const T* in, size_t far) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = doubled(in, i == 777 ? far : i);  // gather
}
template __global__ void gather(float*, const float*, size_t);
}

__device__ __noinline__ void put(float* target, const float* values) {
  *target = fetch(values, 1);  // put
}

extern "C" __global__ void calls(float* target, const float* values) {
  put(target + threadIdx.x, values);  // calls
}

extern "C" __global__ void store(char* bytes, const float* values) {
  *(float*)(bytes + 1) = doubled(values, 2);  // store
}

extern "C" __global__ void asserts(int limit) {
  assert(threadIdx.x < limit);  // asserts
}

extern "C" __global__ void traps(int limit, float* out) {
  if (threadIdx.x < limit) __trap();  // traps
  *out = 1;
}
