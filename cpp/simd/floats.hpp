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

/// x · 2^k for a whole k. An infinite k decides the result, even if x is NaN.
template <int N>
POZZOLAN_INLINE Real<N> scale(Real<N> x, Real<N> k) {
  POZZOLAN_EACH(Real<N>, _mm512_maskz_scalef_pd(0xff, x.v[i], k.v[i]));
}

#else

/// split() for a positive, normal, finite x.
template <int N>
POZZOLAN_INLINE Split<N> split_normal(Real<N> x) {
  const Real<N> shifted = add_bits(x, from_bits(1ull << 51));
  return {add_bits(shifted & Real<N>(from_bits((1ull << 52) - 1)), 0.75),
          (shift_right(shifted, 52) | 0x1p52) - (0x1p52 + 1023)};
}

template <int N>
POZZOLAN_INLINE Split<N> split(Real<N> x) {
  x = abs(x);
  Split<N> parts = split_normal(x);
  parts.exponent = where(x == 0.0, -kInfinity, parts.exponent);  // zero is too common to branch on
  if (const Mask<N> tiny = (x < 0x1p-1022) & (x > 0.0), finite = x < kInfinity; any(tiny | ~finite))
      [[unlikely]] {
    const Split<N> raised = split_normal(x * 0x1p54);
    return {where(tiny, raised.mantissa, where(x == x, parts.mantissa, x)),
            where(tiny, raised.exponent - 54.0, where(finite, parts.exponent, x))};
  }
  return parts;
}

template <int N>
POZZOLAN_INLINE Real<N> power_of_two(Real<N> k) {
  return shift_left(k + (kRounder + 1023), 52);
}

template <int N>
POZZOLAN_INLINE Real<N> scale(Real<N> x, Real<N> k) {
  x = where(abs(k) == kInfinity, 1.0, x);
  k = clamp(k, -2000.0, 2000.0);
  const Real<N> half = round_product(k, 0.5);  // two steps reach the subnormals with one rounding
  return x * power_of_two(half) * power_of_two(k - half);
}

#endif

/// An unevaluated sum, with twice a double's precision.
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
