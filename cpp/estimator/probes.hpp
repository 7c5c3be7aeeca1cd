// A first look at eight rows at a time: the direction in which each result rises, and what switches are near.
#pragma once

#include <functional>

#include "estimator/evaluator.hpp"

namespace pozzolan {

/// A switch further off than this many standard deviations cannot matter to the default accuracy.
inline constexpr double kSwitchReach = 6;

/// A switch, and its likeliest point as the probes show it.
struct NearSwitch {
  int number;
  std::vector<double> point;
  double distance;
  /// A limit of validity changes only the share of valid draws.
  bool is_limit;
};

class Probes {
 public:
  explicit Probes(Evaluator& evaluator);

  /// Probes the rows that the evaluator was given by `set_rows`.
  void run();

  /// A result's centre at the medians.
  const double* medians(int result) const { return probed_[result]; }
  const Survey& survey(int result = 0) const { return surveys_[result]; }
  /// The unit vector of a result's gradient, in each row.
  const Lanes* axes(int result) const { return &axes_[result * integrand_.dimensions]; }
  /// That of a single result, in one row.
  std::vector<double> axis(std::size_t lane) const;

  /// The distance to a row's nearest switch, in standard deviations.
  double to_switch(std::size_t lane) const { return to_switch_.of[lane]; }
  /// Whether no switch and no limit of validity is within reach of a row.
  bool is_clear(std::size_t lane) const {
    return integrand_.shows_all_switches && to_switch(lane) > kSwitchReach &&
           to_limit_.of[lane] > kLimitReach;
  }
  /// A bound on the probability that lies beyond the switches of a clear row, where anything may happen.
  double beyond_switches(std::size_t lane) const;
  /// Whether each probe's result is found near the probe's own place along the gradient. `position_of` gives
  /// the place where a result is typical.
  bool follows(std::size_t lane, const std::function<double(double)>& position_of) const;
  /// The switches and limits that a row's probes lead to, nearest first.
  std::vector<NearSwitch> near_switches(std::size_t lane) const;
  /// The numbers of the switches within a row's reach at which a thin region could lie.
  std::vector<int> sharp_switches(std::size_t lane) const;

 private:
  /// A limit of validity further off than this is crossed by under 10^-5 of the draws.
  static constexpr double kLimitReach = 4.3;

  void place(std::size_t first, std::size_t count);
  /// The probes of a switch or, after those, of a limit.
  const double* margin(int number) const { return probed_[integrand_.results() + number]; }
  int margins() const { return integrand_.probe.outputs() - integrand_.results(); }

  Evaluator& evaluator_;
  const Integrand& integrand_;
  /// The probes before the corners, and all of them.
  std::size_t axis_probes_, probes_;
  /// The scores of one strip of probes, and the number of its first.
  Columns scores_;
  std::optional<std::size_t> placed_;
  Columns probed_;
  std::vector<Lanes> axes_;
  std::vector<Survey> surveys_;
  Lanes to_switch_{}, to_limit_{};
};

}  // namespace pozzolan
