// Asks a real driver what names a stream, and which calls prove that a launch has finished. Output: streams.txt.
//   nvcc -O2 -std=c++17 -arch=native -cudart shared streams.cu -lcuda -ldl -o streams && ./streams
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <set>
#include <thread>
#include <vector>

#define SHOW(...) printf("  %s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define CALL(...) Call{#__VA_ARGS__, [&] { return (int)(__VA_ARGS__); }}
#define PER_THREAD(name, suffix) ((decltype(&name))dlsym(RTLD_DEFAULT, #name #suffix))
using Clock = std::chrono::steady_clock;
struct Call { const char* text; std::function<int()> make; };

// `done` is in pinned memory, so that the host sees the kernel's end without asking the driver.
__global__ void spin(long cycles, volatile int* done) {
  for (long start = clock64(); clock64() - start < cycles;) {}
  if (done) *done = 1;
}

const long SLOW = 120000000, BAD = 16, LARGE = 16 << 20;
const CUstream OWN = CU_STREAM_PER_THREAD;
CUcontext context, found;
CUstream stream, second, blocking, blocking2;
CUdeviceptr device, managed, pinned;
CUevent event, later;
CUgraph graph;
CUstreamCaptureStatus capturing;
CUlogsCallbackHandle registered;
unsigned long long id;
unsigned flags;
int ordinal;
float elapsed;
char* pageable;
volatile int* done;

CUresult run(CUstream on, long cycles = 0, long target = 0) {
  CUfunction kernel = nullptr;
  cudaGetFuncBySymbol(&kernel, (void*)spin);
  void* arguments[] = {&cycles, &target};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, arguments, nullptr);
}
void run_slowly(CUstream on) { *done = 0; if (CUresult status = run(on, SLOW, (long)done)) printf("  THE LAUNCH GAVE %d\n", status); }
unsigned long long id_of(CUstream of) { unsigned long long out = 0; cuStreamGetId(of, &out); return out; }
CUstream new_stream(unsigned kind = CU_STREAM_NON_BLOCKING) { CUstream out = nullptr; cuStreamCreate(&out, kind); return out; }
CUevent new_event(unsigned kind = 0) { CUevent out = nullptr; cuEventCreate(&out, kind); return out; }
// It is left current.
CUcontext new_context() { CUcontext out = nullptr; cuCtxCreate(&out, nullptr, 0, 0); run(0); cuCtxSynchronize(); return out; }
int on_thread(CUcontext in, std::function<int()> body) {
  int status;
  std::thread([&] { if (in) cuCtxSetCurrent(in); status = body(); }).join();
  return status;
}
int memory_type(CUdeviceptr of) {
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type;
  void* out = &type;
  return cuPointerGetAttributes(1, &which, &out, of);
}
void describe(const char* what, CUdeviceptr address) {
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_BUFFER_ID};
  unsigned long long values[] = {~0ull, ~0ull, ~0ull};  // Shows how many bytes the driver writes.
  void* out[] = {values, values + 1, values + 2};
  CUresult status = cuPointerGetAttributes(3, which, out, address);
  printf("  %s -> %d: type %016llx, is managed %016llx, id %llu\n", what, status, values[0], values[1], values[2]);
}
void print_line(void*, CUlogLevel level, char* text, size_t length) { printf("    log %d: %.*s\n", (int)level, (int)length, text); }
void ignore_line(void*, CUlogLevel, char*, size_t) {}
CUresult listen() { return cuLogsRegisterCallback(print_line, nullptr, &registered); }
void ask_about(const char* what, CUstream of) {
  found = nullptr; flags = 77; id = 0;
  int a = cuStreamIsCapturing(of, &capturing), b = cuStreamGetId(of, &id), c = cuStreamGetCtx(of, &found), d = cuStreamGetFlags(of, &flags);
  printf("  %s: IsCapturing %d, GetId %d (%llu), GetCtx %d (%s), GetFlags %d (%u)\n", what, a, b, id, c, !found ? "none" : found == context ? "primary" : "other", d, flags);
}
void cost(const char* what, std::function<void(CUstream)> body) {
  printf("  %s:", what);
  for (int count : {1, 8}) {
    std::vector<double> each(count);
    std::vector<std::thread> threads;
    std::atomic<int> ready{0};
    for (int i = 0; i < count; i++) threads.emplace_back([&, i] {
      cuCtxSetCurrent(context);
      CUstream own = new_stream();
      for (ready++; ready < count;) {}
      auto start = Clock::now();
      for (int j = 0; j < 200000; j++) body(own);
      each[i] = std::chrono::duration<double, std::nano>(Clock::now() - start).count() / 200000;
    });
    for (auto& thread : threads) thread.join();
    std::sort(each.begin(), each.end());
    printf(" %.0f ns from %d thread(s);", each[count / 2], count);
  }
  puts("");
}
void waits(const char* where, CUstream busy, std::vector<Call> calls) {
  printf("  behind a kernel on %s:\n", where);
  for (auto& call : calls) {
    call.make();  // The first call of a kind may load code, which waits.
    cuCtxSynchronize();
    run_slowly(busy);
    int status = call.make();
    printf("    %s -> %d, %s\n", call.text, status, *done ? "waited" : "DID NOT WAIT");
    cuCtxSynchronize();
  }
}
// A process each, since a fault or a broken capture spoils what follows.
void bare_topic(const char* title, std::function<void()> body) {
  printf("## %s\n", title);
  if (fork()) { int status; wait(&status); if (status) printf("  (ended with %d)\n", status); return; }
  alarm(15);
  body();
  _exit(0);
}
void set_up() {
  cudaSetDevice(0);
  cuCtxGetCurrent(&context);
  stream = new_stream(); second = new_stream(); blocking = new_stream(0); blocking2 = new_stream(0);
  event = new_event(); later = new_event();
  cuMemAlloc(&device, LARGE); cuMemAllocManaged(&managed, 4096, 1); cuMemHostAlloc((void**)&pinned, 4096, 0);
  cuMemHostAlloc((void**)&done, 4, CU_MEMHOSTALLOC_PORTABLE);
  pageable = (char*)calloc(LARGE, 1);
  run(stream);
  cuCtxSynchronize();
}
void topic(const char* title, std::function<void()> body) { bare_topic(title, [&] { set_up(); body(); }); }

void names() {
  topic("costs", [] {
    cost("nothing", [](CUstream) {});
    cost("cuStreamIsCapturing", [](CUstream on) { CUstreamCaptureStatus out; cuStreamIsCapturing(on, &out); });
    cost("cuStreamIsCapturing, null stream", [](CUstream) { CUstreamCaptureStatus out; cuStreamIsCapturing(0, &out); });
    cost("cuStreamGetId", [](CUstream on) { id_of(on); });
    cost("cuStreamGetId, per-thread stream", [](CUstream) { id_of(OWN); });
    cost("cuCtxGetCurrent", [](CUstream) { CUcontext out; cuCtxGetCurrent(&out); });
    cost("cuStreamGetCtx", [](CUstream on) { CUcontext out; cuStreamGetCtx(on, &out); });
    cost("cuStreamGetFlags", [](CUstream on) { unsigned out; cuStreamGetFlags(on, &out); });
    cost("memory type, pageable", [](CUstream) { memory_type((CUdeviceptr)pageable); });
    cost("memory type, device", [](CUstream) { memory_type(device); });
  });
  topic("handles and ids", [] {
    auto made = [](const char* what) { CUstream one = new_stream(); printf("  %s: %p, id %llu\n", what, one, id_of(one)); return one; };
    CUstream a = made("a"), b = made("b"), c = made("c");
    cuStreamDestroy(b); b = made("after b is destroyed idle");
    run(b); cuStreamSynchronize(b); cuStreamDestroy(b); b = made("after it is used and destroyed");
    cuStreamDestroy(a); cuStreamDestroy(c); made("after a and then c are destroyed"); made("next");
    run_slowly(b); SHOW(cuStreamDestroy(b)); SHOW(*done); c = made("after b is destroyed busy"); SHOW(*done);
    SHOW(cuStreamSynchronize(c)); SHOW(*done); SHOW(cuCtxSynchronize()); SHOW(*done); made("after its kernel ends"); made("next");
    run_slowly(blocking); SHOW(cuStreamDestroy(blocking)); SHOW(*done); SHOW(cuStreamSynchronize(0)); SHOW(*done); cuCtxSynchronize();
    CUevent old = event; cuEventDestroy(event); SHOW((event = new_event()) == old);
    old = event; run_slowly(stream); cuEventRecord(event, stream); SHOW(cuEventDestroy(event)); SHOW((event = new_event()) == old); SHOW(cuEventQuery(event)); SHOW(*done);
    cuCtxSynchronize();
    auto ids = [] { return printf("null %llu, legacy %llu, per-thread %llu\n", id_of(0), id_of(CU_STREAM_LEGACY), id_of(OWN)); };
    printf("  this thread: "); ids();
    for (int i = 0; i < 2; i++) { printf("  a new thread: "); on_thread(context, ids); }
    for (int i = 0; i < 2; i++) {
      CUcontext other = new_context(); printf("  new context %p: ", other); ids(); made("its stream");
      SHOW(cuCtxDestroy(other)); cuCtxGetCurrent(&found); SHOW(found == context);
    }
    printf("  this thread again: "); ids();
  });
  topic("how often a handle comes back", [] {
    std::set<void*> streams, events, contexts;
    for (int i = 0; i < 1000; i++) { CUstream one = new_stream(); streams.insert(one); cuStreamDestroy(one); }
    for (int i = 0; i < 1000; i++) { CUevent one = new_event(); events.insert(one); cuEventDestroy(one); }
    for (int i = 0; i < 10; i++) { CUcontext one = new_context(); contexts.insert(one); cuCtxDestroy(one); }
    printf("  distinct: %zu of 1000 streams, %zu of 1000 events, %zu of 10 contexts\n", streams.size(), events.size(), contexts.size());
  });
  topic("a context that another thread destroys", [] {
    CUcontext other = new_context(); SHOW(on_thread(nullptr, [=] { return cuCtxDestroy(other); }));
    SHOW(cuCtxGetCurrent(&found)); SHOW(found == other); SHOW(cuCtxGetDevice(&ordinal)); SHOW(cuCtxSynchronize()); ask_about("null", 0);
  });
  bare_topic("before cuInit", [] { found = (CUcontext)8; SHOW(cuCtxGetCurrent(&found)); SHOW((long)found); ask_about("null", 0); });
  topic("without the stream's context", [] {
    auto ask = [] { ask_about("non-blocking", stream); ask_about("blocking", blocking); ask_about("null", 0); ask_about("per-thread", OWN); describe("device memory", device); return 0; };
    puts("  its own context:"); ask();
    puts("  no context:"); on_thread(nullptr, ask);
    SHOW(on_thread(nullptr, [] { return cuStreamSynchronize(stream); })); SHOW(on_thread(nullptr, [] { return cuEventQuery(event); }));
    SHOW(on_thread(nullptr, [] { return cuCtxPopCurrent(&found); }));
    puts("  another context:"); CUcontext other = new_context(); ask();
    SHOW(cuStreamSynchronize(stream)); SHOW(cuEventRecord(event, 0)); SHOW(cuEventRecord(event, stream));
    puts("  the stack, which is [primary, other]:");
    cuCtxPushCurrent(other); cuCtxSetCurrent(context);
    for (int i = 0; i < 4; i++) { found = nullptr; int status = cuCtxPopCurrent(&found); printf("  after push(other), set(primary): pop -> %d, %s\n", status, found == context ? "primary" : found ? "other" : "none"); }
    cuCtxPushCurrent(context); cuCtxPushCurrent(other); cuCtxSetCurrent(nullptr); cuCtxGetCurrent(&found); printf("  set(null) pops: %d\n", found == context);
  });
}

void captures() {
  for (bool is_blocking : {false, true})
    topic(is_blocking ? "while a blocking stream captures globally" : "while a non-blocking stream captures globally", [=] {
      CUstream captured = is_blocking ? blocking2 : second;
      CUcontext other = new_context(); cuCtxPopCurrent(&found);
      cuEventRecord(event, stream); cuCtxSynchronize();
      std::vector<Call> calls = {
        CALL(cuStreamIsCapturing(stream, &capturing)), CALL(cuStreamGetId(stream, &id)), CALL(cuStreamGetCtx(stream, &found)), CALL(cuStreamGetFlags(stream, &flags)),
        CALL(cuStreamIsCapturing(blocking, &capturing)), CALL(cuStreamGetId(blocking, &id)), CALL(cuStreamGetCtx(blocking, &found)), CALL(cuStreamGetFlags(blocking, &flags)),
        CALL(cuStreamIsCapturing(OWN, &capturing)), CALL(cuStreamGetId(OWN, &id)), CALL(cuStreamGetCtx(OWN, &found)), CALL(cuStreamGetFlags(OWN, &flags)),
        CALL(cuStreamIsCapturing(0, &capturing)), CALL(cuStreamGetId(0, &id)), CALL(cuStreamGetCtx(0, &found)), CALL(cuStreamGetFlags(0, &flags)),
        CALL(cuStreamGetCtx(captured, &found)), CALL(cuStreamGetFlags(captured, &flags)),
        CALL(cuCtxPushCurrent(context), cuCtxPopCurrent(&found)), CALL(cuCtxGetDevice(&ordinal)), CALL(memory_type(device)), CALL(memory_type((CUdeviceptr)pageable)),
        CALL(cuLogsRegisterCallback(ignore_line, nullptr, &registered)), CALL(cuEventQuery(event)), CALL(cuEventSynchronize(event)), CALL(cuEventElapsedTime(&elapsed, event, event)),
        CALL(cuStreamQuery(0)), CALL(cuStreamSynchronize(0)), CALL(on_thread(other, [] { return cuCtxSynchronize(); })), CALL(cuMemcpyDtoHAsync(pageable, device, 4, stream)),
        CALL(cuMemcpyDtoH(pageable, device, 4)), CALL(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL)),
        CALL(run(0)), CALL(cuEventRecord(later, captured), cuEventQuery(later)), CALL(cuEventRecord(later, captured), cuEventSynchronize(later)),
      };
      for (auto& call : calls) {
        printf("  %s ->", call.text);
        for (bool is_elsewhere : {false, true}) {
          cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL); run(captured);
          int status = is_elsewhere ? on_thread(context, call.make) : call.make();
          printf(" %s %d%s", is_elsewhere ? "| other thread" : "this thread", status, cuStreamEndCapture(captured, &graph) ? " BREAKS IT" : "");
        }
        puts("");
      }
      puts("  afterwards:"); SHOW(cuEventQuery(later)); SHOW(cuStreamBeginCapture(0, CU_STREAM_CAPTURE_MODE_GLOBAL));
      cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL); cuEventRecord(later, captured); SHOW(cuStreamEndCapture(captured, &graph)); SHOW(cuEventQuery(later));
    });
}

void waiting() {
  topic("what a sync covers", [] {
    CUcontext other = new_context(); cuCtxPopCurrent(&found);
    waits("a blocking stream", blocking, {
      CALL(on_thread(other, [] { return cuCtxSynchronize(); })), CALL(on_thread(other, [] { return cuStreamSynchronize(0); })),
      CALL(cuStreamSynchronize(OWN)), CALL(cuStreamSynchronize(blocking2)), CALL(cuEventRecord(event, 0), cuEventSynchronize(event)),
      CALL(run(0), cuStreamSynchronize(blocking2)), CALL(run(0), run(blocking2), cuStreamSynchronize(blocking2)),
    });
    waits("this thread's per-thread stream", OWN, {
      CALL(cuStreamSynchronize(OWN)), CALL(on_thread(context, [] { return cuStreamSynchronize(OWN); })), CALL(cuStreamQuery(0)), CALL(cuStreamSynchronize(0)),
      CALL(on_thread(context, [] { return cuStreamSynchronize(0); })), CALL(on_thread(context, [] { return cuCtxSynchronize(); })), CALL(cuMemcpyDtoH(pageable, device, 4)),
    });
    waits("the null stream", 0, {
      CALL(cuStreamQuery(blocking)), CALL(cuStreamSynchronize(blocking)), CALL(cuStreamSynchronize(OWN)), CALL(cuStreamSynchronize(stream)),
      CALL(run(blocking), cuStreamSynchronize(blocking)), CALL(run(OWN), cuStreamSynchronize(OWN)), CALL(cuEventRecord(event, blocking), cuEventSynchronize(event)),
    });
    puts("  a thread ends while its per-thread stream is busy:");
    on_thread(context, [] { run_slowly(OWN); return 0; }); SHOW(*done); SHOW(cuStreamSynchronize(0)); SHOW(*done); cuCtxSynchronize();
    puts("  a context is destroyed while it is busy:");
    cuCtxPushCurrent(other); run_slowly(0); SHOW(cuCtxDestroy(other)); SHOW(*done);
  });
  topic("a launch that another thread makes during a sync", [] {
    std::vector<Call> syncs = {CALL(cuStreamSynchronize(blocking)), CALL(cuStreamSynchronize(0)), CALL(cuCtxSynchronize()), CALL(cuMemcpyDtoHAsync(pageable, device, 4, blocking))};
    for (auto& sync : syncs) {
      run(blocking, 2 * SLOW); *done = 0;
      std::thread late([] { cuCtxSetCurrent(context); usleep(40000); run_slowly(blocking); });
      int status = sync.make();
      printf("  %s -> %d, %s\n", sync.text, status, *done ? "waited for it" : "DID NOT WAIT for it");
      late.join(); cuCtxSynchronize();
    }
  });
  topic("which copies wait", [] {
    void *d = (void*)device, *m = (void*)managed, *p = (void*)pinned;
    waits("a blocking stream", blocking, {
      CALL(cuMemcpyDtoH(pageable, device, 4)), CALL(cuMemcpyDtoH(p, device, 4)), CALL(cuMemcpyDtoH(pageable, device, 0)), CALL(cuMemcpyDtoH(pageable, managed, 4)), CALL(cuMemcpyDtoH(m, device, 4)),
      CALL(cuMemcpyDtoHAsync(pageable, device, 4, 0)), CALL(cuMemcpyDtoHAsync(p, device, 4, 0)), CALL(cuMemcpyDtoHAsync(pageable, device, 0, 0)),
      CALL(cuMemcpyDtoHAsync(pageable, managed, 4, 0)), CALL(cuMemcpyDtoHAsync(pageable, pinned, 4, 0)), CALL(cuMemcpyDtoHAsync(m, device, 4, 0)),
      CALL(cuMemcpyHtoD(device, pageable, 4)), CALL(cuMemcpyHtoD(device, p, 4)), CALL(cuMemcpyHtoD(device, pageable, 0)),
      CALL(cuMemcpyHtoDAsync(device, pageable, 4, 0)), CALL(cuMemcpyHtoDAsync(device, pageable, LARGE, 0)), CALL(cuMemcpyHtoDAsync(device, p, 4, 0)),
      CALL(cuMemcpyHtoDAsync(device, pageable, 64 << 10, 0)), CALL(cuMemcpyHtoDAsync(device, pageable, 128 << 10, 0)), CALL(cuMemcpyHtoDAsync(device, pageable, 1 << 20, 0)),
      CALL(cuMemcpyHtoDAsync(device, pageable, 2 << 20, 0)), CALL(cuMemcpyHtoDAsync(device, pageable, 4 << 20, 0)),
      CALL(cuMemcpyHtoDAsync(pinned, pageable, 4, 0)), CALL(cuMemcpyDtoDAsync(pinned, pinned + 64, 4, 0)), CALL(cuMemcpyDtoHAsync(p, pinned + 64, 4, 0)),
      CALL(cuMemcpyDtoD(device, device + 64, 4)), CALL(cuMemcpyDtoD(pinned, device, 4)),
      CALL(cuMemsetD8(device, 0, 4)), CALL(cuMemsetD8(pinned, 0, 4)), CALL(cuMemsetD8(managed, 0, 4)), CALL(cudaMemset(d, 0, 4)),
      CALL(cudaMemcpy(pageable, d, 4, cudaMemcpyDeviceToHost)), CALL(cudaMemcpy(pageable, d, 0, cudaMemcpyDeviceToHost)),
      CALL(cudaMemcpy(pageable, pageable + 64, 4, cudaMemcpyHostToHost)), CALL(cudaMemcpyAsync(pageable, pageable + 64, 4, cudaMemcpyHostToHost, 0)),
    });
  });
  for (bool is_async : {false, true})
    topic(is_async ? "cudaMemcpyAsync, cudaMemcpyDefault, behind a kernel on its own stream" : "cudaMemcpy, cudaMemcpyDefault, behind a kernel on a blocking stream", [=] {
      std::pair<const char*, char*> kinds[] = {{"pageable", pageable}, {"pinned", (char*)pinned}, {"device", (char*)device}, {"managed", (char*)managed}};
      for (auto from : kinds) {
        printf("  from %s to:", from.first);
        for (auto to : kinds) {
          auto copy = [&] { return is_async ? cudaMemcpyAsync(to.second, from.second + 64, 4, cudaMemcpyDefault, blocking) : cudaMemcpy(to.second, from.second + 64, 4, cudaMemcpyDefault); };
          copy(); cuCtxSynchronize(); run_slowly(blocking);
          int status = copy();
          printf(" %s %d %s;", to.first, status, *done ? "waited" : "DID NOT WAIT");
          cuCtxSynchronize();
        }
        puts("");
      }
    });
  topic("kinds of memory, and events", [] {
    listen();
    describe("pageable", (CUdeviceptr)pageable); describe("pinned", pinned); describe("device", device); describe("managed", managed); describe("null", 0);
    void* page = aligned_alloc(4096, 4096); cuMemHostRegister(page, 4096, 0); describe("registered", (CUdeviceptr)page);
    CUdeviceptr pooled; cuMemAllocAsync(&pooled, 64, stream); describe("pooled", pooled);
    puts("  never recorded:"); SHOW(cuEventQuery(event)); SHOW(cuEventSynchronize(event)); SHOW(cuEventElapsedTime(&elapsed, event, later));
    cuEventRecord(event, stream); run_slowly(stream); cuEventRecord(later, stream);
    puts("  unfinished:"); SHOW(cuEventQuery(later)); SHOW(cuEventElapsedTime(&elapsed, event, later)); SHOW(cuEventElapsedTime(&elapsed, later, event)); SHOW(*done);
    puts("  finished:"); SHOW(cuEventSynchronize(later)); SHOW(cuEventElapsedTime(&elapsed, event, later));
    CUevent untimed = new_event(CU_EVENT_DISABLE_TIMING); cuEventRecord(untimed, stream); cuCtxSynchronize(); SHOW(cuEventElapsedTime(&elapsed, event, untimed));
  });
}

void faults() {
  topic("a fault in the primary context, seen from a second", [] {
    CUcontext other = new_context(); CUstream its = new_stream(); cuCtxPopCurrent(&found);
    run(stream, 0, BAD); SHOW(cuCtxSynchronize()); cuCtxPushCurrent(other);
    SHOW(cuCtxSynchronize()); SHOW(run(its)); SHOW(cuStreamSynchronize(its)); SHOW(cuMemAlloc(&device, 8)); ask_about("its stream", its); ask_about("the faulted stream", stream);
    SHOW(cuCtxCreate(&other, nullptr, 0, 0));
  });
  topic("a fault in a second context, seen from the primary", [] {
    CUcontext other = new_context(); run(0, 0, BAD); SHOW(cuCtxSynchronize()); cuCtxPopCurrent(&found);
    SHOW(cuCtxSynchronize()); SHOW(run(stream)); SHOW(cuStreamSynchronize(stream)); SHOW(cuCtxDestroy(other)); SHOW(run(stream)); SHOW(cuCtxSynchronize());
    SHOW(cuCtxCreate(&other, nullptr, 0, 0));
  });
  CUevent never;
  std::vector<Call> calls = {
    CALL(cuEventQuery(event)), CALL(cuEventSynchronize(event)), CALL(cuEventQuery(later)), CALL(cuEventSynchronize(later)), CALL(cuEventQuery(never)),
    CALL(cuEventElapsedTime(&elapsed, event, event)), CALL(cuStreamQuery(second)), CALL(cuStreamSynchronize(second)), CALL(cuStreamGetFlags(stream, &flags)), CALL(memory_type(device)),
  };
  auto fault = [&] { never = new_event(); run(second); cuEventRecord(event, stream); run(stream, SLOW / 10, BAD); cuEventRecord(later, stream); usleep(700000); };
  puts("# `event` is before the faulting kernel, `later` is behind it, and `second` is idle");
  for (auto& call : calls) topic("the first call, 0.7 s after a fault", [&] { fault(); printf("  %s -> %d\n", call.text, call.make()); });
  topic("once a sync has returned the fault", [&] { fault(); SHOW(cuStreamSynchronize(stream)); for (auto& call : calls) printf("  %s -> %d\n", call.text, call.make()); });
  for (bool is_runtime : {false, true})
    bare_topic("CUDA_LAUNCH_BLOCKING=1", [=] {
      setenv("CUDA_LAUNCH_BLOCKING", "1", 1); set_up(); listen();
      run_slowly(stream); SHOW(*done);
      CUgraphExec executable; cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); run_slowly(stream); SHOW(cuStreamEndCapture(stream, &graph));
      cuGraphInstantiate(&executable, graph, 0); SHOW(cuGraphLaunch(executable, stream)); SHOW(*done); cuCtxSynchronize();
      long zero = 0, target = BAD; void* arguments[] = {&zero, &target};
      if (is_runtime) SHOW(cudaLaunchKernel((void*)spin, 1, 1, arguments, 0, stream)); else SHOW(run(stream, 0, BAD));
      SHOW(cuStreamSynchronize(stream));
    });
}

void the_log() {
  topic("registering late, in a host callback, and after a fault", [] {
    CUdeviceptr none; cuMemAlloc(&none, 0); SHOW(listen()); puts("  (earlier lines would be above)"); cuLogsUnregisterCallback(registered);
    cuLaunchHostFunc(stream, [](void*) { SHOW(listen()); ask_about("in a host callback", second); }, nullptr); cuStreamSynchronize(stream);
    SHOW(cuMemAlloc(&none, 0)); SHOW(cuLogsUnregisterCallback(registered));
    run(stream, 0, BAD); SHOW(cuCtxSynchronize()); SHOW(listen()); SHOW(cuCtxSynchronize());
  });
  topic("the names that the runtime's failures carry", [] {
    long zero = 0; void* arguments[] = {&zero, &zero}; void* d = (void*)device;
    listen();
    for (int is_lost = 0; is_lost < 2; is_lost++) {
      size_t bytes = is_lost ? 4 : 1ull << 32; unsigned block = is_lost ? 1 : 2048;
      if (is_lost) { puts("  after a fault:"); run(stream, 0, BAD); }
      SHOW(cudaStreamSynchronize(stream)); SHOW(PER_THREAD(cudaStreamSynchronize, _ptsz)(stream));
      SHOW(cudaLaunchKernel((void*)spin, 1, block, arguments, 0, 0));
      SHOW(((cudaError_t(*)(const void*, dim3, dim3, void**, size_t, cudaStream_t))dlsym(RTLD_DEFAULT, "cudaLaunchKernel_ptsz"))((void*)spin, 1, block, arguments, 0, 0));
      SHOW(cudaMemcpy(pageable, d, bytes, cudaMemcpyDeviceToHost)); SHOW(PER_THREAD(cudaMemcpy, _ptds)(pageable, d, bytes, cudaMemcpyDeviceToHost));
      SHOW(cudaMemcpy(d, pageable, bytes, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(d, d, bytes, cudaMemcpyDeviceToDevice)); SHOW(cudaMemcpy(pageable, d, bytes, cudaMemcpyDefault));
      SHOW(cudaMemcpyAsync(pageable, d, bytes, cudaMemcpyDeviceToHost, 0)); SHOW(cudaMemcpyAsync(pageable, d, bytes, cudaMemcpyDefault, 0));
      SHOW(cudaMemset(d, 0, bytes)); SHOW(PER_THREAD(cudaMemset, _ptds)(d, 0, bytes));
    }
    SHOW(cudaMemcpy(pageable, pageable + 64, 4, cudaMemcpyHostToHost)); SHOW(cudaMemcpy(pageable, d, 0, cudaMemcpyDeviceToHost)); SHOW(cuMemcpyDtoH(pageable, device, 0));
    SHOW(cudaDeviceSynchronize()); SHOW(cudaEventSynchronize(event));
  });
  topic("bad PTX", [] {
    CUmodule module; listen();
    SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry broken() {\n  nonsense;\n  ret;\n}\n"));
    SHOW(cuModuleLoadData(&module, ".version 99.0\n.target sm_75\n.address_size 64\n.visible .entry early() { ret; }\n"));
    SHOW(cuModuleLoadData(&module, "not PTX at all"));
  });
}

int main() {
  setvbuf(stdout, nullptr, _IONBF, 0);
  topic("card", [] { char text[99]; int version; cuDeviceGetName(text, 99, 0); cuDriverGetVersion(&version); printf("  %s, driver API %d\n", text, version); });
  names();
  captures();
  waiting();
  faults();
  the_log();
}
