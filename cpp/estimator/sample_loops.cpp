// The loops of importance sampling, in which each lane is a replicate.
#include "engine/operands.hpp"
#include "estimator/group.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

void count_tail(const WeightedDraws& draws, Event event, Tail& found, double* payoffs) {
  const double side = event.side, threshold = side * event.threshold;
  Wide mass = 0.0, heaviest = 0.0, last_inside = -kInfinity, first_outside = kInfinity;
  for (std::size_t i = 0; i < draws.count; i += Wide::size) {
    const Wide value = Wide::load(draws.centres + i) * side;
    const Wide::Test inside = value < threshold;
    mass = mass + (Wide::load(draws.weights + i) & inside);
    last_inside = where(inside, at_least(last_inside, value), last_inside);
    first_outside = where(inside, first_outside, at_most(first_outside, value));
    if (payoffs == nullptr) continue;
    (Wide(1.0) & inside).store(payoffs + i);
    heaviest = at_least(heaviest, Wide::load(draws.weights + i) & inside);
  }
  fold(mass).store(found.mass.of);
  found.heaviest = -least_of(-heaviest);
  found.last_inside = -least_of(-last_inside);
  found.first_outside = least_of(first_outside);
}

template <bool kStudent>
void integrate_tail(const WeightedDraws& draws, const ErrorLaw& law, double scale, Event event, Tail& found,
                    double* payoffs) {
  const auto [threshold, side] = event;
  const double sign = (threshold > 0) - (threshold < 0), log_threshold = __builtin_log(sign * threshold);
  Wide mass = 0.0, density = 0.0;
  for (std::size_t i = 0; i < draws.count; i += Wide::size) {
    const Wide centre = Wide::load(draws.centres + i), weight = Wide::load(draws.weights + i);
    Wide x = (threshold - centre) * (side / scale);
    if (law.lognormal) {
      // No factor takes a centre across 0.
      x = where(centre * sign > 0.0, (log_threshold - Wide::load(draws.logs + i)) * (sign * side / scale),
                where(x > 0.0, kInfinity, -kInfinity));
    }
    const auto given = chance<kStudent>(law, x);
    const Wide below = given.below & (x > -kInfinity);
    mass = fma(below, weight, mass);
    density = fma(given.density, weight, density);
    if (payoffs) below.store(payoffs + i);
  }
  fold(mass).store(found.mass.of);
  found.density = sum_of(fold(density)) / scale;
}

}  // namespace

void to_scores(double* draws, std::size_t count) { normal_quantile(draws, count, Slot{draws}); }

void place(const Proposal& proposal, int dimensions, const double* const* draws, std::size_t count,
           double* const* scores) {
  const auto [axis, centre, along, across, log_height] = proposal;
  const Wide first = widen(load(axis[0])), mirror = first + (sign_bit(first) | 1.0);
  const Wide per_length = across / (1.0 + abs(first));
  for (std::size_t i = 0; i < count; i += Wide::size) {
    Wide reflected = 0.0;
    for (int k = 1; k < dimensions; ++k)
      reflected = fma(widen(load(axis[k])), Wide::load(draws[k] + i), reflected);
    reflected = reflected * per_length;
    const Wide distance = fma(Wide::load(draws[0] + i), along, centre);
    fnma(reflected, mirror, distance * first).store(scores[0] + i);
    for (int k = 1; k < dimensions; ++k)
      fma(widen(load(axis[k])), distance - reflected, Wide::load(draws[k] + i) * across).store(scores[k] + i);
  }
}

void weigh(const Proposal* mixture, std::size_t proposals, int dimensions, const double* const* scores,
           std::size_t count, double* weights, double* cover) {
  for (std::size_t i = 0; i < count; i += Wide::size) {
    Wide length = 0.0, density = 0.0, others = 0.0;
    for (int k = 0; k < dimensions; ++k)
      length = fma(Wide::load(scores[k] + i), Wide::load(scores[k] + i), length);
    // This adds up the mixture's density over the standard normal one, the first proposal's part last.
    for (std::size_t j = proposals; j-- > 0;) {
      const auto [axis, centre, along, across, log_height] = mixture[j];
      Wide distance = 0.0;
      for (int k = 0; k < dimensions; ++k) distance = fma(axis[k].of[0], Wide::load(scores[k] + i), distance);
      const Wide own = (distance - centre) * (1 / along), square = distance * distance;
      Wide twice = fnma(own, own, square);
      if (dimensions > 1 && across != 1)
        twice = fma(at_least(length - square, 0.0), 1 - 1 / (across * across), twice);
      others = density;
      density = density + rough_exp(fma(twice, 0.5, log_height));
    }
    (1.0 / density).store(weights + i);
    others.store(cover + i);
  }
}

void clean(double* centres, double* for_moments, const double* valid, double* weights, std::size_t count,
           double stand_in, Totals& totals) {
  Wide kept = 0.0, inside = 0.0, undefined = 0.0, lowest = kInfinity, highest = -kInfinity, sum = 0.0;
  for (std::size_t i = 0; i < count; i += Wide::size) {
    Wide centre = Wide::load(centres + i), value = Wide::load(for_moments + i);
    Wide weight = Wide::load(weights + i);
    if (const Wide::Test lost = ~((abs(centre) < kInfinity) & (abs(value) < kInfinity)); any(lost)) {
      undefined = undefined + (weight & lost);
      (weight = weight & ~lost).store(weights + i);
      (value = where(lost, stand_in, value)).store(for_moments + i);
      (centre = where(lost, stand_in, centre)).store(centres + i);
    }
    kept = kept + weight;
    inside = inside + (weight & Wide::load(valid + i));
    sum = fma(value, weight, sum);
    lowest = at_most(lowest, centre);
    highest = at_least(highest, centre);
  }
  fold(kept).store(totals.weight.of);
  fold(inside).store(totals.valid.of);
  fold(undefined).store(totals.undefined.of);
  totals.lowest = least_of(lowest);
  totals.highest = -least_of(-highest);
  totals.sum = sum_of(fold(sum));
}

void log_sizes(const double* values, std::size_t count, double* logs) {
  for (std::size_t i = 0; i < count; i += Wide::size) log(abs(Wide::load(values + i))).store(logs + i);
}

void deviations(const double* values, const double* weights, std::size_t count, double shift, double scale,
                Lanes& sums, Lanes& squares, double* payoffs) {
  Wide first = 0.0, second = 0.0;
  for (std::size_t i = 0; i < count; i += Wide::size) {
    const Wide deviation = (Wide::load(values + i) - shift) * scale, weight = Wide::load(weights + i);
    const Wide square = deviation * deviation;
    first = fma(deviation, weight, first);
    second = fma(square, weight, second);
    square.store(payoffs + i);
  }
  fold(first).store(sums.of);
  fold(second).store(squares.of);
}

void tail(const WeightedDraws& draws, const ErrorLaw* law, double scale, Event event, Tail& found,
          double* payoffs) {
  if (law == nullptr) return count_tail(draws, event, found, payoffs);
  (law->dof > 0 ? integrate_tail<true> : integrate_tail<false>)(draws, *law, scale, event, found, payoffs);
}

void weight_below(const WeightedDraws& draws, double below, Lanes& mass) {
  Wide sum = 0.0;
  for (std::size_t i = 0; i < draws.count; i += Wide::size)
    sum = sum + (Wide::load(draws.weights + i) & (Wide::load(draws.centres + i) < below));
  fold(sum).store(mass.of);
}

std::size_t likeliest_exposed(const double* payoffs, const double* weights, const double* cover,
                              std::size_t count, double limit) {
  std::size_t best = count;
  double most = -1;
  for (std::size_t i = 0; i < count; i += Wide::size) {
    if (!any(Wide::load(payoffs + i) > Wide::load(cover + i) * limit)) continue;
    for (std::size_t j = i; j < i + Wide::size; ++j) {
      if (payoffs[j] > cover[j] * limit && payoffs[j] * weights[j] > most) {
        most = payoffs[j] * weights[j];
        best = j;
      }
    }
  }
  return best;
}

}  // namespace pozzolan::POZZOLAN_ISA
