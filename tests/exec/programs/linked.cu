// It uses a function and a variable of library.cu, and both files have a text and a static function of one name.
#include <cstdio>

extern __device__ int base;
__device__ int scaled(int x);
static __device__ __noinline__ int own(int x) { return x + 1; }
__global__ void k(int x) { printf("%d\n", scaled(own(x)) + base); }

int main() {
  k<<<1, 1>>>(2);
  return cudaDeviceSynchronize();
}
