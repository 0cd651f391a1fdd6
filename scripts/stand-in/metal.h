// As much of Metal's library as naga's translations of the kernels use, in plain C++.
// A vector is a struct of scalars, since a GPU's compiler treats it as one.
#include "device.h"

#define kernel
#define device
#define thread
#define threadgroup
#define constant const

using half = _Float16;

template <class To, class From> To as_type(From value) { return __builtin_bit_cast(To, value); }

namespace metal {

using uint = unsigned;

template <class T, int N> struct vec;
template <class T, int N> struct lanes;
template <class T> struct alignas(2 * sizeof(T)) lanes<T, 2> { T x, y; };
template <class T> struct alignas(4 * sizeof(T)) lanes<T, 3> { T x, y, z; };
template <class T> struct alignas(4 * sizeof(T)) lanes<T, 4> { T x, y, z, w; };

template <class T> struct traits { using item = T; static constexpr int width = 1; };
template <class T, int N> struct traits<vec<T, N>> { using item = T; static constexpr int width = N; };
template <class T> using item = typename traits<T>::item;
template <class A, class B = A> constexpr int width = traits<A>::width > 1 ? traits<A>::width : traits<B>::width;

// A vector's lane. A scalar stands in every lane.
template <int I, class T> constexpr item<T> at(const T& v) {
    if constexpr (width<T> == 1) return v;
    else if constexpr (I == 0) return v.x;
    else if constexpr (I == 1) return v.y;
    else if constexpr (I == 2) return v.z;
    else return v.w;
}

// A lane of several values laid end to end.
template <int I, class First, class... Rest> constexpr auto among(const First& first, const Rest&... rest) {
    if constexpr (I < width<First> || sizeof...(Rest) == 0) return at<I>(first);
    else return among<I - width<First>>(rest...);
}

#define EACH_LANE(to, ...)                                                \
    { constexpr int I = 0; (to).x = __VA_ARGS__; }                        \
    { constexpr int I = 1; (to).y = __VA_ARGS__; }                        \
    if constexpr (N > 2) { constexpr int I = 2; (to).z = __VA_ARGS__; }   \
    if constexpr (N > 3) { constexpr int I = 3; (to).w = __VA_ARGS__; }
#define LANEWISE(T, ...) { vec<T, N> result; EACH_LANE(result, __VA_ARGS__) return result; }

template <class T, int N> struct vec : lanes<T, N> {
    vec() = default;
    template <class... Parts> constexpr explicit vec(Parts... parts) { EACH_LANE(*this, T(among<I>(parts...))) }
    T& operator[](uint i) { return (&this->x)[i]; }
    T operator[](uint i) const { return (&this->x)[i]; }
    template <int... I> auto swizzle() const { return vec<T, sizeof...(I)>(at<I>(*this)...); }
    vec& operator-=(vec other) { return *this = *this - other; }
};

// The type of an operation's lanes: the vector's, where the other operand is a scalar.
template <class A, class B> struct common { using type = item<B>; };
template <class T, int N, class B> struct common<vec<T, N>, B> { using type = T; };
#define COMMON typename common<A, B>::type
#define OF_VECTORS template <class A, class B, int N = width<A, B>> requires(N > 1)

#define ARITHMETIC(op) OF_VECTORS auto operator op(A a, B b) LANEWISE(COMMON, at<I>(a) op at<I>(b))
#define COMPARISON(op) OF_VECTORS auto operator op(A a, B b) LANEWISE(bool, at<I>(a) op at<I>(b))
#define PREFIX(op) template <class T, int N> auto operator op(vec<T, N> a) LANEWISE(T, op at<I>(a))
ARITHMETIC(+) ARITHMETIC(-) ARITHMETIC(*) ARITHMETIC(/) ARITHMETIC(%)
ARITHMETIC(&) ARITHMETIC(|) ARITHMETIC(^) ARITHMETIC(<<) ARITHMETIC(>>)
COMPARISON(==) COMPARISON(!=) COMPARISON(<) COMPARISON(<=) COMPARISON(>) COMPARISON(>=) COMPARISON(&&) COMPARISON(||)
PREFIX(-) PREFIX(~) PREFIX(!)

// The optimiser knows all that it can about these, as they are its own intrinsics.
inline float abs(float x) { return __builtin_fabsf(x); }
inline float ceil(float x) { return __builtin_ceilf(x); }
inline float exp(float x) { return __builtin_expf(x); }
inline float exp2(float x) { return __builtin_exp2f(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float fract(float x) { return x - floor(x); }
inline float log(float x) { return __builtin_logf(x); }
inline float log2(float x) { return __builtin_log2f(x); }
inline float max(float a, float b) { return __builtin_fmaxf(a, b); }
inline float min(float a, float b) { return __builtin_fminf(a, b); }
inline float pow(float a, float b) { return __builtin_powf(a, b); }
inline float rint(float x) { return __builtin_rintf(x); }
inline float sign(float x) { return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : 0.0f; }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float rsqrt(float x) { return 1.0f / sqrt(x); }
inline float saturate(float x) { return min(max(x, 0.0f), 1.0f); }
inline float trunc(float x) { return __builtin_truncf(x); }

inline int abs(int x) { return x < 0 ? -x : x; }
inline uint abs(uint x) { return x; }
inline int max(int a, int b) { return a > b ? a : b; }
inline int min(int a, int b) { return a < b ? a : b; }
inline uint max(uint a, uint b) { return a > b ? a : b; }
inline uint min(uint a, uint b) { return a < b ? a : b; }
inline uint clz(uint x) { return __builtin_clzg(x, 32); }
inline uint ctz(uint x) { return __builtin_ctzg(x, 32); }
inline uint popcount(uint x) { return __builtin_popcount(x); }
inline uint extract_bits(uint x, uint offset, uint count) { return (0ull + x) >> offset & ((1ull << count) - 1); }
inline int extract_bits(int x, uint offset, uint count) {
    return count == 0 ? 0 : int(uint(x) << (32 - offset - count)) >> (32 - count);
}

#define UNARY(f) template <class T, int N> auto f(vec<T, N> a) LANEWISE(T, f(at<I>(a)))
#define BINARY(f) OF_VECTORS auto f(A a, B b) LANEWISE(COMMON, f(at<I>(a), at<I>(b)))
UNARY(abs) UNARY(ceil) UNARY(exp) UNARY(floor) UNARY(popcount) UNARY(rint) UNARY(rsqrt) UNARY(sign) UNARY(trunc)
BINARY(max) BINARY(min)

template <class T, class Bound> T clamp(T x, Bound low, Bound high) { return min(max(x, low), high); }
template <class V, int N = width<V>> requires(N > 1) auto fma(V a, V b, V c)
    LANEWISE(float, fma(at<I>(a), at<I>(b), at<I>(c)))

template <class A, class B, class C, int N = width<A, C>> auto select(A no, B yes, C condition) {
    if constexpr (N == 1) return condition ? A(yes) : no;
    else LANEWISE(COMMON, at<I>(condition) ? at<I>(yes) : at<I>(no))
}

#define ACROSS(op, v) \
    (N == 2 ? v.x op v.y : N == 3 ? v.x op v.y op at<N - 1>(v) : v.x op v.y op at<N - 2>(v) op at<N - 1>(v))
inline bool all(bool v) { return v; }
inline bool any(bool v) { return v; }
template <int N> bool all(vec<bool, N> v) { return ACROSS(&, v); }
template <int N> bool any(vec<bool, N> v) { return ACROSS(|, v); }
template <int N> float dot(vec<float, N> a, vec<float, N> b) { auto p = a * b; return ACROSS(+, p); }

#define VECTORS(name, T) using name##2 = vec<T, 2>; using name##3 = vec<T, 3>; using name##4 = vec<T, 4>;
inline namespace types {
VECTORS(bool, bool) VECTORS(int, int) VECTORS(uint, uint) VECTORS(half, half) VECTORS(float, float)
using packed_char4 = vec<signed char, 4>;
}

template <int Columns, int Rows> struct matrix {
    using column = vec<float, Rows>;
    column columns[Columns];
    matrix() = default;
    template <class... Rest> matrix(column first, Rest... rest) : columns{first, rest...} {}
    column& operator[](uint i) { return columns[i]; }
    column operator[](uint i) const { return columns[i]; }
};
using float2x4 = matrix<2, 4>;
using float4x2 = matrix<4, 2>;
using float4x4 = matrix<4, 4>;

inline float2x4 operator+(float2x4 a, float2x4 b) { return {a[0] + b[0], a[1] + b[1]}; }
inline float2x4 operator*(float2x4 m, float scale) { return {m[0] * scale, m[1] * scale}; }
inline float4 operator*(float4x4 m, float4 v) { return m[0] * v.x + m[1] * v.y + m[2] * v.z + m[3] * v.w; }
inline auto operator*(float4 v, float4x4 m) { return float4(dot(v, m[0]), dot(v, m[1]), dot(v, m[2]), dot(v, m[3])); }

template <int Rows> matrix<Rows, 4> transpose(matrix<4, Rows> m) {
    matrix<Rows, 4> result;
    for (uint i = 0; i < Rows; i++) result[i] = float4(m[0][i], m[1][i], m[2][i], m[3][i]);
    return result;
}

enum class mem_flags { mem_threadgroup };
inline void threadgroup_barrier(mem_flags) { wait_for_workgroup(); }

template <class T> T simd_shuffle_xor(T value, uint mask) {
    exchange_in_subgroup(&value, sizeof value, mask);
    return value;
}

// Invocations take turns, so these need no hardware. They only must not be taken for races.
using atomic_int = int;
using atomic_uint = uint;
constexpr int memory_order_relaxed = 0;
template <class T> T atomic_load_explicit(T* p, int) { return load_atomically(p); }
template <class T, class V> void atomic_store_explicit(T* p, V v, int) { store_atomically(p, v); }
#define ATOMIC(name, result)                                             \
    template <class T> T atomic_fetch_##name##_explicit(T* p, T v, int) { \
        T old = load_atomically(p);                                      \
        store_atomically(p, result);                                     \
        return old;                                                      \
    }
ATOMIC(add, uint(old) + uint(v)) ATOMIC(or, old | v) ATOMIC(xor, old ^ v)
ATOMIC(max, max(old, v)) ATOMIC(min, min(old, v))

}  // namespace metal

using namespace metal::types;
