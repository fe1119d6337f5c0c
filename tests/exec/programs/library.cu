// What linked.cu uses.
#include <cstdio>

__device__ int base = 100;
static __device__ __noinline__ int own(int x) { return 10 * x; }
__device__ int scaled(int x) { return printf("library\n"), own(x); }
