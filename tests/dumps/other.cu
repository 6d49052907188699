// Linked ahead of faults.cu, so that its names come first among the strings.
__device__ inline float halved(const float* values) {
  return values[1] / 2;
}

extern "C" __global__ void other(float* values) {
  values[0] = halved(values);
}
