// Its argument names what to do. The comments mark lines for the tests.
#include <cstdio>
#include <string>

__global__ void fill(int *x) { x[threadIdx.x] = threadIdx.x; }  // writes
__global__ void add(const int *x, int *total) { atomicAdd(total, x[threadIdx.x]); }  // reads
__global__ void greet(int number) { printf("kernel %d\n", number); }

int main(int, char **words) {
  const std::string task = words[1];
  int *x, *total, *pinned, got = 0;
  cudaStream_t first, second;
  cudaEvent_t filled;
  cudaMalloc(&x, 64 * sizeof(int));
  cudaMalloc(&total, sizeof(int));
  cudaMallocHost(&pinned, 64 * sizeof(int));
  cudaMemset(total, 0, sizeof(int));
  cudaStreamCreate(&first);
  cudaStreamCreateWithFlags(&second, task == "non-blocking" ? cudaStreamNonBlocking : 0);
  cudaEventCreate(&filled);
  cudaDeviceSynchronize();

  if (task == "prints") {
    for (int number = 0; number < 3; number++) {
      printf("host %d\n", number);
      greet<<<1, 1>>>(number);
      cudaDeviceSynchronize();
    }
  }
  if (task == "early-event") cudaEventRecord(filled, first);
  fill<<<1, task == "unwritten" ? 31 : 32, 0, task == "default-stream" || task == "non-blocking" ? 0 : first>>>(x);
  if (task == "event") cudaEventRecord(filled, first);
  if (task == "event" || task == "early-event") cudaStreamWaitEvent(second, filled);
  else if (task == "apart") fill<<<1, 32, 0, second>>>(x + 32);
  else if (task == "copy") cudaMemcpyAsync(pinned, x + 16, 4, cudaMemcpyDeviceToHost, second);
  if (task != "race" && task != "default-stream" && task != "non-blocking" && task != "event" && task != "early-event")
    cudaStreamSynchronize(first);

  if (task == "freed") cudaFree(x);
  if (task == "hosts") x = new int[64];
  add<<<1, task == "outside" ? 65 : 32, 0, second>>>(x, total);
  if (task == "atomics") add<<<1, 32, 0, first>>>(x, total);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  cudaMemcpy(&got, total, sizeof got, cudaMemcpyDeviceToHost);
  printf("%d\n", got);

  cudaGraph_t graph;
  if (task == "uncovered") cudaGraphCreate(&graph, 0);
  if (task == "crash") return *(volatile int *)x;
  if (task != "leak") cudaFree(x);
  cudaFree(total);
  cudaFreeHost(pinned);
  return task == "fails" ? 7 : 0;
}
