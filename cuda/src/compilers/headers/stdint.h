// The types are those that libcu++ chooses under NVRTC, so that a file may include both.
#pragma once
#define HEDDLE_INTEGER(name, signed_type, unsigned_type) \
  typedef signed_type name##_t; \
  typedef unsigned_type u##name##_t; \
  namespace std { using ::name##_t; using ::u##name##_t; }
#define HEDDLE_WIDTH(bits, type) \
  HEDDLE_INTEGER(int##bits, signed type, unsigned type) \
  HEDDLE_INTEGER(int_least##bits, signed type, unsigned type) \
  HEDDLE_INTEGER(int_fast##bits, signed type, unsigned type)
HEDDLE_WIDTH(8, char) HEDDLE_WIDTH(16, short) HEDDLE_WIDTH(32, int) HEDDLE_WIDTH(64, long long)
HEDDLE_INTEGER(intptr, int64_t, uint64_t) HEDDLE_INTEGER(intmax, int64_t, uint64_t)
#undef HEDDLE_WIDTH
#undef HEDDLE_INTEGER

#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define PTRDIFF_MIN INT64_MIN

#define INT8_C(value) value
#define UINT8_C(value) value
#define INT16_C(value) value
#define UINT16_C(value) value
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#define INTMAX_C(value) value##LL
#define UINTMAX_C(value) value##ULL
