// Circular functions and tanh, with C's special cases.
#pragma once

#include "simd/exponential.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// For x = turns·π/2 + r: the sine and cosine of r, and `turns` in the low bits.
template <int N>
struct Quadrant {
  Real<N> sin, cos, turns;

  POZZOLAN_INLINE explicit Quadrant(Real<N> x) : turns(fma(x, 2 / std::numbers::pi, kRounder)) {
    // Each piece of π/2 but the last has 33 bits, so its product with up to 2^20 turns is exact.
    constexpr double kPieces[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
    const Real<N> k = turns - kRounder;
    POZZOLAN_UNROLL for (double piece : kPieces) x = fnma(k, piece, x);
    const Real<N> z = x * x;
    sin = fma(polynomial(z, coefficients::kSin) * z, x, x) | sign_bit(x);
    cos = fma(polynomial(z, coefficients::kCos), z, 1.0);
  }
  POZZOLAN_INLINE Mask<N> odd() const { return (shift_left(turns, 63) | 1.0) < 0.0; }
  POZZOLAN_INLINE static Real<N> flipped(Real<N> x, Real<N> turns) {
    return x ^ sign_bit(shift_left(turns, 62));
  }
};

/// Leaves huge angles, which need many more digits of π, to the C library.
template <int N>
POZZOLAN_INLINE Real<N> unless_huge(Real<N> x, Real<N> result, double (*exact)(double)) {
  const Mask<N> huge = abs(x) > 1e6;
  return any(huge) ? where(huge, lane_by_lane(x, exact), result) : result;
}

template <int N>
POZZOLAN_INLINE Real<N> sin(Real<N> x) {
  const Quadrant<N> q(x);
  return unless_huge(x, q.flipped(where(q.odd(), q.cos, q.sin), q.turns), ::sin);
}

template <int N>
POZZOLAN_INLINE Real<N> cos(Real<N> x) {
  const Quadrant<N> q(x);
  return unless_huge(x, q.flipped(where(q.odd(), q.sin, q.cos), q.turns + 1.0), ::cos);
}

template <int N>
POZZOLAN_INLINE Real<N> tan(Real<N> x) {
  const Quadrant<N> q(x);
  return unless_huge(x, where(q.odd(), -q.cos, q.sin) / where(q.odd(), q.sin, q.cos), ::tan);
}

template <int N>
POZZOLAN_INLINE Real<N> atan(Real<N> x) {
  // Turn back by 0, 1 or 2 eighths of a circle, to an angle within π/8.
  const Real<N> a = abs(x);
  const Mask<N> one = a > std::numbers::sqrt2 - 1, two = a > std::numbers::sqrt2 + 1;
  const Real<N> t = where(two, -1.0, where(one, a - 1.0, a)) / where(two, a, where(one, a + 1.0, 1.0)),
                z = t * t;
  const Real<N> eighths = where(two, 2.0, Real<N>(1.0) & one);
  const Real<N> small = fma(polynomial(z, coefficients::kAtan) * z, t, eighths * 0x1.1a62633145c07p-55) + t;
  return fma(eighths, std::numbers::pi / 4, small) | sign_bit(x);
}

template <int N>
POZZOLAN_INLINE Real<N> tanh(Real<N> x) {
  const Real<N> grown = expm1(2.0 * at_most(abs(x), 20.0));
  return (grown / (grown + 2.0)) | sign_bit(x);
}

}  // namespace pozzolan::POZZOLAN_ISA
