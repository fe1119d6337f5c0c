// What every file gets from nvcc without asking: math.h and limits.h, and a little of stddef.h and stdlib.h.
#pragma once
// libcu++ defines many of these macros again, in other words.
#pragma nv_diag_suppress 47
typedef unsigned short ushort;
typedef unsigned int uint;
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type *)0)->member))

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)
#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define ULONG_MAX (~0UL)
#define LONG_MAX ((long)(ULONG_MAX >> 1))
#define LONG_MIN (-LONG_MAX - 1)
#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL

#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000LL)
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

namespace __heddle {
// Only a built-in number has a `type`, which is what C computes with in its place.
template <class T> struct promoted {};
#define HEDDLE_NUMBER(T) template <> struct promoted<T> { typedef double type; };
HEDDLE_NUMBER(bool) HEDDLE_NUMBER(char) HEDDLE_NUMBER(signed char) HEDDLE_NUMBER(unsigned char) HEDDLE_NUMBER(short)
HEDDLE_NUMBER(unsigned short) HEDDLE_NUMBER(int) HEDDLE_NUMBER(unsigned) HEDDLE_NUMBER(long)
HEDDLE_NUMBER(unsigned long) HEDDLE_NUMBER(long long) HEDDLE_NUMBER(unsigned long long) HEDDLE_NUMBER(float)
HEDDLE_NUMBER(double)
#undef HEDDLE_NUMBER
}

// NVRTC has each function for floats and for doubles. Integers, and a mixture, are converted to doubles.
#define HEDDLE_MATH(name) \
  template <class... T> \
  __device__ inline auto name(T... x) -> decltype(::name(typename __heddle::promoted<T>::type(x)...)) { \
    return ::name(double(x)...); \
  } \
  namespace std { using ::name; using ::name##f; }
HEDDLE_MATH(sqrt) HEDDLE_MATH(cbrt) HEDDLE_MATH(hypot) HEDDLE_MATH(pow) HEDDLE_MATH(exp) HEDDLE_MATH(exp2)
HEDDLE_MATH(expm1) HEDDLE_MATH(log) HEDDLE_MATH(log2) HEDDLE_MATH(log10) HEDDLE_MATH(log1p) HEDDLE_MATH(logb)
HEDDLE_MATH(ilogb) HEDDLE_MATH(sin) HEDDLE_MATH(cos) HEDDLE_MATH(tan) HEDDLE_MATH(asin) HEDDLE_MATH(acos)
HEDDLE_MATH(atan) HEDDLE_MATH(atan2) HEDDLE_MATH(sinh) HEDDLE_MATH(cosh) HEDDLE_MATH(tanh) HEDDLE_MATH(asinh)
HEDDLE_MATH(acosh) HEDDLE_MATH(atanh) HEDDLE_MATH(erf) HEDDLE_MATH(erfc) HEDDLE_MATH(tgamma) HEDDLE_MATH(lgamma)
HEDDLE_MATH(ceil) HEDDLE_MATH(floor) HEDDLE_MATH(trunc) HEDDLE_MATH(round) HEDDLE_MATH(lround) HEDDLE_MATH(llround)
HEDDLE_MATH(rint) HEDDLE_MATH(lrint) HEDDLE_MATH(llrint) HEDDLE_MATH(nearbyint) HEDDLE_MATH(fabs) HEDDLE_MATH(fmod)
HEDDLE_MATH(remainder) HEDDLE_MATH(fma) HEDDLE_MATH(fmax) HEDDLE_MATH(fmin) HEDDLE_MATH(fdim) HEDDLE_MATH(copysign)
HEDDLE_MATH(nextafter)
#undef HEDDLE_MATH

namespace std {
using ::abs; using ::labs; using ::llabs; using ::frexp; using ::frexpf; using ::ldexp; using ::ldexpf; using ::modf;
using ::modff; using ::scalbn; using ::scalbnf; using ::scalbln; using ::scalblnf; using ::remquo; using ::remquof;
using ::nan; using ::nanf; using ::isnan; using ::isinf; using ::isfinite; using ::signbit; using ::printf;
using ::malloc; using ::free; using ::memcpy; using ::memset; using ::size_t; using ::ptrdiff_t; using ::clock;
using ::clock_t;
typedef decltype(nullptr) nullptr_t;
}
