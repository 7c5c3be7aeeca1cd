// The error function, the normal distribution function and the gamma function, to a few ULP.
#pragma once

#include "simd/exponential.hpp"
#include "simd/rounding.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// normal_tail() of normal.hpp, to full precision.
template <int N>
POZZOLAN_INLINE Real<N> long_normal_tail(Real<N> x) {
  const Real<N> sum = x + 4.0;
  return polynomial((x - 4.0) / sum, coefficients::kLongNormalTail) / sum;
}

template <int N>
POZZOLAN_INLINE Real<N> normal_cdf(Real<N> x) {
  const Real<N> a = at_most(abs(x), 40.0);
  const Real<N> tail = long_normal_tail(a) * exp_scaled(a, -0.5 * a, Real<N>(0.0));
  return where(x < 0.0, tail, 1.0 - tail);
}

template <int N>
POZZOLAN_INLINE Real<N> erf(Real<N> x) {
  const Real<N> a = at_most(abs(x), 6.0), z = a * a;
  Real<N> result = fma(polynomial(z, coefficients::kErf), a, a);
  if (const Mask<N> far = a > 1.0; any(far))
    result = where(far, fnma(2.0 * exp(-z), long_normal_tail(a * std::numbers::sqrt2), 1.0), result);
  return result | sign_bit(x);
}

/// For x = n + f, the recurrence Γ(x + 1) = x Γ(x) leads from Γ(1 + f) to Γ(x). Each of its factors is exact,
/// and their product is kept to twice a double's precision.
template <int N>
POZZOLAN_INLINE Real<N> gamma(Real<N> x) {
  const Real<N> n = round(x), f = x - n;
  const Mask<N> rising = n > 0.0, odd = round(n * 0.5) != n * 0.5;
  // After 200 factors the result is 0 or infinite. A power of two keeps their product finite.
  const Real<N> factors = at_most(where(rising, n - 1.0, -n), 200.0), offset = where(rising, f, -f);
  const Real<N> shrunk = where(factors > 100.0, 0x1p-400, 1.0);
  Long<N> product{shrunk, 0.0};
  for (double k = 1; any(factors >= k); ++k) {
    const Real<N> factor = where(factors >= k, offset + k, 1.0);
    Long<N> next = long_product(product.high, factor);
    product = {next.high, fma(product.low, factor, next.low)};
  }
  const Real<N> whole = product.high + product.low;
  const Real<N> reciprocal = fma(polynomial(f, coefficients::kReciprocalGamma), f, 1.0);
  const Real<N> result =
      where(rising, whole / (reciprocal * shrunk), shrunk / (reciprocal * whole * where(odd, -f, f)));
  return where(x == kInfinity, x, where(x == 0.0, 1.0 / x, where(~rising & (f == 0.0), kNaN, result)));
}

}  // namespace pozzolan::POZZOLAN_ISA
