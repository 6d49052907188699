// Makes the silent mistakes that its arguments name, for `gpu-bundle/run sanitize`. That finds lines by their last word.
// With FIXED=1 it makes none.
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

const bool fixed = getenv("FIXED");
cudaStream_t stream;

__global__ void fill(float* out, int n, float value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = value;  // stores
}

__global__ void add(float* sum, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] += in[i];  // loads
}

__global__ void root(double* values) { values[threadIdx.x] = sqrt(values[threadIdx.x] - 1); }

__global__ void add_first(float* sum, float* const* table) { *sum += *table[0]; }  // follows

__global__ void wide_copy(float4* out) { out[0] = out[1]; }

#define ZEROS(n) ({ float* made; cudaMallocAsync(&made, (n) * sizeof(float), stream); cudaMemsetAsync(made, 0, (n) * sizeof(float), stream); made; })
#define OVER(n) ((n) + 255) / 256, 256, 0, stream

float first_of(const float* values) {
  float value;
  cudaMemcpyAsync(&value, values, sizeof value, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
  return value;
}

cudaGraphExec_t captured(std::function<void()> work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  return executable;
}

void read_one_too_many() {
  float* in = ZEROS(1000);  // short
  add<<<OVER(1001)>>>(ZEROS(1024), in, fixed ? 1000 : 1001);  // past
}

void read_before_start() {
  add<<<OVER(1000)>>>(ZEROS(1000), ZEROS(1000) - !fixed, 1000);  // before
}

void write_beside() {
  float *pinned, *managed, *pitched;
  size_t pitch;
  cudaMallocHost(&pinned, 4000);
  cudaMallocManaged(&managed, 4000);
  cudaMallocPitch(&pitched, &pitch, 100, 7);
  fill<<<OVER(1024)>>>(ZEROS(1001), 1002 - fixed, 0);  // slack
  fill<<<OVER(1024)>>>(pitched - !fixed, 1, 0);  // front
  fill<<<OVER(1024)>>>(pinned, 1001 - fixed, 0);  // pinned
  fill<<<OVER(1024)>>>(managed, 1001 - fixed, 0);  // managed
  cudaFreeHost(pinned);
  cudaFree(managed);
  cudaFree(pitched);
}

void multiply_short_matrix() {
  cublasHandle_t blas;
  float one = 1;
  cublasCreate(&blas);
  cublasSetStream(blas, stream);
  float* b = ZEROS(500 * (fixed ? 500 : 499));  // matrix
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 500, 500, 500, &one, ZEROS(500 * 500), 500, b, 500, &one, ZEROS(500 * 500), 500);  // gemm
}

void replay_old_buffers() {
  float *sum = ZEROS(8), *plan = ZEROS(8), *other = ZEROS(8);  // plan
  cudaGraphExec_t graph = captured([&] {
    cudaMemcpyAsync(sum, other, 32, cudaMemcpyDefault, stream);  // copy
    add<<<OVER(8)>>>(sum, plan, 8);  // capture
  });
  cudaGraphLaunch(graph, stream);
  if (!fixed) cudaFreeAsync(plan, stream), cudaFreeAsync(other, stream);  // free
  cudaGraphLaunch(graph, stream);  // replay
}

void follow_freed_pointer() {
  float *old = ZEROS(8), **table;
  cudaMalloc(&table, sizeof old);
  cudaMemcpyAsync(table, &old, sizeof old, cudaMemcpyDefault, stream);
  if (!fixed) cudaFreeAsync(old, stream);  // dropped
  add_first<<<1, 1, 0, stream>>>(ZEROS(1), table);
}

void use_unset_memory() {
  const int N = 1 << 20;
  float *input, *output, *sum = ZEROS(N);
  cudaMalloc(&input, N * sizeof(float));  // unset
  cudaMalloc(&output, N * sizeof(float));  // unfilled
  if (fixed) fill<<<OVER(N)>>>(input, N, 1), fill<<<OVER(N)>>>(output, N, 1);
  add<<<OVER(N)>>>(sum, input, N);  // reads
  std::vector<float> host(N);
  cudaMemcpyAsync(host.data(), output, N * sizeof(float), cudaMemcpyDefault, stream);  // download
}

void make_nans() {
  root<<<1, 32, 0, stream>>>((double*)ZEROS(64));  // root
}

void rely_on_alignment() {
  wide_copy<<<1, 1, 0, stream>>>((float4*)ZEROS(9));
}

void share() {
  cudaIpcMemHandle_t handle;
  float* values;
  cudaMalloc(&values, 64);
  if (cudaIpcGetMemHandle(&handle, values)) exit(1);
}

// Each buffer must be what the runtime says that it is, and keep its own value.
void keep_many_buffers() {
  size_t before, after, total;
  std::vector<float*> buffers(100000);
  cudaMemGetInfo(&before, &total);
  for (size_t index = 0; index < buffers.size(); index++) {
    if (cudaMallocAsync(&buffers[index], 64, stream)) exit(1);
    fill<<<OVER(16)>>>(buffers[index], 16, index);
  }
  cudaMemGetInfo(&after, &total);
  for (size_t index = 0; index < buffers.size(); index += 997) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, buffers[index]);
    if (attributes.type != cudaMemoryTypeDevice || first_of(buffers[index]) != index) exit(1);
  }
  printf("100,000 buffers of 64 bytes take %zu MiB of %zu\n", (before - after) >> 20, total >> 20);
}

cudaStream_t new_stream() {
  cudaStream_t made;
  cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking);
  return made;
}

__global__ void fill_slowly(float* out) {
  for (long start = clock64(); clock64() < start + 20000000;) {}
  out[threadIdx.x] = 1;
}

void hand_over_to_another_stream() {
  cudaStream_t other = fixed ? stream : new_stream();
  float* sum = ZEROS(256);
  float* handed = ZEROS(256);  // handed
  add<<<OVER(256)>>>(sum, handed, 256);
  cudaStreamSynchronize(stream);
  fill_slowly<<<1, 256, 0, other>>>(handed);  // writer
  add<<<OVER(256)>>>(sum, handed, 256);  // reader
}

void outrun_an_upload() {
  std::vector<float> host(1 << 17, 1);
  float *sum = ZEROS(host.size()), *uploaded;
  cudaMalloc(&uploaded, 4 * host.size());
  cudaMemcpy(uploaded, host.data(), 4 * host.size(), cudaMemcpyHostToDevice);  // upload
  if (fixed) cudaDeviceSynchronize();
  add<<<OVER(host.size())>>>(sum, uploaded, host.size());  // outruns
}

// It gives up after some seconds, so that a check which holds up the host shows as a failure and not as a hang.
__global__ void serve(volatile int* flag, int* has_given_up) {
  for (long start = clock64(); *flag == 0;) {
    if (clock64() > start + 16000000000) return void(*has_given_up = 1);
  }
}

// With `is_full`, the kernel takes every place on the card.
void launch_server(cudaStream_t server, int* flag, int* has_given_up, bool is_full = true) {
  int multiprocessors, blocks;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, serve, 512, 0);
  serve<<<is_full ? multiprocessors * blocks : 1, 512, 0, server>>>(flag, has_given_up);
}

// `flags` has the flag that the server waits for, and then whether it has given up.
void release_server(int* flags) {
  int one = 1, has_given_up;
  cudaMemcpyAsync(flags, &one, sizeof one, cudaMemcpyDefault, stream);
  cudaDeviceSynchronize();
  cudaMemcpy(&has_given_up, flags + 1, sizeof has_given_up, cudaMemcpyDefault);
  puts(has_given_up ? "the kernel has waited in vain" : "the kernel has heard from the host");
}

// `before` may put work ahead of the kernel that waits. It gets the stream, and a launch that returns at once.
void work_beside_a_full_card(void (*before)(cudaStream_t, std::function<void()>)) {
  cudaStream_t server = new_stream();
  for (int round = 0; round < 2; round++) {
    float *early = ZEROS(8), *late, *pooled;
    int* flags = (int*)ZEROS(3);
    cudaMemsetAsync(flags + 2, 1, sizeof(int), stream);
    cudaStreamSynchronize(stream);
    before(server, [&] { launch_server(server, flags + 2, flags + 1); });
    launch_server(server, flags, flags + 1);
    for (int step = 0; step < 10; step++) cudaMalloc(&late, 64), usleep(100000);
    cudaMallocAsync(&pooled, 64, stream);
    first_of(early);
    cudaFreeAsync(early, stream);
    release_server(flags);
  }
}

void reuse_half_of_a_full_card() {
  size_t free, total;
  void* large;
  int* flags = (int*)ZEROS(2);
  cudaMemGetInfo(&free, &total);
  cudaMallocAsync(&large, free / 20 * 11, stream);
  cudaStreamSynchronize(stream);
  launch_server(new_stream(), flags, flags + 1);
  usleep(20000);
  cudaFreeAsync(large, stream);
  cudaStreamSynchronize(stream);
  cudaMallocAsync(&large, free / 20 * 11, stream);
  release_server(flags);
}

// The driver's 36th stream waits for running kernels, and these are fewer.
void use_many_streams_beside_a_waiting_kernel() {
  int* flags = (int*)ZEROS(2);
  float* values = ZEROS(256);
  fill<<<OVER(256)>>>(values, 256, 1);
  cudaStreamSynchronize(stream);
  launch_server(new_stream(), flags, flags + 1, false);
  for (int index = 0; index < 24; index++) {
    cudaStream_t other = new_stream();
    fill<<<1, 256, 0, other>>>(values, 256, 1);
    cudaStreamSynchronize(other);
  }
  release_server(flags);
}

// Each kernel with checks behind it blocks two of the card's queues.
void release_many_waiting_kernels() {
  cudaStream_t servers[24];
  for (cudaStream_t& server : servers) server = new_stream();
  for (int count : {4, 24}) {
    int* flags = (int*)ZEROS(2);
    cudaStreamSynchronize(stream);
    for (int index = 0; index < count; index++) launch_server(servers[index], flags, flags + 1, false);
    release_server(flags);
  }
}

void wait_from_the_first_launch() {
  work_beside_a_full_card([](cudaStream_t, std::function<void()>) {});
}

void wait_in_a_later_launch() {
  work_beside_a_full_card([](cudaStream_t server, std::function<void()> launch) { launch(), cudaStreamSynchronize(server); });
}

void start_to_wait_late() {
  work_beside_a_full_card([](cudaStream_t server, std::function<void()>) {
    cudaLaunchHostFunc(server, [](void*) { usleep(600000); }, nullptr);
  });
}

__global__ void take_seconds() {
  for (long start = clock64(); clock64() < start + 4000000000;) {}
}

void overtake_a_long_kernel() {
  int* flags = (int*)ZEROS(2);
  cudaFuncAttributes attributes;
  // Loading it later would wait for the long kernel.
  cudaFuncGetAttributes(&attributes, serve);
  cudaStreamSynchronize(stream);
  take_seconds<<<2, 256, 0, stream>>>();
  launch_server(new_stream(), flags, flags + 1);
  release_server(flags);
}

struct Output {
  float* values;
  int n;
};

__global__ void fill_output(Output output) { output.values[threadIdx.x] = 1; }

// CUDA asks for an event between the two streams, but this works without.
void fill_ahead_of_the_allocation() {
  float *busy = ZEROS(256), *values;
  cudaStream_t other = new_stream();
  fill_output<<<1, 256, 0, stream>>>({busy, 256});
  fill_slowly<<<1, 256, 0, stream>>>(busy);
  cudaMallocAsync(&values, 1024, stream);
  fill_output<<<1, 256, 0, other>>>({values, 256});
  cudaDeviceSynchronize();
  printf("%g\n", first_of(values));
}

CUgreenCtx new_green_context() {
  CUdevResource all;
  CUdevResourceDesc description;
  CUgreenCtx green;
  cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM);
  cuDevResourceGenerateDesc(&description, &all, 1);
  if (cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM)) exit(1);
  return green;
}

// The later ways run on that context's null stream.
void enter_a_green_context() {
  CUcontext context;
  cuCtxFromGreenCtx(&context, new_green_context());
  cuCtxSetCurrent(context);
  stream = nullptr;
}

// A green context's 41st stream waits for running kernels, and these are fewer.
void start_a_green_context_beside_a_waiting_kernel() {
  CUgreenCtx serving = new_green_context(), working = new_green_context();
  cudaStream_t other;
  int* flags = (int*)ZEROS(2);
  float* values = ZEROS(256);
  fill<<<OVER(256)>>>(values, 256, 1);
  cudaStreamSynchronize(stream);
  cuGreenCtxStreamCreate(&other, serving, CU_STREAM_NON_BLOCKING, 0);
  launch_server(other, flags, flags + 1, false);
  for (int index = 0; index < 36; index++) {
    cuGreenCtxStreamCreate(&other, working, CU_STREAM_NON_BLOCKING, 0);
    fill<<<1, 256, 0, other>>>(values, 256, 1);
    cudaStreamSynchronize(other);
  }
  release_server(flags);
}

void use_green_contexts() {
  size_t free[20], total;
  for (size_t& free_now : free) {
    CUgreenCtx green = new_green_context();
    cudaStream_t own = stream;
    cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0);
    float* values = ZEROS(256);
    fill<<<OVER(256)>>>(values, 256, 3);
    if (first_of(values) != 3) exit(1);
    cudaFreeAsync(values, stream);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    if (cuGreenCtxDestroy(green)) exit(1);
    stream = own;
    cudaMemGetInfo(&free_now, &total);
  }
  // The driver keeps 4 MiB of each.
  long left = long(free[4] - free[19]) >> 20;
  printf("the last 15 green contexts have left %ld MiB\n", left);
  if (left > 15 * 4) exit(1);
}

int main(int count, char** arguments) {
  std::map<std::string, void (*)()> ways = {
      {"past", read_one_too_many}, {"before", read_before_start}, {"beside", write_beside},    {"gemm", multiply_short_matrix},
      {"graph", replay_old_buffers}, {"table", follow_freed_pointer}, {"unset", use_unset_memory}, {"nan", make_nans},
      {"aligned", rely_on_alignment}, {"ipc", share},                {"many", keep_many_buffers},
      {"streams", hand_over_to_another_stream}, {"upload", outrun_an_upload}, {"ahead", fill_ahead_of_the_allocation},
      {"full", wait_from_the_first_launch}, {"later", wait_in_a_later_launch}, {"queued", start_to_wait_late},
      {"half", reuse_half_of_a_full_card}, {"crowd", use_many_streams_beside_a_waiting_kernel}, {"green", use_green_contexts},
      {"overtake", overtake_a_long_kernel}, {"waiters", release_many_waiting_kernels}, {"enter", enter_a_green_context},
      {"partition", start_a_green_context_beside_a_waiting_kernel},
  };
  stream = new_stream();
  for (int index = 1; index < count; index++) ways.at(arguments[index])();
  return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess;
}
