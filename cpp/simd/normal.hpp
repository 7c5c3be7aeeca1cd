// The standard normal distribution, to 1e-9 of each value, however far out in the tail.
#pragma once

#include "simd/exponential.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// P(Z > x) · exp(x²/2) for x ≥ 0, which does not underflow.
template <int N>
POZZOLAN_INLINE Real<N> normal_tail(Real<N> x) {
  const Real<N> inverse = 1.0 / (x + 4.0);
  return polynomial(fnma(inverse, 8.0, 1.0), coefficients::kNormalTail) * inverse;
}

template <int N>
[[gnu::noinline]] Real<N> far_normal_stretch(Real<N> w) {
  const Real<N> fitted = polynomial(sqrt(w) - 3.7, coefficients::kFarStretch);
  if (!any(w > 25.0)) return fitted;
  // Newton's method on log P(Z > z), from its asymptote.
  const Real<N> small = 0.25 * exp(-w), depth = w + 2 * std::numbers::ln2 - small;
  Real<N> z = sqrt(2.0 * depth - log(4 * std::numbers::pi * depth));
  for (int step = 0; step < 3; ++step) {
    const Real<N> tail = normal_tail(z);
    z = fma(fnma(0.5 * z, z, depth) + log(tail), tail * (std::numbers::sqrt2 / std::numbers::inv_sqrtpi), z);
  }
  return where(w > 25.0, where(w == kInfinity, w, fma(z, 2.0 * small, z)), fitted);
}

/// The quantile at p over 2p − 1, as a function of w = −log(4p(1 − p)). A caller who knows log p can reach
/// quantiles whose p underflows.
template <int N>
POZZOLAN_INLINE Real<N> normal_stretch(Real<N> w) {
  const Real<N> near = polynomial(w - 3.0, coefficients::kNearStretch);
  const Mask<N> far = w > 6.0;
  if (any(far)) [[unlikely]]
    return where(far, far_normal_stretch(w), near);
  return near;
}

}  // namespace pozzolan::POZZOLAN_ISA
