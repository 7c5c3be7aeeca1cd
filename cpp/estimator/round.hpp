// One sample's estimates of a row that the first pass has left, and the test of whether they will do.
#pragma once

#include <map>

#include "estimator/probes.hpp"
#include "estimator/search.hpp"

namespace pozzolan {

/// Stray draws are ignored if they are rarer than this, and undefined draws count as failures.
inline constexpr double kNegligibleShare = 1e-5;

/// The row in `lane` of `probes`, with the `fields` of all its variants.
struct Row {
  const Integrand& integrand;
  const Goal& goal;
  const Probes& probes;
  std::size_t lane;
  const double* fields;

  const double* variant(int number) const { return fields + number * integrand.fields_a_variant(); }
  double steepness() const { return probes.survey().steepness.of[lane]; }
  double bend() const { return probes.survey().bend.of[lane]; }
  bool is_near_jump() const { return integrand.has_jumps && probes.to_switch(lane) < kSwitchReach; }
  /// The row has no figures if its formula is undefined more often than this. A far quantile needs less.
  double most_undefined() const {
    if (goal.levels.empty()) return kNegligibleShare;
    return std::min({kNegligibleShare, 0.1 * goal.levels.front(), 0.1 * (1 - goal.levels.back())});
  }
  /// The result's scale. An sd that was not wanted may not exist, and then a sample's is far too large. So is
  /// one that rests on a few draws.
  double spread(Estimate std) const {
    const bool is_sound = fields[kMoments] > 1 && std.error < 0.2 * std.value;
    return is_sound || !(steepness() > 0) ? std.value : std::min(std.value, steepness());
  }
};

struct Round {
  /// The figures, and then their slopes in each input.
  std::vector<Estimate> estimates;
  Estimate valid_share;
  /// The probability that the formula has no value.
  double undefined;
  double draws;
  /// The draws that the row needs, whatever its errors say.
  double least_draws = 0;
  /// By their places among the estimates: the quantiles that are at gaps, and the doubts of slopes at kinks.
  /// More draws would lessen neither.
  std::map<std::size_t, Gap> gaps{};
  std::map<std::size_t, double> doubts{};

  /// The estimates with those errors too. A quantile at a gap is its lower end.
  std::vector<Estimate> stated_estimates() const;
  /// The largest ratio of a standard error to its tolerance.
  double shortfall(const Row& row) const;
};

/// Fills a sample for the variant with these fields. False if the sample cannot be used.
using DrawSample = std::function<bool(const double* fields)>;

/// Estimates every figure and slope from the same draws. If the row's own sample cannot be used, the round is
/// wholly undefined. `leads`, if given, collects the draws that the sample's mixture covers too thinly.
Round run_round(const Row& row, Sample& sample, const DrawSample& draw, Leads* leads);
/// The mean of independent rounds of one size.
Round average(std::span<const Round> rounds);
/// By what power of two to multiply the draws, to make up a shortfall.
std::size_t growth(double shortfall);

}  // namespace pozzolan
