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
