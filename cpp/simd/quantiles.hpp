// From a uniform draw p, between 2^-63 and 1 − 2^-53, to a standard variable, within 1e-9.
// These are the hottest functions of Monte Carlo. They take their rows as those of cubics.hpp do.
#pragma once

#include "simd/cubics.hpp"

namespace pozzolan {
/// Cubics in the smaller tail's probability. The normal has the lower tail, and the Gumbel both.
extern const double kNormalQuantiles[], kGumbelQuantiles[];
}  // namespace pozzolan

namespace pozzolan::POZZOLAN_ISA {

/// A cell is a 64th of an octave of the smaller tail: six bits of its exponent and six of its mantissa.
POZZOLAN_INLINE Piece tail_piece(Real<1> p) {
  const Real<1> tail = at_most(p, 1.0 - p);
  return {shift_right(tail, 44) & Real<1>(from_bits(4095 << 2)), tail};
}

[[gnu::noinline]] void normal_quantile(double* result, std::size_t rows, auto draws) {
  const auto locate = [](Real<1> p) { return tail_piece(p); };
  const auto mirror = [](Real<1> p, Real<1> score) { return score ^ sign_bit(0.5 - p); };
  piecewise_cubic(result, rows, draws, kNormalQuantiles, locate, mirror);
}

/// log(−log(1 − p)), which Weibull and Gumbel variables are made from.
[[gnu::noinline]] void gumbel_quantile(double* result, std::size_t rows, auto draws) {
  const auto locate = [](Real<1> p) {
    const auto [start, tail] = tail_piece(p);
    return Piece{start | shift_right(sign_bit(0.5 - p), 49), tail};
  };
  piecewise_cubic(result, rows, draws, kGumbelQuantiles, locate, [](Real<1>, Real<1> y) { return y; });
}

}  // namespace pozzolan::POZZOLAN_ISA
