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
    /// Takes each residual's sd as the size of its prediction over `crossover`, and at least 1. Sums the
    /// logarithms of those sds, which must be under 1e9, and the squares of the residuals over them.
    fitting::ScaledSums scaled_sums(const double* residuals, const double* predicted, std::size_t length,
                                    double crossover);)

}  // namespace pozzolan
