// The kernels stay in C++. heat.cu includes this file, and the Rust port loads its PTX
// (scripts/build-ptx).

extern "C" __global__ void initial_profile(double* u, size_t n) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) u[i] = sinpi(double(i) / double(n - 1));
}

extern "C" __global__ void diffuse(const double* u, double* next, size_t n, double r) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 1) next[i] = u[i] + r * (u[i - 1] - 2.0 * u[i] + u[i + 1]);
}

extern "C" __global__ void cool_ends(double* u, size_t n) {
  u[0] = 0.0;
  u[n - 1] = 0.0;
}
