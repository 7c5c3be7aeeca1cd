// Whole numbers, signs and remainders, as numpy defines them.
#pragma once

#include "simd/floats.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// xsimd has one instruction for each of the next three only from AVX on.
inline constexpr bool kRoundsAtOnce = kLanes > 2;

/// A half goes to the even neighbour.
template <int N>
POZZOLAN_INLINE Real<N> round(Real<N> x) {
  if constexpr (!kRoundsAtOnce) return where(abs(x) < 0x1p52, ((abs(x) + 0x1p52) - 0x1p52) | sign_bit(x), x);
  POZZOLAN_EACH(Real<N>, xsimd::nearbyint(x.v[i]));
}

template <int N>
POZZOLAN_INLINE Real<N> floor(Real<N> x) {
  if constexpr (!kRoundsAtOnce) return round(x) - (Real<N>(1.0) & (round(x) > x));
  POZZOLAN_EACH(Real<N>, xsimd::floor(x.v[i]));
}

template <int N>
POZZOLAN_INLINE Real<N> ceil(Real<N> x) {
  if constexpr (!kRoundsAtOnce) return -floor(-x);
  POZZOLAN_EACH(Real<N>, xsimd::ceil(x.v[i]));
}

template <int N>
POZZOLAN_INLINE Real<N> sign(Real<N> x) {
  return where(abs(x) > 0.0, sign_bit(x) | 1.0, abs(x));
}

template <int N>
[[gnu::noinline]] Real<N> fmod_by_lane(Real<N> a, Real<N> b) {
  double dividends[Real<N>::size], divisors[Real<N>::size];
  a.store(dividends);
  b.store(divisors);
  for (std::size_t i = 0; i < Real<N>::size; ++i) dividends[i] = ::fmod(dividends[i], divisors[i]);
  return Real<N>::load(dividends);
}

/// The remainder with the sign of the divisor.
template <int N>
POZZOLAN_INLINE Real<N> mod(Real<N> x, Real<N> y) {
  // The rounded quotient may be one too large. While long_product is exact, so is the remainder.
  constexpr double kLargestQuotient = kHasFma ? 0x1p52 : 0x1p26;
  const Real<N> a = abs(x), b = abs(y), quotient = floor(a / b);
  Long<N> multiple = long_product(quotient, b);
  Real<N> rest = (a - multiple.high) - multiple.low;
  rest = where(rest < 0.0, rest + b, rest);
  if (any((quotient >= kLargestQuotient) | (a + b > 1e300))) [[unlikely]]
    rest = fmod_by_lane(a, b);
  const Mask<N> signs_differ = (sign_bit(x ^ y) | 1.0) < 0.0;
  return where(signs_differ & (rest != 0.0), b - rest, rest) | sign_bit(y);
}

}  // namespace pozzolan::POZZOLAN_ISA
