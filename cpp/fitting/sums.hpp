// Sums over a column of tests, compiled once per instruction set. A column may have any length.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"

namespace pozzolan::fitting {

struct Extent {
  double count, low, high, total;
};

struct PowerSums {
  double first, second, third, fourth;
};

/// Of observed values, predicted ones, and the errors, which are the second less the first.
struct Agreement {
  double observed_mean, predicted_mean, error_mean, absolute_error_mean;
  /// Sums of the squares of the deviations from those means, and of the products of the first two.
  double observed_squares, predicted_squares, error_squares, products;
};

struct ScaledSums {
  double log_sds, squares;
};

}  // namespace pozzolan::fitting

namespace pozzolan {

POZZOLAN_PER_ISA(
    /// This and the next pass over each NaN.
    fitting::Extent extent_of(const double* values, std::size_t length);
    /// Sums the powers of each value's deviation from `centre`, measured in `unit`.
    fitting::PowerSums power_sums(const double* values, std::size_t length, double centre, double unit);
    /// The values must be finite, and at least one.
    fitting::Agreement agreement_of(const double* observed, const double* predicted, std::size_t length);
    /// Takes each residual's sd as the size of its prediction over `crossover`, and at least 1. Sums the
    /// logarithms of those sds, which must be under 1e9, and the squares of the residuals over them.
    fitting::ScaledSums scaled_sums(const double* residuals, const double* predicted, std::size_t length,
                                    double crossover);)

}  // namespace pozzolan
