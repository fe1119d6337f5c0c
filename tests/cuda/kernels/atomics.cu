// Atomics, fences and locks.
#include "common.h"

__global__ void histogram(const unsigned char *in, int n, int *out) {
  __shared__ int bins[16];
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = id(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[in[i] >> 4], 1);
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

__global__ void summary(const int *in, int *out, unsigned long long *wide, float *sum, double *precise) {
  int x = in[id()] - 500;
  atomicMin(out, x);
  atomicMax(out + 1, x);
  atomicOr(out + 2, 1 << (x & 14));
  atomicAdd(wide, (unsigned long long)(x + 500) << 28);
  atomicAdd(sum, (float)x);
  atomicAdd(precise, x / 4.0);
}

__global__ void product(const int *in, int *out) {
  int old = *(volatile int *)out, seen;
  do {
    seen = old;
    old = atomicCAS(out, seen, (long long)seen * (in[id()] + 1) % 1009);
  } while (old != seen);
}

// Every lane takes one lock, so a warp waits on itself.
__global__ void locked(int *lock, int *total) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total += id();
  __threadfence();
  atomicExch(lock, 0);
}

// Each thread waits for the next, so the last of the block must go first.
__global__ void relay(int *out) {
  __shared__ volatile int turn;
  __shared__ int value;
  if (threadIdx.x == 0) turn = blockDim.x - 1, value = 1;
  __syncthreads();
  while (turn != threadIdx.x) {}
  __threadfence_block();
  out[threadIdx.x] = value = value * 3 % 1009;
  __threadfence_block();
  turn = threadIdx.x - 1;
}

__device__ unsigned finished = 0;

__global__ void last_block(const int *in, int *parts, int *out) {
  // Unless it is volatile, clang 14 reads it before the barrier.
  __shared__ volatile bool is_last;
  parts[id()] = in[id()] * in[id()];
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  for (int block = 0; block < gridDim.x; block++) out[threadIdx.x] += parts[block * blockDim.x + threadIdx.x];
  if (threadIdx.x == 1) finished = 0;
}

__device__ void grid_barrier(int *arrived, int passes) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrived, 1);
    while (*(volatile int *)arrived < passes * gridDim.x) {}
    __threadfence();
  }
  __syncthreads();
}

// In each round every block takes the values of the next.
__global__ void rotate(int *values, int *arrived) {
  for (int round = 0; round < 3; round++) {
    int next = values[(id() + blockDim.x) % (gridDim.x * blockDim.x)];
    grid_barrier(arrived, 2 * round + 1);
    values[id()] = next + round;
    grid_barrier(arrived, 2 * round + 2);
  }
}

// A scan from the right in one pass, so each block waits for one that starts later.
__global__ void look_back(const int *in, int *totals, volatile int *is_ready) {
  int later = 0;
  if (blockIdx.x + 1 < gridDim.x) {
    while (!is_ready[blockIdx.x + 1]) {}
    __threadfence();
    later = totals[blockIdx.x + 1];
  }
  totals[blockIdx.x] = in[blockIdx.x] + later;
  __threadfence();
  is_ready[blockIdx.x] = 1;
}
