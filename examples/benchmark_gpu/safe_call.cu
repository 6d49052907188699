// The C++ way, for comparison: the same empty kernel, with CudaSafeCall after each launch.
#include <cuda_runtime.h>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CudaSafeCall(call)                                                       \
  if (cudaError_t status = (call)) {                                             \
    fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
    exit(1);                                                                     \
  }

__global__ void nop() {}

template <class Body> void measure(const char* name, int repeats, Body body) {
  std::vector<double> times;
  for (int round = 0; round < 61; round++) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; i++) body();
    CudaSafeCall(cudaDeviceSynchronize());
    times.push_back(std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / repeats);
  }
  std::sort(times.begin(), times.end());
  printf("  %-34s%10.1f ns\n", name, times[times.size() / 2]);
}

int main() {
  cudaStream_t stream;
  CudaSafeCall(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  puts("C++");
  measure("CudaSafeCall(cudaGetDevice)", 200000, [] { int device; CudaSafeCall(cudaGetDevice(&device)); });
  measure("launch", 1000, [&] { nop<<<1, 1, 0, stream>>>(); });
  measure("launch, CudaSafeCall(last error)", 1000, [&] { nop<<<1, 1, 0, stream>>>(); CudaSafeCall(cudaGetLastError()); });
}
