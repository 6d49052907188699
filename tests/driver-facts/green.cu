// Asks a real driver what a green context shares with its primary one. Output: green.txt.
//   nvcc -O2 -std=c++20 -arch=native green.cu -lcuda -o green && ./green
#include <cuda.h>
#include <cuda_runtime.h>
#include <chrono>
#include <cstdio>
#include <functional>
#include <vector>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

const char* PTX = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nop() { ret; }";

struct Place {
  const char* name;
  CUgreenCtx green;
  CUcontext context;
  CUstream stream;
};

__global__ void take_a_while() {
  for (long start = clock64(); clock64() < start + 200000000;) {}
}

Place new_green(const char* name) {
  CUdevResource all;
  CUdevResourceDesc description;
  Place place = {name};
  cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM);
  cuDevResourceGenerateDesc(&description, &all, 1);
  cuGreenCtxCreate(&place.green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  cuCtxFromGreenCtx(&place.context, place.green);
  cuGreenCtxStreamCreate(&place.stream, place.green, CU_STREAM_NON_BLOCKING, 0);
  return place;
}

void end(Place place) { cuStreamDestroy(place.stream), cuGreenCtxDestroy(place.green); }

void within(Place place, std::function<void()> work) {
  cuCtxPushCurrent(place.context);
  work();
  cuCtxPopCurrent(nullptr);
}

bool waits(Place busy, std::function<void()> work) {
  if (cuStreamQuery(busy.stream) == CUDA_SUCCESS) take_a_while<<<1, 1, 0, busy.stream>>>();
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start > std::chrono::milliseconds(30);
}

void show_wait(const char* what, Place busy, Place current, std::function<void()> work) {
  cuCtxSynchronize();
  bool has_waited = waits(busy, [&] { within(current, work); });
  printf("  %s in %s waits for a kernel of %s: %d\n", what, current.name, busy.name, has_waited);
}

void show_order(Place first, Place second) {
  const char* names[] = {"null", "blocking", "non-blocking"};
  auto stream_of = [](Place place, int kind) {
    CUstream made = nullptr;
    if (kind == 1) cuStreamCreate(&made, CU_STREAM_DEFAULT);
    return kind == 2 ? place.stream : made;
  };
  for (auto [earlier, later] : {std::pair{0, 0}, {0, 1}, {1, 0}, {0, 2}, {2, 0}}) {
    CUstream one, another;
    CUevent ahead, behind;
    float milliseconds;
    cuEventCreate(&ahead, 0), cuEventCreate(&behind, 0);
    within(first, [&] { one = stream_of(first, earlier); });
    within(second, [&] { another = stream_of(second, later); });
    within(first, [&] { cuEventRecord(ahead, one), take_a_while<<<1, 1, 0, one>>>(); });
    within(second, [&] { cuEventRecord(behind, another); });
    cuCtxSynchronize();
    cuEventElapsedTime(&milliseconds, ahead, behind);
    printf("  a %s stream of %s runs behind a %s one of %s: %d\n", names[later], second.name, names[earlier], first.name, milliseconds > 30);
    for (CUstream made : {earlier == 1 ? one : nullptr, later == 1 ? another : nullptr}) if (made) cuStreamDestroy(made);
  }
}

void show_lots(Place place) {
  CUstream made;
  printf("  these further streams of %s wait for a kernel:", place.name);
  for (int count = 1; count <= 130; count++) {
    if (waits(place, [&] { within(place, [&] { cuStreamCreate(&made, CU_STREAM_NON_BLOCKING); }); })) printf(" %d", count);
  }
  puts("");
  cuCtxSynchronize();
}

void show_what_stays(int streams) {
  size_t before, after, total;
  // The first rounds grow what the primary context keeps.
  for (int round = 0; round < 3; round++) {
    cuMemGetInfo(&before, &total);
    Place place = new_green("");
    std::vector<CUstream> others(streams - 1);
    for (CUstream& other : others) cuGreenCtxStreamCreate(&other, place.green, CU_STREAM_NON_BLOCKING, 0);
    for (CUstream other : others) cuStreamDestroy(other);
    end(place);
    cuMemGetInfo(&after, &total);
  }
  printf("  one with %d streams leaves %zu MiB\n", streams, (before - after) >> 20);
}

void show_users() {
  unsigned flags;
  int is_active;
  Place only = new_green("");
  cuDevicePrimaryCtxGetState(0, &flags, &is_active);
  printf("  the primary context is active beside it: %d\n", is_active);
  end(only);
  cuDevicePrimaryCtxGetState(0, &flags, &is_active);
  printf("  and behind its end: %d\n", is_active);
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  cuInit(0);
  puts("## a green context alone");
  show_users();

  Place primary = {"the primary"};
  CUmodule module;
  CUfunction nop;
  CUevent event;
  CUdeviceptr buffer;
  CUcontext owner;
  cudaFree(nullptr);
  cuCtxGetCurrent(&primary.context);
  cuStreamCreate(&primary.stream, CU_STREAM_NON_BLOCKING);
  cuModuleLoadData(&module, PTX);
  cuModuleGetFunction(&nop, module, "nop");
  cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  take_a_while<<<1, 1, 0, primary.stream>>>();
  Place green = new_green("a green one"), second = new_green("a second green one");
  auto launch = [&](CUstream stream) { return cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr); };

  puts("## waits");
  show_wait("a first launch", primary, green, [&] { launch(green.stream); });
  show_wait("a first launch", green, second, [&] { launch(second.stream); });
  show_wait("a module's load", green, second, [&] { cuModuleLoadData(&module, PTX); });
  show_wait("its unload", green, second, [&] { cuModuleUnload(module); });
  for (Place busy : {primary, green}) {
    for (Place current : {primary, green, second}) {
      show_wait("a free", busy, current, [&] { cuMemAlloc(&buffer, 1), cuMemFree(buffer); });
    }
  }
  show_wait("a sync", green, second, [] { cuCtxSynchronize(); });
  Place passing;
  show_wait("making a green one", green, primary, [&] { passing = new_green(""); });
  show_wait("ending a green one", green, primary, [&] { end(passing); });

  puts("## null streams");
  show_order(primary, green);
  show_order(green, primary);
  show_order(green, second);
  show_order(green, green);

  puts("## the primary context's event and kernel, with that current");
  SHOW(cuEventRecord(event, green.stream));
  SHOW(launch(green.stream));
  puts("## the same with the green one current");
  within(green, [&] {
    SHOW(cuEventRecord(event, nullptr));
    SHOW(cuStreamWaitEvent(primary.stream, event, 0));
    SHOW(launch(primary.stream));
    SHOW(launch(nullptr));
    cuMemAlloc(&buffer, 1);
  });
  cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, buffer);
  printf("  a buffer from there is the primary's: %d, the green one's: %d\n", owner == primary.context, owner == green.context);

  puts("## an event of a green context that has ended");
  passing = new_green("");
  take_a_while<<<1, 1, 0, passing.stream>>>();
  cuEventRecord(event, passing.stream);
  end(passing);
  SHOW(cuEventQuery(event));
  SHOW(cuCtxSynchronize());
  SHOW(cuEventQuery(event));
  SHOW(cuEventRecord(event, primary.stream));

  puts("## lots of streams");
  show_lots(primary);
  show_lots(green);
  for (int streams : {1, 36, 44, 90}) show_what_stays(streams);
}
