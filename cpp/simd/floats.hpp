// Taking doubles apart and putting them together: what the vector math is built from.
#pragma once

#include <bit>

#include "simd/real.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// Adding this leaves a number below 2^51 rounded to an integer, which the low bits of the sum then hold.
inline constexpr double kRounder = 0x1.8p52;

consteval double from_bits(std::uint64_t bits) { return std::bit_cast<double>(bits); }

template <int N>
POZZOLAN_INLINE Real<N> round_product(Real<N> x, double factor) {
  return fma(x, factor, kRounder) - kRounder;
}

template <int N>
POZZOLAN_INLINE Real<N> sign_bit(Real<N> x) {
  return x & Real<N>(-0.0);
}

template <int N, std::size_t Terms>
POZZOLAN_INLINE Real<N> polynomial(Real<N> x, const double (&c)[Terms]) {
  Real<N> sum = c[Terms - 1];
  POZZOLAN_UNROLL for (std::size_t term = Terms - 1; term > 0; --term) sum = fma(sum, x, c[term - 1]);
  return sum;
}

/// Whether any lane of `x` has one of the set bits of `wanted`.
template <int N>
POZZOLAN_INLINE bool any_bits(Real<N> x, std::uint64_t wanted) {
  Bits all = x.bits(0);
  POZZOLAN_UNROLL for (int i = 1; i < N; ++i) all |= x.bits(i);
#if defined(__AVX2__) && !defined(__AVX512F__)
  return !_mm256_testz_si256(all, Bits(wanted));
#else
  return xsimd::any((all & Bits(wanted)) != Bits(0));
#endif
}

/// The sign and the top bit of the exponent. A double has neither only if it is from +0 up to 2.
inline constexpr std::uint64_t kTopBits = 3ull << 62;

/// Whether every lane is from 2^-511 up to 2^513, where no function needs a special case. It takes no
/// comparison.
template <int N>
POZZOLAN_INLINE bool all_moderate(Real<N> x) {
  return !any_bits(subtract_bits(x, 0x1p-511), kTopBits);
}

/// |x| = mantissa · 2^exponent, with the mantissa in [0.75, 1.5).
/// The exponent of 0 is −∞, that of ±∞ is ∞, and that of NaN is NaN; the first two have a mantissa of 1.
template <int N>
struct Split {
  Real<N> mantissa, exponent;
};

#if defined(__AVX512F__)

template <int N>
POZZOLAN_INLINE Split<N> split(Real<N> x) {
  Real<N> mantissa, exponent;
  POZZOLAN_UNROLL for (int i = 0; i < N; ++i) {
    mantissa.v[i] = _mm512_maskz_getmant_pd(0xff, x.v[i], _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero);
    exponent.v[i] = _mm512_maskz_getexp_pd(0xff, x.v[i]);
  }
  return {mantissa, where(mantissa < 1.0, exponent + 1.0, exponent)};
}

/// x · 2^k for a whole k. Here an infinite k decides the result, even if x is NaN.
template <int N>
POZZOLAN_INLINE Real<N> scale(Real<N> x, Real<N> k) {
  POZZOLAN_EACH(Real<N>, _mm512_maskz_scalef_pd(0xff, x.v[i], k.v[i]));
}

#else

inline constexpr double kFractionBits = from_bits((1ull << 52) - 1);

/// split() for a positive, normal, finite x.
template <int N>
POZZOLAN_INLINE Split<N> split_normal(Real<N> x) {
  const Real<N> shifted = add_bits(x, from_bits(1ull << 51));
  return {add_bits(shifted & Real<N>(kFractionBits), 0.75),
          (shift_right(shifted, 52) | 0x1p52) - (0x1p52 + 1023)};
}

template <int N>
POZZOLAN_INLINE Split<N> split(Real<N> x) {
  if (all_moderate(x)) [[likely]]
    return split_normal(x);
  x = abs(x);
  const Mask<N> tiny = x < 0x1p-1022;
  const auto [mantissa, e] = split_normal(x * where(tiny, 0x1p54, 1.0));
  return {where(x == x, mantissa, x),
          where(tiny, where(x == 0.0, -kInfinity, e - 54.0), where(x < kInfinity, e, x))};
}

/// Adding this rounds k as kRounder does, and leaves the biased exponent of 2^k in the low bits.
inline constexpr double kExponentRounder = kRounder + 1023;

template <int N>
POZZOLAN_INLINE Real<N> scale(Real<N> x, Real<N> k) {
  // Two steps reach the subnormals with one rounding.
  const Real<N> exponents = clamp(k, -2000.0, 2000.0) + (kExponentRounder + 1023);
  const Real<N> half = shift_left(shift_right(exponents, 1), 52);
  return x * half * subtract_bits(shift_left(exponents, 52), half);
}

#endif

/// An unevaluated sum, with twice a double's precision. GCC 12 would copy a `const` one through the stack.
template <int N>
struct Long {
  Real<N> high, low;
};

/// The exact a + b, given that a is 0 or no smaller in magnitude than b.
template <int N>
POZZOLAN_INLINE Long<N> long_sum(Real<N> a, Real<N> b) {
  const Real<N> high = a + b;
  return {high, b - (high - a)};
}

/// a · b to twice a double's precision.
template <int N>
POZZOLAN_INLINE Long<N> long_product(Real<N> a, Real<N> b) {
  const Real<N> high = a * b;
  if constexpr (kHasFma) return {high, fms(a, b, high)};
  const Real<N> top_bits = from_bits(~0ull << 27), a1 = a & top_bits, a2 = a - a1, b1 = b & top_bits,
                b2 = b - b1;
  return {high, (a1 * b1 - high) + a1 * b2 + a2 * b1 + a2 * b2};
}

}  // namespace pozzolan::POZZOLAN_ISA
