// What device code takes from the standard headers. Under nvcc, the assertions are of the host's own library.
constexpr float LOWEST = -INFINITY;
static_assert(LOWEST < -3e38f && HUGE_VAL > 1e308 && INT_MAX == 2147483647 && M_PI > 3.14, "with no header");
__constant__ float MISSING = NAN;

#include <algorithm>
#include <assert.h>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <limits>
#include <math.h>
#include <stdint.h>
#include <type_traits>
#include <utility>

#define HOLDS(...) static_assert(__VA_ARGS__, #__VA_ARGS__)
template <class T> using limits = std::numeric_limits<T>;
struct Both { char tag; double value; };
enum Colour { RED };

HOLDS(CUDA_VERSION >= 11000 && offsetof(Both, value) == 8 && sizeof(std::uintptr_t) == 8 && UINT64_C(1) << 40 > UINT32_MAX);
HOLDS(limits<int>::min() == INT_MIN && limits<std::uint64_t>::max() == UINT64_MAX && limits<signed char>::lowest() == -128);
HOLDS(limits<unsigned>::digits == 32 && limits<long long>::digits10 == 18 && limits<bool>::max());
HOLDS(limits<float>::lowest() == -FLT_MAX && limits<const double>::epsilon() == DBL_EPSILON && limits<double>::infinity() > DBL_MAX);
HOLDS(std::is_integral<const char>::value && !std::is_integral<float>::value && !std::is_integral<Colour>::value);
HOLDS(std::is_signed<float>::value && std::is_unsigned<bool>::value && !std::is_signed<Both>::value);
HOLDS(std::is_same_v<std::make_unsigned_t<const long>, const unsigned long> && std::is_pointer_v<const int *const>);
HOLDS(std::is_same_v<std::decay_t<const int &>, int> && std::is_same_v<std::remove_pointer_t<int **>, int *>);
HOLDS(std::is_enum_v<Colour> && std::is_trivially_copyable_v<Both> && !std::is_const_v<const int *>);
HOLDS(std::min(2, 3) == 2 && std::max(2, 3) == 3 && std::clamp(9, 1, 5) == 5 && std::make_pair(1, 2.5).second == 2.5);

__global__ void standard(double *out, int four) {
  HOLDS(std::is_same_v<decltype(std::sqrt(1.0f)), float> && std::is_same_v<decltype(std::sqrt(1)), double>);
  std::size_t next = 0;
  out[next++] = std::sqrt(four);
  out[next++] = fmax(LOWEST, 1.5);
  out[next++] = std::abs(-0.25f * four);
  out[next++] = std::isnan(MISSING);
  out[next++] = ceil(four / 3.0f) + floor(four) + pow(0, four);
  printf("%" PRId64 " %" PRIx32 "\n", INT64_C(1) << 40, UINT32_C(255));
}
