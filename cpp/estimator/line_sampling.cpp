#include "estimator/line_sampling.hpp"

#include "estimator/valleys.hpp"

namespace pozzolan {
namespace {

constexpr std::size_t kFirstLines = 64;
/// The nodes of a line reach no further than this probability.
constexpr double kLeastLevel = 5e-8;

}  // namespace

std::optional<Round> sample_lines(const Row& row, Sample& sample) {
  const std::vector<double>& levels = row.goal.levels;
  if (row.fields[kScale] > 0 || !row.probes.is_clear(row.lane) || !(row.steepness() > 0)) return std::nullopt;
  if (!levels.empty() && std::min(levels.front(), 1 - levels.back()) < kLeastLevel) return std::nullopt;
  // A valley may run beside the lines, but not unless the probes stray from a plane by more than its slope.
  if (row.bend() > 2 * row.steepness() && !find_valleys(row, sample.evaluator()).empty()) return std::nullopt;
  // Lines spread wider than the draws make the integrand vanish at the ends, which Sobol points reward.
  const double spread = 1 + 1.0 / std::max(row.integrand.dimensions - 1, 1);
  const Component lines(row.probes.axis(row.lane), 0, 1, spread, 1);
  const auto position_of = [&](double result) { return sample.position_of(result); };
  double before = INFINITY;
  for (std::size_t count = kFirstLines; count * Lines::kNodes <= kLargestSample;) {
    bool suits = true;
    const auto draw = [&](const double* fields) {
      return suits = suits && sample.draw_lines(fields, lines, count) &&
                     row.probes.follows(row.lane, position_of);
    };
    Round round = run_round(row, sample, draw, nullptr);
    if (!suits) break;
    round.estimates[kProbability].error += row.probes.beyond_switches(row.lane);
    const double shortfall = round.shortfall(row);
    if (shortfall <= 1 || 2 * sample.size() > row.goal.most_draws) return round;
    // More lines cannot mend a polynomial that does not fit.
    if (shortfall > 0.9 * before && count > 8 * kFirstLines) break;
    before = shortfall;
    count *= growth(shortfall);
  }
  return std::nullopt;
}

}  // namespace pozzolan
