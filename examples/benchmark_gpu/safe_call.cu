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

template <class Body> double nanoseconds_each(int repeats, Body body) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; i++) body();
  CudaSafeCall(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / repeats;
}

void print_median(const char* name, std::vector<double> times) {
  std::sort(times.begin(), times.end());
  printf("  %-34s%10.1f ns\n", name, times[times.size() / 2]);
}

int main() {
  cudaStream_t stream;
  CudaSafeCall(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  std::vector<double> queries, launches, added;
  // In turn, since a launch's own time drifts by more than the check costs.
  for (int round = 0; round < 201; round++) {
    queries.push_back(nanoseconds_each(200000, [] { int device; CudaSafeCall(cudaGetDevice(&device)); }));
    double bare = nanoseconds_each(1000, [&] { nop<<<1, 1, 0, stream>>>(); });
    double checked = nanoseconds_each(1000, [&] { nop<<<1, 1, 0, stream>>>(); CudaSafeCall(cudaGetLastError()); });
    launches.push_back(bare);
    added.push_back(checked - bare);
  }
  puts("C++");
  print_median("CudaSafeCall(cudaGetDevice)", queries);
  print_median("launch", launches);
  print_median("added by CudaSafeCall(last error)", added);
}
