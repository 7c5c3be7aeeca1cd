#include "estimator/round.hpp"

#include <bit>

namespace pozzolan {
namespace {

/// A quantile nearer an end than this is a rare event of its own.
constexpr double kFarLevel = 0.02;
constexpr double kValidShareTolerance = 0.0025;
/// Fewer rounds than this may all fall on one side of a gap by chance.
constexpr std::size_t kFewestToTellSide = 9;
/// A jump's part in a slope shows only in the few draws that a step carries across it. Fewer draws than this
/// may have none such, and then no spread to tell of it.
constexpr std::uint64_t kLeastDrawsAtJump = 8192;

SetPayoffs chances_of(Event event) {
  return [event](Sample& sample) { sample.probability(event); };
}

/// The error of the probability of an event that no draw of any weight fell in.
double unseen(const Row& row, Sample& sample, Event event, Leads* leads) {
  if (!row.integrand.has_random_inputs) return 0;
  if (sample.is_smoothed() || !std::isfinite(event.threshold)) return kUnseenProbability;
  const auto [nearest, is_flat] = sample.nearest_draws(event);
  const double mass = sample.probability(nearest).value;
  if (is_flat) {
    // A discrete result may have a rarer value still, next to the nearest.
    if (leads && mass < 0.05) leads->look(sample, chances_of(nearest), 0);
    // Two errors reach the weight of three draws: the rule of three. But if no jump is near, nothing can
    // hide between the draws.
    return kUnseenProbability +
           (row.is_near_jump() ? 1.5 * std::min(mass, 2.0 / static_cast<double>(sample.mixture_draws())) : 0);
  }
  // The event lies within that of the nearest draws. A proposal there either reaches it or tightens the
  // bound.
  if (leads && 2 * mass > row.goal.least_probability()) leads->look(sample, chances_of(nearest), 0);
  return kUnseenProbability + mass;
}

/// Works on the rarer side of the threshold, where the digits are.
Figure probability_of(const Row& row, Sample& sample, Event event, Leads* leads) {
  Figure figure = sample.probability(event);
  const bool is_likely = figure.value > 0.5;
  if (is_likely) figure = sample.probability(event = complement(event));
  const double negligible = row.goal.least_probability() / 10;
  if (leads && figure.value > 0)
    leads->look_for_event(sample, chances_of(event), std::max(figure.value, negligible));
  // A few far draws of next to no weight say no more than none would.
  if (figure.value == 0 || (figure.value < negligible && !sample.is_smoothed()))
    figure.bias += unseen(row, sample, event, leads);
  return is_likely ? figure.scaled(1 - figure.value, -1, figure.bias) : figure;
}

void add_quantiles(const Row& row, Sample& sample, std::span<const Figure> guesses, Leads* leads,
                   std::vector<Figure>& figures) {
  const double mean = figures[kMean].value, spread = row.spread(figures[kStd].estimate());
  const double undefined = std::min(sample.undefined().value, row.most_undefined());
  double covered = 0;
  for (std::size_t k = 0; k < row.goal.levels.size(); ++k) {
    // An undefined draw is taken to lie beyond the quantile, which is the safe side.
    const double asked = row.goal.levels[k], score = row.goal.error_quantiles[k];
    const double level = asked < 0.5 ? asked - undefined : asked > 0.5 ? asked + undefined : asked;
    const double guess =
        guesses.empty() ? sample.typical_result(score, mean, spread) : guesses[kQuantiles + k].value;
    const double tolerance = row.goal.tolerance(kQuantiles, {guess, 0}, spread);
    const Figure& found = figures[kQuantiles + k] = sample.quantile(level, score, guess, spread, tolerance);
    // One proposal serves the far levels within a factor of ten of each other.
    const double rarer = std::min(level, 1 - level), side = level < 0.5 ? 1 : -1;
    if (!leads || rarer >= kFarLevel || std::abs(std::log10(side * rarer / covered)) < 1) continue;
    covered = side * rarer;
    const Event beyond{std::nextafter(found.value, side * INFINITY), side};
    const double mass = sample.probability(beyond).value;
    // Where one draw or a few make up that event, its level tells how rare it should be.
    leads->look_for_event(sample, chances_of(beyond),
                          mass < 10.0 / static_cast<double>(sample.mixture_draws()) ? rarer : mass);
  }
}

std::vector<Figure> figures_of(const Row& row, const double* fields, Sample& sample,
                               std::span<const Figure> guesses, Leads* leads) {
  std::vector<Figure> figures(row.goal.figures());
  const Moments moments = sample.moments();
  figures[kMean] = moments.mean, figures[kStd] = moments.std;
  if (leads && fields[kMoments] > 1 && moments.variance > 0) {
    const auto squares = [shift = moments.shift, unit = moments.unit](Sample& each) {
      each.square_deviations(shift, unit);
    };
    leads->look(sample, squares, moments.variance);
  }

  Figure& either = figures[kProbability];
  const auto add = [&either](const Figure& part) {
    either.value = std::isnan(either.value) ? part.value : std::min(either.value + part.value, 1.0);
    for (std::size_t r = 0; r < kGroup; ++r) either.deviations.of[r] += part.deviations.of[r];
    either.bias += part.bias;
  };
  for (const Event event : events_of(fields)) add(probability_of(row, sample, event, leads));
  // An undefined draw may lie on either side of a threshold, so it counts as a failure.
  if (const Figure undefined = sample.undefined(); undefined.value > 0 && !std::isnan(either.value))
    add(undefined.scaled(undefined.value * (1 - either.value), 1 - either.value, 0));
  add_quantiles(row, sample, guesses, leads, figures);
  return figures;
}

/// A mean of quantiles from both ends of a gap would be at neither. Their median is at the right one, and the
/// order statistics about it tell whether the other could be right too.
void pool_at_gaps(std::span<const Round> rounds, Round& all) {
  std::map<std::size_t, Gap> found;
  for (const Round& round : rounds) found.insert(round.gaps.begin(), round.gaps.end());
  const double root = std::sqrt(static_cast<double>(rounds.size()));
  for (const auto& [place, gap] : found) {
    std::vector<double> values;
    for (const Round& round : rounds) values.push_back(round.estimates[place].value);
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) continue;
    std::ranges::sort(values);
    const auto at = [&](double errors) {
      const double last = static_cast<double>(values.size() - 1);
      return values[static_cast<std::size_t>(std::clamp(std::round((last + errors * root) / 2), 0.0, last))];
    };
    const double middle = std::midpoint(gap.low, gap.high);
    if (rounds.size() >= kFewestToTellSide && (middle < at(-3) || at(3) < middle)) {
      all.estimates[place] = {at(0), (at(3) - at(-3)) / 4};
    } else {
      // The median of normal values errs 1.25 times as much as their mean.
      all.estimates[place] = {at(0), 0};
      all.gaps[place] = {std::min(gap.low, at(-3)), std::max(gap.high, at(3)), gap.shortfall * 1.25 / root};
    }
  }
}

}  // namespace

std::vector<Estimate> Round::stated_estimates() const {
  std::vector<Estimate> stated = estimates;
  for (const auto& [place, gap] : gaps) stated[place] = {gap.low, (gap.high - gap.low) / 2};
  for (const auto& [place, doubt] : doubts) stated[place].error += doubt;
  return stated;
}

double Round::shortfall(const Row& row) const {
  std::vector<double> steps(row.integrand.slopes());
  for (int j = 0; j < row.integrand.slopes(); ++j) steps[j] = row.variant(2 * j + 1)[kStep];
  const int moments = static_cast<int>(row.fields[kMoments]);
  double worst = std::max({row.goal.shortfall(estimates, steps, moments, row.spread(estimates[kStd])),
                           valid_share.error / kValidShareTolerance, std::sqrt(least_draws / draws)});
  for (const auto& [place, gap] : gaps) worst = std::max(worst, gap.shortfall);
  return worst;
}

Round run_round(const Row& row, Sample& sample, const DrawSample& draw, Leads* leads) {
  const std::size_t count = row.goal.figures();
  const bool is_usable = draw(row.fields);
  Round round{std::vector<Estimate>(count * (1 + row.integrand.slopes()), {NAN, NAN}),
              {0, 0},
              1,
              static_cast<double>(sample.size())};
  if (!is_usable) return round;
  round.valid_share = sample.valid_share().estimate();
  round.undefined = sample.undefined().value;
  const std::vector<Figure> figures = figures_of(row, row.fields, sample, {}, leads);
  for (std::size_t k = 0; k < count; ++k) {
    round.estimates[k] = figures[k].estimate();
    if (figures[k].gap) round.gaps[k] = *figures[k].gap;
  }

  if (row.integrand.slopes() && row.is_near_jump())
    round.least_draws = static_cast<double>(std::min(kLeastDrawsAtJump, row.goal.most_draws / 2));
  const auto shifted = [&](int variant) {
    const double* const fields = row.variant(variant);
    return draw(fields) ? figures_of(row, fields, sample, figures, nullptr) : std::vector<Figure>(count);
  };
  for (int j = 1; j <= row.integrand.slopes(); ++j) {
    const std::vector<Figure> up = shifted(2 * j - 1), down = shifted(2 * j);
    for (std::size_t k = 0; k < count; ++k) {
      // Where draws are counted, each variant has a graininess of its own. A smooth bias cancels.
      const bool is_counted = k >= kProbability && !sample.is_smoothed();
      const double grain = is_counted ? std::hypot(up[k].bias, down[k].bias) : 0;
      const Difference difference(k, figures[k].value, up[k].value, down[k].value, row.variant(2 * j)[kStep]);
      round.estimates[j * count + k] = difference.slope(std::hypot(up[k].error_from(down[k]), grain));
      if (!sample.has_lines()) round.doubts[j * count + k] = difference.doubt();
    }
  }
  return round;
}

Round average(std::span<const Round> rounds) {
  const double count = static_cast<double>(rounds.size());
  const auto pooled = [&](auto of) {
    // Sums of differences keep a figure exact if all rounds agree on it.
    const double first = of(rounds[0]).value;
    double mean = first, stated = 0, seen = 0;
    for (const Round& round : rounds) mean += (of(round).value - first) / count;
    for (const Round& round : rounds) {
      stated = std::hypot(stated, of(round).error);
      seen = std::hypot(seen, of(round).value - mean);
    }
    // Many rounds show their own spread well, and each one's stated error is widened.
    return Estimate{mean, std::max(rounds.size() < 16 ? stated : 0.75 * stated, seen) / count};
  };
  Round all{{},
            pooled([](const Round& round) { return round.valid_share; }),
            0,
            count * rounds[0].draws,
            rounds[0].least_draws,
            {},
            rounds[0].doubts};
  for (std::size_t k = 0; k < rounds[0].estimates.size(); ++k)
    all.estimates.push_back(pooled([k](const Round& round) { return round.estimates[k]; }));
  pool_at_gaps(rounds, all);
  for (const Round& round : rounds) all.undefined += round.undefined / count;
  // A bound from no hits falls as the draws do, and not as their square root.
  Estimate& probability = all.estimates[kProbability];
  if (probability.value == 0 || probability.value == 1) probability.error /= 0.75 * std::sqrt(count);
  return all;
}

std::size_t growth(double shortfall) {
  // Errors of scrambled Sobol points fall about as the draws to the power −0.7.
  return std::bit_ceil(static_cast<std::size_t>(std::min(std::pow(shortfall, 1 / 0.7), 15.0)) + 1);
}

}  // namespace pozzolan
