// After a change, run scripts/build-ptx. The stand-in has a Rust twin of each kernel.
extern "C" __global__ void nop() {}

extern "C" __global__ void trap() { __trap(); }

extern "C" __global__ void store(unsigned* target, unsigned value) { *target = value; }

extern "C" __global__ void wait_for(volatile unsigned* flag) {
  while (*flag == 0) {}
}

extern "C" __global__ void saxpy(float a, const float* x, float* y, size_t len) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < len) y[i] = fmaf(a, x[i], y[i]);
}

// It changes each byte of those channels.
extern "C" __global__ void blend(const unsigned* from, unsigned* to, unsigned channels) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = __vadd4(to[i], (from[i] | 0x01010101) & channels);
}
