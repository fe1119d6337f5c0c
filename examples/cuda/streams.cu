// Squares an array in chunks, each in a stream of its own, so that copies overlap kernels.
#include <cstdio>
#include <cstdlib>

__global__ void square(float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= x[i];
}

int main(int count, char **words) {
  const int chunk = 1 << 16, chunks = count > 1 ? atoi(words[1]) : 4, n = chunk * chunks;
  float *host, *device;
  cudaMallocHost(&host, n * sizeof(float));
  cudaMalloc(&device, n * sizeof(float));
  for (int i = 0; i < n; i++) host[i] = i % 10;

  for (int start = 0; start < n; start += chunk) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMemcpyAsync(device + start, host + start, chunk * sizeof(float), cudaMemcpyHostToDevice, stream);
    square<<<chunk / 256, 256, 0, stream>>>(device + start, chunk);
    cudaMemcpyAsync(host + start, device + start, chunk * sizeof(float), cudaMemcpyDeviceToHost, stream);
    cudaStreamDestroy(stream);
  }
  cudaDeviceSynchronize();

  int wrong = 0;
  for (int i = 0; i < n; i++) wrong += host[i] != i % 10 * (i % 10);
  printf("%d of %d squares are wrong\n", wrong, n);
  cudaFree(device);
  cudaFreeHost(host);
  return wrong > 0;
}

//$ exec
