#pragma once

#include <cmath>
#include <numeric>
#include <optional>

#include "estimator/loops.hpp"
#include "summary/estimate.hpp"

namespace pozzolan {

inline double total(const Lanes& lanes) { return std::accumulate(lanes.of, lanes.of + kGroup, 0.0); }

/// A gap in the results, at either end of which a quantile could lie, as the median of an even number of
/// values does. More draws can only make the share of results below it better known.
struct Gap {
  double low, high;
  /// The standard error of that share, over the error at which the quantile is taken to be at the gap.
  double shortfall;
};

/// An estimate from eight independent replicates, with its error to first order (the delta method).
struct Figure {
  double value = NAN;
  /// Each replicate's part in the error of `value`. They add up to 0.
  Lanes deviations{};
  /// An error that the replicates do not show.
  double bias = 0;
  /// A quantile that has one states no other error.
  std::optional<Gap> gap{};

  /// The standard error that the replicates show.
  double noise() const;
  Estimate estimate() const { return {value, std::hypot(noise(), bias)}; }
  /// Another figure, whose deviations are these times `factor`.
  Figure scaled(double other, double factor, double other_bias) const;
  /// The standard error of the difference from a figure of the same draws.
  double error_from(const Figure& other) const;
};

}  // namespace pozzolan
