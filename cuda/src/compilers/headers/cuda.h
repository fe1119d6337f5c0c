// The driver's functions are the host's, and NVRTC refuses their declarations.
#pragma once
#include <stdint.h>
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
