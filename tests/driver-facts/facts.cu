// Asks a real driver the questions that gpucheck and its stand-in rest on. Output: facts.txt.
//   nvcc -O2 -arch=native -cudart shared facts.cu -lcuda -o facts && ./facts
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define SHOW(call) printf("  %s -> %d\n", #call, (int)(call))
using Clock = std::chrono::steady_clock;

__global__ void spin(long cycles, int* target) {
  for (long start = clock64(); clock64() - start < cycles;) {}
  if (target) *target = 1;
}
__global__ void insist(int value) { assert(value == 1); }

CUcontext context;
CUstream stream, second, blocking;
CUfunction kernel;
CUdeviceptr pointer, mark;
CUlogIterator cursor;
CUgraph graph;
CUmemoryPool pool;
CUstreamCaptureStatus capturing;
unsigned long long id;
const char* name;
void *host, *page;

CUresult run(CUstream on, long cycles = 0, long target = 0) {
  void* arguments[] = {&cycles, &target};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, arguments, nullptr);
}
CUresult poll(CUstream on) {
  CUresult status;
  while ((status = cuStreamQuery(on)) == CUDA_ERROR_NOT_READY) {}
  return status;
}
CUresult buffer_id(CUdeviceptr of) {
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  void* out = &id;
  id = 0;
  return cuPointerGetAttributes(1, &which, &out, of);
}
CUresult map_page() {
  page = aligned_alloc(4096, 4096);
  CUresult status = cuMemHostRegister(page, 4096, CU_MEMHOSTREGISTER_DEVICEMAP);
  return status ? status : cuMemHostGetDevicePointer(&mark, page, 0);
}
void new_log_lines() {
  static char text[25600];
  size_t size = sizeof text;
  CUresult status = cuLogsDumpToMemory(&cursor, text, &size, 0);
  printf("    log (status %d, cursor %u): %.*s\n", status, cursor, (int)std::min<size_t>(size, 600), text);
}
template <class Body> void cost(const char* what, int rounds, Body body) {
  std::vector<double> each;
  for (int i = 0; i < 7; i++) {
    auto start = Clock::now();
    for (int j = 0; j < rounds; j++) body();
    cuCtxSynchronize();
    each.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count() / rounds);
  }
  std::sort(each.begin(), each.end());
  printf("  %s: %.0f ns\n", what, each[3]);
}
// A process each, since a fault or a broken capture spoils what follows.
template <class Body> void topic(const char* title, Body body) {
  printf("## %s\n", title);
  fflush(stdout);
  if (fork()) { int status; wait(&status); if (status) printf("  (ended with %d)\n", status); return; }
  alarm(20);
  cudaSetDevice(0);
  cuCtxGetCurrent(&context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuStreamCreate(&second, CU_STREAM_NON_BLOCKING);
  cuStreamCreate(&blocking, 0);
  cudaGetFuncBySymbol(&kernel, (void*)spin);
  run(stream);
  cuCtxSynchronize();
  body();
  fflush(stdout);
  _exit(0);
}

int main() {
  topic("card", [] { char text[99]; int version; cuDeviceGetName(text, 99, 0); cuDriverGetVersion(&version); printf("  %s, driver API %d\n", text, version); });
  topic("the log's cursor, and what is logged", [] {
    SHOW(cuMemAlloc(&pointer, 0)); new_log_lines(); new_log_lines();
    run(stream, 20000000); SHOW(cuStreamQuery(stream)); new_log_lines();
    SHOW(cudaSetDevice(9)); new_log_lines();
    SHOW(cudaMalloc(nullptr, 8)); new_log_lines();
    SHOW(cudaMemcpy(&id, &id, 8, (cudaMemcpyKind)77)); new_log_lines();
    SHOW(cudaFree((void*)64)); new_log_lines();
    SHOW(cuMemFreeAsync(64, stream)); new_log_lines();
    SHOW(cuMemHostAlloc(&host, 1ull << 46, 0)); new_log_lines();
    SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr)); new_log_lines();
    SHOW(cuFuncGetName(&name, nullptr));
    for (int i = 0; i < 150; i++) cuMemAlloc(&pointer, 0);
    new_log_lines();
    SHOW(cuLogsCurrent(&cursor, 0)); new_log_lines();
  });
  topic("cuPointerGetAttributes on freed memory", [] {
    cuMemAllocAsync(&pointer, 64, stream); SHOW(buffer_id(pointer)); SHOW(id != 0);
    cuMemFreeAsync(pointer, stream); SHOW(buffer_id(pointer)); SHOW(id != 0);
    cuMemHostAlloc(&host, 64, 0); SHOW(buffer_id((CUdeviceptr)host)); SHOW(id != 0);
    cuMemAllocManaged(&pointer, 64, 1); SHOW(buffer_id(pointer)); SHOW(id != 0);
    new_log_lines();
  });
  topic("pinned memory as a device operand", [] {
    cuMemHostAlloc(&host, 64, 0); CUdeviceptr pinned = (CUdeviceptr)host; int seed = 5;
    SHOW(cuMemsetD32Async(pinned, 7, 16, stream)); SHOW(cuMemcpyHtoDAsync(pinned, &seed, 4, stream));
    SHOW(cuMemcpyDtoDAsync(pinned + 4, pinned, 4, stream)); SHOW(cuStreamSynchronize(stream));
    SHOW(((int*)host)[1]); SHOW(((int*)host)[2]);
  });
  topic("what the null stream covers", [] {
    run(blocking, 200000000); SHOW(cuStreamQuery(0)); SHOW(poll(0)); SHOW(cuStreamQuery(blocking));
    run(blocking, 200000000); SHOW(cuStreamSynchronize(0)); SHOW(cuStreamQuery(blocking));
    run(stream, 200000000); SHOW(cuStreamSynchronize(0)); SHOW(cuStreamQuery(stream));
    CUevent event; cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    run(blocking, 200000000); SHOW(cuEventRecord(event, 0)); SHOW(poll(0)); SHOW(cuStreamQuery(blocking));
  });
  topic("registering a page while a kernel runs", [] { run(stream, 1000000000); SHOW(map_page()); SHOW(cuStreamQuery(stream)); });
  topic("kernel names through the runtime", [] {
    long zero = 0; void* arguments[] = {&zero, &zero};
    SHOW(cudaFuncGetName(&name, (void*)spin)); puts(name);
    SHOW(cudaLaunchKernel((void*)kernel, 1, 1, arguments, 0, stream)); name = "none";
    SHOW(cudaFuncGetName(&name, (void*)kernel)); puts(name);
    cudaKernel_t handle; cudaGetKernel(&handle, (void*)spin); name = "none";
    SHOW(cudaFuncGetName(&name, (void*)handle)); puts(name); name = "none";
    SHOW(cuFuncGetName(&name, (CUfunction)handle)); SHOW(cuKernelGetName(&name, handle)); puts(name);
    SHOW(cudaLaunchKernel((void*)kernel, 1, 2048, arguments, 0, stream)); new_log_lines();
  });
  topic("polling finds a fault; what works afterwards", [] {
    run(stream, 0, 16); SHOW(poll(stream)); CUcontext other; unsigned flags; int number;
    SHOW(cuStreamGetCtx(stream, &other)); SHOW(cuStreamGetId(stream, &id)); SHOW(cuDevicePrimaryCtxGetState(0, &flags, &number));
    SHOW(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0)); SHOW(cuCtxPushCurrent(context)); SHOW(cuCtxPopCurrent(&other));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED; SHOW(cuThreadExchangeStreamCaptureMode(&mode));
    CUevent event; SHOW(cuEventCreate(&event, 0));
    SHOW(cudaDeviceSynchronize()); SHOW(cudaGetLastError()); SHOW(cudaGetLastError());
  });
  topic("polling finds a failed assert", [] { insist<<<1, 1, 0, stream>>>(0); SHOW(poll(stream)); });
  topic("inside a host callback", [] {
    cuLaunchHostFunc(stream, [](void*) { CUcontext now; SHOW(cuCtxGetCurrent(&now)); SHOW(cuStreamIsCapturing(stream, &capturing)); SHOW(cuStreamQuery(stream)); SHOW(run(second)); new_log_lines(); }, nullptr);
    cuStreamSynchronize(stream);
  });
  topic("during a global capture: queries", [] {
    cuMemAlloc(&pointer, 64); cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); run(stream);
    CUcontext other; unsigned flags; int active;
#define STILL(call) do { SHOW(call); cuStreamIsCapturing(stream, &capturing); if (capturing != 1) puts("    THE CAPTURE IS BROKEN"); } while (0)
    STILL(cuStreamGetCtx(stream, &other)); STILL(cuFuncGetName(&name, kernel)); STILL(buffer_id(pointer));
    STILL(cuDeviceGetMemPool(&pool, 0));
    STILL(cuDevicePrimaryCtxGetState(0, &flags, &active)); STILL(cuMemAllocAsync(&pointer, 64, stream)); STILL(buffer_id(pointer)); SHOW(id != 0);
    puts("  relaxed, on another thread and then on this one:");
    auto work = [] {
      cuCtxSetCurrent(context); CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED; cuThreadExchangeStreamCaptureMode(&mode);
      STILL(map_page()); STILL(cuStreamGetId(second, &id)); STILL(cuStreamWriteValue32(second, mark, 1, 0)); STILL(poll(second)); STILL(poll(0)); STILL(cuStreamSynchronize(0));
      STILL(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &id));
    };
    std::thread(work).join(); work();
    SHOW(cuStreamEndCapture(stream, &graph));
  });
  topic("during a global capture: the pool, not relaxed", [] {
    cuDeviceGetMemPool(&pool, 0); cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    STILL(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &id));
  });
  topic("during a capture: the id of the captured stream", [] { cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED); STILL(cuStreamGetId(stream, &id)); });
  topic("during a capture: polling the captured stream", [] { cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED); STILL(cuStreamQuery(stream)); });
  topic("a registered page after its context is reset", [] {
    map_page(); cuStreamGetId(0, &id); SHOW(id); SHOW(cudaDeviceReset()); SHOW(cudaSetDevice(0)); cuStreamGetId(0, &id); SHOW(id);
    SHOW(cuMemHostGetDevicePointer(&mark, page, 0)); SHOW(buffer_id((CUdeviceptr)page)); SHOW(id);
    SHOW(cuMemHostRegister(page, 4096, CU_MEMHOSTREGISTER_DEVICEMAP)); SHOW(buffer_id((CUdeviceptr)page)); SHOW(id != 0);
  });
  topic("costs", [] {
    map_page(); cuMemAllocAsync(&pointer, 64, stream); CUevent event; cuEventCreate(&event, CU_EVENT_DISABLE_TIMING); CUcontext other;
    cost("idle cuStreamQuery", 5000, [] { cuStreamQuery(stream); });
    cost("idle cuStreamSynchronize", 5000, [] { cuStreamSynchronize(stream); });
    cost("cuStreamGetId", 50000, [] { cuStreamGetId(stream, &id); });
    cost("cuStreamGetCtx", 50000, [&] { cuStreamGetCtx(stream, &other); });
    cost("cuPointerGetAttributes", 50000, [] { buffer_id(pointer); });
    cost("cuPointerGetAttribute", 50000, [] { cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, pointer); });
    cost("cuStreamWaitEvent, never recorded", 50000, [&] { cuStreamWaitEvent(stream, event, 0); });
    cost("launch", 3000, [] { run(stream); });
    cost("launch, mark", 3000, [] { run(stream); cuStreamWriteValue32(stream, mark, 1, 0); });
    cost("launch, mark without barrier", 3000, [] { run(stream); cuStreamWriteValue32(stream, mark, 1, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER); });
    cost("launch, sync", 3000, [] { run(stream); cuStreamSynchronize(stream); });
    cost("launch, poll", 3000, [] { run(stream); poll(stream); });
    cost("poll, launch, poll", 3000, [] { poll(stream); run(stream); poll(stream); });
    cost("sync, launch, poll", 3000, [] { cuStreamSynchronize(stream); run(stream); poll(stream); });
    cost("poll, launch, sync", 3000, [] { poll(stream); run(stream); cuStreamSynchronize(stream); });
    cost("sync, launch, sync", 3000, [] { cuStreamSynchronize(stream); run(stream); cuStreamSynchronize(stream); });
  });
}
