// Algorithms of NVIDIA's that compute with garbage, or overwrite their input, and are right.
#include <cstdio>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_select.cuh>

struct Odd { __device__ bool operator()(int x) const { return x % 2; } };
struct Larger { __device__ int operator()(int a, int b) const { return a > b ? a : b; } };
struct Before { __device__ int operator()(int) const { return 0; } };
using Scan = cub::BlockScan<int, 96>;

// Only the first threads have a count, and only their sums are kept.
__global__ void offsets(int *x) {
  __shared__ Scan::TempStorage room;
  int count[1], offset[1];
  if (threadIdx.x < 32) count[0] = x[threadIdx.x];
  Scan(room).ExclusiveSum(count, offset);
  if (threadIdx.x < 32) x[threadIdx.x] = offset[0];
}

__global__ void peaks(int *x) {
  __shared__ Scan::TempStorage room;
  int peak;
  Before before;
  Scan(room).ExclusiveScan(x[threadIdx.x], peak, Larger(), before);
  x[threadIdx.x] = peak;
}

int main() {
  const int n = 5000;
  int *x, *kept;
  cudaMallocManaged(&x, n * sizeof(int)), cudaMallocManaged(&kept, sizeof(int));
  for (int i = 0; i < n; i++) x[i] = i;
#ifndef __CUDACC_DEBUG__
  void *room = nullptr;
  size_t bytes;
  cub::DeviceSelect::If(room, bytes, x, kept, n, Odd());
  cudaMalloc(&room, bytes);
  cub::DeviceSelect::If(room, bytes, x, kept, n, Odd());
#endif
  offsets<<<1, 96>>>(x);
  peaks<<<1, 96>>>(x);
  cudaDeviceSynchronize();
  printf("%d %d\n", *kept, x[32]);
}
