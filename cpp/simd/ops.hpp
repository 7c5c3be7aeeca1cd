// Every operation of formula/instructions.py, by its name there. The interpreter, the fused kernels and the
// trainers all call these, so they round alike. Most are the functions of the headers below.
//
// A condition is a Mask in a fused kernel, and a Real of set or clear bits in the interpreter.
#pragma once

#include "simd/normal.hpp"
#include "simd/trigonometric.hpp"

namespace pozzolan::POZZOLAN_ISA {

POZZOLAN_INLINE auto copy(auto a) { return a; }
POZZOLAN_INLINE auto neg(auto a) { return -a; }
POZZOLAN_INLINE auto square(auto a) { return a * a; }
POZZOLAN_INLINE auto add(auto a, auto b) { return a + b; }
POZZOLAN_INLINE auto sub(auto a, auto b) { return a - b; }
POZZOLAN_INLINE auto mul(auto a, auto b) { return a * b; }
POZZOLAN_INLINE auto div(auto a, auto b) { return a / b; }

POZZOLAN_INLINE auto lt(auto a, auto b) { return a < b; }
POZZOLAN_INLINE auto le(auto a, auto b) { return a <= b; }
POZZOLAN_INLINE auto eq(auto a, auto b) { return a == b; }
POZZOLAN_INLINE auto ne(auto a, auto b) { return a != b; }
POZZOLAN_INLINE auto ordered(auto a, auto b) { return (a == a) & (b == b); }
POZZOLAN_INLINE auto within(auto x, auto low, auto high) { return (low <= x) & (x <= high); }

POZZOLAN_INLINE auto not_(auto a) { return ~a; }
POZZOLAN_INLINE auto and_(auto a, auto b) { return a & b; }
POZZOLAN_INLINE auto or_(auto a, auto b) { return a | b; }
POZZOLAN_INLINE auto and_lt(auto so_far, auto a, auto b) { return so_far & (a < b); }
POZZOLAN_INLINE auto and_le(auto so_far, auto a, auto b) { return so_far & (a <= b); }
POZZOLAN_INLINE auto and_within(auto so_far, auto x, auto low, auto high) {
  return and_le(and_le(so_far, low, x), x, high);
}

// Table look-ups work in place, and row by row: on most processors that beats a gather.

/// A piecewise cubic on an even grid, held at its ends.
/// `table` is the grid's start, its cells a unit, their number, the least and greatest value, and then four
/// coefficients a cell.
inline void interpolate(const double* table, double* result, std::size_t rows) {
  for (std::size_t row = 0; row < rows; row += kLanes) {
    const Real<1> place = (Real<1>::load(result + row) - table[0]) * table[1];
    where(place > 0.0, at_most(place, table[2] * (1 - 0x1p-52)), 0.0).store(result + row);
  }
  for (std::size_t row = 0; row < rows; ++row) {
    const auto cell = static_cast<std::int64_t>(result[row]);
    const double t = result[row] - static_cast<double>(cell), *c = table + 5 + 4 * cell;
    result[row] = c[0] + t * (c[1] + t * (c[2] + t * c[3]));
  }
  for (std::size_t row = 0; row < rows; row += kLanes) {
    clamp(Real<1>::load(result + row), table[3], table[4]).store(result + row);
  }
}

/// The first value whose cumulative probability reaches p. `table` is a count G; G + 1 guides, each the
/// place to start from for a p of at least guide / G; and then pairs of probability and value, ending at 1.
inline void look_up(const double* table, double* result, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    const double p = result[row], share = p > 0 ? (p < 1 ? p : 1) : 0;
    const double* pair =
        table + static_cast<std::int64_t>(table[1 + static_cast<std::int64_t>(share * table[0])]);
    while (pair[0] < share) pair += 2;
    result[row] = pair[1];
  }
}

}  // namespace pozzolan::POZZOLAN_ISA
