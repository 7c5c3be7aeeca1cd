// Piecewise cubics. Loading each lane's four coefficients whole and transposing them beats four gathers.
#pragma once

#include "simd/floats.hpp"

namespace pozzolan::POZZOLAN_ISA {

/// The cubic in `t` whose coefficients, from the constant up, start at `table + start`. `starts` holds
/// integers, not doubles.
template <int N>
POZZOLAN_INLINE Real<N> cubic(const double* table, Real<N> starts, Real<N> t) {
  std::uint64_t offsets[Real<N>::size];
  POZZOLAN_UNROLL for (int i = 0; i < N; ++i) starts.bits(i).store_unaligned(offsets + i * kLanes);
  asm("" : "+m"(offsets));  // reading the lanes back is cheaper than extracting them
  Real<N> c[4];
  POZZOLAN_UNROLL for (int i = 0; i < N; ++i) {
    const auto of = [&](int lane) { return table + offsets[i * kLanes + lane]; };
#if defined(__AVX512F__)
    const auto both = [&](int lane) {
      return _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(of(lane))),
                                _mm256_loadu_pd(of(lane + 2)), 1);
    };
    const __m512d a = both(0), b = both(1), d = both(4), e = both(5);
    const __m512d halves[2][2] = {{_mm512_unpacklo_pd(a, b), _mm512_unpacklo_pd(d, e)},
                                  {_mm512_unpackhi_pd(a, b), _mm512_unpackhi_pd(d, e)}};
    POZZOLAN_UNROLL for (int k = 0; k < 2; ++k) {
      c[k].v[i] = _mm512_shuffle_f64x2(halves[k][0], halves[k][1], 0x88);
      c[k + 2].v[i] = _mm512_shuffle_f64x2(halves[k][0], halves[k][1], 0xdd);
    }
#elif defined(__AVX2__)
    POZZOLAN_UNROLL for (int k = 0; k < 4; k += 2) {
      const __m256d a = _mm256_loadu2_m128d(of(2) + k, of(0) + k),
                    b = _mm256_loadu2_m128d(of(3) + k, of(1) + k);
      c[k].v[i] = _mm256_unpacklo_pd(a, b), c[k + 1].v[i] = _mm256_unpackhi_pd(a, b);
    }
#else
    POZZOLAN_UNROLL for (int k = 0; k < 4; ++k) c[k].v[i] = Batch(of(0)[k], of(1)[k]);
#endif
  }
  return fma(fma(fma(c[3], t, c[2]), t, c[1]), t, c[0]);
}

/// A piecewise cubic on an even grid, held at its ends. `table` is the grid's start, its cells a unit, their
/// number, the least and the greatest value, and then four coefficients a cell.
template <int N>
POZZOLAN_INLINE Real<N> interpolate(Real<N> x, const double* table) {
  const Real<N> free = (x - table[0]) * table[1],
                place = where(free > 0.5, at_most(free, table[2] - 0.5), 0.5);
  const Real<N> cell = (place - 0.5) + 0x1p52;  // rounded, into the low bits
  return clamp(cubic(table + 5, shift_left(cell ^ 0x1p52, 2), clamp(free - (cell - 0x1p52), 0.0, 1.0)),
               table[3], table[4]);
}

}  // namespace pozzolan::POZZOLAN_ISA
