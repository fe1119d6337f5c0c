// Kernels with one mistake each, one with two, and one that prints.
#include <assert.h>
#include <stdio.h>

__global__ void shifted(int *data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0) data[i] = data[i - 1];  // race
}

__global__ void unwritten(int *out) {
  __shared__ int cells[64];
  if (threadIdx.x != 40) cells[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = cells[63 - threadIdx.x];  // uninitialised
}

__global__ void beyond(int *out) {
  __shared__ int cells[64];
  cells[threadIdx.x + 1] = 1;  // bounds
  __syncthreads();
  out[threadIdx.x] = cells[threadIdx.x];
}

__global__ void guarded(int *out) {
  if (threadIdx.x < 48) {
    out[threadIdx.x] = 1;
    __syncthreads();  // divergent-sync
    out[threadIdx.x] += out[64];
  }
}

__global__ void doubted(int *out) {
  assert(out[threadIdx.x] < 50);  // assert
}

__global__ void askew(int *out) {
  *(long long *)(out + 1) = 1;  // misaligned
}

__global__ void twice(int *out) {
  out[127] = 1;
  if (threadIdx.x > 0) out[threadIdx.x] = out[threadIdx.x - 1];
}

__global__ void greet(int *out) {
  if (threadIdx.x < 2) printf("%d: %5.2f %s %#llx %c%%\n", threadIdx.x - 1, 1.5 * threadIdx.x, "hello", 1ull << 40, 'z');
}
