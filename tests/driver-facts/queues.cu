// Asks a real driver how deep a stream's queue is, and what events and frees do to a capture. Output: queues.txt.
//   nvcc -O2 -std=c++17 -arch=native queues.cu -lcuda -o queues && ./queues
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <cstdio>
#include <functional>
#include <thread>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define DEPTH(...) depth(#__VA_ARGS__, [] { __VA_ARGS__; })
#define BESIDE(...) beside_a_capture(#__VA_ARGS__, [] { return (int)(__VA_ARGS__); })

__global__ void spin(long cycles) {
  for (long start = clock64(); clock64() - start < cycles;) {}
}

CUcontext context;
CUstream stream, other, blocking;
CUevent event, earlier;
CUdeviceptr managed, pooled;
CUgraph graph;
CUstreamCaptureStatus status;
volatile unsigned* flag;
void* pinned;
size_t nodes;

CUresult run(CUstream on, long cycles = 0) {
  CUfunction kernel;
  void* arguments[] = {&cycles};
  cudaGetFuncBySymbol(&kernel, (void*)spin);
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, arguments, nullptr);
}

void topic(const char* title, std::function<void()> body) {
  printf("## %s\n", title);
  if (fork()) { wait(nullptr); return; }
  alarm(30);
  cudaFree(0); cuCtxGetCurrent(&context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING); cuStreamCreate(&other, CU_STREAM_NON_BLOCKING); cuStreamCreate(&blocking, 0);
  cuEventCreate(&event, CU_EVENT_DISABLE_TIMING); cuEventCreate(&earlier, CU_EVENT_DISABLE_TIMING);
  cuMemHostAlloc((void**)&flag, 8, 0);
  run(stream); cuEventRecord(earlier, stream); cuCtxSynchronize();
  body();
  _exit(0);
}

void depth(const char* what, void (*step)()) {
  std::atomic<int> made{0};
  *flag = 0;
  cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0);
  std::thread filler([&] { for (cuCtxSetCurrent(context); made < 20000 && !*flag; made++) step(); });
  usleep(300000);
  printf("  %s: %d times\n", what, made.load());
  *flag = 1;
  filler.join();
  cuCtxSynchronize();
}

void beside_a_capture(const char* what, int (*call)()) {
  printf("  %s ->", what);
  for (CUstream captured : {stream, blocking}) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuMemHostAlloc(&pinned, 4, CU_MEMHOSTALLOC_PORTABLE); cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL);
    cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL); run(captured);
    cuThreadExchangeStreamCaptureMode(&mode);
    int outcome = call();
    cuThreadExchangeStreamCaptureMode(&mode);
    printf(" %s %d%s;", captured == stream ? "non-blocking" : "blocking", outcome, cuStreamEndCapture(captured, &graph) ? " BREAKS IT" : "");
  }
  puts("");
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  topic("card", [] { char name[99]; int version; cuDeviceGetName(name, 99, 0); cuDriverGetVersion(&version); printf("  %s, driver API %d\n", name, version); });
  topic("what fits behind a wait before a call blocks", [] {
    DEPTH(run(stream));
    DEPTH(run(stream), cuStreamWriteValue32(stream, (CUdeviceptr)(flag + 1), 1, 0));
    DEPTH(run(stream), cuEventRecord(event, stream));
    DEPTH(run(stream), cuStreamQuery(stream));
    DEPTH(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0));
    DEPTH(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0), cuEventRecord(event, stream));
  });
  topic("in relaxed mode, while another stream captures globally", [] {
    static CUstream made;
    BESIDE(cuEventQuery(earlier)); BESIDE(cuEventSynchronize(earlier)); BESIDE(cuEventRecord(event, other));
    BESIDE(cuStreamWaitEvent(other, earlier, 0)); BESIDE(cuEventRecord(event, 0)); BESIDE(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    BESIDE(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING) | cuStreamDestroy(made));
    BESIDE(cuMemFreeHost(pinned)); BESIDE(cuMemFree(managed));
  });
  topic("a captured stream waits for an event from outside", [] {
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    SHOW(cuStreamWaitEvent(stream, event /* never recorded */, 0)); SHOW(cuStreamWaitEvent(stream, earlier /* done */, 0));
    SHOW(cuStreamEndCapture(stream, &graph));
  });
  topic("a stream joins a capture", [] {
    for (int comes_back = 1; comes_back >= 0; comes_back--) {
      cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); run(stream); cuEventRecord(event, stream);
      SHOW(cuStreamWaitEvent(other, event, 0)); SHOW(cuStreamIsCapturing(other, &status), status); SHOW(run(other));
      if (comes_back) SHOW(cuEventRecord(event, other), cuStreamWaitEvent(stream, event, 0));
      SHOW(cuStreamEndCapture(stream, &graph)); SHOW(cuStreamIsCapturing(other, &status), status);
      if (comes_back) SHOW(cuGraphGetNodes(graph, nullptr, &nodes), nodes);
      SHOW(cuStreamWaitEvent(other, event, 0)); SHOW(cuEventSynchronize(event));
    }
  });
  topic("does a free wait for another stream's kernel? (600 if not)", [] {
    cuMemHostAlloc(&pinned, 4, 0); cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL);
    SHOW(run(other, 200000000), cuMemFreeHost(pinned), cuStreamQuery(other)); SHOW(run(other, 200000000), cuMemFree(managed), cuStreamQuery(other));
    SHOW(cuMemAllocAsync(&pooled, 4, stream), cuStreamWriteValue32(stream, pooled, 1, 0));
  });
  topic("context ids", [] {
    unsigned long long id;
    for (int i = 0; i < 4; i++) { cuCtxCreate(&context, nullptr, 0, 0); cuCtxGetId(context, &id); printf("  %p has %llu\n", context, id); cuCtxDestroy(context); }
    for (int i = 0; i < 2; i++) { cudaSetDevice(0); cudaFree(0); cuCtxGetCurrent(&context); cuCtxGetId(context, &id); printf("  primary %p has %llu\n", context, id); cudaDeviceReset(); }
    SHOW(cuCtxGetId(context, &id)); printf("  after a reset it has %llu\n", id);
  });
}
