// Makes each kind of array, texture and surface. Prints each check that fails, and then how many ran.
#include <cstdio>
#include <cuda.h>
#include <dlfcn.h>

static int checks;
#define CHECK(condition) (checks++, (condition) || printf("line %d: %s\n", __LINE__, #condition))
#define OK(call) CHECK((call) == 0)
#define QUOTED(name) #name
#define DRIVER(name) ((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTED(name)))

__managed__ float got;
__global__ void fetch(cudaTextureObject_t texture, int index) { got = tex1Dfetch<int2>(texture, index).y; }
__global__ void flat(cudaTextureObject_t texture, float x, float y) { got = tex2D<float>(texture, x, y); }
__global__ void deep(cudaTextureObject_t texture, float x, float y, float z) { got = tex3D<float>(texture, x, y, z); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(-1.0f, surface, 4 * threadIdx.x, 1); }
#define SAMPLE(kernel, ...) (kernel<<<1, 1>>>(__VA_ARGS__), cudaDeviceSynchronize(), got)

int main(int count, char **) {
  float numbers[12], back[12] = {};
  unsigned char bytes[24];
  int integers[8];
  for (int i = 0; i < 24; i++) numbers[i % 12] = i % 12, bytes[i] = 10 * i, integers[i % 8] = 100 + i % 8;
  cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>(), small = cudaCreateChannelDesc<unsigned char>();
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaArray_t array;
  cudaResourceDesc resource = {};
  cudaTextureDesc modes = {};

  OK(cudaMallocArray(&array, &floats, 4, 3, cudaArraySurfaceLoadStore));
  resource.res.array.array = array;
  modes.filterMode = cudaFilterModeLinear, modes.addressMode[0] = cudaAddressModeBorder, modes.borderColor[0] = 20;
  OK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr));
  // With an argument, it samples an array that nothing has filled.
  if (count > 1) return SAMPLE(flat, texture, 1, 1), 0;
  OK(cudaMemcpy2DToArray(array, 0, 0, numbers, 16, 16, 3, cudaMemcpyHostToDevice));
  CHECK(SAMPLE(flat, texture, 1.75f, 2) == 7.25f);
  CHECK(SAMPLE(flat, texture, 0, 1.5f) == 12);
  OK(cudaCreateSurfaceObject(&surface, &resource));
  paint<<<1, 3>>>(surface);
  OK(cudaMemcpy2DFromArray(back, 8, array, 8, 1, 8, 2, cudaMemcpyDeviceToHost));
  CHECK(back[0] == -1 && back[1] == 7 && back[2] == 10);
  CHECK(cudaMemcpy2DToArray(array, 4, 0, numbers, 16, 16, 1, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  OK(cudaDestroySurfaceObject(surface) | cudaDestroyTextureObject(texture) | cudaFreeArray(array));
  CHECK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr) == cudaErrorInvalidResourceHandle);

  cudaMemcpy3DParms copy = {};
  copy.extent = make_cudaExtent(4, 3, 2), copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMalloc3DArray(&array, &small, copy.extent));
  copy.srcPtr = make_cudaPitchedPtr(bytes, 4, 4, 3), copy.dstArray = resource.res.array.array = array;
  OK(cudaMemcpy3D(&copy));
  CHECK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr) == cudaErrorInvalidFilterSetting);
  modes = {}, modes.readMode = cudaReadModeNormalizedFloat, modes.normalizedCoords = 1;
  OK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr));
  CHECK(SAMPLE(deep, texture, 1.3f, -0.1f, 0.6f) == 210 / 255.0f);
  OK(cudaDestroyTextureObject(texture) | cudaFreeArray(array));

  void *memory;
  OK(cudaMalloc(&memory, sizeof numbers) | cudaMemcpy(memory, integers, sizeof integers, cudaMemcpyDefault));
  modes = {}, resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {memory, cudaCreateChannelDesc<int2>(), sizeof integers};
  OK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr));
  CHECK(SAMPLE(fetch, texture, 3) == 107 && SAMPLE(fetch, texture, 4) == 0);
  OK(cudaMemcpy(memory, numbers, sizeof numbers, cudaMemcpyDefault));
  resource.resType = cudaResourceTypePitch2D, resource.res.pitch2D = {memory, floats, 3, 2, 32};
  OK(cudaCreateTextureObject(&texture, &resource, &modes, nullptr));
  CHECK(SAMPLE(flat, texture, 9, 1) == 10);
  OK(cudaFree(memory));

  CUarray of_driver;
  CUDA_ARRAY_DESCRIPTOR shape = {4, 3, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  OK(DRIVER(cuArrayCreate)(&of_driver, &shape));
  CUDA_MEMCPY2D rows = {};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST, rows.srcHost = bytes, rows.srcPitch = 8, rows.WidthInBytes = 4, rows.Height = 3;
  rows.dstMemoryType = CU_MEMORYTYPE_ARRAY, rows.dstArray = of_driver;
  OK(DRIVER(cuMemcpy2D)(&rows));
  CUDA_RESOURCE_DESC its_resource = {};
  CUDA_TEXTURE_DESC its_modes = {};
  its_resource.res.array.hArray = of_driver, its_modes.flags = CU_TRSF_NORMALIZED_COORDINATES;
  OK(DRIVER(cuTexObjectCreate)(&texture, &its_resource, &its_modes, nullptr));
  CHECK(SAMPLE(flat, texture, 1.3f, 0.9f) == 170 / 255.0f);
  OK(DRIVER(cuTexObjectDestroy)(texture) | DRIVER(cuArrayDestroy)(of_driver));
  printf("%d checks\n", checks);
}
