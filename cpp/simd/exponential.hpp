// Exponentials, logarithms, powers and the cube root, with C's special cases.
// docs/formulas.md states their errors, and tests/engine/test_math.py holds them to that.
#pragma once

#include <numbers>

#include "simd/coefficients.hpp"
#include "simd/rounding.hpp"

namespace pozzolan::POZZOLAN_ISA {

// The high parts are short, so their products with a binary exponent, even one in 256ths, are exact.
inline constexpr double kLn2High = 0x1.62e42fef8p-1, kLn2Low = 0x1.1cf79abc9e3b4p-36;
inline constexpr double kLog10Of2High = 0x1.34413509f6p-2, kLog10Of2Low = 0x1.9fef311f12b36p-42;

/// (e^x − 1) / 2^Halvings, which overflows only if the result does. A zero has no sign here.
template <int Halvings, int N>
POZZOLAN_INLINE Real<N> halved_expm1(Real<N> x) {
  x = clamp(x, -50.0, 750.0);
  const Real<N> k = round_product(x, std::numbers::log2e);
  const Real<N> r = fnma(k, kLn2Low, fnma(k, kLn2High, x));
  return scale(fma(polynomial(r, coefficients::kExpm1), r * r, r) + (1.0 - scale(Real<N>(1.0), -k)),
               Halvings ? k - Halvings : k);
}

template <int N>
POZZOLAN_INLINE Real<N> expm1(Real<N> x) {
  return halved_expm1<0>(x) | sign_bit(x);
}

/// The log of split(x).mantissa.
template <int N>
POZZOLAN_INLINE Real<N> log_of_mantissa(Real<N> mantissa) {
  const Real<N> f = mantissa - 1.0, s = f / (mantissa + 1.0), z = s * s;
  return fma(s, fms(z, polynomial(z, coefficients::kLog), f), f);  // 2s = f − s·f
}

template <int N>
POZZOLAN_INLINE Real<N> log(Real<N> x) {
  const auto [mantissa, e] = split(x);
  return where(x < 0.0, kNaN, fma(e, kLn2High, fma(e, kLn2Low, log_of_mantissa(mantissa))));
}

template <int N>
POZZOLAN_INLINE Real<N> log10(Real<N> x) {
  const auto [mantissa, e] = split(x);
  const Real<N> small = fma(log_of_mantissa(mantissa), std::numbers::log10e, e * kLog10Of2Low);
  return where(x < 0.0, kNaN, fma(e, kLog10Of2High, small));
}

template <int N>
POZZOLAN_INLINE Real<N> log2(Real<N> x) {
  const auto [mantissa, e] = split(x);
  return where(x < 0.0, kNaN, fma(log_of_mantissa(mantissa), std::numbers::log2e, e));
}

/// The log of the rounded sum 1 + x, corrected to first order for what the rounding lost.
template <int N>
POZZOLAN_INLINE Real<N> log1p(Real<N> x) {
  const Real<N> sum = 1.0 + x, lost = (x - (sum - 1.0)) / sum;
  return (log(sum) + (lost & (lost == lost))) | sign_bit(x);
}

// exp, and the three parts of a fractional power, which formula/powers.py puts together:
// - log2_head(x) is near log2 x, and a multiple of 2^-14. It is NaN for a finite x below 0.
// - log_tail(x) is the rest of log x, as a natural logarithm.
// - exp2_sum(exact, small) is 2^(exact + small), where `exact` may be large but carries no rounding error.
// exp_scaled(x, high, low) is e^(x·(high + low)), so close that a result which a double can hold is exact.
#if defined(__AVX512F__)

// One instruction reads a table of 16 numbers, so an octave is cut into cells and the polynomials are short.

/// The entry that the low four bits of `cell` number.
template <int N>
POZZOLAN_INLINE Real<N> entry(const double (&table)[16], Real<N> cell) {
  POZZOLAN_EACH(Real<N>,
                _mm512_permutex2var_pd(_mm512_loadu_pd(table), cell.bits(i), _mm512_loadu_pd(table + 8)));
}

/// Adding this rounds to sixteenths.
inline constexpr double kCellRounder = kRounder / 16;
inline constexpr auto &kExpSlope = coefficients::kCellExp, &kExp2Slope = coefficients::kCellExp2;

/// 2^k · (1 + r · slope(r)), given k + kCellRounder too. Here scale() rounds k down by itself.
template <int N>
POZZOLAN_INLINE Real<N> from_cell(Real<N> rounded, Real<N> k, Real<N> r, const auto& slope) {
  const Real<N> power = entry(coefficients::kCellPowers, rounded);
  return scale(fma(power * r, polynomial(r, slope), power), k);
}

template <int N>
POZZOLAN_INLINE Real<N> exp_scaled(Real<N> x, Real<N> high, Real<N> low) {
  Long<N> product = long_product(x, high);
  const Real<N> y = clamp(product.high, -750.0, 750.0), k = round_product(y, std::numbers::log2e);
  const Real<N> head = fnma(k, kLn2High, y),
                tail = fnma(k, kLn2Low, fma(x, low, product.low) & (y == product.high));
  const Real<N> r = head + tail;
  Long<N> linear = long_sum(Real<N>(1.0), head);
  return scale(linear.high + fma(polynomial(r, coefficients::kExpm1), r * r, linear.low + tail), k);
}

/// The mantissa of |x|, from 1 to 2, and its nearest fifteenth.
template <int N>
struct LogCell {
  Real<N> mantissa, cell;

  POZZOLAN_INLINE explicit LogCell(Real<N> x) {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) {
      mantissa.v[i] = _mm512_maskz_getmant_pd(0xff, x.v[i], _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
    }
    cell = fma(mantissa, 15.0, kRounder + 1);
  }
};

template <int N>
POZZOLAN_INLINE Real<N> log2_head(Real<N> x) {
  const Real<N> in_octave = entry(coefficients::kCellLogs, LogCell<N>(x).cell);
  // A digit for each class of x. That of the finite negative numbers asks for NaN.
  const __m512i fixes = _mm512_set1_epi64(0x03000000);
  POZZOLAN_EACH(Real<N>, _mm512_fixupimm_pd(_mm512_maskz_getexp_pd(0xff, x.v[i]) + in_octave.v[i].data,
                                            x.v[i], fixes, 0));
}

template <int N>
POZZOLAN_INLINE Real<N> log_tail(Real<N> x) {
  const auto [mantissa, cell] = LogCell<N>(x);
  const Real<N> r = fms(mantissa, entry(coefficients::kCellInverses, cell), 1.0);
  return polynomial(r, coefficients::kCellLog) * r;
}

#else

// Here tables are read from memory, a lane at a time. So they may as well be long: an octave has 256 cells.

/// The entry that the low byte of `cell` numbers. On many processors the gather instruction is slower.
POZZOLAN_INLINE Batch entry(const double (&table)[256], Bits cell) {
#if defined(__AVX2__)
  const __m128i low = _mm256_castsi256_si128(cell), high = _mm256_extracti128_si256(cell, 1);
  return {table[_mm_cvtsi128_si32(low) & 255], table[_mm_extract_epi8(low, 8)],
          table[_mm_cvtsi128_si32(high) & 255], table[_mm_extract_epi8(high, 8)]};
#else
  return {table[cell.get(0) & 255], table[cell.get(1) & 255]};
#endif
}

template <int N>
POZZOLAN_INLINE Real<N> entry(const double (&table)[256], Real<N> cell) {
  POZZOLAN_EACH(Real<N>, entry(table, cell.bits(i)));
}

/// Adding this rounds to 256ths. The low bits of the sum then read as a double's exponent and first 8 digits.
inline constexpr double kCellRounder = kRounder / 256;
inline constexpr int kBitsInCell = 44;
inline constexpr auto &kExpSlope = coefficients::kFineExp, &kExp2Slope = coefficients::kFineExp2;

/// The digits of a normal x, from 1 up to 2. Any other x gives a number there too.
template <int N>
POZZOLAN_INLINE Real<N> significand(Real<N> x) {
  return (x & Real<N>(kFractionBits)) | 1.0;
}

/// Whether a number that was rounded so is from −512 up to 512 in every lane.
template <int N>
POZZOLAN_INLINE bool all_cells_moderate(Real<N> rounded) {
  return !any_bits(subtract_bits(rounded, kCellRounder - 512), ~0ull << 18);
}

/// `times(2^k)`, given k + kCellRounder too. For a huge k, `times` means nothing, and k decides.
template <int N>
POZZOLAN_INLINE Real<N> times_power(Real<N> rounded, Real<N> k, auto times) {
  // The bits of k make a line from one power of 2 to the next, and those of the entry bend it to the curve.
  const Real<N> power = add_bits(entry(coefficients::kFinePowers, rounded), shift_left(rounded, kBitsInCell));
  if (all_cells_moderate(rounded)) [[likely]]
    return times(power);
  // Scaling 0 is quick, where an underflow takes many processors a hundred cycles.
  return scale(where(abs(k) > 1100.0, at_least(k, 0.0), times(significand(power))), floor(k));
}

/// 2^k · (1 + r · slope(r)).
template <int N>
POZZOLAN_INLINE Real<N> from_cell(Real<N> rounded, Real<N> k, Real<N> r, const auto& slope) {
  const auto times = [&](Real<N> a)
                         __attribute__((always_inline)) { return fma(a * r, polynomial(r, slope), a); };
  return times_power(rounded, k, times);
}

template <int N>
POZZOLAN_INLINE Real<N> exp_scaled(Real<N> x, Real<N> high, Real<N> low) {
  Long<N> y = long_product(x, high);
  const Real<N> rounded = fma(y.high, std::numbers::log2e, kCellRounder), k = rounded - kCellRounder;
  const Real<N> r = fnma(k, kLn2High, y.high) + fnma(k, kLn2Low, fma(x, low, y.low));
  const Real<N> gain = fma(r, polynomial(r, kExpSlope), entry(coefficients::kFinePowerErrors, rounded));
  return times_power(rounded, k, [&](Real<N> a) __attribute__((always_inline)) { return fma(a, gain, a); });
}

/// The nearest 2^e · (1 + j/256) to a positive, normal x; and e + j/256 + kCellRounder.
template <int N>
struct LogCell {
  Real<N> centre, rounded;

  POZZOLAN_INLINE explicit LogCell(Real<N> x) {
    x = add_bits(x, from_bits(1ull << (kBitsInCell - 1)));
    centre = x & Real<N>(from_bits(~0ull << kBitsInCell));
    rounded = add_bits(shift_right(x, kBitsInCell), kCellRounder - 1023);
  }
};

template <int N>
POZZOLAN_INLINE Real<N> log2_head(Real<N> x) {
  if (const Real<N> rounded = LogCell<N>(x).rounded; all_cells_moderate(rounded)) [[likely]]
    return rounded - kCellRounder;
  const Mask<N> tiny = x < 0x1p-1022;
  const Real<N> head =
      LogCell<N>(x * where(tiny, 0x1p54, 1.0)).rounded - where(tiny, kCellRounder + 54, kCellRounder);
  const Real<N> special = where(x == 0.0, -kInfinity, where(abs(x) == kInfinity, kInfinity, kNaN));
  return where((x > 0.0) & (x < kInfinity), head, special);
}

template <int N>
POZZOLAN_INLINE Real<N> log_tail(Real<N> x) {
  LogCell<N> cell(x);
  if (!all_cells_moderate(cell.rounded)) [[unlikely]] {
    x = significand(x * where(x < 0x1p-1022, 0x1p54, 1.0));
    cell = LogCell<N>(x);
  }
  const Real<N> s = (x - cell.centre) / (x + cell.centre);
  return fma(s, polynomial(s * s, coefficients::kFineLog), entry(coefficients::kFineLogs, cell.rounded));
}

#endif

template <int N>
POZZOLAN_INLINE Real<N> exp(Real<N> x) {
  const Real<N> rounded = fma(x, std::numbers::log2e, kCellRounder), k = rounded - kCellRounder;
  Real<N> r = fnma(k, kLn2Low, fnma(k, kLn2High, x));
#if defined(__AVX512F__)
  // The r of a huge x means nothing. Without the top bit of its exponent it is below 2, and k decides.
  r = r & Real<N>(from_bits(~(1ull << 62)));
#endif
  return from_cell(rounded, k, r, kExpSlope);
}

template <int N>
POZZOLAN_INLINE Real<N> exp2_sum(Real<N> exact, Real<N> small) {
  const Real<N> rounded = exact + small + kCellRounder, k = rounded - kCellRounder;
  return from_cell(rounded, k, (exact - k) + small, kExp2Slope);
}

/// pow(x, 0.5), which differs from the square root at −0 and −∞.
template <int N>
POZZOLAN_INLINE Real<N> half_power(Real<N> x) {
  return where(x == -kInfinity, kInfinity, abs(sqrt(x)));
}

/// log |x| to about 64 bits.
template <int N>
POZZOLAN_INLINE Long<N> long_log(Real<N> x) {
  const auto [mantissa, e] = split(x);
  const Real<N> f = mantissa - 1.0, inverse = 1.0 / (mantissa + 1.0), s = f * inverse;
  Long<N> sf = long_product(s, f);
  const Real<N> s_low = (((f - (s + s)) - sf.high) - sf.low) * inverse;
  Long<N> z = long_product(s, s), cube = long_product(z.high, s);
  Long<N> cubic = long_product(cube.high, Real<N>(2.0 / 3));
  Real<N> rest = fma(z.high, polynomial(z.high, coefficients::kLongLog), 0x1p-53 / 3) * cube.high;
  rest = fma(fma(z.low, s, cube.low), 2.0 / 3, cubic.low) + rest;
  rest = fma(s_low + s_low, fma(z.high, z.high, z.high) + 1.0, fma(e, kLn2Low, rest));
  Long<N> series = long_sum(s + s, cubic.high), whole = long_sum(e * kLn2High, series.high);
  Long<N> sum = long_sum(whole.high, whole.low + series.low + rest);
  return {where(abs(e) == kInfinity, e, sum.high), sum.low};
}

template <int N>
POZZOLAN_INLINE Real<N> pow(Real<N> x, Real<N> y) {
  Long<N> log = long_log(x);
  const Real<N> bounded = clamp(y, -0x1p100, 0x1p100);  // so that 1 to an infinite power is 1
  Real<N> result = exp_scaled(bounded, log.high, log.low);
  if (any((sign_bit(x) | 1.0) < 0.0)) {
    const auto is_whole = [](Real<N> a) { return (a >= 0x1p52) | ((a + 0x1p52) - 0x1p52 == a); };
    const Mask<N> whole = is_whole(abs(y)), odd = whole & ~is_whole(abs(y) * 0.5);
    result = where(~whole & (x < 0.0) & (x > -kInfinity), kNaN, result | (sign_bit(x) & odd));
  }
  return where((x == 1.0) | (y == 0.0), 1.0, result);
}

/// cbrt() for 0, or for a number whose size is within 2^±900.
template <int N>
POZZOLAN_INLINE Real<N> moderate_cbrt(Real<N> x) {
  // The bits of a double, as an integer, are nearly its logarithm. So a third of them give |x|^(−1/3)
  // to 3.5%.
  constexpr double kOffset = 0x1p52 * 4 / 3 + 0x553ef0ff00000;
  const Real<N> guess = shift_left(fma(shift_right(abs(x), 12) | 0x1p52, -1.0 / 3, kOffset), 12);
  const Real<N> square = guess * guess, near_one = abs(x) * guess * square;
  const Real<N> inverse = square * polynomial(near_one, coefficients::kInverseCbrtSquared),
                root = x * inverse;
  return fnma(fms(root * root, root, x), inverse * (1.0 / 3), root);  // Newton's step
}

template <int N>
POZZOLAN_INLINE Real<N> cbrt(Real<N> x) {
  if (all_moderate(abs(x))) [[likely]]
    return moderate_cbrt(x);
  const Mask<N> tiny = abs(x) < 0x1p-511, huge = abs(x) >= 0x1p513;
  const Real<N> root = moderate_cbrt(x * where(tiny, 0x1p600, where(huge, 0x1p-600, 1.0)));
  return where(abs(x) == kInfinity, x, root * where(tiny, 0x1p-200, where(huge, 0x1p200, 1.0)));
}

template <int N>
POZZOLAN_INLINE Real<N> hypot(Real<N> x, Real<N> y) {
  // A power of two keeps the squares from overflow and underflow.
  const Real<N> size = abs(x) + abs(y);
  const Mask<N> huge = size > 0x1p500, tiny = size < 0x1p-500;
  const Real<N> factor = where(huge, 0x1p-600, where(tiny, 0x1p600, 1.0)), a = x * factor, b = y * factor;
  const Real<N> length = sqrt(fma(a, a, b * b)) * where(huge, 0x1p600, where(tiny, 0x1p-600, 1.0));
  return where((abs(x) == kInfinity) | (abs(y) == kInfinity), kInfinity, length);
}

}  // namespace pozzolan::POZZOLAN_ISA
