// Asks a real driver what the memory helpers rest on: what a free waits for, what the null stream orders, and how
// long a graph holds on to an object. Output: buffers.txt.
//   nvcc -O2 -std=c++17 -arch=native buffers.cu -lcuda -o buffers && ./buffers
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define TIMED(...) timed(#__VA_ARGS__, [&] { return (int)(__VA_ARGS__); })
#define COST(...) cost(#__VA_ARGS__, [&] { __VA_ARGS__; })

// The measured driver still has the first form, which cuda.h now hides.
#undef cuStreamUpdateCaptureDependencies
extern "C" CUresult cuStreamUpdateCaptureDependencies(CUstream, CUgraphNode*, size_t, unsigned);

__global__ void spin(long cycles) {
  for (long start = clock64(); clock64() - start < cycles;) {}
}

CUcontext context;
CUstream stream, other, blocking;
CUevent event;
CUdeviceptr device, pooled, managed;
CUgraph graph;
CUgraphExec executable;
CUstreamCaptureStatus status;
volatile unsigned *flag, *pinned;
void* spare;
std::atomic<int> released;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void timed(const char* what, std::function<int()> call) {
  double start = now();
  int code = call();
  printf("  %s -> %d in %.2f ms\n", what, code, 1e3 * (now() - start));
}

void cost(const char* what, std::function<void()> calls) {
  calls();
  double start = now();
  for (int i = 0; i < 500; i++) calls();
  printf("  %s: %.2f us\n", what, 1e6 * (now() - start) / 500);
}

// Each of these keeps the stream busy for about 100 ms.
void run_kernel(CUstream on) { spin<<<1, 1, 0, on>>>(180000000); }
void run_host_function(CUstream on) { cuLaunchHostFunc(on, [](void*) { usleep(100000); }, nullptr); }
void wait_for_value(CUstream on) {
  *flag = 0;
  cuStreamWaitValue32(on, (CUdeviceptr)flag, 1, 0);
  std::thread([] { usleep(100000); *flag = 1; }).detach();
}

void relax() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
}

void on_another_thread(std::function<void()> body) {
  std::thread([&] { cuCtxSetCurrent(context); body(); }).join();
}

void retain_object() {
  CUuserObject object;
  cuStreamGetCaptureInfo(stream, &status, 0, &graph, 0, 0, 0);
  cuUserObjectCreate(&object, nullptr, [](void*) { released++; }, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

int released_soon() { usleep(50000); return released; }

void topic(const char* title, std::function<void()> body) {
  printf("## %s\n", title);
  if (fork()) { wait(nullptr); return; }
  alarm(20);
  cudaFree(0); cuCtxGetCurrent(&context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING); cuStreamCreate(&other, CU_STREAM_NON_BLOCKING); cuStreamCreate(&blocking, 0);
  cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  cuMemHostAlloc((void**)&flag, 8, 1); cuMemHostAlloc((void**)&pinned, 8, 1);
  cuMemAlloc(&device, 8); cuMemAllocAsync(&pooled, 8, stream); cuMemAllocManaged(&managed, 8, 1);
  spin<<<1, 1, 0, stream>>>(0); cuCtxSynchronize();
  body();
  _exit(0);
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  topic("a free, while a stream with earlier work captures", [] {
    relax();
    unsigned value = 0;
    for (CUstream captured : {stream, blocking, CU_STREAM_PER_THREAD}) {
      for (auto busy : {run_kernel, run_host_function, wait_for_value}) {
        busy(captured);
        cuMemsetD32Async(device, ++value, 1, captured);
        cuMemcpyDtoHAsync((void*)pinned, device, 4, captured);
        cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
        TIMED(cuMemHostAlloc(&spare, 1, 0));
        TIMED(cuMemFreeHost(spare));
        SHOW(*pinned == value);
        SHOW(cuStreamEndCapture(captured, &graph));
        cuCtxSynchronize();
      }
    }
  });
  topic("other calls, while another thread's free waits", [] {
    for (int call = 0; call < 5; call++) {
      cuMemHostAlloc(&spare, 1, 0);
      run_kernel(other);
      std::thread freeing([] { cuCtxSetCurrent(context); relax(); cuMemFreeHost(spare); });
      usleep(10000);
      void* more;
      if (call == 0) TIMED(cuMemsetD32Async(device, 1, 1, stream));
      if (call == 1) TIMED((spin<<<1, 1, 0, stream>>>(0), cuStreamSynchronize(stream)));
      if (call == 2) TIMED(cuMemHostAlloc(&more, 1, 0));
      if (call == 3) TIMED(cuEventRecord(event, stream));
      if (call == 4) TIMED(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
      freeing.join();
    }
    SHOW(cuStreamEndCapture(blocking, &graph));
  });
  topic("an upload from managed memory", [] {
    *(unsigned*)managed = 1;
    run_kernel(stream);
    TIMED(cuMemcpyHtoDAsync(device, (void*)managed, 4, stream));
    *(unsigned*)managed = 2;
    cuMemcpyDtoHAsync((void*)pinned, device, 4, stream); cuCtxSynchronize();
    SHOW(*pinned);
    unsigned pageable = 3;
    run_kernel(stream);
    TIMED(cuMemcpyHtoDAsync(managed, &pageable, 4, stream));
    TIMED(cuMemcpyHtoDAsync((CUdeviceptr)pinned, &pageable, 4, stream));
    cuCtxSynchronize();
    run_kernel(stream);
    TIMED(cuMemcpyDtoDAsync((CUdeviceptr)pinned, (CUdeviceptr)(pinned + 1), 4, stream));
    cuCtxSynchronize();
    run_kernel(stream);
    TIMED(cuMemcpyDtoDAsync((CUdeviceptr)pinned, managed, 4, stream));
  });
  topic("events on the null stream, and per-thread streams", [] {
    on_another_thread([] { run_kernel(CU_STREAM_PER_THREAD); });
    cuEventRecord(event, nullptr);
    TIMED(cuEventSynchronize(event));
    run_kernel(nullptr);
    cuEventRecord(event, CU_STREAM_PER_THREAD);
    TIMED(cuEventSynchronize(event));
    cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_GLOBAL); spin<<<1, 1, 0, other>>>(0); cuStreamEndCapture(other, &graph);
    cuGraphInstantiate(&executable, graph, 0);
    run_kernel(stream); cuEventRecord(event, stream); cuStreamWaitEvent(nullptr, event, 0);
    on_another_thread([] { TIMED((cuGraphLaunch(executable, CU_STREAM_PER_THREAD), cuStreamSynchronize(CU_STREAM_PER_THREAD))); });
  });
  topic("an edge from every node so far", [] {
    for (int is_tied = 0; is_tied < 2; is_tied++) {
      cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
      cuEventRecord(event, stream); cuStreamWaitEvent(other, event, 0);
      run_kernel(stream);
      cuMemsetD32Async(device, 1, 1, stream);
      CUgraphNode nodes[8];
      size_t count = 8;
      cuStreamGetCaptureInfo(other, &status, 0, &graph, 0, 0, 0);
      SHOW(cuGraphGetNodes(graph, nodes, &count));
      if (is_tied) SHOW(cuStreamUpdateCaptureDependencies(other, nodes, count, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
      cuMemsetD32Async(device, 2, 1, other);
      cuEventRecord(event, other); cuStreamWaitEvent(stream, event, 0);
      cuMemcpyDtoHAsync((void*)pinned, device, 4, stream);
      SHOW(cuStreamEndCapture(stream, &graph));
      cuGraphInstantiate(&executable, graph, 0); cuGraphLaunch(executable, stream); cuCtxSynchronize();
      SHOW(*pinned);
    }
  });
  topic("the memory of another context on the card", [] {
    CUcontext second;
    CUstream foreign;
    cuCtxCreate(&second, nullptr, 0, 0); cuStreamCreate(&foreign, CU_STREAM_NON_BLOCKING);
    SHOW(cuEventRecord(event, foreign));
    for (int way = 0; way < 2; way++) {
      if (way) SHOW(cuStreamBeginCapture(foreign, CU_STREAM_CAPTURE_MODE_RELAXED));
      for (CUdeviceptr address : {managed, pooled, device}) {
        SHOW(cuMemcpyHtoDAsync(address, (void*)pinned, 4, foreign));
        SHOW(cuMemcpyDtoDAsync(address + 4, address, 4, foreign));
        SHOW(cuMemcpyDtoHAsync((void*)pinned, address, 4, foreign));
      }
      if (way) SHOW(cuStreamEndCapture(foreign, &graph) + cuGraphInstantiate(&executable, graph, 0) + cuGraphLaunch(executable, foreign));
      SHOW(cuStreamSynchronize(foreign));
    }
    SHOW(cuStreamBeginCapture(foreign, CU_STREAM_CAPTURE_MODE_RELAXED));
    SHOW(cuMemcpyPeerAsync(device, context, pooled, context, 4, foreign));
    SHOW(cuStreamEndCapture(foreign, &graph));
    for (CUdeviceptr address : {(CUdeviceptr)pinned, managed, pooled, device}) SHOW(cuMemsetD32Async(address, 1, 1, foreign) + cuStreamSynchronize(foreign));
    cuCtxSetCurrent(context);
    cuMemHostAlloc(&spare, 1, 1);
    cuCtxSetCurrent(second); run_kernel(foreign); cuCtxSetCurrent(context);
    TIMED(cuMemFreeHost(spare));
  });
  topic("an object that a graph retains", [] {
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); run_kernel(stream); retain_object();
    SHOW(cuStreamEndCapture(stream, &graph));
    cuGraphInstantiate(&executable, graph, 0);
    SHOW((cuGraphDestroy(graph), released_soon()));
    SHOW((cuGraphLaunch(executable, stream), cuGraphExecDestroy(executable), released_soon()));
    SHOW((usleep(100000), released_soon()));
    SHOW((cuStreamSynchronize(stream), released_soon()));
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); retain_object(); cuCtxSynchronize();
    SHOW((cuStreamEndCapture(stream, &graph), released_soon()));
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); spin<<<1, 1, 0, stream>>>(0); retain_object(); cuStreamEndCapture(stream, &graph);
    cuGraphInstantiate(&executable, graph, 0); cuGraphLaunch(executable, stream); cuStreamSynchronize(stream);
    double start = now();
    cuGraphExecDestroy(executable); cuGraphDestroy(graph);
    while (released < 3 && now() < start + 2) {}
    printf("  released %d, %.2f ms after an idle graph was destroyed\n", released.load(), 1e3 * (now() - start));
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); retain_object();
    SHOW((cuStreamDestroy(stream), released_soon()));
  });
  topic("costs", [] {
    CUstream side;
    CUevent fresh;
    COST(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING), cuStreamDestroy(side));
    COST(cuEventCreate(&fresh, CU_EVENT_DISABLE_TIMING), cuEventDestroy(fresh));
    COST(cuStreamWaitEvent(stream, event, 0));
    COST(cuEventRecord(event, stream));
    COST(cuStreamWaitEvent(stream, event, 0), cuEventRecord(event, stream));
    COST(cuMemsetD32Async(device, 1, 1, stream));
    COST(cuMemsetD32Async(device, 1, 1, stream), cuEventRecord(event, stream));
    COST(cuMemHostAlloc(&spare, 1, 0), cuMemFreeHost(spare));
  });
}
