// The loops of the first pass, in which each lane is a row.
#include "estimator/group.hpp"
#include "summary/estimate.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

constexpr std::size_t kNodes = TrapezoidRule::kNodes;

/// Two errors of this size cover the probability that lies beyond the last nodes.
constexpr double kBeyondNodes = 4e-8;
/// The highest power in the series for a chance, and the share of the chance that its last term may be.
constexpr int kOrder = 8;
constexpr double kMostTruncation = 1e-4;

POZZOLAN_INLINE Wide weight_at(const TrapezoidRule& rule, std::size_t point) {
  return wide_at(rule.weights[0].of, point);
}

/// Each replicate's chance of an offset on one side of some point.
template <int N>
struct Chances {
  Real<N> of[TrapezoidRule::kMostReplicates];
  /// The replicates' mean density there, and a bound on the error of their mean chance.
  Real<N> density, truncation;
};

/// The error's chance on one side of a point, and the derivatives of its density there.
template <int N>
struct Expansion {
  Real<N> chance, derivatives[kOrder + 1];
};

/// The distribution of the result, as a mixture of the error's own about each point's centre.
template <bool kStudent>
class Smoothed {
 public:
  /// Turns `centres` into their distances from the middle one, in units of the error's score.
  Smoothed(const TrapezoidRule& rule, const ErrorLaw& law, const double* const* fields, double* centres)
      : rule_(rule), law_(law), fields_(fields), offsets_(centres), origin_(at(centres, kNodes / 2)) {
    const Wide origin = widen(origin_), per_origin = widen(1.0 / origin_), per_scale = widen(per_scale_);
    Wide sum = 0.0;
    for (std::size_t i = 0; i < rule.replicates * kNodes; i += kWideGroups) {
      const Wide centre = wide_at(centres, i);
      const Wide offset = (law.lognormal ? rough_log(centre * per_origin) : centre - origin) * per_scale;
      offset.store(centres + i * kGroup);
      sum = fma(offset, weight_at(rule, i), sum);
    }
    mean_ = fold(sum) * per_replicate_;
    find_moments();
  }

  /// `each`, if not null, gets each point's own chance.
  void probability(Replicated& figure, double* each) const {
    const Group below = at(fields_[kBelow], 0), above = at(fields_[kAbove], 0);
    Group sums[TrapezoidRule::kMostReplicates], bias = 0.0;
    for (std::size_t r = 0; r < rule_.replicates; ++r)
      sums[r] = where((below == below) | (above == above), 0.0, kNaN);
    for (std::size_t i = 0; each && i < rule_.replicates * kNodes; ++i) Group(0.0).store(each + i * kGroup);
    for (const RowField field : {kBelow, kAbove}) {
      const Group threshold = at(fields_[field], 0);
      if (!any(threshold == threshold)) continue;
      const Group x =
          (law_.lognormal ? log(at_least(threshold / origin_, 0.0)) : threshold - origin_) * per_scale_;
      const Group side = field == kBelow ? 1 : -1;
      const auto found = chances(x, side, each);
      for (std::size_t r = 0; r < rule_.replicates; ++r) sums[r] = sums[r] + found.of[r];
      bias = bias + found.truncation + beyond_nodes(x, at_most(found.of[0], 1.0 - found.of[0]));
    }
    for (std::size_t r = 0; r < rule_.replicates; ++r) at_most(sums[r], 1.0).store(figure.estimates[r].of);
    bias.store(figure.bias.of);
  }

  /// One step of Newton's method, from the quantile that the error would have with the centres' variance
  /// added. The steps are long chains, so as many levels as a Wide holds take them together.
  void quantiles(const double* levels, const double* error_quantiles, std::size_t count,
                 Replicated* figures) const {
    const Wide level = group_each(levels, count), score = group_each(error_quantiles, count);
    const Wide side = where(level < 0.5, 1.0, -1.0), rarer = at_most(level, 1.0 - level);
    const Wide widening = kStudent ? (law_.dof + 1) / fma(score, score, law_.dof) : Wide(1.0);
    const Wide guess = fma(sqrt(fma(widen(variance()), widening, 1.0)), score, widen(mean_));
    const auto found = chances(guess, side);
    const Wide per_density = -side / found.density, scale = widen(scale_), origin = widen(origin_);
    Wide sum = 0.0;
    for (std::size_t r = 0; r < rule_.replicates; ++r) sum = sum + found.of[r];
    const Wide mean = sum * per_replicate_, step = (mean - rarer) * per_density, x = (guess + step) * scale;
    const Wide value = law_.lognormal ? origin * exp(x) : origin + x,
               rise = law_.lognormal ? value * scale : scale;
    const auto store = [&](Wide numbers, auto lanes_of) {
      POZZOLAN_UNROLL for (std::size_t k = 0; k < kWideGroups; ++k) {
        if (k < count) part(numbers, k).store(lanes_of(figures[k]));
      }
    };
    for (std::size_t r = 0; r < rule_.replicates; ++r)
      store(fma((found.of[r] - mean) * per_density, rise, value),
            [r](Replicated& figure) { return figure.estimates[r].of; });
    const Wide curvature = 1.0 + abs(score),
               bias = fma(found.truncation, abs(per_density), kRounding * curvature);
    store(fma(step * step, curvature * widening, bias) * rise,
          [](Replicated& figure) { return figure.bias.of; });
  }

 private:
  POZZOLAN_INLINE Group variance() const { return 2.0 * pooled_[2]; }

  void find_moments() {
    POZZOLAN_UNROLL for (int n = 1; n <= kOrder; ++n) pooled_[n] = 0.0;
    for (std::size_t r = 0; r < rule_.replicates; ++r) {
      Group sums[kOrder + 1];
      POZZOLAN_UNROLL for (int n = 1; n <= kOrder; ++n) sums[n] = 0.0;
      for (std::size_t i = r * kNodes; i < (r + 1) * kNodes; ++i) {
        const Group gap = mean_ - at(offsets_, i), square = gap * gap;
        Group odd = gap * load(rule_.weights[i]);
        POZZOLAN_UNROLL for (int n = 1; n < kOrder; n += 2) {
          sums[n] = sums[n] + odd, sums[n + 1] = fma(odd, gap, sums[n + 1]);
          odd = odd * square;
        }
      }
      double per_factorial = 1;
      POZZOLAN_UNROLL for (int n = 1; n <= kOrder; ++n) {
        moments_[r][n] = sums[n] * (per_factorial /= n);
        pooled_[n] = fma(moments_[r][n], per_replicate_, pooled_[n]);
      }
    }
  }

  /// From the series in the rows where that converges fast, and else from every point. For a single `x` a
  /// row, each point's own chance is also added to `each`, unless that is null.
  template <int N>
  POZZOLAN_INLINE Chances<N> chances(Real<N> x, Real<N> side, double* each = nullptr) const {
    const Expansion<N> terms = expand(x, side);
    Chances<N> found = series(terms, side);
    const Mask<N> converges = (widen<N>(variance()) < 0.25) &
                              (found.truncation <= kMostTruncation * at_most(found.of[0], 1.0 - found.of[0]));
    if constexpr (N == kGroupVectors) {
      if (each && any(converges)) add_series(terms, side, Group(1.0) & converges, each);
    }
    if (!any(~converges)) return found;
    const Real<N> is_left = Real<N>(1.0) & ~converges;
    for (std::size_t k = 0; k < Real<N>::size / kGroup; ++k) {
      const Group::Test is_taken = part(is_left, k) > 0.0;
      if (!any(is_taken)) continue;
      const auto exact = summed(part(x, k), part(side, k), part(is_left, k), each);
      const auto take = [&](Real<N>& numbers, Group others) {
        const Group mixed = where(is_taken, others, part(numbers, k));
        POZZOLAN_UNROLL for (int i = 0; i < kGroupVectors; ++i) numbers.v[k * kGroupVectors + i] = mixed.v[i];
      };
      for (std::size_t r = 0; r < rule_.replicates; ++r) take(found.of[r], exact.of[r]);
      take(found.density, exact.density);
    }
    found.truncation = found.truncation & converges;
    return found;
  }

  /// For Taylor's series of the error's distribution function about the mean offset.
  template <int N>
  POZZOLAN_INLINE Expansion<N> expand(Real<N> x, Real<N> side) const {
    const Real<N> y = clamp(x - widen<N>(mean_), -1e15, 1e15);
    const auto [below, density] = chance<kStudent>(law_, y * side);
    // The density's derivatives follow from its differential equation, by Leibniz's rule.
    const Real<N> damping = kStudent ? -1.0 / fma(y, y, law_.dof) : Real<N>(-1.0);
    Expansion<N> terms{below, {}};
    auto& derivatives = terms.derivatives;
    derivatives[0] = density;
    POZZOLAN_UNROLL for (int n = 0; n < kOrder; ++n) {
      const Real<N> last = y * damping * (kStudent ? law_.dof + 1 + 2 * n : 1);
      const Real<N> before = n ? derivatives[n - 1] * (damping * (kStudent ? n * (law_.dof + n) : n)) : 0.0;
      derivatives[n + 1] = fma(derivatives[n], last, before);
    }
    return terms;
  }

  /// That series, averaged over the points.
  template <int N>
  POZZOLAN_INLINE Chances<N> series(const Expansion<N>& terms, Real<N> side) const {
    const auto& [below, derivatives] = terms;
    Chances<N> found;
    for (std::size_t r = 0; r < rule_.replicates; ++r) {
      Real<N> sum = 0.0;
      POZZOLAN_UNROLL for (int n = 1; n <= kOrder; ++n) sum =
          fma(widen<N>(moments_[r][n]), derivatives[n - 1], sum);
      found.of[r] = fma(sum, side, below);
    }
    found.density = derivatives[0];
    POZZOLAN_UNROLL for (int n = 2; n <= kOrder; ++n) found.density =
        fma(widen<N>(pooled_[n]), derivatives[n], found.density);
    // The last term alone would vanish at the zeros of its derivative.
    found.truncation =
        widen<N>(pooled_[kOrder]) * fma(abs(derivatives[kOrder]), 1.0 / 3, abs(derivatives[kOrder - 1]));
    return found;
  }

  /// Adds that series at each point to `each`, in the rows where `chosen` is 1.
  void add_series(const Expansion<kGroupVectors>& terms, Group side, Group chosen, double* each) const {
    Group factors[kOrder + 1] = {terms.chance};
    double per_factorial = 1;
    POZZOLAN_UNROLL for (int n = 1; n <= kOrder; ++n) factors[n] =
        terms.derivatives[n - 1] * side * (per_factorial /= n);
    for (std::size_t i = 0; i < rule_.replicates * kNodes; i += kWideGroups) {
      const Wide gap = widen(mean_) - wide_at(offsets_, i);
      Wide own = widen(factors[kOrder]);
      POZZOLAN_UNROLL for (int n = kOrder - 1; n >= 0; --n) own = fma(own, gap, widen(factors[n]));
      (wide_at(each, i) + (clamp(own, 0.0, 1.0) & (widen(chosen) > 0.0))).store(each + i * kGroup);
    }
  }

  /// In the rows where `chosen` is 1, each point's chance is also added to `each`, unless that is null.
  Chances<kGroupVectors> summed(Group x, Group side, Group chosen, double* each) const {
    const Wide end = widen(x * side), sides = widen(side);
    Chances<kGroupVectors> found;
    Wide density = 0.0;
    for (std::size_t r = 0; r < rule_.replicates; ++r) {
      Wide sum = 0.0;
      for (std::size_t i = r * kNodes; i < (r + 1) * kNodes; i += kWideGroups) {
        const auto own = chance<kStudent>(law_, fnma(wide_at(offsets_, i), sides, end));
        sum = fma(own.below, weight_at(rule_, i), sum);
        density = fma(own.density, weight_at(rule_, i), density);
        if (each) (wide_at(each, i) + (own.below & (widen(chosen) > 0.0))).store(each + i * kGroup);
      }
      found.of[r] = fold(sum);
    }
    found.density = fold(density) * per_replicate_;
    found.truncation = 0.0;
    return found;
  }

  /// The error of a chance at `x` whose rarer side is `rarer`. The inputs may drive the tail out to the last
  /// nodes, and what lies beyond those is missed.
  POZZOLAN_INLINE Group beyond_nodes(Group x, Group rarer) const {
    const Group per_variance = 1.0 / (1.0 + variance()), distance = at_most(abs(x - mean_), 1e15);
    const Group error = distance * per_variance;
    const Group pull = kStudent ? error * (law_.dof + 1) / fma(error, error, law_.dof) : error;
    const Group likeliest = pull * sqrt(variance()), room = at_least(5.0 - likeliest, 0.0);
    const Group share = at_least(rarer, 0.0) * fma(rough_exp(-0.5 * room * room), 0.2, kRounding);
    const Group::Test is_outside = likeliest > 4.5;
    if (!any(is_outside)) return share;
    // The nodes then see next to nothing of the tail. It may bend by one sd from the straight line's.
    const Group index = at_least(fms(distance, sqrt(per_variance), 1.0), 0.0);
    return share + (at_most(rough_exp(-0.5 * index * index), kBeyondNodes) & is_outside);
  }

  const TrapezoidRule& rule_;
  const ErrorLaw& law_;
  const double* const* fields_;
  const double* offsets_;
  Group origin_, scale_ = at(fields_[kScale], 0);
  /// With a lognormal error, a row whose centres are not positive becomes NaN, and so leaves the first pass.
  Group per_scale_ =
      where((scale_ > 0.0) & (Group(law_.lognormal ? origin_ : 1.0) > 0.0), 1.0 / scale_, kNaN);
  double per_replicate_ = 1.0 / static_cast<double>(rule_.replicates);
  Group mean_;
  /// Entry n is the mean of (mean − offset)^n / n!, in each replicate and in them all.
  Group moments_[TrapezoidRule::kMostReplicates][kOrder + 1], pooled_[kOrder + 1];
};

void moments(const TrapezoidRule& rule, bool lognormal, const double* const* fields, const double* centres,
             Replicated* figures) {
  const Group origin = at(centres, kNodes / 2), factor = at(fields[kErrorMean], 0);
  const Group error_std = at(fields[kErrorStd], 0);
  // In this unit no square overflows, however large or small the results are.
  const Group unit = lognormal ? origin : error_std, per_unit = 1.0 / unit;
  Group sums[TrapezoidRule::kMostReplicates], squares[TrapezoidRule::kMostReplicates], mean = 0.0;
  for (std::size_t r = 0; r < rule.replicates; ++r) {
    sums[r] = squares[r] = 0.0;
    for (std::size_t i = r * kNodes; i < (r + 1) * kNodes; ++i) {
      const Group deviation = (at(centres, i) - origin) * per_unit;
      sums[r] = fma(deviation, load(rule.weights[i]), sums[r]);
      squares[r] = fma(deviation * deviation, load(rule.weights[i]), squares[r]);
    }
    mean = fma(sums[r], 1.0 / rule.replicates, mean);
  }
  for (std::size_t r = 0; r < rule.replicates; ++r) {
    const Group variance = fnma(mean, 2.0 * sums[r] - mean, squares[r]);
    const Group added = lognormal ? error_std * error_std * (1.0 + 2.0 * sums[r] + squares[r]) : 1.0;
    (fma(sums[r], unit, origin) * factor).store(figures[kMean].estimates[r].of);
    (sqrt(fma(variance * factor, factor, added)) * unit).store(figures[kStd].estimates[r].of);
  }
  const Group rounding = load(figures[kStd].estimates[0]) * kRounding;
  rounding.store(figures[kMean].bias.of);
  rounding.store(figures[kStd].bias.of);
}

template <bool kStudent>
void tails(const Smoothed<kStudent>& result, double* chances, const double* levels,
           const double* error_quantiles, std::size_t count, Replicated* figures) {
  result.probability(figures[kProbability], chances);
  for (std::size_t k = 0; k < count; k += kWideGroups)
    result.quantiles(levels + k, error_quantiles + k, count - k, figures + kQuantiles + k);
}

}  // namespace

void integrate(const TrapezoidRule& rule, const ErrorLaw& law, const double* const* fields,
               const Centres& centres, const double* levels, const double* error_quantiles, std::size_t count,
               Replicated* figures) {
  const auto [values, for_moments, chances] = centres;
  moments(rule, law.lognormal, fields, for_moments, figures);
  if (law.dof > 0) {
    tails(Smoothed<true>(rule, law, fields, values), chances, levels, error_quantiles, count, figures);
  } else {
    tails(Smoothed<false>(rule, law, fields, values), chances, levels, error_quantiles, count, figures);
  }
}

/// The chance of both is their product plus an integral over the correlation (Sheppard, 1900). In t, the
/// tangent of half the correlation's arcsine, six Gauss–Legendre nodes give that to 1 part in 1,000.
void unite(const TrapezoidRule& rule, const double* correlation, double* first, double* second, Lanes& bias) {
  constexpr double kPlaces[] = {0.033765242898423975, 0.16939530676686776, 0.3806904069584015,
                                0.6193095930415985,   0.8306046932331322,  0.966234757101576};
  constexpr double kWeights[] = {0.08566224618958487, 0.18038078652406947, 0.23395696728634569,
                                 0.23395696728634569, 0.18038078652406947, 0.08566224618958487};
  constexpr int kCount = sizeof kPlaces / sizeof(double);
  const Group rho = at(correlation, 0), end = rho / (1.0 + sqrt(at_least(fnma(rho, rho, 1.0), 0.0)));
  Group sines[kCount], precisions[kCount], weights[kCount];
  for (int n = 0; n < kCount; ++n) {
    const Group t = end * kPlaces[n], inverse = 1.0 / fma(t, t, 1.0);
    sines[n] = 2.0 * t * inverse;
    precisions[n] = 1.0 / fnma(sines[n], sines[n], 1.0);
    weights[n] = end * inverse * (kWeights[n] * std::numbers::inv_pi);
  }
  // At ±1 the events overlap wholly, or as little as they can. Just short of that, the nodes are too few.
  const Group::Test is_extreme = abs(rho) > 1 - 1e-12;
  const std::size_t points = rule.replicates * kNodes;
  double scores[2 * TrapezoidRule::kMostReplicates * kNodes * kGroup];
  for (std::size_t i = 0; i < 2 * points; i += kWideGroups) {
    const Wide chance = i < points ? wide_at(first, i) : wide_at(second, i - points);
    where(chance > 1e-18, at_most(chance, 1 - 0x1p-53), 1e-18).store(scores + i * kGroup);
  }
  to_scores(scores, 2 * points * kGroup);
  Wide sizes = 0.0;
  for (std::size_t i = 0; i < points; i += kWideGroups) {
    const Wide p = wide_at(first, i), q = wide_at(second, i), a = wide_at(scores, i),
               b = wide_at(scores, points + i);
    const Wide product = a * b, half_squares = 0.5 * fma(a, a, b * b);
    Wide integral = 0.0;
    for (int n = 0; n < kCount; ++n) {
      const Wide exponent = fms(product, widen(sines[n]), half_squares) * widen(precisions[n]);
      integral = fma(rough_exp(exponent), widen(weights[n]), integral);
    }
    const Wide either = where(abs(widen(rho)) > 1 - 1e-12, widen(rho) * -2.0, fnma(p, q, p + q) - integral);
    // Adding 0 keeps a NaN of either chance.
    fma(p + q, 0.0, clamp(either, at_least(p, q), at_most(p + q, 1.0))).store(first + i * kGroup);
    Wide(0.0).store(second + i * kGroup);
    sizes = fma(abs(integral), weight_at(rule, i), sizes);
  }
  const Group error =
      where(abs(rho) <= 0.96, fold(sizes) * (1e-3 / static_cast<double>(rule.replicates)), kNaN);
  (load(bias) + (error & ~is_extreme)).store(bias.of);
}

void any_of(const TrapezoidRule& rule, const double* const* chances, int count, Replicated& figure) {
  for (std::size_t r = 0; r < rule.replicates; ++r) {
    Wide sum = 0.0;
    for (std::size_t i = r * kNodes; i < (r + 1) * kNodes; i += kWideGroups) {
      Wide so_far = 0.0;
      for (int j = 0; j < count; ++j) so_far = fma(wide_at(chances[j], i), 1.0 - so_far, so_far);
      sum = fma(so_far, weight_at(rule, i), sum);
    }
    at_most(fold(sum), 1.0).store(figure.estimates[r].of);
  }
  // The points at which none fails may lie further out than those of any one result.
  (load(figure.bias) + (Group(kBeyondNodes) & (load(figure.estimates[0]) > 0.99))).store(figure.bias.of);
}

unsigned accurate_lanes(const Lanes* values, const Lanes* errors, std::size_t figures, double share,
                        const double* const* fields) {
  const Group probability = load(values[kProbability]), rarer = at_most(probability, 1.0 - probability);
  const Group below = at(fields[kBelow], 0), above = at(fields[kAbove], 0);
  Group::Test is_accurate = ((rarer > kRareProbability) & (load(errors[kProbability]) <= share * rarer)) |
                            ((below != below) & (above != above));
  for (std::size_t k = 0; k < figures; ++k) {
    if (k != kProbability) is_accurate = is_accurate & (load(errors[k]) <= share * abs(load(values[k])));
  }
  unsigned lanes = 0;
  for (int i = 0; i < kGroupVectors; ++i)
    lanes |= static_cast<unsigned>(is_accurate.v[i].mask()) << i * kLanes;
  return lanes;
}

void pool(const Replicated& figure, const Replicated* other, std::size_t replicates, Lanes& mean,
          Lanes& error) {
  const auto estimate = [&](std::size_t r) {
    return other ? load(figure.estimates[r]) - load(other->estimates[r]) : load(figure.estimates[r]);
  };
  const double count = static_cast<double>(replicates);
  Group average = 0.0, distance = 0.0;
  for (std::size_t r = 0; r < replicates; ++r) average = fma(estimate(r), 1 / count, average);
  for (std::size_t r = 0; r < replicates; ++r) distance = distance + abs(estimate(r) - average);
  // The mean absolute deviation needs no squares, which could overflow. So few replicates give a rough and
  // skewed picture of the error, so it is widened until two of it cover the truth for nearly every seed.
  const double widening = replicates < 8 ? 3.0 : 2.0;
  const Group noise = distance * (widening / (count * __builtin_sqrt(count - 1)));
  average.store(mean.of);
  (other ? noise : noise + load(figure.bias)).store(error.of);
}

}  // namespace pozzolan::POZZOLAN_ISA
