// What the programs with several streams have in common, beside the other two preludes.
int cuEventCreate(handle*, unsigned), cuEventRecord(handle, handle), cuStreamWaitEvent(handle, handle, unsigned);
int cuEventSynchronize(handle), cuEventQuery(handle), cuEventDestroy_v2(handle), cuStreamQuery(handle);
int cuCtxCreate_v4(handle*, void*, unsigned, int), cuMemsetD8_v2(address, char, size_t);
int cuLaunchHostFunc(handle, void (*)(void*), void*);
int cuStreamWaitValue32_v2(handle, address, unsigned, unsigned), cuStreamWriteValue32_v2(handle, address, unsigned, unsigned);

enum { WORDS = 1024, BYTES = 4 * WORDS };
#define PER_THREAD ((handle)2)

#define ON(chosen, work) ({ handle outer = stream; stream = chosen; work; stream = outer; })
#define FILL(to, bytes) EXPECT(!cuMemsetD8Async(to, 0x3f, bytes, stream))
#define BLEND_CHANNELS(from, to, channels) EXPECT(!LAUNCH(kernel("blend"), WORDS, &(address){from}, &(address){to}, &(unsigned){channels}))
#define BLEND(from, to) BLEND_CHANNELS(from, to, ~0u)
#define COPY(to, from, bytes) EXPECT(!cuMemcpyAsync((address)(to), (address)(from), bytes, stream))
#define READY(bytes) ({ address ready = ALLOCATE(bytes); FILL(ready, bytes); cuStreamSynchronize(stream); ready; })
#define PINNED(bytes) ({ address pinned; EXPECT(!cuMemHostAlloc(&pinned, bytes, 0)); memset((void*)pinned, 0x3f, bytes); pinned; })

handle new_event(void) {
  handle made;
  EXPECT(!cuEventCreate(&made, 2));
  return made;
}

handle new_blocking_stream(void) {
  handle made;
  cuStreamCreate(&made, 0);
  return made;
}

void order(handle first, handle second) {
  handle event = new_event();
  EXPECT(!cuEventRecord(event, first) && !cuStreamWaitEvent(second, event, 0) && !cuEventDestroy_v2(event));
}

// It waits where `sanitize` cannot see it, so that a program with a race still runs the same way each time.
void settle(void) {
  handle driver = dlopen("libcuda-real.so", RTLD_LAZY | RTLD_NOLOAD);
  EXPECT(!((int (*)(void))dlsym(driver, "cuCtxSynchronize"))());
}
