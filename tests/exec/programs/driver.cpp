// Launches a kernel of PTX through the driver, with its arguments given in both ways.
#include <cuda.h>
#include <cstdio>

const char *PTX = R"(.version 7.0
.target sm_70
.address_size 64
.global .u32 step = 3;
.entry bump(.param .u32 times, .param .u64 to) {
  .reg .b32 a, b, c; .reg .b64 p;
  ld.param.u32 a, [times]; ld.param.u64 p, [to]; ld.global.u32 b, [step]; ld.global.u32 c, [p];
  mad.lo.u32 c, a, b, c; st.global.u32 [p], c; ret;
})";

int main() {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction bump, missing;
  CUdeviceptr step;
  struct { unsigned times; CUdeviceptr to; } packed = {2, 0};
  size_t size = sizeof packed;
  void *apart[] = {&packed.times, &packed.to};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  unsigned got;
  const char *name;
  if (cuInit(0) || cuDeviceGet(&device, 0) || cuDevicePrimaryCtxRetain(&context, device) || cuCtxSetCurrent(context) ||
      cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&bump, module, "bump") ||
      cuMemAlloc(&packed.to, 4) || cuMemsetD32(packed.to, 1000, 1) ||
      cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, 0, apart, nullptr) ||
      cuModuleGetGlobal(&step, nullptr, module, "step") || cuMemsetD32(step, 50, 1) ||
      cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra) ||
      cuMemcpyDtoH(&got, packed.to, 4) || cuMemFree(packed.to) ||
      cuGetErrorName(cuModuleGetFunction(&missing, module, "missing"), &name))
    return 1;
  printf("%u %s\n", got, name);
}
