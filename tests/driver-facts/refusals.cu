// Asks a real driver what an allocation leaves in its outputs when memory runs out. Output: refusals.txt.
//   nvcc -O2 -std=c++17 refusals.cu -lcuda -o refusals && ./refusals
#include <cuda.h>
#include <cuda_runtime.h>
#include <cstdio>

const size_t MARK = 0x1230, TERABYTE = 1ull << 40;
union { CUdeviceptr address; void* pointer; CUmemGenericAllocationHandle handle; CUarray array; } out;
size_t pitch;

#define SHOW(...) (out.address = pitch = MARK, show(#__VA_ARGS__, __VA_ARGS__))

void show(const char* call, int status) {
  const char* left = out.address == MARK ? "as it was" : out.address ? "changed" : "null";
  printf("  %s -> %d\n    its output is %s", call, status, left);
  if (pitch != MARK) printf(", and the pitch %zu", pitch);
  puts("");
}

int main() {
  CUmemAllocationProp on_card = {};
  on_card.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  on_card.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUDA_ARRAY3D_DESCRIPTOR cube = {8192, 8192, 4096, CU_AD_FORMAT_FLOAT, 1, 0};
  cudaFree(nullptr);

  puts("## the driver");
  SHOW(cuMemAlloc(&out.address, TERABYTE));
  SHOW(cuMemAllocPitch(&out.address, &pitch, 1000000, 1 << 20, 4));
  SHOW(cuMemAllocAsync(&out.address, TERABYTE, nullptr));
  SHOW(cuMemHostAlloc(&out.pointer, 1024 * TERABYTE, 0));
  SHOW(cuMemCreate(&out.handle, TERABYTE, &on_card, 0));
  SHOW(cuArray3DCreate(&out.array, &cube));

  puts("## the runtime");
  SHOW(cudaMalloc(&out.pointer, TERABYTE));
  SHOW(cudaMallocPitch(&out.pointer, &pitch, 1000000, 1 << 20));
  SHOW(cudaMallocAsync(&out.pointer, TERABYTE, nullptr));
  SHOW(cudaMallocHost(&out.pointer, 1024 * TERABYTE));
}
