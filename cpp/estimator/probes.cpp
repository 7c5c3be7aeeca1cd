#include "estimator/probes.hpp"

#include <cmath>
#include <numeric>

namespace pozzolan {
namespace {

/// A probe that strays less than this from the lines shows no other way to a tail within 6 sd.
constexpr double kMostStray = 3;
/// If an exponent changes less than this between the medians and the inner probes, its peak is wide.
constexpr double kSharpChange = 30;

}  // namespace

Probes::Probes(Evaluator& evaluator)
    : evaluator_(evaluator),
      integrand_(evaluator.integrand()),
      axis_probes_(1 + kProbesAnAxis * integrand_.dimensions),
      probes_(axis_probes_ + kCorners),
      scores_(integrand_.dimensions, Evaluator::kStrip * kGroup),
      probed_(integrand_.probe.outputs(), probes_ * kGroup),
      axes_(integrand_.results() * integrand_.dimensions),
      surveys_(integrand_.results()) {}

void Probes::place(std::size_t first, std::size_t count) {
  placed_ = first;
  for (int k = 0; k < integrand_.dimensions; ++k) std::fill_n(scores_[k], count * kGroup, 0.0);
  for (std::size_t i = std::max<std::size_t>(first, 1); i < std::min(first + count, axis_probes_); ++i) {
    std::fill_n(scores_[(i - 1) / kProbesAnAxis] + (i - first) * kGroup, kGroup,
                kProbeScores[(i - 1) % kProbesAnAxis]);
  }
  for (std::size_t i = std::max(first, axis_probes_); i < first + count; ++i) {
    for (int k = 0; k < integrand_.dimensions; ++k)
      std::fill_n(scores_[k] + (i - first) * kGroup, kGroup, kProbeScores[corner_probe(i - axis_probes_, k)]);
  }
}

void Probes::run() {
  const int dimensions = integrand_.dimensions, results = integrand_.results();
  const int switches = std::ssize(integrand_.switches);
  for (std::size_t first = 0; first < probes_; first += Evaluator::kStrip) {
    const std::size_t count = std::min(Evaluator::kStrip, probes_ - first);
    if (placed_ != first) place(first, count);
    evaluator_.run_strip(integrand_.probe, scores_, 0, count, probed_, first);
  }
  for (int j = 0; j < results; ++j)
    POZZOLAN_ACTIVE(survey)(probed_[j], dimensions, &axes_[j * dimensions], surveys_[j]);
  POZZOLAN_ACTIVE(nearest_zero)(probed_.data() + results, switches, dimensions, to_switch_);
  POZZOLAN_ACTIVE(nearest_zero)(probed_.data() + results + switches, margins() - switches, dimensions,
                                to_limit_);
}

std::vector<double> Probes::axis(std::size_t lane) const {
  std::vector<double> axis(integrand_.dimensions);
  for (int k = 0; k < integrand_.dimensions; ++k) axis[k] = axes_[k].of[lane];
  return axis;
}

double Probes::beyond_switches(std::size_t lane) const {
  if (to_switch(lane) > 10) return 0;
  return static_cast<double>(integrand_.switches.size()) * 0.5 * std::erfc(to_switch(lane) / std::sqrt(2.0));
}

bool Probes::follows(std::size_t lane, const std::function<double(double)>& position_of) const {
  for (std::size_t i = 1; i < axis_probes_; ++i) {
    const double score = kProbeScores[(i - 1) % kProbesAnAxis];
    const double along = score * axes_[(i - 1) / kProbesAnAxis].of[lane];
    if (!(std::abs(position_of(probed_[0][i * kGroup + lane]) - along) < kMostStray)) return false;
  }
  return true;
}

std::vector<NearSwitch> Probes::near_switches(std::size_t lane) const {
  std::vector<NearSwitch> found;
  for (int number = 0; number < margins(); ++number) {
    const bool is_limit = number >= std::ssize(integrand_.switches);
    const double reach = is_limit ? kLimitReach : kSwitchReach + 1;
    if ((is_limit ? to_limit_ : to_switch_).of[lane] >= reach) continue;
    const double *const values = margin(number) + lane, origin = values[0] == 0 ? 1e-100 : values[0];
    // The share of the margin that a unit of each score takes away, at the steepest probe.
    std::vector<double> falls(integrand_.dimensions);
    for (std::size_t i = 1; i < axis_probes_; ++i) {
      const double score = kProbeScores[(i - 1) % kProbesAnAxis],
                   lost = (values[0] - values[i * kGroup]) / origin;
      double& fall = falls[(i - 1) / kProbesAnAxis];
      if (lost > std::abs(fall * score) && lost < INFINITY) fall = lost / score;
    }
    const double steepness = std::inner_product(falls.begin(), falls.end(), falls.begin(), 0.0);
    if (!(steepness * reach * reach > 1 && steepness < INFINITY)) continue;
    for (double& fall : falls) fall /= steepness;
    found.push_back({number, std::move(falls), 1 / std::sqrt(steepness), is_limit});
  }
  std::ranges::sort(found, {}, [](const NearSwitch& each) { return std::pair(each.distance, each.number); });
  return found;
}

std::vector<int> Probes::sharp_switches(std::size_t lane) const {
  std::vector<int> found;
  if (to_switch(lane) > kSwitchReach) return found;
  for (int number = 0; number < std::ssize(integrand_.switches); ++number) {
    const double* const values = margin(number);
    bool is_sharp = integrand_.switches[number] != Switch::peak;
    for (std::size_t i = 1; i < probes_ && !is_sharp; ++i) {
      const bool is_inner = i >= axis_probes_ || (i - 1) % kProbesAnAxis < 2;
      is_sharp = is_inner && !(std::abs(values[i * kGroup + lane] - values[lane]) < kSharpChange);
    }
    if (!is_sharp) continue;
    Lanes distance;
    POZZOLAN_ACTIVE(nearest_zero)(&values, 1, integrand_.dimensions, distance);
    if (distance.of[lane] <= kSwitchReach) found.push_back(number);
  }
  return found;
}

}  // namespace pozzolan
