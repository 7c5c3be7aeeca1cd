// The vector loops of the default estimator, compiled per instruction set.
//
// All of them work on groups of eight lanes. In the first pass a lane is a row. In importance sampling it is
// a replicate, so that draw i belongs to replicate i % 8. A count of draws is a multiple of kDrawMultiple.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"

namespace pozzolan {

inline constexpr std::size_t kGroup = 8, kDrawMultiple = 32;
/// The relative error of the distribution functions, with room to spare.
inline constexpr double kRounding = 1e-6;
/// Beside a probability under this, what lies beyond the reach of the probes is not negligible.
inline constexpr double kRareProbability = 1e-5;

struct Lanes {
  double of[kGroup];
};

/// What the row tape gives for each variant of a row. A threshold that was not asked for is NaN. `kErrorMean`
/// and `kErrorStd` are those of the error's factor or, if it is additive, 1 and the sd of its term.
/// `kMoments` is how many of the mean and the sd are wanted, and `kStep` is the variant's shift.
enum RowField { kStatus, kBelow, kAbove, kScale, kErrorMean, kErrorStd, kMoments, kStep, kRowFields };

/// The last error: the result is centre·exp(scale·E) if `lognormal`, and centre + scale·E otherwise.
struct ErrorLaw {
  bool lognormal;
  /// E is Student's t with `dof` degrees of freedom, or normal if that is 0.
  double dof;
  /// Student's density at 0, and a polynomial for his tail; see montecarlo/error_law.py.
  double peak, tail[18];
};

/// The probes of a row are the origin, and then these four scores along each axis in turn.
inline constexpr double kProbeScores[] = {1.5, -1.5, 6, -6};
inline constexpr std::size_t kProbesAnAxis = 4;
/// Last come two corners, which show products of inputs. Each has one of the first two scores in every
/// dimension, and this gives its number.
inline constexpr std::size_t kCorners = 2;
[[gnu::always_inline]] constexpr std::size_t corner_probe(std::size_t corner, int dimension) {
  return corner * (__builtin_popcount(dimension) % 2);
}

/// What the probes show of a centre in each row.
struct Survey {
  /// The length of the centre's gradient.
  Lanes steepness;
  /// How far the outer probes lie from the lines through the inner ones, at most. Along the gradient it
  /// counts for less.
  Lanes bend;
};

/// A normal distribution of the scores. Its mean is `centre` times a unit vector, the axis. Its sd is `along`
/// in that direction, and `across` in all others.
struct Proposal {
  const Lanes* axis;
  double centre = 0, along = 1, across = 1;
  /// The log of its number of draws over the product of its sds.
  double log_height = 0;
};

/// The points of the first pass: for each replicate, `kNodes` scores along the axis, with weights that add up
/// to 1.
struct TrapezoidRule {
  static constexpr std::size_t kNodes = 8, kMostReplicates = 8;
  std::size_t replicates;
  Lanes weights[kMostReplicates * kNodes];
};

/// One figure of each row, as each replicate of a TrapezoidRule gives it. `bias` bounds what their spread
/// hides.
struct Replicated {
  Lanes estimates[TrapezoidRule::kMostReplicates], bias;
};

/// A result at the points of a TrapezoidRule.
struct Centres {
  /// These are overwritten.
  double* values;
  const double* for_moments;
  /// If not null, it gets each point's chance of passing a threshold.
  double* chances;
};

/// Draws with their importance weights. `logs` holds log |centre|, for a lognormal error.
struct WeightedDraws {
  const double *centres, *logs, *weights;
  std::size_t count;
};

/// `count` parallel lines, with the result at each node of a HermiteRule, and the terms of the polynomial
/// through those. Both tables hold one node or power after another.
struct Lines {
  static constexpr std::size_t kNodes = 12;
  const double *values, *weights;
  double* terms;
  /// A random place on each line, and the result there, which tests the polynomial.
  const double *spots, *spot_values;
  std::size_t count;
};

/// Gauss–Hermite quadrature for the standard normal density.
struct HermiteRule {
  double nodes[Lines::kNodes], weights[Lines::kNodes];
  /// From the values at the nodes to the terms of their polynomial.
  double to_powers[Lines::kNodes][Lines::kNodes];
  /// The root mean square of the Hermite polynomial that starts with each power.
  double sizes[Lines::kNodes];
};

/// That the result is below `threshold` if `side` is 1, or above it if `side` is −1.
struct Event {
  double threshold, side;
};

struct Tail {
  /// The weighted sum of the event's chance given each draw.
  Lanes mass;
  /// With an error: the weighted sum of densities, in the result or, if lognormal, in its log.
  double density;
  /// Along lines: how much of `mass` is in doubt, because a root was not found to the end.
  double slack;
  /// Without an error: the nearest centres inside and outside the event, times `side`; and, if payoffs were
  /// asked for, the largest weight inside.
  double last_inside, first_outside, heaviest;
};

struct Totals {
  /// The weights of the draws that have a value, of those among them that are valid, and of the others.
  Lanes weight, valid, undefined;
  double lowest, highest, sum;
};

POZZOLAN_PER_ISA(
    /// Sets `count` groups of each of `columns` columns to the one in `lanes`.
    void repeat(const double* const* lanes, int columns, std::size_t count, double* const* out);
    /// Turns `count` uniforms into normal scores, in place.
    void to_scores(double* draws, std::size_t count);
    /// Turns `count` standard normal `draws` of each dimension into draws of `proposal`. A Householder
    /// reflection lays dimension 0, which Sobol points fill best, along the axis.
    void place(const Proposal& proposal, int dimensions, const double* const* draws, std::size_t count,
               double* const* scores);

    /// Reads a centre's probes, and writes the direction of its gradient to `axis`.
    void survey(const double* centres, int dimensions, Lanes* axis, Survey& found);
    /// From the probes of `count` margins, the distance to the nearest zero in standard deviations.
    void nearest_zero(const double* const* margins, int count, int dimensions, Lanes& distance);

    /// Fills a Replicated for each Statistic and each of `count` levels.
    void integrate(const TrapezoidRule& rule, const ErrorLaw& law, const double* const* fields,
                   const Centres& centres, const double* levels, const double* error_quantiles,
                   std::size_t count, Replicated* figures);
    /// At each point, two events have the chances `first` and `second`, and normal scores with each row's
    /// `correlation`. `first` becomes the chance of either, and `second` 0. The error is added to `bias`.
    void unite(const TrapezoidRule& rule, const double* correlation, double* first, double* second,
               Lanes& bias);
    /// The chance of any of `count` events that are independent at each point. It adds to the figure's bias.
    void any_of(const TrapezoidRule& rule, const double* const* chances, int count, Replicated& figure);
    /// A bit for each row in which every error is within `share` of its figure, and which has no threshold
    /// or a probability that is not rare.
    unsigned accurate_lanes(const Lanes* values, const Lanes* errors, std::size_t figures, double share,
                            const double* const* fields);
    /// The mean and standard error of `figure`, less `other` if that is given.
    void pool(const Replicated& figure, const Replicated* other, std::size_t replicates, Lanes& mean,
              Lanes& error);

    /// Fills the lines' terms. `profile` gets the weighted sum of the lines at each node, and `roughness` how
    /// far their polynomials may be off. False unless every line rises from each node to the next.
    bool fit_lines(const Lines& lines, const HermiteRule& rule, double* profile, double& roughness);
    void cross_lines(const Lines& lines, const HermiteRule& rule, Event event, Tail& found);

    /// Writes each draw's importance weight by the balance heuristic, and its `cover`: the inverse of the
    /// weight that it would have without the first proposal.
    void weigh(const Proposal* mixture, std::size_t proposals, int dimensions, const double* const* scores,
               std::size_t count, double* weights, double* cover);
    /// Gives a draw with no value the weight 0 and the value `stand_in`, and adds up the draws.
    void clean(double* centres, double* for_moments, const double* valid, double* weights, std::size_t count,
               double stand_in, Totals& totals);
    void log_sizes(const double* values, std::size_t count, double* logs);
    /// Sums the weighted deviations (value − shift)·scale, and their squares, which also go to `payoffs`.
    void deviations(const double* values, const double* weights, std::size_t count, double shift,
                    double scale, Lanes& sums, Lanes& squares, double* payoffs);
    /// `law` is null for a result with no error. If `payoffs` is given, it gets each draw's chance.
    void tail(const WeightedDraws& draws, const ErrorLaw* law, double scale, Event event, Tail& found,
              double* payoffs);
    /// The `mass` of tail(), for a result with no error.
    void weight_below(const WeightedDraws& draws, double below, Lanes& mass);
    /// Of the draws whose payoff exceeds `limit` times their cover, the one with the greatest payoff times
    /// weight; or `count` if there is none.
    std::size_t likeliest_exposed(const double* payoffs, const double* weights, const double* cover,
                                  std::size_t count, double limit);)

}  // namespace pozzolan
