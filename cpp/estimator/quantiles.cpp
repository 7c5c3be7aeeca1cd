// The quantiles of a Sample.
#include <bit>

#include "estimator/sample.hpp"

namespace pozzolan {
namespace {

constexpr int kMostIterations = 200;
/// A quantile is at a gap once the share of results beyond that is known to this part of itself.
constexpr double kGapShare = 0.002;

double log_odds(double p) { return std::log(p / (1 - p)); }

/// Halving a bracket soon turns to halving its orders of magnitude, which ends within 64 steps.
double middle(double low, double high, int iteration) {
  if (iteration < 16) return std::midpoint(low, high);
  if (low < 0 && high > 0) return 0;
  const auto bits = [](double x) { return std::bit_cast<std::int64_t>(std::abs(x)); };
  return std::copysign(std::bit_cast<double>(std::midpoint(bits(low), bits(high))), low + high);
}

}  // namespace

Figure Sample::quantile(double level, double error_quantile, double guess, double spread,
                        double tolerance) const {
  if (is_smoothed()) return smoothed_quantile(level, error_quantile, guess);
  if (totals_.lowest == totals_.highest) return {totals_.lowest};
  return counted_quantile(level, guess, spread, tolerance);
}

/// Newton's method on the log of the odds, kept within a bracket. With a lognormal error it works on the log
/// of the result's size, on the side of 0 where the quantile lies.
Figure Sample::smoothed_quantile(double level, double error_quantile, double guess) const {
  const bool lognormal = is_lognormal();
  const double scale = fields_[kScale], side = level < 0.5 ? 1 : -1, rarer = std::min(level, 1 - level);
  double sign = 1, low = totals_.lowest, high = totals_.highest;
  if (lognormal && low <= 0) {
    if (level <= ratio(tail({0, 1}).mass).value) {
      sign = -1;
    } else if (1 - level >= ratio(tail({0, -1}).mass).value) {
      return {0};
    }
    high = -(low = std::log(std::numeric_limits<double>::min()));
  } else {
    low = (lognormal ? std::log(low) : low) + scale * error_quantile;
    high = (lognormal ? std::log(high) : high) + scale * error_quantile;
  }
  const auto to_result = [&](double x) { return lognormal ? sign * std::exp(sign * x) : x; };
  double x = lognormal ? sign * std::log(sign * guess) : guess;
  for (int iteration = 0;; ++iteration) {
    if (!(low <= x && x <= high)) x = std::midpoint(low, high);
    const Tail found = tail({to_result(x), side});
    const Figure beyond = ratio(found.mass);
    const double density = found.density / total_weight_, p = beyond.value;
    const double miss = log_odds(rarer) - log_odds(p), step = side * miss * p * (1 - p) / density;
    // Between two modes the odds hardly change, so a small miss is not enough.
    const bool is_near = std::abs(miss) < 0.03 && (lines_.count || std::abs(step) < 0.03 * scale);
    if (is_near || !(high - low > 1e-13 * std::abs(x)) || iteration == kMostIterations) {
      const double last = std::isfinite(step) ? std::clamp(x + step, low, high) - x : 0;
      const double value = to_result(x + last), rise = lognormal ? std::abs(value) : 1;
      const double bias =
          std::abs(last) * std::max(std::abs(miss), lines_.count ? 0 : std::abs(last) / scale) +
          misfit(rarer) + (4 * kRounding * p + found.slack / total_weight_) / density;
      return beyond.scaled(value, -side * rise / density, bias * rise);
    }
    (side * (p - rarer) > 0 ? high : low) = x;
    // Newton's method can swing between two modes for ever.
    x = iteration % 4 == 3 ? NAN : x + step;
  }
}

/// The share of results below `low` is surely under `level`, and that below `high` is over it. There is a gap
/// between them if the results lie far closer together on both sides. It need not be empty, since draws of
/// next to no weight go everywhere.
std::optional<Gap> Sample::gap_within(double level, double noise, double low, double value,
                                      double high) const {
  const double reach = (high - low) / 2;
  if (share_below(low - reach).value >= level - 20 * noise ||
      share_below(high + reach).value <= level + 20 * noise)
    return std::nullopt;
  // Halving finds the last threshold on one side whose share could be the level.
  const auto end = [&](double inner, double outer, double side) {
    for (int step = 0; step < 10; ++step) {
      const double middle = std::midpoint(inner, outer);
      (side * (share_below(middle).value - level) > 2 * noise ? outer : inner) = middle;
    }
    return tail({inner, 1});
  };
  return Gap{end(std::nextafter(value, INFINITY), low, -1).last_inside, end(value, high, 1).first_outside,
             noise / (kGapShare * std::min(level, 1 - level))};
}

/// The secant method on the log of the odds, within a bracket whose ends are draws. It stops once the miss is
/// lost in the noise. The error follows Woodruff: that of the share below, over the density nearby.
Figure Sample::counted_quantile(double level, double guess, double spread, double tolerance) const {
  double low = totals_.lowest, high = totals_.highest, x = guess, rise = 0.55 * spread;
  double last_x = NAN, last_odds = NAN, value, miss;
  Figure below;
  for (int iteration = 0;; ++iteration) {
    if (!(low < x && x <= high)) x = std::max(middle(low, high, iteration), std::nextafter(low, high));
    const Tail found = tail({x, 1});
    below = ratio(found.mass);
    miss = below.value - level;
    value = miss >= 0 ? high = found.last_inside : low = found.first_outside;
    if (low == high) miss = 0;
    if (std::abs(miss) <= 0.4 * below.noise() || iteration == kMostIterations) break;
    const double odds = log_odds(below.value), secant = (x - last_x) / (odds - last_odds);
    if (secant > 0 && secant < INFINITY) rise = secant;
    last_x = x, last_odds = odds;
    x = iteration > 3 && iteration % 2 ? NAN : x + (log_odds(level) - odds) * rise;
  }

  const auto is_surely_beyond = [&](double threshold, double side) {
    const Figure there = share_below(threshold);
    return side * (there.value - level) > 3 * there.noise();
  };
  // Many draws may share one value, and the level may fall well among them.
  if (low == high && is_surely_beyond(std::nextafter(value, INFINITY), 1) && is_surely_beyond(value, -1))
    return {value};

  const double own_noise = below.noise(), range = totals_.highest - totals_.lowest;
  const double first_reach =
      std::max(std::min(4 * tolerance, 0.1 * spread), 1e-15 * std::abs(value) + 1e-300);
  double error = 0, share_noise = 0;
  double reaches[2] = {};
  for (const double side : {-1, 1}) {
    for (double reach = first_reach;; reach *= 2) {
      const Figure there = share_below(value + side * reach);
      const double change = side * (there.value - level), other_noise = there.noise();
      if (change < 2 * other_noise && reach < range) continue;
      const double most_noise = std::max(own_noise, std::min(other_noise, 2 * own_noise));
      // A reach that was too short shows a gap among the results, which the slope across it would hide.
      error =
          std::max({error, reach * std::min(most_noise / change, 1.0), reach > first_reach ? reach / 4 : 0});
      share_noise = std::max(share_noise, most_noise);
      reaches[side > 0] = reach;
      break;
    }
  }
  if (error > tolerance && std::max(reaches[0], reaches[1]) > first_reach) {
    if (const std::optional<Gap> gap =
            gap_within(level, own_noise, value - reaches[0], value, value + reaches[1]))
      return {.value = value, .gap = gap};
  }
  if (own_noise == 0) return {value, {}, error};
  const double per_share = error / own_noise;
  return below.scaled(value, -per_share, std::abs(miss) * error / share_noise);
}

}  // namespace pozzolan
