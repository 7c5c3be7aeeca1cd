// The statistics of a column of tests, in which NaN stands for an empty cell.
#pragma once

#include <span>

namespace pozzolan::fitting {

/// With a `count` of 0, the rest means nothing.
struct Statistics {
  std::size_t count;
  double low, high, mean, median;
  /// The sums of the powers of the deviations from the mean, measured in `high` - `low`.
  double second, third, fourth;
};

Statistics statistics_of(std::span<const double> cells);

}  // namespace pozzolan::fitting
