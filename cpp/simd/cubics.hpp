// Piecewise cubics. Loading each lane's four coefficients whole and transposing them beats four gathers.
//
// These functions take many rows at once. Their argument `x` is anything with `at<N>(row)`, such as a Slot.
// `rows` is a multiple of kLanes, and `result` may be the argument's own memory.
#pragma once

#include "simd/floats.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// Each lane's cubic in `t`, whose coefficients, from the constant up, start at `table + starts[lane]`.
POZZOLAN_INLINE Real<1> cubic(const double* table, const std::uint64_t* starts, Real<1> t) {
  const auto of = [&](int lane) { return table + starts[lane]; };
  Real<1> c[4];
#if defined(__AVX512F__)
  const auto both = [&](int lane) {
    return _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(of(lane))),
                              _mm256_loadu_pd(of(lane + 2)), 1);
  };
  const __m512d a = both(0), b = both(1), d = both(4), e = both(5);
  const __m512d halves[2][2] = {{_mm512_unpacklo_pd(a, b), _mm512_unpacklo_pd(d, e)},
                                {_mm512_unpackhi_pd(a, b), _mm512_unpackhi_pd(d, e)}};
  POZZOLAN_UNROLL for (int k = 0; k < 2; ++k) {
    c[k].v[0] = _mm512_shuffle_f64x2(halves[k][0], halves[k][1], 0x88);
    c[k + 2].v[0] = _mm512_shuffle_f64x2(halves[k][0], halves[k][1], 0xdd);
  }
#elif defined(__AVX2__)
  POZZOLAN_UNROLL for (int k = 0; k < 4; k += 2) {
    const __m256d a = _mm256_loadu2_m128d(of(2) + k, of(0) + k),
                  b = _mm256_loadu2_m128d(of(3) + k, of(1) + k);
    c[k].v[0] = _mm256_unpacklo_pd(a, b), c[k + 1].v[0] = _mm256_unpackhi_pd(a, b);
  }
#else
  POZZOLAN_UNROLL for (int k = 0; k < 4; ++k) c[k].v[0] = Batch(of(0)[k], of(1)[k]);
#endif
  return fma(fma(fma(c[3], t, c[2]), t, c[1]), t, c[0]);
}

/// Where a cubic starts in its table, as an integer's bits, and the argument to give it.
struct Piece {
  Real<1> start, t;
};

/// Writes `finish(x, y)` for each row, where y is the value of the Piece that `locate(x)` gives.
POZZOLAN_INLINE void piecewise_cubic(double* result, std::size_t rows, auto x, const double* table,
                                     auto locate, auto finish) {
  // A lane is slow to read back just after its vector was stored. So a whole strip is located first.
  constexpr std::size_t kStrip = 128;
  alignas(64) std::uint64_t starts[kStrip];
  for (std::size_t first = 0; first < rows; first += kStrip) {
    const std::size_t count = rows - first < kStrip ? rows - first : kStrip;
    _Pragma("GCC unroll 4") for (std::size_t i = 0; i < count; i += kLanes)
        locate(x.template at<1>(first + i))
            .start.bits(0)
            .store_aligned(starts + i);
    _Pragma("GCC unroll 2") for (std::size_t i = 0; i < count; i += kLanes) {
      const Real<1> at = x.template at<1>(first + i);
      finish(at, cubic(table, starts + i, locate(at).t)).store(result + first + i);
    }
  }
}

/// A piecewise cubic on an even grid, held at its ends. `table` is the grid's start, its cells a unit, their
/// number, the least and the greatest value, and then four coefficients a cell.
[[gnu::noinline]] void interpolate(double* result, std::size_t rows, auto x, const double* table) {
  const double start = table[0], per_unit = table[1], last = table[2] - 0.5, low = table[3], high = table[4];
  const auto locate = [=](Real<1> at) {
    const Real<1> free = (at - start) * per_unit, place = where(free > 0.5, at_most(free, last), 0.5);
    const Real<1> cell = (place - 0.5) + 0x1p52;  // rounded, into the low bits
    return Piece{shift_left(cell ^ 0x1p52, 2), clamp(free - (cell - 0x1p52), 0.0, 1.0)};
  };
  piecewise_cubic(result, rows, x, table + 5, locate,
                  [=](Real<1>, Real<1> y) { return clamp(y, low, high); });
}

}  // namespace pozzolan::POZZOLAN_ISA
