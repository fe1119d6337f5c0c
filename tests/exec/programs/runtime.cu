// Uses the runtime as its manual describes it, on an h100 and a v100. Prints each check that fails, and then how many ran.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <thread>

static int checks;
#define CHECK(condition) (checks++, (condition) || printf("line %d: %s\n", __LINE__, #condition))
#define OK(call) CHECK((call) == cudaSuccess)

__constant__ int factors[4] = {1, 2, 3, 4};
__device__ int counter = 5;
__managed__ int shared_by_all = 7;

struct Pair { char tag; double *to; };
__global__ void add(int *x, int by) { x[blockIdx.x * blockDim.x + threadIdx.x] += by; }
__global__ void follow(int **pointers) { *pointers[threadIdx.x] += 1; }
__global__ void by_value(char first, Pair pair, short last) { *pair.to = first + pair.tag + last + 0.5; }
__global__ void symbols() { counter *= factors[2], shared_by_all += counter; }
__global__ void rows(char *base, size_t pitch) { ((int *)(base + threadIdx.y * pitch))[threadIdx.x] += 10 * threadIdx.y; }
__global__ void big(int *x) { extern __shared__ int s[]; s[20000] = 3, *x = s[20000]; }
__global__ void meet(int *x) {
  auto grid = cooperative_groups::this_grid();
  x[grid.thread_rank()] = grid.thread_rank();
  grid.sync();
  x[128 + grid.thread_rank()] = x[127 - grid.thread_rank()];
}

static int fetch(const int *from) {
  int value = -1;
  OK(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault));
  return value;
}

static void memory() {
  int *device, *pinned, *managed, **pointers, own[2] = {40, 50}, *registered;
  OK(cudaMalloc(&device, 8));
  OK(cudaMemset(device, 1, 8));
  OK(cudaHostAlloc(&pinned, 8, cudaHostAllocMapped));
  OK(cudaMallocManaged(&managed, 8));
  OK(cudaMallocManaged(&pointers, 4 * sizeof *pointers));
  OK(cudaHostRegister(own, sizeof own, cudaHostRegisterMapped));
  OK(cudaHostGetDevicePointer(&registered, own, 0));
  pinned[1] = 20, managed[1] = 30;
  pointers[0] = device + 1, pointers[1] = pinned + 1, pointers[2] = managed + 1, pointers[3] = registered + 1;
  follow<<<1, 4>>>(pointers);
  OK(cudaDeviceSynchronize());
  CHECK(fetch(device + 1) == 0x01010102 && pinned[1] == 21 && managed[1] == 31 && own[1] == 51);

  cudaPointerAttributes found;
  CHECK(!cudaPointerGetAttributes(&found, device) && found.type == cudaMemoryTypeDevice);
  CHECK(!cudaPointerGetAttributes(&found, pinned) && found.type == cudaMemoryTypeHost);
  CHECK(!cudaPointerGetAttributes(&found, managed) && found.type == cudaMemoryTypeManaged);
  CHECK(!cudaPointerGetAttributes(&found, &checks) && found.type == cudaMemoryTypeUnregistered);

  by_value<<<1, 1>>>(1, Pair{2, (double *)managed}, 300);
  OK(cudaDeviceSynchronize());
  CHECK(*(double *)managed == 303.5);
  OK(cudaHostUnregister(own));
  OK(cudaFreeHost(pinned));
  for (void *each : {(void *)device, (void *)managed, (void *)pointers}) OK(cudaFree(each));

  char *pitched;
  size_t pitch;
  int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
  OK(cudaMallocPitch(&pitched, &pitch, 12, 2));
  OK(cudaMemcpy2D(pitched, pitch, table, 12, 12, 2, cudaMemcpyHostToDevice));
  rows<<<1, dim3(3, 2)>>>(pitched, pitch);
  OK(cudaMemcpy2D(table, 12, pitched, pitch, 12, 2, cudaMemcpyDeviceToHost));
  CHECK(pitch > 12 && table[0][2] == 3 && table[1][0] == 14);
  OK(cudaFree(pitched));
}

static void variables() {
  int nine = 9, got, *address;
  OK(cudaMemcpyToSymbol(factors, &nine, sizeof nine, 2 * sizeof nine));
  shared_by_all += 1;
  symbols<<<1, 1>>>();
  OK(cudaMemcpyFromSymbol(&got, counter, sizeof got));
  OK(cudaGetSymbolAddress((void **)&address, counter));
  CHECK(got == 45 && fetch(address) == 45 && shared_by_all == 53);
}

static void streams() {
  const int bytes = 1 << 20;
  int *device, *pinned, seen = 0;
  cudaStream_t stream;
  cudaEvent_t events[3];
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (auto &event : events) OK(cudaEventCreate(&event));
  OK(cudaMallocHost(&pinned, 8 * bytes));
  OK(cudaMallocAsync(&device, 8 * bytes, stream));
  pinned[0] = 1;
  for (int copy = 0; copy < 2; copy++) {
    OK(cudaEventRecord(events[copy], stream));
    OK(cudaMemcpyAsync(device, pinned, copy ? 8 * bytes : bytes, cudaMemcpyHostToDevice, stream));
  }
  OK(cudaEventRecord(events[2], stream));
  add<<<1, 1, 0, stream>>>(device, 2);
  OK(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDeviceToHost, stream));
  int *both[] = {&seen, pinned};
  OK(cudaLaunchHostFunc(stream, [](void *both) { *((int **)both)[0] = *((int **)both)[1]; }, both));
  OK(cudaFreeAsync(device, stream));
  OK(cudaStreamSynchronize(stream));
  float small, large;
  OK(cudaEventElapsedTime(&small, events[0], events[1]));
  OK(cudaEventElapsedTime(&large, events[1], events[2]));
  CHECK(seen == 3 && small > 0 && large > 3 * small && large < 8 * small);
  OK(cudaFreeHost(pinned));
}

static void devices() {
  int count, value, *here, *there;
  cudaDeviceProp h100, v100;
  CHECK(!cudaGetDeviceCount(&count) && count == 2);
  OK(cudaGetDeviceProperties(&h100, 0));
  OK(cudaGetDeviceProperties(&v100, 1));
  CHECK(strstr(h100.name, "h100") && h100.major == 9 && h100.multiProcessorCount == 132 && h100.warpSize == 32);
  CHECK(h100.sharedMemPerBlockOptin == 227 << 10 && h100.maxBlocksPerMultiProcessor == 32 && h100.cooperativeLaunch);
  CHECK(v100.major == 7 && v100.multiProcessorCount == 80 && v100.maxThreadsPerMultiProcessor == 2048);
  CHECK(!cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 1) && value == 80);
  CHECK(!cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 256, 0) && value == 8);
  CHECK(!cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 256, 40 << 10) && value == 5);

  OK(cudaMalloc(&here, 1024));
  void *arguments[] = {&here};
  OK(cudaLaunchCooperativeKernel((void *)meet, 4, 32, arguments));
  CHECK(fetch(here + 128) == 127);
  OK(cudaFuncSetAttribute(big, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
  big<<<1, 1, 100000>>>(here);
  CHECK(fetch(here) == 3);
  std::thread([&] {
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&there, 4));
    OK(cudaMemcpyPeer(there, 1, here, 0, 4));
    add<<<1, 1>>>(there, 4);
    CHECK(fetch(there) == 7);
  }).join();
  CHECK(!cudaGetDevice(&value) && value == 0);
  OK(cudaFree(here));
  OK(cudaFree(there));
}

static void errors() {
  int *x, host[4] = {};
  void *arguments[] = {&x};
  OK(cudaMalloc(&x, 8));
  add<<<1, 2048>>>(x, 1);
  CHECK(cudaPeekAtLastError() == (CUDART_VERSION < 13000 ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue));
  CHECK(cudaGetLastError() != cudaSuccess && cudaGetLastError() == cudaSuccess);
  CHECK(cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  CHECK(cudaLaunchCooperativeKernel((void *)meet, 1 << 20, 32, arguments) == cudaErrorCooperativeLaunchTooLarge);
  CHECK(cudaSetDevice(2) == cudaErrorInvalidDevice);
  CHECK(cudaMemcpyToSymbol(checks, host, 4) == cudaErrorInvalidSymbol);
  OK(cudaFree(x));
  CHECK(cudaFree(x) == cudaErrorInvalidValue);
  CHECK(!strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"));
}

int main() {
  memory(), variables(), streams(), devices(), errors();
  printf("%d checks\n", checks);
}
