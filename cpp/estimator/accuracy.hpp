// The accuracy that every figure of every row is estimated to.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "summary/estimate.hpp"

namespace pozzolan {

/// No estimate looks for a region less likely than about this. It is the least error of a probability that is
/// itself about as small, or as near to 1.
inline constexpr double kUnseenProbability = 1e-10;

struct Goal {
  std::uint64_t seed;
  /// The quantiles' probabilities in rising order, and for each result the quantiles of its error's score.
  std::vector<double> levels, error_quantiles;
  /// If above 0, each standard error must also be within this share of its figure.
  double rtol;
  std::uint64_t most_draws;

  std::size_t figures() const { return kQuantiles + levels.size(); }
  /// A smaller probability needs only the absolute error that this one does.
  double least_probability() const { return rtol > 0 ? 1e-8 : 1e-6; }

  /// An error within this share of any figure, or of a probability's rarer side, is within its tolerance.
  double least_share() const { return rtol > 0 ? std::min(rtol, 0.001) : 0.001; }

  /// The largest standard error allowed for `figure`, in a result whose standard deviation is `spread`.
  double tolerance(std::size_t figure, Estimate estimate, double spread) const {
    const double size = std::abs(estimate.value), share = rtol > 0 ? rtol : INFINITY;
    if (figure == kStd) return std::min(0.005, share) * size;
    if (figure == kProbability) {
      const double rarer = std::min(size, 1 - size);
      if (rarer == 0) return least_probability() / 2;
      return std::min(std::min(0.02, share) * std::max(rarer, least_probability()), 0.001);
    }
    const double usual = size < spread ? 0.005 * spread : 0.001 * size;
    if (rtol == 0) return usual;
    // No number of draws gives a share of a figure that is 0.
    return std::min(usual, rtol * (size <= 3 * estimate.error ? 0.1 * spread : size));
  }

  /// The largest ratio of a standard error to its tolerance. `estimates` has the figures, and then their
  /// slopes in each input that has one of `steps`. Of the mean and the sd, only the first `moments` count.
  double shortfall(std::span<const Estimate> estimates, std::span<const double> steps, int moments,
                   double spread) const {
    double worst = 0;
    const auto compare = [&](double error, double allowed) {
      if (!(error <= worst * allowed)) worst = std::isnan(error / allowed) ? INFINITY : error / allowed;
    };
    for (std::size_t k = 0; k < figures(); ++k) {
      if ((k <= kStd && static_cast<int>(k) >= moments) ||
          (k == kProbability && std::isnan(estimates[k].value)))
        continue;
      const double allowed = tolerance(k, estimates[k], spread);
      compare(estimates[k].error, allowed);
      if (k == kProbability && std::min(estimates[k].value, 1 - estimates[k].value) < least_probability())
        continue;
      for (std::size_t j = 0; j < steps.size(); ++j) {
        // A step is a twentieth of the input's sd. A slope may be off by what moves the figure a fifth of its
        // tolerance in one sd.
        const Estimate slope = estimates[(j + 1) * figures() + k];
        if (std::isnan(slope.value)) continue;
        compare(slope.error, std::max(0.01 * std::abs(slope.value), 0.01 * allowed / steps[j]));
      }
    }
    return worst;
  }
};

/// A central difference of one figure. `up` and `down` come from the same draws as `value`.
class Difference {
 public:
  Difference(std::size_t figure, double value, double up, double down, double step)
      : rise_(up - down), bend_(std::abs(up + down - 2 * value)), width_(2 * step) {
    if (figure != kProbability || !(std::min({up, value, down}) > 0 && std::max({up, value, down}) < 1))
      return;
    // In a long tail, the log of the odds is far straighter than the probability. Take whichever is.
    const auto from_value = [&](double p) {
      return value * (1 - value) * (std::log(p / value) + std::log1p((p - value) / (1 - p)));
    };
    const double above = from_value(up), below = from_value(down);
    if (std::abs(above + below) < bend_) rise_ = above - below, bend_ = std::abs(above + below);
  }

  /// `error` is the standard error of `up` less `down`.
  Estimate slope(double error) const {
    return {rise_ / width_, std::hypot(error, kTruncation * rise_) / width_};
  }
  /// How far off the slope may be if the figure has a kink or a jump within the step. It is tiny if there is
  /// none.
  double doubt() const {
    return bend_ > 0 ? std::min(bend_, 4 * bend_ * bend_ / std::abs(rise_)) / width_ : 0;
  }

 private:
  static constexpr double kTruncation = 1e-3;
  double rise_, bend_, width_;
};

}  // namespace pozzolan
