// The loops over tests that fitting needs, compiled once per instruction set.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"

namespace pozzolan::fitting {

/// The length of a `Block` is a multiple of this.
inline constexpr std::size_t kPadding = 32;
/// A smaller sum of squares has lost digits to underflow, and counts as 0.
inline constexpr double kLeastSquare = 1e-290;

constexpr std::size_t padded(std::size_t rows) { return (rows + kPadding - 1) / kPadding * kPadding; }

/// `width` columns of `length` rows, one after another.
struct Block {
  double* values;
  std::size_t width, length;
};

/// Of the squared distances from a new centre, the least that is not 0; and the row that is now farthest.
struct Covering {
  double gap;
  std::size_t farthest;
};

struct Loops {
  /// Adds the rows of `block` to the upper triangular `factor`, by Householder reflections. Spoils `block`.
  void (*absorb)(Block block, double* factor);
  /// See factorisations.hpp. `factor` has `count` + 1 columns.
  void (*orthogonalise)(double* factor, std::size_t count, double* squares);
  /// See factorisations.hpp. Spoils `matrix`, and `scratch`, which holds two of its rows.
  void (*bidiagonalise)(double* matrix, std::size_t order, double* scratch, double* squares);
  /// Makes row `centre` the centre with this `number`. For each row, `nearest` has the squared distance from
  /// its nearest centre, and `owners` that centre's number.
  Covering (*cover)(Block points, std::size_t centre, double number, double* nearest, double* owners);
  /// Returns the row that reaches farthest along a unit `direction`. The rows' `radii` must not rise.
  std::size_t (*farthest)(Block points, const double* radii, const double* direction);
};

}  // namespace pozzolan::fitting

namespace pozzolan {

POZZOLAN_PER_ISA(const fitting::Loops& fitting_loops();)

}  // namespace pozzolan
