// Real<N>: N vectors of doubles that move in step, so that long chains of arithmetic overlap.
// No operation mixes lanes, so a row's result never depends on its neighbours or on N.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

// GCC 12 takes the deliberately undefined operands in its own AVX-512 headers for mistakes.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

static_assert(XSIMD_VERSION_MAJOR == 14, "Pozzolan is tested against xsimd 14");

#define POZZOLAN_INLINE [[gnu::always_inline]] inline
#define POZZOLAN_UNROLL _Pragma("GCC unroll 32")
#define POZZOLAN_EACH(Result, expression)                             \
  Result each;                                                        \
  POZZOLAN_UNROLL for (int i = 0; i < N; ++i) each.v[i] = expression; \
  return each

namespace pozzolan::POZZOLAN_ISA {

#if defined(__AVX512F__)
using Arch = xsimd::avx512bw;
#elif defined(__AVX2__)
using Arch = xsimd::fma3<xsimd::avx2>;
#elif defined(__x86_64__)
using Arch = xsimd::sse2;
#elif defined(__aarch64__)
using Arch = xsimd::neon64;
#else
#error "Pozzolan needs x86-64 or 64-bit Arm"
#endif

using Batch = xsimd::batch<double, Arch>;
using Bits = xsimd::batch<std::uint64_t, Arch>;

inline constexpr int kLanes = Batch::size;
inline constexpr bool kHasFma = !std::is_same_v<Arch, xsimd::sse2>;
inline constexpr bool kIsNeon = std::is_same_v<Arch, xsimd::neon64>;
inline constexpr int kRegisters = kLanes == 8 || kIsNeon ? 32 : 16;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <int N>
struct Mask {
  Batch::batch_bool_type v[N];

  POZZOLAN_INLINE friend Mask operator&(Mask a, Mask b) { POZZOLAN_EACH(Mask, a.v[i] & b.v[i]); }
  POZZOLAN_INLINE friend Mask operator|(Mask a, Mask b) { POZZOLAN_EACH(Mask, a.v[i] | b.v[i]); }
  POZZOLAN_INLINE friend Mask operator~(Mask a) { POZZOLAN_EACH(Mask, ~a.v[i]); }
  POZZOLAN_INLINE friend bool any(Mask a) {
    POZZOLAN_UNROLL for (int i = 1; i < N; ++i) a.v[0] = a.v[0] | a.v[i];
    return xsimd::any(a.v[0]);
  }
};

template <int N>
struct Real {
  using Test = Mask<N>;
  static constexpr std::size_t size = N * kLanes;
  Batch v[N];

  Real() = default;
  POZZOLAN_INLINE Real(double x) { POZZOLAN_UNROLL for (int i = 0; i < N; ++i) v[i] = Batch(x); }
  /// A condition in memory is a double with every bit set, or none.
  POZZOLAN_INLINE explicit Real(Test test) {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) v[i] = xsimd::bitwise_cast(test.v[i]);
  }
  POZZOLAN_INLINE static Real load(const double* from) {
    POZZOLAN_EACH(Real, Batch::load_unaligned(from + i * kLanes));
  }
  POZZOLAN_INLINE void store(double* to) const {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) v[i].store_unaligned(to + i * kLanes);
  }

  POZZOLAN_INLINE friend Real operator-(Real a) { return a ^ -0.0; }
  POZZOLAN_INLINE friend Real operator+(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] + b.v[i]); }
  POZZOLAN_INLINE friend Real operator-(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] - b.v[i]); }
  POZZOLAN_INLINE friend Real operator*(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] * b.v[i]); }
  POZZOLAN_INLINE friend Real operator/(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] / b.v[i]); }
  POZZOLAN_INLINE friend Real abs(Real a) { POZZOLAN_EACH(Real, xsimd::abs(a.v[i])); }
  POZZOLAN_INLINE friend Real sqrt(Real a) { POZZOLAN_EACH(Real, xsimd::sqrt(a.v[i])); }
  /// a·b + c, a·b − c and c − a·b, with one rounding if kHasFma.
  POZZOLAN_INLINE friend Real fma(Real a, Real b, Real c) {
    POZZOLAN_EACH(Real, xsimd::fma(a.v[i], b.v[i], c.v[i]));
  }
  POZZOLAN_INLINE friend Real fms(Real a, Real b, Real c) {
    POZZOLAN_EACH(Real, xsimd::fms(a.v[i], b.v[i], c.v[i]));
  }
  POZZOLAN_INLINE friend Real fnma(Real a, Real b, Real c) {
    if constexpr (kIsNeon) return fma(-a, b, c);  // xsimd's would round twice
    POZZOLAN_EACH(Real, xsimd::fnma(a.v[i], b.v[i], c.v[i]));
  }
  /// These keep a NaN in `x`. `bound` must not be NaN.
  POZZOLAN_INLINE friend Real at_least(Real x, Real bound) {
    POZZOLAN_EACH(Real, xsimd::max(x.v[i], bound.v[i]));
  }
  POZZOLAN_INLINE friend Real at_most(Real x, Real bound) {
    POZZOLAN_EACH(Real, xsimd::min(x.v[i], bound.v[i]));
  }
  POZZOLAN_INLINE friend Real clamp(Real x, Real low, Real high) { return at_most(at_least(x, low), high); }

  POZZOLAN_INLINE friend Test operator<(Real a, Real b) { POZZOLAN_EACH(Test, a.v[i] < b.v[i]); }
  POZZOLAN_INLINE friend Test operator<=(Real a, Real b) { POZZOLAN_EACH(Test, a.v[i] <= b.v[i]); }
  POZZOLAN_INLINE friend Test operator>(Real a, Real b) { return b < a; }
  POZZOLAN_INLINE friend Test operator>=(Real a, Real b) { return b <= a; }
  POZZOLAN_INLINE friend Test operator==(Real a, Real b) { POZZOLAN_EACH(Test, a.v[i] == b.v[i]); }
  POZZOLAN_INLINE friend Test operator!=(Real a, Real b) { POZZOLAN_EACH(Test, a.v[i] != b.v[i]); }

  POZZOLAN_INLINE friend Real operator&(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] & b.v[i]); }
  POZZOLAN_INLINE friend Real operator|(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] | b.v[i]); }
  POZZOLAN_INLINE friend Real operator^(Real a, Real b) { POZZOLAN_EACH(Real, a.v[i] ^ b.v[i]); }
  POZZOLAN_INLINE friend Real operator~(Real a) { POZZOLAN_EACH(Real, ~a.v[i]); }
  /// `a` where `test` holds, and zero elsewhere.
  POZZOLAN_INLINE friend Real operator&(Real a, Test test) {
    return kLanes == 8 ? where(test, a, 0.0) : a & Real(test);
  }
  POZZOLAN_INLINE friend Real operator&(Test test, Real a) { return a & test; }

  // The same bits as 64-bit integers.
  POZZOLAN_INLINE Bits bits(int i) const { return xsimd::bitwise_cast<std::uint64_t>(v[i]); }
  POZZOLAN_INLINE friend Real add_bits(Real a, Real b) {
    POZZOLAN_EACH(Real, xsimd::bitwise_cast<double>(a.bits(i) + b.bits(i)));
  }
  POZZOLAN_INLINE friend Real subtract_bits(Real a, Real b) {
    POZZOLAN_EACH(Real, xsimd::bitwise_cast<double>(a.bits(i) - b.bits(i)));
  }
  POZZOLAN_INLINE friend Real shift_left(Real a, int by) {
    POZZOLAN_EACH(Real, xsimd::bitwise_cast<double>(a.bits(i) << by));
  }
  POZZOLAN_INLINE friend Real shift_right(Real a, int by) {
    POZZOLAN_EACH(Real, xsimd::bitwise_cast<double>(a.bits(i) >> by));
  }
};

template <int N>
POZZOLAN_INLINE Real<N> where(Mask<N> test, std::type_identity_t<Real<N>> a,
                              std::type_identity_t<Real<N>> b) {
  POZZOLAN_EACH(Real<N>, xsimd::select(test.v[i], a.v[i], b.v[i]));
}

template <int N>
POZZOLAN_INLINE Real<N> where(Real<N> condition, Real<N> a, Real<N> b) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  POZZOLAN_EACH(Real<N>, _mm256_blendv_pd(b.v[i], a.v[i], condition.v[i]));
#else
  return b ^ ((a ^ b) & condition);
#endif
}

/// A Real that is one lane after another of `function`, for the rare cases that vectors do badly.
template <int N, class Function>
[[gnu::noinline]] Real<N> lane_by_lane(Real<N> x, Function function) {
  double lanes[Real<N>::size];
  x.store(lanes);
  for (double& lane : lanes) lane = function(lane);
  return Real<N>::load(lanes);
}

}  // namespace pozzolan::POZZOLAN_ISA
