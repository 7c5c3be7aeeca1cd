// Every kernel of formula/instructions.py, by its name there. The interpreter, the fused kernels and the
// trainers all call these, so they round alike. Most are the functions of the headers below.
//
// A condition is a Mask in a fused kernel, and a Real of set or clear bits in the interpreter.
#pragma once

#include "simd/normal.hpp"
#include "simd/quantiles.hpp"
#include "simd/rounding.hpp"
#include "simd/special.hpp"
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

POZZOLAN_INLINE auto or_bits(auto a, auto b) { return a | b; }

/// What a kernel keeps of the witnesses of formula/screening.py.
struct Watch {
  Real<1> witnesses = 0.0;

  template <int N>
  POZZOLAN_INLINE Real<N> operator()(Real<N> result, Real<N> witness) {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) witnesses.v[0] = witnesses.v[0] | witness.v[i];
    return result;
  }
  POZZOLAN_INLINE bool has_doubt() const { return any_bits(witnesses, kTopBits); }
};

/// The first value whose cumulative probability reaches p. `table` is a count G; G + 1 guides, each the
/// place to start from for a p of at least guide / G; and then pairs of probability and value, ending at 1.
template <int N>
POZZOLAN_INLINE Real<N> look_up(Real<N> p, const double* table) {
  return lane_by_lane(where(p > 0.0, at_most(p, 1.0), 0.0), [table](double share) {
    const double* pair =
        table + static_cast<std::int64_t>(table[1 + static_cast<std::int64_t>(share * table[0])]);
    while (pair[0] < share) pair += 2;
    return pair[1];
  });
}

}  // namespace pozzolan::POZZOLAN_ISA
