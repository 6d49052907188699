// Asks a real driver about longer queues and about green contexts. Output: contexts.txt.
//   nvcc -O2 -std=c++17 contexts.cu -lcuda -o contexts && ./contexts
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

const char* PTX = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nop() { ret; }";
CUcontext primary;
CUfunction nop;
volatile unsigned* flag;

void topic(const char* title, const char* scale, std::function<void()> body) {
  printf("## %s\n", title);
  if (fork()) { wait(nullptr); return; }
  alarm(8);
  if (scale) setenv("CUDA_SCALE_LAUNCH_QUEUES", scale, 1);
  CUmodule module;
  cuInit(0); cuDevicePrimaryCtxRetain(&primary, 0); cuCtxSetCurrent(primary);
  cuModuleLoadData(&module, PTX); cuModuleGetFunction(&nop, module, "nop");
  cuMemHostAlloc((void**)&flag, 8, CU_MEMHOSTALLOC_PORTABLE);
  *flag = 0;
  body();
  _exit(0);
}

void depth() {
  CUstream stream;
  size_t free, total;
  std::atomic<int> made{0};
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr); cuCtxSynchronize();
  cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0);
  std::thread filler([&] {
    for (cuCtxSetCurrent(primary); made < 20000 && !*flag; made++) {
      cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
      cuStreamWriteValue32(stream, (CUdeviceptr)(flag + 1), 1, 0);
    }
  });
  usleep(200000);
  printf("  launches with a mark each that fit behind a wait: %d\n", made.load());
  *flag = 1;
  filler.join();
  cuCtxSynchronize(); cuMemGetInfo(&free, &total);
  printf("  the card has %zu MiB in use\n", (total - free) >> 20);
}

void green() {
  CUdevResource all, part; CUdevResourceDesc description; CUgreenCtx green, told_green; CUcontext converted, told; CUstream stream;
  unsigned groups = 1;
  cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM);
  cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 8);
  cuDevResourceGenerateDesc(&description, &part, 1);
  SHOW(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  cuCtxFromGreenCtx(&converted, green);
  SHOW(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  SHOW(cuStreamGetCtx(stream, &told));
  printf("  it gives the primary: %d, the converted one: %d\n", told == primary, told == converted);
  SHOW(cuStreamGetCtx_v2(stream, &told, &told_green));
  printf("  it gives the primary: %d, the green one: %d\n", told == primary, told_green == green);
  cuCtxPushCurrent(converted);
  SHOW(cuStreamGetCtx_v2(nullptr, &told, &told_green));
  printf("  it gives the primary: %d, the green one: %d\n", told == primary, told_green == green);
  cuCtxPopCurrent(&told);
  cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0);
  std::thread release([] { usleep(100000); *flag = 1; });
  cuCtxSynchronize();
  printf("  the primary's sync has waited for the green stream: %u\n", *flag);
  release.join();
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  topic("queues as they come", nullptr, depth);
  topic("CUDA_SCALE_LAUNCH_QUEUES=2x", "2x", depth);
  topic("CUDA_SCALE_LAUNCH_QUEUES=4x", "4x", depth);
  topic("a green context", nullptr, green);
}
