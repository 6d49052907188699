// Heat spreading along a rod with cold ends. main.rs is this program, line for line, in Rust.
//   nvcc -arch=native heat.cu -o heat_cpp && ./heat_cpp [points]
#include <cuda_runtime.h>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>
#include "kernels.cu"

#define CudaSafeCall(call) check((call), __FILE__, __LINE__)
#define CudaCheckError() check(cudaGetLastError(), __FILE__, __LINE__)

static void check(cudaError_t status, const char* file, int line) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s:%d: %s\naborting the job\n", file, line, cudaGetErrorString(status));
  exit(1);  // MPI_Abort(MPI_COMM_WORLD, 1) on a cluster
}

const int STEPS = 2000;
const unsigned BLOCK = 256;
const double R = 0.4;  // dt / dx^2, stable up to 0.5

int main(int argc, char** argv) {
  size_t n = argc > 1 ? strtoull(argv[1], nullptr, 10) : 257;
  if (n < 3) {
    fprintf(stderr, "usage: heat [points, at least 3]\n");
    return 2;
  }
  CudaSafeCall(cudaSetDevice(0));

  double *u, *next;
  CudaSafeCall(cudaMalloc(&u, n * sizeof(double)));
  CudaSafeCall(cudaMalloc(&next, n * sizeof(double)));

  dim3 grid((n + BLOCK - 1) / BLOCK), block(BLOCK);
  initial_profile<<<grid, block>>>(u, n);
  CudaCheckError();
  for (int step = 0; step < STEPS; step++) {
    diffuse<<<grid, block>>>(u, next, n, R);
    CudaCheckError();
    cool_ends<<<1, 1>>>(next, n);
    CudaCheckError();
    std::swap(u, next);
  }

  std::vector<double> result(n);
  CudaSafeCall(cudaMemcpy(result.data(), u, n * sizeof(double), cudaMemcpyDeviceToHost));
  CudaSafeCall(cudaFree(u));
  CudaSafeCall(cudaFree(next));

  double dx = 1.0 / (n - 1), decay = exp(-M_PI * M_PI * STEPS * R * dx * dx), sum = 0, worst = 0;
  for (size_t i = 0; i < n; i++) {
    sum += result[i];
    worst = fmax(worst, fabs(result[i] - decay * sin(M_PI * i * dx)));
  }
  printf("centre %.12f, sum %.12f, largest error %.10f\n", result[n / 2], sum, worst);
}
