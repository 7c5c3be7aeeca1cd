// Eight lanes as vectors, and the distribution of the last error on them. For per-ISA sources only.
#pragma once

#include "estimator/loops.hpp"
#include "simd/normal.hpp"

namespace pozzolan::POZZOLAN_ISA {

using Group = Real<kGroup / kLanes>;

/// A whole number of groups: enough vectors at once to hide the latency of a long function.
using Wide = Real<4>;
inline constexpr int kGroupVectors = kGroup / kLanes;
inline constexpr std::size_t kWideGroups = Wide::size / kGroup;

template <int N = 4>
POZZOLAN_INLINE Real<N> widen(Group group) {
  POZZOLAN_EACH(Real<N>, group.v[i % kGroupVectors]);
}

/// Group `number` of several.
template <int N>
POZZOLAN_INLINE Group part(Real<N> groups, std::size_t number) {
  Group group;
  POZZOLAN_UNROLL for (int i = 0; i < kGroupVectors; ++i) group.v[i] = groups.v[number * kGroupVectors + i];
  return group;
}

/// A group for each of the first of `count` numbers. The last stands in for any that are lacking.
POZZOLAN_INLINE Wide group_each(const double* numbers, std::size_t count) {
  Wide wide;
  POZZOLAN_UNROLL for (std::size_t i = 0; i < 4; ++i) wide.v[i] =
      Batch(numbers[i / kGroupVectors < count ? i / kGroupVectors : count - 1]);
  return wide;
}

/// Adds up the groups.
POZZOLAN_INLINE Group fold(Wide wide) {
  POZZOLAN_UNROLL for (int i = 3; i >= kGroupVectors; --i) wide.v[i % kGroupVectors] += wide.v[i];
  Group group;
  POZZOLAN_UNROLL for (int i = 0; i < kGroupVectors; ++i) group.v[i] = wide.v[i];
  return group;
}

POZZOLAN_INLINE Group load(const Lanes& lanes) { return Group::load(lanes.of); }

/// A column's values at one point of each row, and at several.
POZZOLAN_INLINE Group at(const double* column, std::size_t point) {
  return Group::load(column + point * kGroup);
}
POZZOLAN_INLINE Wide wide_at(const double* column, std::size_t point) {
  return Wide::load(column + point * kGroup);
}

/// Adds the lanes in one order on every instruction set.
POZZOLAN_INLINE double sum_of(Group group) {
  double x[kGroup];
  group.store(x);
  return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
}

POZZOLAN_INLINE double least_of(Wide wide) {
  return xsimd::reduce_min(xsimd::min(xsimd::min(wide.v[0], wide.v[1]), xsimd::min(wide.v[2], wide.v[3])));
}

/// e^x to 1 part in 10^8, which is all that a weight or a chance needs.
template <int N>
POZZOLAN_INLINE Real<N> rough_exp(Real<N> x) {
  constexpr double kPowersOfTwo[] = {1.0,
                                     0.6931472067028329,
                                     0.24022650922289554,
                                     0.05550327226669895,
                                     0.00961805667843204,
                                     0.0013400428177711937,
                                     0.00015461444724808513};
  const Real<N> y = clamp(x * std::numbers::log2e, -1100.0, 1100.0), whole = (y + kRounder) - kRounder;
  return scale(polynomial(y - whole, kPowersOfTwo), whole);
}

/// The log of a number that is not negative. With AVX-512 it needs no division.
template <int N>
POZZOLAN_INLINE Real<N> rough_log(Real<N> x) {
  return fma(log2_head(x), std::numbers::ln2, log_tail(x));
}

template <int N>
struct Chance {
  Real<N> below, density;
};

/// P(E < x) and the density at x. A small chance keeps its digits.
template <bool kStudent, int N>
POZZOLAN_INLINE Chance<N> chance(const ErrorLaw& law, Real<N> x) {
  // P(Z > x) · exp(x²/2) · (x + 2.5), in (x − 2.5)/(x + 2.5), to 1 part in 10^7. Both
  // polynomials interpolate at Chebyshev points.
  constexpr double kNormalTail[] = {0.7066566528206213,     -0.43369213836541914,  0.13198757523601976,
                                    0.009238924365615464,   -0.01639365750581086,  -0.0016221163680629758,
                                    0.0025551950886656028,  0.0007471134698360988, -0.00036302701923200215,
                                    -0.0002404069942372189, 2.839967334011817e-05, 3.976762218371732e-05};
  const Real<N> size = at_most(abs(x), 1e100), shifted = size + 2.5;
  Real<N> tail, density;
  if constexpr (kStudent) {
    // Divisions are what takes the time, so one serves two.
    const Real<N> base = fma(size * (1 / law.dof), size, 1.0), per_both = 1.0 / (base * shifted),
                  inverse = per_both * base;
    const Real<N> power = rough_exp(rough_log(base) * (0.5 - 0.5 * law.dof));
    tail = power * inverse * polynomial(fnma(inverse, 5.0, 1.0), law.tail);
    density = power * law.peak * (per_both * shifted);
  } else {
    const Real<N> bell = rough_exp(-0.5 * size * size), inverse = 1.0 / shifted;
    tail = bell * inverse * polynomial(fnma(inverse, 5.0, 1.0), kNormalTail);
    density = bell * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  }
  return {where(x < 0.0, tail, 1.0 - tail), density};
}

}  // namespace pozzolan::POZZOLAN_ISA
