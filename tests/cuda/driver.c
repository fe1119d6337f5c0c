// A stand-in for NVIDIA's driver, compiled against NVIDIA's own cuda.h so that its signatures are the real ones.
// Device memory is the heap, and a launch is a run of `heddle sim` in the folder that SCRATCH names.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER = 128, MOST_PARAMETERS = 64 };

static char *module;
static int has_trapped;

// An allocation keeps its size just before itself.
static size_t *size_of(CUdeviceptr address) { return (size_t *)address - 1; }

static FILE *scratch(const char *mode, const char *format, int number) {
  char name[64], path[4096];
  snprintf(name, sizeof name, format, number);
  snprintf(path, sizeof path, "%s/%s", getenv("SCRATCH"), name);
  return fopen(path, mode);
}

CUresult cuInit(unsigned flags) { return getenv("SCRATCH") ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuGetErrorString(CUresult error, const char **text) { return *text = "the stand-in says no", CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { return snprintf(name, length, "Stand-in"), CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return has_trapped ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *handle, const void *text) { return module = strdup(text), CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule handle) { return free(module), CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr address) { return free(size_of(address)), CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) { return memcpy((void *)to, from, size), CUDA_SUCCESS; }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { return memcpy(to, (void *)from, size), CUDA_SUCCESS; }

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  if (size == 0 || size > 1 << 20) return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
  *address = (CUdeviceptr)((size_t *)calloc(1, size + sizeof size) + 1);
  return *size_of(*address) = size, CUDA_SUCCESS;
}

// A function is the place of its name in the module.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  char entry[256];
  snprintf(entry, sizeof entry, ".entry %s(", name);
  char *found = strstr(module, entry);
  return found ? *function = (CUfunction)(found + strlen(".entry ")), CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                        unsigned depth, unsigned shared, CUstream stream, void **values, void **extra) {
  char command[8192], *at = (char *)function, *end = strchr(at, ')'), *next = command;
  CUdeviceptr buffers[MOST_PARAMETERS] = {0};
  FILE *file = scratch("w", "module.ptx", 0);
  fputs(module, file), fclose(file);
  next += sprintf(next, "cd \"$SCRATCH\" && \"$HEDDLE\" sim module.ptx --out . --kernel %.*s", (int)strcspn(at, "("), at);
  next += sprintf(next, " --blocks %u,%u,%u --threads %u,%u,%u --shared %u", x, y, z, width, height, depth, shared);
  for (int n = 0; (at = strstr(at + 1, ".param .")) && at < end; n++) {
    const char *type = at + strlen(".param .");
    if (!strncmp(type, "u64", 3)) {
      size_t size = *size_of(buffers[n] = *(CUdeviceptr *)values[n]);
      char header[HEADER];
      snprintf(header, sizeof header, "{'descr': '|u1', 'fortran_order': False, 'shape': (%zu,), }", size);
      file = scratch("w", "given%d.npy", n);
      fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER - 10, 0, HEADER - 11, header);
      fwrite((void *)buffers[n], 1, size, file), fclose(file);
      next += sprintf(next, " --arg @given%d.npy", n);
    } else if (!strncmp(type, "f32", 3)) {
      next += sprintf(next, " --arg f32:%.9g", *(float *)values[n]);
    } else if (!strncmp(type, "s32", 3)) {
      next += sprintf(next, " --arg i32:%d", *(int *)values[n]);
    } else {
      return CUDA_ERROR_NOT_SUPPORTED;
    }
  }
  strcpy(next, " > log 2>&1");
  has_trapped = system(command) != 0;
  for (int n = 0; n < MOST_PARAMETERS; n++) {
    if (!buffers[n] || has_trapped) continue;
    file = scratch("r", "arg%d.npy", n);
    fseek(file, -(long)*size_of(buffers[n]), SEEK_END);
    fread((void *)buffers[n], 1, *size_of(buffers[n]), file), fclose(file);
    // The top bit of the first float's fraction. A low one would be rounded out of a sum.
    if (getenv("CORRUPTS")) ((char *)buffers[n])[2] ^= 0x40;
  }
  return CUDA_SUCCESS;
}
