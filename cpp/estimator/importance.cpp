#include "estimator/importance.hpp"

#include <bit>
#include <utility>

#include "estimator/thin_regions.hpp"
#include "estimator/valleys.hpp"

namespace pozzolan {
namespace {

/// The draws a share at first. A row whose error is integrated needs fewer.
constexpr std::size_t kFirstUnit = 128, kFirstUnitWithError = 64;
constexpr std::size_t kMostSwitches = 20;
/// An event at least this likely lies in the bulk of the draws.
constexpr double kCommon = 0.01;
/// A switch nearer to the medians than this cuts through that bulk.
constexpr double kBulkReach = 3;

/// Where a row's draws go.
struct Strategy {
  Mixture mixture;
  Descents descents;

  std::size_t draws(std::size_t unit) const { return shares(mixture) * unit + descents.draws(); }
};

/// Adds a proposal at the likeliest point of each threshold's rarer side, on the line of the gradient.
void add_thresholds(const Row& row, Sample& sample, std::span<const double> axis, Mixture& mixture) {
  if (std::isnan(row.fields[kBelow]) && std::isnan(row.fields[kAbove])) return;
  sample.scan(row.fields, mixture.back());
  for (const Event event : events_of(row.fields)) {
    if (sample.probability(event).value > 0.5) sample.probability(complement(event));
    const double centre = sample.likeliest_scanned();
    if (std::isnan(centre)) continue;
    if (!sample.has_error()) {
      // A count of draws errs only at the threshold, so there they are put close together.
      mixture.emplace_back(axis, centre, 0.6, 1, 8);
    } else if (std::abs(centre) > 1.5) {
      mixture.emplace_back(axis, centre, 1, 1, 2);
    }
  }
}

void add_switches(const Row& row, Mixture& mixture, std::size_t share) {
  std::vector<NearSwitch> switches = row.probes.near_switches(row.lane);
  switches.resize(std::min(switches.size(), kMostSwitches));
  for (const NearSwitch& each : switches) {
    Component component = Component::at(each.point, 1, 1, share);
    if (gain(mixture, component) > (each.is_limit ? 3 : 0.75)) mixture.push_back(std::move(component));
  }
}

/// The probability beyond the farthest plane that this many scouts would cross three times. No hit there
/// shows only that a region is rarer than this, with 95% confidence.
double unscouted(std::size_t scouts) { return 3.4e-7 * std::pow(128 / static_cast<double>(scouts), 5.5); }

void allow_for_unscouted(const Row& row, const Mixture& mixture, std::size_t unit, Round& round) {
  // One dimension has been scanned from end to end.
  if (double& error = round.estimates[kProbability].error; row.integrand.dimensions > 1)
    error = std::max(error, unscouted(mixture[0].share * unit) / 2);
}

/// The mean and the central quantiles rest on the main proposal, so it keeps at least 1 share in `most`.
void keep_main_share(Mixture& mixture, std::size_t most) {
  while (most * mixture[1].share < shares(mixture)) mixture[1].share *= 2;
}

Round draw_round(const Row& row, Sample& sample, const Strategy& strategy, std::size_t unit,
                 std::uint32_t stream, Leads* leads) {
  const auto draw = [&](const double* fields) {
    sample.draw(fields, strategy.mixture, unit, stream, strategy.descents);
    return sample.undefined().value < 0.5;
  };
  return run_round(row, sample, draw, leads);
}

/// What another thread needs to draw a sample.
struct Scratch {
  Evaluator evaluator;
  Sample sample{evaluator};
};

/// Averages more rounds like the `first`, each from a stream of its own, so that memory stays flat.
Round repeat_rounds(const Row& row, const Evaluator& evaluator, const Strategy& strategy, std::size_t unit,
                    Round first, const ThreadOptions& options) {
  const std::size_t most = row.goal.most_draws / strategy.draws(unit);
  std::vector<Round> rounds{first};
  Round pooled = std::move(first);
  for (double shortfall; rounds.size() < most && (shortfall = pooled.shortfall(row)) > 1;) {
    const std::size_t done = rounds.size();
    const double needed = static_cast<double>(done) * shortfall * shortfall;
    // Give up early where the cap would not do. A probability with no hit yet may still find one.
    const double probability = pooled.estimates[kProbability].value;
    if (done >= 8 && needed > 16.0 * static_cast<double>(most) && probability != 0 && probability != 1) break;
    rounds.resize(std::min(most, static_cast<std::size_t>(std::min(1.1 * needed, 8.0 * done)) + 1));
    const ThreadOptions sized = options.sized_for(rounds.size() - done);
    std::vector<std::unique_ptr<Scratch>> scratch(sized.threads);
    parallel_for(rounds.size() - done, sized, [&](std::size_t i, const Worker& worker) {
      auto& own = scratch[worker.index];
      if (!own) own.reset(new Scratch{evaluator.another()});
      rounds[done + i] =
          draw_round(row, own->sample, strategy, unit, static_cast<std::uint32_t>(done + i), nullptr);
    });
    pooled = average(rounds);
  }
  return pooled;
}

/// As `repeat_rounds`, but the descents get most of the draws if that gives smaller errors for the work.
Round finish(const Row& row, Sample& sample, const Strategy& usual, std::size_t unit, const Descents& all,
             Round first, const ThreadOptions& options) {
  if (all.each.empty()) return repeat_rounds(row, sample.evaluator(), usual, unit, std::move(first), options);
  constexpr std::size_t kLevelShares = Walk::kBlock / kDrawMultiple;
  const std::size_t room = usual.draws(unit) / (shares(usual.mixture) + kLevelShares * all.levels());
  const std::size_t deep_unit = std::max(std::bit_floor(room), kDrawMultiple);
  Strategy deep{usual.mixture, all};
  deep.descents.population = kLevelShares * deep_unit;
  Round other = draw_round(row, sample, deep, deep_unit, 0, nullptr);
  const auto needed = [&row](const Round& round) { return std::pow(round.shortfall(row), 2) * round.draws; };
  return needed(other) < needed(first)
             ? repeat_rounds(row, sample.evaluator(), deep, deep_unit, std::move(other), options)
             : repeat_rounds(row, sample.evaluator(), usual, unit, std::move(first), options);
}

/// Whether draws are counted, and only for events that need no proposal of their own.
bool counts_common_events(const Row& row, const Round& round) {
  const auto is_rare = [](double p) { return std::min(p, 1 - p) < kCommon; };
  return !(row.fields[kScale] > 0) && !is_rare(round.estimates[kProbability].value) &&
         std::ranges::none_of(row.goal.levels, is_rare);
}

/// A mixture that gives nearly all its draws to one proposal about the medians, since one long Sobol sequence
/// is more even than several short ones.
Mixture in_bulk(const Row& row) {
  std::vector<double> axis = row.probes.axis(row.lane);
  Mixture mixture{{axis, 0, kScoutSpread, kScoutSpread, 1}};
  const double spread = 1 + 0.8 / row.integrand.dimensions;
  if (row.probes.to_switch(row.lane) < kBulkReach) {
    // A split or a min cuts along the inputs' own axes, as the cells of Sobol points do if they are not
    // turned.
    std::ranges::fill(axis, 0), axis[0] = 1;
    mixture.emplace_back(axis, 0, spread, spread, 32);
  } else {
    mixture.emplace_back(axis, 0, 1.5, std::sqrt(spread), 32);
  }
  add_switches(row, mixture, 1);
  return mixture;
}

/// Returns nothing if the bulk's draws leave a region thinly covered, or do worse than those of `usual`.
std::optional<Round> sample_bulk(const Row& row, Sample& sample, const Round& usual,
                                 const ThreadOptions& options) {
  const auto needed = [&row](const Round& round) {
    return std::pow(round.shortfall(row), 1.5) * round.draws;
  };
  const std::size_t largest = std::min<std::size_t>(kLargestSample, row.goal.most_draws);
  Strategy bulk{in_bulk(row), {}};
  Leads leads(bulk.mixture);
  for (std::size_t unit = kFirstUnit; bulk.draws(unit) <= largest;) {
    Round round = draw_round(row, sample, bulk, unit, 0, &leads);
    if (round.undefined > 0 || leads.follow(sample, row.fields, unit)) break;
    allow_for_unscouted(row, bulk.mixture, unit, round);
    const double shortfall = round.shortfall(row);
    if (shortfall <= 1) return round;
    if (unit == kFirstUnit && needed(round) > 1.5 * needed(usual)) break;
    const std::size_t room = std::bit_floor(largest / bulk.draws(unit));
    if (room < 2) return repeat_rounds(row, sample.evaluator(), bulk, unit, std::move(round), options);
    unit *= std::min(growth(shortfall), room);
    if (options.poll && bulk.draws(unit) > kLargestSample / 16) options.poll();
  }
  return std::nullopt;
}

Round sample_with(const std::vector<Valley>& valleys, const Row& row, Sample& sample,
                  const ThreadOptions& options) {
  const std::vector<double> axis = row.probes.axis(row.lane);
  Strategy strategy;
  Mixture& mixture = strategy.mixture;
  mixture.reserve(8);
  mixture.emplace_back(axis, 0, kScoutSpread, kScoutSpread, 2);
  mixture.emplace_back(axis, 0, 1.5, 1, 4);
  add_thresholds(row, sample, axis, mixture);
  add_switches(row, mixture, 2);
  keep_main_share(mixture, 5);
  const std::size_t foreseen = mixture.size();
  const Descents descents = find_descents(row, sample.evaluator(), mixture, valleys);

  const std::size_t largest = std::min<std::size_t>(kLargestSample, row.goal.most_draws);
  std::size_t unit = row.fields[kScale] > 0 ? kFirstUnitWithError : kFirstUnit;
  bool has_sought_valleys = !valleys.empty();
  for (Leads leads(mixture);;) {
    strategy.descents = descents.missed_with(unit);
    Round round = draw_round(row, sample, strategy, unit, 0, &leads);
    if (round.undefined > 10 * row.most_undefined()) return round;
    if (leads.follow(sample, row.fields, unit)) {
      // Thin regions may be many, and only the main proposal can find those that no switch shows.
      keep_main_share(mixture, leads.has_found_thin_region() ? 3 : 5);
      while (shares(mixture) * unit > kLargestSample && unit > kDrawMultiple) unit /= 2;
      continue;
    }
    // A proposal that fits a hollow is far quicker than splitting, so the leads go first. But one on part of
    // a valley would draw the particles away from the rest, so the row then starts again.
    if (!std::exchange(has_sought_valleys, true) && !find_valleys(row, sample.evaluator(), mixture).empty())
      return sample_with(find_valleys(row, sample.evaluator()), row, sample, options);
    if (const Estimate probability = round.estimates[kProbability];
        leads.has_found_thin_region() && probability.value > 0) {
      // There may be more like it, which only enough draws can show.
      const double enough = 6 / row.goal.tolerance(kProbability, probability, 0);
      round.least_draws =
          std::max(round.least_draws, std::min(enough, static_cast<double>(row.goal.most_draws / 2)));
    }
    if (leads.has_overflowed() || !descents.is_complete) {
      // Regions are known to be missing, and more of these draws would not mend that.
      Estimate& probability = round.estimates[kProbability];
      probability.error += 4 * std::min(probability.value, 1 - probability.value);
      round.least_draws = INFINITY;
      return round;
    }
    if (!leads.has_swept()) allow_for_unscouted(row, mixture, unit, round);
    const double shortfall = round.shortfall(row);
    if (shortfall <= 1) return round;
    if (unit == kFirstUnit && mixture.size() == foreseen && descents.each.empty() &&
        counts_common_events(row, round)) {
      if (std::optional<Round> by_bulk = sample_bulk(row, sample, round, options)) return std::move(*by_bulk);
    }
    const std::size_t room = std::bit_floor(largest / (shares(mixture) * unit));
    if (room < 2) return finish(row, sample, strategy, unit, descents, std::move(round), options);
    // That bound falls much faster than a standard error does.
    const bool lacks_scouts = round.estimates[kProbability].error == unscouted(mixture[0].share * unit) / 2;
    unit *= lacks_scouts ? 2 : std::min(growth(shortfall), room);
    if (options.poll && strategy.draws(unit) > kLargestSample / 16) options.poll();
  }
}

}  // namespace

Round sample_by_importance(const Row& row, Sample& sample, const ThreadOptions& options) {
  return sample_with({}, row, sample, options);
}

}  // namespace pozzolan
