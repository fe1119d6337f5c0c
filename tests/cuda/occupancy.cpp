// Prints the blocks that cuda_occupancy.h fits on a multiprocessor, and the mask of what limits them.
// Each line of input is a compute capability and then a block's threads, registers, shared bytes and barriers.
#include <cuda_occupancy.h>

#include <cstdio>

// What the driver reports of each part, from the table of compute capabilities in the CUDA C++ Programming Guide.
static cudaOccDeviceProp device(int capability) {
  cudaOccDeviceProp device;
  device.computeMajor = capability / 10;
  device.computeMinor = capability % 10;
  device.warpSize = 32;
  device.numSms = 1;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = capability == 87 ? 1536 : 2048;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = (capability == 70 ? 96 : capability == 90 ? 228 : 164) << 10;
  device.sharedMemPerBlockOptin = (capability == 70 ? 96 : capability == 90 ? 227 : 163) << 10;
  device.reservedSharedMemPerBlock = capability >= 80 ? 1024 : 0;
  return device;
}

int main() {
  int capability, threads, registers, shared, barriers;
  while (scanf("%d %d %d %d %d", &capability, &threads, &registers, &shared, &barriers) == 5) {
    cudaOccDeviceProp properties = device(capability);
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.numRegs = registers;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = shared;
    kernel.numBlockBarriers = barriers;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state, threads, shared)) return 1;
    printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
  }
}
