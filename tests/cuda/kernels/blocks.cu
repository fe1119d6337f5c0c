// Shared memory and barriers.
#include "common.h"

template <int TILE> __global__ void matmul(const float *a, const float *b, float *out, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int base = 0; base < n; base += TILE) {
    left[y][x] = a[row * n + base + x];
    right[y][x] = b[(base + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}
template __global__ void matmul<8>(const float *, const float *, float *, int);

__global__ void scan(long long *data) {
  extern __shared__ long long sums[];
  int t = threadIdx.x;
  sums[t] = data[id()];
  for (int by = 1; by < blockDim.x; by *= 2) {
    __syncthreads();
    long long before = t >= by ? sums[t - by] : 0;
    __syncthreads();
    sums[t] += before;
  }
  data[id()] = sums[t];
}

__global__ void bitonic(unsigned short *keys) {
  __shared__ unsigned short s[128];
  int t = threadIdx.x;
  s[t] = keys[id()];
  __syncthreads();
  for (int size = 2; size <= 128; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
      int other = t ^ stride;
      if (other > t && (s[t] > s[other]) == ((t & size) == 0)) {
        unsigned short kept = s[t];
        s[t] = s[other];
        s[other] = kept;
      }
      __syncthreads();
    }
  keys[id()] = s[t];
}

// The last warp relies on volatile accesses and on running in step, which is a race.
__global__ void reduce(const int *in, int *out) {
  __shared__ int part[128];
  int t = threadIdx.x;
  part[t] = in[id()];
  __syncthreads();
  if (t < 64) part[t] += part[t + 64];
  __syncthreads();
  if (t < 32) {
    volatile int *v = part;
    for (int by = 32; by > 0; by /= 2) v[t] += v[t + by];
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void life(unsigned char *cells, int steps) {
  __shared__ bool board[16][16];
  int x = threadIdx.x, y = threadIdx.y;
  bool alive = cells[16 * y + x];
  while (steps--) {
    board[y][x] = alive;
    __syncthreads();
    int around = -alive;
    for (int dy = 15; dy <= 17; dy++)
      for (int dx = 15; dx <= 17; dx++) around += board[(y + dy) % 16][(x + dx) % 16];
    alive = around == 3 || (alive && around == 2);
    __syncthreads();
  }
  cells[16 * y + x] = alive;
}

__global__ void census(const int *in, int *out) {
  int x = in[id()];
  out[id()] = __syncthreads_count(x % 3 == 0) + 1000 * !!__syncthreads_and(x < 990) + 10000 * !!__syncthreads_or(x == 7);
}

// One warp fills a slot that the other empties, through two named barriers.
__global__ void pipeline(const int *in, int *out, int rounds) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32, sum = 0;
  for (int round = 0; round < rounds; round++)
    if (threadIdx.x < 32) {
      if (round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
      slot[lane] = in[32 * round + lane];
      asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += slot[31 - lane];
      if (round < rounds - 1) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  if (threadIdx.x >= 32) out[lane] = sum;
}
