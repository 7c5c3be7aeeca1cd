#include "estimator/first_pass.hpp"

#include <array>
#include <numeric>

#include "estimator/figure.hpp"

namespace pozzolan {
namespace {

constexpr std::size_t kNodes = TrapezoidRule::kNodes;
/// The nodes span ±5.6. At this spacing one replicate integrates a smooth function to about 10^-4.
constexpr double kSpacing = 1.4;
/// The outer probes may lie this many of the error's standard deviations from a straight line.
constexpr double kMostBend = 1;
/// A result that shares another's axis may change by this many of its error's sds in one sd across it.
constexpr double kMostCrosswise = 0.25;
/// Columns a power of two apart would share the sets of the first cache.
constexpr std::size_t kStride = (TrapezoidRule::kMostReplicates * kNodes + 1) * kGroup;

using Points = std::array<double, TrapezoidRule::kMostReplicates * kNodes>;

/// Gives all `scores` but the first a weighted mean of 0, a variance of 1, and no covariance with the first
/// `most` before them (Gram–Schmidt). That removes the leading error of the replicates' mean. Each replicate
/// keeps its own, so their spread errs on the safe side.
void match_moments(std::span<Points> scores, const Points& weights, std::size_t most) {
  const auto mean_product = [&](const Points& a, const Points& b) {
    Lanes sums{};
    for (std::size_t i = 0; i < a.size(); i += kGroup) {
      for (std::size_t lane = 0; lane < kGroup; ++lane)
        sums.of[lane] += weights[i + lane] * a[i + lane] * b[i + lane];
    }
    return total(sums);
  };
  const auto remove = [&](Points& from, const Points& part) {
    const double amount = mean_product(from, part);
    for (std::size_t i = 0; i < from.size(); ++i) from[i] -= amount * part[i];
  };
  Points ones;
  ones.fill(1);
  for (std::size_t k = 1; k < scores.size(); ++k) {
    remove(scores[k], ones);
    for (std::size_t before = 0; before < std::min(k, most); ++before) remove(scores[k], scores[before]);
    const double per_std = 1 / std::sqrt(mean_product(scores[k], scores[k]));
    for (double& score : scores[k]) score *= per_std;
  }
}

}  // namespace

FirstPass::FirstPass(Evaluator& evaluator, const Goal& goal)
    : evaluator_(evaluator),
      integrand_(evaluator.integrand()),
      goal_(goal),
      probes_(evaluator),
      draws_(integrand_.dimensions, kStride),
      scores_(integrand_.dimensions, kStride),
      outputs_(integrand_.body.outputs(), kStride),
      chances_(integrand_.demands.size(), kStride),
      chances_of_(integrand_.results()),
      common_axis_(integrand_.dimensions),
      is_smooth_(integrand_.results()),
      replicated_(goal.figures() * (integrand_.slopes() ? 2 : 1)),
      values_(goal.figures() * integrand_.results() * integrand_.variants()),
      errors_(goal.figures() * integrand_.results() * (1 + integrand_.slopes())) {
  for (std::size_t k = 0; k < integrand_.demands.size(); ++k)
    chances_of_.at(integrand_.demands[k]) = chances_[k];
  if (!integrand_.errors.empty() && integrand_.shows_all_switches) make_rule();
}

void FirstPass::make_rule() {
  rule_.replicates = integrand_.dimensions <= 3 ? 4 : 8;
  const std::size_t count = points(), dimensions = integrand_.dimensions;
  const double* const* normals = evaluator_.normals(0, 0, kNodes * kGroup);
  const double offset = 0.5 * std::erfc(normals[0][0] / std::sqrt(2.0));
  // The middle nodes have most of the weight, so they take the first Sobol points, which are spread evenly.
  constexpr std::size_t kSteps[kNodes] = {6, 4, 2, 0, 1, 3, 5, 7};
  Points weights{};
  std::vector<Points> scores(dimensions);
  for (std::size_t r = 0; r < rule_.replicates; ++r) {
    double sum = 0;
    for (std::size_t j = 0, i = r * kNodes; j < kNodes; ++j, ++i) {
      scores[0][i] = kSpacing * (j - kNodes / 2.0 + (r + offset) / rule_.replicates);
      sum += weights[i] = std::exp(-0.5 * scores[0][i] * scores[0][i]);
      for (std::size_t k = 1; k < dimensions; ++k) scores[k][i] = normals[k][kSteps[j] * kGroup + r];
    }
    // A result that follows another's axis also rises across it. That must not count as the replicates'
    // spread.
    for (std::size_t k = 1; k < dimensions && integrand_.results() > 1; ++k) {
      const std::span<double> own(&scores[k][r * kNodes], kNodes);
      const double mean = std::inner_product(own.begin(), own.end(), &weights[r * kNodes], 0.0) / sum;
      for (double& score : own) score -= mean;
    }
    for (std::size_t i = r * kNodes; i < (r + 1) * kNodes; ++i) {
      std::ranges::fill(rule_.weights[i].of, weights[i] / sum);
      weights[i] /= sum * rule_.replicates;
    }
  }
  match_moments(scores, weights, count / 4);
  for (std::size_t k = 0; k < dimensions; ++k) {
    for (std::size_t i = 0; i < count; ++i) std::fill_n(draws_[k] + i * kGroup, kGroup, scores[k][i]);
  }
}

void FirstPass::run(const double* const* fields) {
  fields_ = fields;
  evaluator_.set_rows(fields);
  probes_.run();
  if (!points()) return;
  const Lanes* const axis = aim();
  are_demands_smooth_.set();
  for (const int result : integrand_.demands) are_demands_smooth_ &= is_smooth_[result];
  if (std::ranges::all_of(is_smooth_, [](LaneSet lanes) { return lanes.none(); })) return;

  POZZOLAN_ACTIVE(place)({axis}, integrand_.dimensions, draws_.data(), points() * kGroup, scores_.data());
  evaluate();
  // No limit is near, so any one point tells whether a row's draws are valid.
  for (std::size_t lane = 0; lane < kGroup; ++lane)
    is_valid_[lane] = outputs_[integrand_.results()][kNodes / 2 * kGroup + lane] != 0;
  const std::size_t figures = goal_.figures();
  any_failure_.bias = {};
  for (int result = 0; result < integrand_.results(); ++result) {
    if (is_smooth_[result].none()) continue;
    if (integrand_.is_constant[result]) {
      take_constant(result);
      continue;
    }
    integrate(result, fields_of(result), replicated_.data());
    for (std::size_t k = 0, at = result * figures; k < figures; ++k, ++at)
      POZZOLAN_ACTIVE(pool)(replicated_[k], nullptr, rule_.replicates, values_[at], errors_[at]);
    for (std::size_t lane = 0; chances_of_[result] && lane < kGroup; ++lane)
      any_failure_.bias.of[lane] += replicated_[kProbability].bias.of[lane];
  }
  if (!integrand_.demands.empty() && are_demands_smooth_.any()) integrate_any_failure();
  integrate_slopes();
}

const Lanes* FirstPass::aim() {
  const int results = integrand_.results(), dimensions = integrand_.dimensions;
  const auto error_std = [&](int result, std::size_t lane) {
    const double size = integrand_.errors[result].lognormal ? probes_.medians(result)[lane] : 1;
    return size * fields_of(result)[kScale][lane];
  };
  for (int result = 0; result < results; ++result) {
    for (std::size_t lane = 0; lane < kGroup; ++lane) {
      const bool is_straight = probes_.survey(result).bend.of[lane] < kMostBend * error_std(result, lane);
      is_smooth_[result][lane] = fields_of(result)[kStatus][lane] == 0 && probes_.is_clear(lane) &&
                                 (is_straight || integrand_.is_constant[result]);
    }
  }
  if (results == 1 || dimensions == 1) return probes_.axes(0);

  // The points follow the result that the inputs move most, measured by its error.
  SmallBuffer<double, 8> steepness(results);
  for (std::size_t lane = 0; lane < kGroup; ++lane) {
    int leader = 0;
    for (int result = 0; result < results; ++result) {
      const bool follows = is_smooth_[result][lane] && !integrand_.is_constant[result];
      steepness[result] = follows ? probes_.survey(result).steepness.of[lane] / error_std(result, lane) : 0;
      if (steepness[result] > steepness[leader]) leader = result;
    }
    for (int k = 0; k < dimensions; ++k) common_axis_[k].of[lane] = probes_.axes(leader)[k].of[lane];
    for (int result = 0; result < results; ++result) {
      double cosine = 0;
      for (int k = 0; k < dimensions; ++k)
        cosine += common_axis_[k].of[lane] * probes_.axes(result)[k].of[lane];
      if (!(steepness[result] * steepness[result] * (1 - cosine * cosine) < kMostCrosswise * kMostCrosswise))
        is_smooth_[result][lane] = false;
    }
  }
  return common_axis_.data();
}

void FirstPass::evaluate() {
  for (std::size_t first = 0; first < points(); first += Evaluator::kStrip)
    evaluator_.run_strip(integrand_.body, scores_, first, Evaluator::kStrip, outputs_, first);
}

void FirstPass::integrate(int result, const double* const* fields, Replicated* figures) {
  const std::size_t count = goal_.levels.size();
  const int trimmed = integrand_.is_trimmed() ? integrand_.results() + 1 + result : result;
  const Centres centres{outputs_[result], outputs_[trimmed], chances_of_[result]};
  POZZOLAN_ACTIVE(integrate)(rule_, integrand_.errors[result], fields, centres, goal_.levels.data(),
                             goal_.error_quantiles.data() + result * count, count, figures);
}

void FirstPass::take_constant(int result) {
  Lanes value, probability;
  for (std::size_t lane = 0; lane < kGroup; ++lane) {
    const double below = fields_of(result)[kBelow][lane], above = fields_of(result)[kAbove][lane];
    const double own = value.of[lane] = std::isfinite(outputs_[result][lane]) ? outputs_[result][lane] : NAN;
    const bool has_threshold = !std::isnan(below) || !std::isnan(above);
    probability.of[lane] = has_threshold && !std::isnan(own) ? own < below || own > above : NAN;
  }
  Lanes* const values = &values_[result * goal_.figures()];  // its errors stay 0
  std::fill_n(values, goal_.figures(), value);
  values[kStd] = {}, values[kProbability] = probability;
  const double* const chances = probability.of;
  if (chances_of_[result]) POZZOLAN_ACTIVE(repeat)(&chances, 1, points(), &chances_of_[result]);
}

void FirstPass::integrate_slopes() {
  const std::size_t figures = goal_.figures();
  const auto pool = POZZOLAN_ACTIVE(pool);
  const auto shifted = [&](int variant, Replicated* found) {
    const double* const* fields = fields_ + variant * integrand_.fields_a_variant();
    evaluator_.set_rows(fields);
    evaluate();
    integrate(0, fields, found);
  };
  Replicated *const up = replicated_.data(), *const down = up + figures;
  for (int j = 1; j <= integrand_.slopes(); ++j) {
    shifted(2 * j - 1, up);
    shifted(2 * j, down);
    for (std::size_t k = 0; k < figures; ++k) {
      Lanes unused;
      pool(up[k], nullptr, rule_.replicates, values_[(2 * j - 1) * figures + k], unused);
      pool(down[k], nullptr, rule_.replicates, values_[2 * j * figures + k], unused);
      pool(up[k], &down[k], rule_.replicates, unused, errors_[j * figures + k]);
    }
  }
}

void FirstPass::integrate_any_failure() {
  const double* const* correlations = fields_of(integrand_.results());
  for (const auto& [first, second] : integrand_.pairs)
    POZZOLAN_ACTIVE(unite)(rule_, *correlations++, chances_of_[first], chances_of_[second],
                           any_failure_.bias);
  POZZOLAN_ACTIVE(any_of)(rule_, chances_.data(), std::ssize(integrand_.demands), any_failure_);
  POZZOLAN_ACTIVE(pool)(any_failure_, nullptr, rule_.replicates, any_value_, any_error_);
}

LaneSet FirstPass::settled(int result) const {
  if (integrand_.slopes() || is_smooth_[result].none()) return {};
  return is_smooth_[result] & is_valid_ &
         LaneSet(POZZOLAN_ACTIVE(accurate_lanes)(values(result), errors(result), goal_.figures(),
                                                 goal_.least_share(), fields_of(result)));
}

Estimate FirstPass::with_unseen(Estimate probability, std::size_t lane) const {
  const double rarer = std::min(probability.value, 1 - probability.value);
  if (rarer < kRareProbability) probability.error += probes_.beyond_switches(lane);
  if (rarer <= 0) probability.error += kUnseenProbability;
  return probability;
}

bool FirstPass::estimates_of(int result, std::size_t lane, Estimate* estimates) const {
  if (!is_smooth_[result][lane]) return false;
  const std::size_t figures = goal_.figures();
  for (std::size_t k = 0; k < figures; ++k)
    estimates[k] = {values(result)[k].of[lane], errors(result)[k].of[lane]};
  if (!integrand_.is_constant[result]) estimates[kProbability] = with_unseen(estimates[kProbability], lane);
  for (int j = 1; j <= integrand_.slopes(); ++j) {
    const double step = fields_[(2 * j - 1) * integrand_.fields_a_variant() + kStep][lane];
    for (std::size_t k = 0; k < figures; ++k) {
      estimates[j * figures + k] =
          Difference(k, estimates[k].value, values_[(2 * j - 1) * figures + k].of[lane],
                     values_[2 * j * figures + k].of[lane], step)
              .slope(errors_[j * figures + k].of[lane]);
    }
  }
  const bool has_threshold =
      !std::isnan(fields_of(result)[kBelow][lane]) || !std::isnan(fields_of(result)[kAbove][lane]);
  return std::isfinite(estimates[kMean].value + estimates[kStd].value) &&
         std::isfinite(estimates[kProbability].value) == has_threshold;
}

Estimate FirstPass::any_failure(std::size_t lane) const {
  if (!are_demands_smooth_[lane]) return {NAN, NAN};
  double value = any_value_.of[lane];
  for (const int result : integrand_.demands) {
    const double own = values(result)[kProbability].of[lane];
    if (own == 1 && integrand_.is_constant[result] && !std::isnan(value)) return {1, 0};
    value = std::max(value, own);  // against rounding
  }
  return with_unseen({value, any_error_.of[lane]}, lane);
}

}  // namespace pozzolan
