#include "fitting/sums.hpp"

#include "fitting/rows.hpp"
#include "simd/exponential.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

/// One logarithm serves a product of this many sds, which is too few to overflow.
constexpr std::size_t kFactorsALogarithm = 32;

/// Loads the values from `first` on, with `filler` in the place of any past the column's `length`.
POZZOLAN_INLINE Rows load(const double* column, std::size_t first, std::size_t length, double filler) {
  if (first + Rows::size <= length) return Rows::load(column + first);
  double last[Rows::size];
  for (std::size_t i = 0; i < Rows::size; ++i) last[i] = first + i < length ? column[first + i] : filler;
  return Rows::load(last);
}

}  // namespace

fitting::Extent extent_of(const double* values, std::size_t length) {
  Rows count = 0.0, low = kInfinity, high = -kInfinity, total = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size) {
    const Rows x = load(values, row, length, kNaN);
    count = count + (Rows(1) & (x == x));
    total = total + (x & (x == x));
    low = where(x < low, x, low);
    high = where(x > high, x, high);
  }
  return {sum(count), least(low), -least(-high), sum(total)};
}

fitting::PowerSums power_sums(const double* values, std::size_t length, double centre, double unit) {
  Rows first = 0.0, second = 0.0, third = 0.0, fourth = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size) {
    const Rows x = load(values, row, length, kNaN);
    const Rows deviation = ((x - centre) * (1 / unit)) & (x == x), square = deviation * deviation;
    first = first + deviation;
    second = second + square;
    third = fma(square, deviation, third);
    fourth = fma(square, square, fourth);
  }
  return {sum(first), sum(second), sum(third), sum(fourth)};
}

fitting::Agreement agreement_of(const double* observed, const double* predicted, std::size_t length) {
  // Values are measured from the first, so that equal ones have a spread of exactly 0.
  const double o_first = observed[0], p_first = predicted[0], e_first = p_first - o_first;
  Rows o_total = 0.0, p_total = 0.0, e_total = 0.0, absolute_total = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size) {
    const Rows o = load(observed, row, length, kNaN), p = load(predicted, row, length, kNaN);
    o_total = o_total + ((o - o_first) & (o == o));
    p_total = p_total + ((p - p_first) & (o == o));
    e_total = e_total + ((p - o - e_first) & (o == o));
    absolute_total = absolute_total + (abs(p - o) & (o == o));
  }
  const auto count = static_cast<double>(length);
  const double o_shift = sum(o_total) / count, p_shift = sum(p_total) / count, e_shift = sum(e_total) / count;
  Rows o_squares = 0.0, p_squares = 0.0, e_squares = 0.0, products = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size) {
    const Rows o = load(observed, row, length, kNaN), p = load(predicted, row, length, kNaN);
    const Rows o_left = (o - o_first - o_shift) & (o == o), p_left = (p - p_first - p_shift) & (o == o);
    const Rows e_left = (p - o - e_first - e_shift) & (o == o);
    o_squares = fma(o_left, o_left, o_squares);
    p_squares = fma(p_left, p_left, p_squares);
    e_squares = fma(e_left, e_left, e_squares);
    products = fma(o_left, p_left, products);
  }
  return {o_first + o_shift, p_first + p_shift, e_first + e_shift, sum(absolute_total) / count,
          sum(o_squares),    sum(p_squares),    sum(e_squares),    sum(products)};
}

fitting::ScaledSums scaled_sums(const double* residuals, const double* predicted, std::size_t length,
                                double crossover) {
  Rows log_sds = 0.0, squares = 0.0, product = 1.0;
  for (std::size_t row = 0, factors = 1; row < length; row += Rows::size, ++factors) {
    const Rows sds = at_least(abs(load(predicted, row, length, 0)) * (1 / crossover), 1.0);
    const Rows scores = load(residuals, row, length, 0) / sds;
    squares = fma(scores, scores, squares);
    product = product * sds;
    if (factors % kFactorsALogarithm == 0) {
      log_sds = log_sds + log(product);
      product = 1.0;
    }
  }
  return {sum(log_sds + log(product)), sum(squares)};
}

}  // namespace pozzolan::POZZOLAN_ISA
