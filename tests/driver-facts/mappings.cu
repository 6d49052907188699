// What guarded memory may rely on. mappings.txt is its output.
// Usage: nvcc -arch=native mappings.cu -o mappings -lcuda && ./mappings
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <unistd.h>
#include <chrono>
#include <cstdio>
#include <functional>
#include <vector>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define BESIDE_A_KERNEL(...) beside_a_kernel(#__VA_ARGS__, [&] { return (int)(__VA_ARGS__); })

const size_t GRANULE = 2 << 20, GAP = 128 << 20;

__global__ void spin(long cycles) {
  for (long start = clock64(); clock64() - start < cycles;) {}
}

// The first two words come in as poison, and the third as 0.
__global__ void make_nans(unsigned* words) {
  float zero = __uint_as_float(words[2]), poison = __uint_as_float(words[0]);
  double wide_poison = *(double*)words;
  words[3] = __float_as_uint(poison * 2 + 1);
  words[4] = __float_as_uint(zero / zero);
  words[5] = __float_as_uint(sqrtf(zero - 1));
  ((double*)words)[3] = wide_poison * 2 + 1;
  ((double*)words)[4] = (double)zero / zero;
  ((double*)words)[5] = sqrt(zero - 1.0);
  ((__half2*)words)[12] = ((__half2*)words)[0] + ((__half2*)words)[0];
  ((__nv_bfloat162*)words)[13] = ((__nv_bfloat162*)words)[0] + ((__nv_bfloat162*)words)[0];
}

CUstream stream;
int blocks = 1;

int multiprocessors() {
  int count;
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  return count;
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void beside_a_kernel(const char* name, std::function<int()> call) {
  spin<<<blocks, 1024, 0, stream>>>(100000000);
  usleep(1000);
  double start = now();
  int status = call();
  printf("  %s -> %d after %.1f ms\n", name, status, (now() - start) * 1e3);
  cuCtxSynchronize();
}

int map(CUdeviceptr* start) {
  CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  int status = cuMemCreate(&handle, GRANULE, &where, 0) | cuMemAddressReserve(start, GRANULE + 2 * GAP, 0, 0, 0);
  *start += GAP;
  return status | cuMemMap(*start, GRANULE, 0, handle, 0) | cuMemSetAccess(*start, GRANULE, &access, 1) | cuMemRelease(handle);
}

int unmap(CUdeviceptr start) { return cuMemUnmap(start, GRANULE) | cuMemAddressFree(start - GAP, GRANULE + 2 * GAP); }

size_t free_bytes() {
  size_t free, total;
  cuMemGetInfo(&free, &total);
  return free;
}

int main() {
  CUcontext context, owner;
  CUdeviceptr mapped, neighbour, small, pooled;
  CUgraph graph;
  alignas(4096) static char host[8192];
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuMemAlloc(&neighbour, 4000);
  cuMemAllocAsync(&pooled, 4000, stream);
  spin<<<1, 1>>>(1);

  puts("## Beside a kernel of 50 ms");
  BESIDE_A_KERNEL(map(&mapped));
  BESIDE_A_KERNEL(cuMemUnmap(mapped, GRANULE));
  BESIDE_A_KERNEL(cuMemAddressFree(mapped - GAP, GRANULE + 2 * GAP));
  BESIDE_A_KERNEL(cuMemHostRegister(host, 4096, 0));
  BESIDE_A_KERNEL(cuMemHostUnregister(host));
  BESIDE_A_KERNEL(cuMemAlloc(&small, 1));
  BESIDE_A_KERNEL(cuMemFree(small));

  puts("## Beside a kernel of 50 ms that fills the card");
  CUstream urgent;
  cuStreamCreateWithPriority(&urgent, CU_STREAM_NON_BLOCKING, -100);
  blocks = 2 * multiprocessors();
  BESIDE_A_KERNEL(cuMemAlloc(&small, 1));
  BESIDE_A_KERNEL(cuMemcpyDtoHAsync(host, neighbour, 64, urgent) || cuStreamSynchronize(urgent));
  BESIDE_A_KERNEL(cuMemsetD8Async(neighbour, 0, 64, urgent) || cuStreamSynchronize(urgent));
  BESIDE_A_KERNEL(spin<<<1, 1, 0, urgent>>>(1), cuStreamSynchronize(urgent));
  blocks = 1;

  puts("## Copies of 16 bytes too many");
  SHOW(cuMemcpyDtoH(host, neighbour, 4016));
  SHOW(cuMemcpyDtoH(host, pooled, 4016));
  BESIDE_A_KERNEL(cuMemFree(pooled));

  puts("## Questions");
  map(&mapped);
  SHOW(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, mapped));
  SHOW(owner == context);
  char* pinned;
  unsigned flags;
  cuMemHostAlloc((void**)&pinned, 8192, 0);
  SHOW(cuMemHostGetFlags(&flags, pinned + 4096));
  SHOW(cuMemHostGetDevicePointer(&small, pinned + 4096, 0) || small != (CUdeviceptr)pinned + 4096);

  puts("## In a global capture");
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  SHOW(map(&small));
  SHOW(unmap(small));
  SHOW(cuStreamEndCapture(stream, &graph));
  cuMemAllocAsync(&pooled, 4000, stream);
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  SHOW(cuMemFreeAsync(pooled, stream));
  SHOW(cuStreamEndCapture(stream, &graph));

  puts("## NaNs");
  unsigned words[14] = {0x7ffa7fb5, 0x7ffa7fb5};
  cuMemcpyHtoD(mapped, words, sizeof words);
  make_nans<<<1, 1>>>((unsigned*)mapped);
  cuMemcpyDtoH(words, mapped, sizeof words);
  printf("  float: from poison %08x, 0/0 %08x, sqrt(-1) %08x\n", words[3], words[4], words[5]);
  printf("  double: from poison %08x%08x, 0/0 %08x%08x, sqrt(-1) %08x%08x\n", words[7], words[6], words[9], words[8], words[11], words[10]);
  printf("  two halves from poison %08x, two bfloat16 %08x\n", words[12], words[13]);

  puts("## 2,000 mappings of 2 MiB, 256 MiB apart");
  std::vector<CUdeviceptr> many(2000);
  size_t before = free_bytes();
  int status = 0;
  double start = now();
  for (CUdeviceptr& each : many) status |= map(&each);
  double middle = now();
  size_t taken = before - free_bytes();
  cuCtxSetCurrent(nullptr);
  for (CUdeviceptr each : many) status |= unmap(each);
  printf("  -> %d; %.0f µs to map, %.0f µs to unmap with no context, %zu KiB each\n", status, (middle - start) * 500,
         (now() - middle) * 500, taken / 2000 / 1024);
}
