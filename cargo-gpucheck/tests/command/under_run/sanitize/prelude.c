// What the programs under `sanitize` have in common, beside the first prelude.
#include <string.h>

int cuMemAllocAsync(address*, size_t, handle), cuMemFreeAsync(address, handle), cuMemGetInfo_v2(size_t*, size_t*);
int cuMemHostAlloc(address*, size_t, unsigned), cuMemFreeHost(address), cuMemAllocManaged(address*, size_t, unsigned);
int cuMemAllocPitch_v2(address*, size_t*, size_t, size_t, unsigned), cuMemGetAddressRange_v2(address*, size_t*, address);
int cuMemcpyHtoD_v2(address, const void*, size_t), cuMemcpyDtoH_v2(void*, address, size_t), cuMemcpyDtoD_v2(address, address, size_t);
int cuMemsetD8Async(address, char, size_t, handle), cuIpcGetMemHandle(void*, address), cuModuleLoadData(handle*, const char*);
int cuStreamCreate(handle*, unsigned), cuStreamSynchronize(handle), cuStreamDestroy_v2(handle);
int cuStreamBeginCapture_v2(handle, int), cuStreamEndCapture(handle, handle*), cuGraphLaunch(handle, handle);
int cuGraphInstantiateWithFlags(handle*, handle, long), cuPointerGetAttributes(unsigned, int*, void**, address);
int cuGraphGetNodes(handle, handle*, size_t*), cuMemcpyAsync(address, address, size_t, handle);
int cuDeviceGetDevResource(int, void*, int), cuDevResourceGenerateDesc(handle*, void*, unsigned);
int cuGreenCtxCreate(handle*, handle, int, unsigned), cuGreenCtxDestroy(handle), cuCtxFromGreenCtx(handle*, handle);
int cuGreenCtxStreamCreate(handle*, handle, unsigned, int);

#define EXPECT(condition) ((condition) ? 0 : (fprintf(stderr, "line %d: not " #condition "\n", __LINE__), exit(9), 0))

// They are macros so that each use has a line of its own.
#define ALLOCATE(bytes) ({ address made = 0; EXPECT(!cuMemAlloc_v2(&made, bytes)); made; })
#define FROM_POOL(bytes) ({ address made = 0; EXPECT(!cuMemAllocAsync(&made, bytes, stream)); made; })
#define ZEROS(bytes) ({ address zeros = FROM_POOL(bytes); cuMemsetD8Async(zeros, 0, bytes, stream); zeros; })
#define LAUNCH(function, threads, ...) cuLaunchKernel(function, ((threads) + 255) / 256, 1, 1, 256, 1, 1, 0, stream, (void*[]){__VA_ARGS__}, 0)
#define STORE(target, value) LAUNCH(kernel("store"), 4096, &(address){target}, &(unsigned){value})
#define SAXPY(a, x, y, n) LAUNCH(kernel("saxpy"), n, &(float){a}, &(address){x}, &(address){y}, &(size_t){n})
#define FOLLOW(from, to) ({ address table = ALLOCATE(16); cuMemcpyAsync(table, (address)(address[]){from, to}, 16, stream); LAUNCH(follow(), 1, &table); })
#define HOLD(flag) LAUNCH(kernel("wait_for"), 1, &(void*){flag})
#define CAPTURE(work) ({ handle graph, executable; cuStreamBeginCapture_v2(stream, 0); work; \
  EXPECT(!cuStreamEndCapture(stream, &graph)); cuGraphInstantiateWithFlags(&executable, graph, 0); executable; })

handle stream;
char host[1 << 16];

handle follow(void) {
  handle own, function;
  cuModuleLoadData(&own, ".version 7.0 .entry follow(.param .u64 table)");
  cuModuleGetFunction(&function, own, "follow");
  return function;
}

handle new_stream(void) {
  handle made;
  cuStreamCreate(&made, 1);
  return made;
}

// It has all of the card's multiprocessors.
handle enter_green_context(void) {
  address resource[64] = {0};
  handle description, green, converted;
  EXPECT(!cuDeviceGetDevResource(0, resource, 1) && !cuDevResourceGenerateDesc(&description, resource, 1));
  EXPECT(!cuGreenCtxCreate(&green, description, 0, 1) && !cuCtxFromGreenCtx(&converted, green));
  cuCtxSetCurrent(converted);
  return green;
}

handle new_stream_of(handle green) {
  handle made;
  EXPECT(!cuGreenCtxStreamCreate(&made, green, 1, 0));
  return made;
}

// Frees that come later stay mapped, with their poison.
void use_up_early_unmappings(void) {
  for (int round = 0; round < 400; round++) cuMemFree_v2(ALLOCATE(4));
}

// The program's and the command's, in KiB.
void print_memory(void) {
  char line[200];
  sprintf(line, "grep -h RssAnon /proc/%d/status /proc/%d/status | tr -dc '0-9\n'", getpid(), getppid());
  system(line);
}
