// Launches two kernels in turn, with new arguments each time. Its argument makes one launch go wrong, or none.
#include <cstdio>
#include <string>

struct Step { int place, by; };
__global__ void add(long long *x, Step step) { x[step.place] += step.by; }
__global__ void twice(long long *x, bool hangs) { do x[0] = x[0] * 2 % 1000003, __threadfence(); while (hangs); }

int main(int, char **words) {
  const std::string task = words[1];
  long long *x, got, expected = 0;
  cudaMalloc(&x, sizeof got);
  cudaMemset(x, 0, sizeof got);
  for (int round = 0; round < 1500 || task == "endless"; round++) {
    add<<<1, 1>>>(x, Step{task == "outside" && round == 700, round});
    twice<<<1, 1>>>(x, task == "endless" && round == 5);
    expected = (expected + round) * 2 % 1000003;
  }
  const cudaError_t error = cudaMemcpy(&got, x, sizeof got, cudaMemcpyDeviceToHost);
  puts(error ? cudaGetErrorName(error) : got == expected ? "right" : "wrong");
}
