// Weighted draws of one row, and the figures that they give.
//
// Every figure is a ratio to the sum of the weights, so a constant comes out exact.
#pragma once

#include "estimator/accuracy.hpp"
#include "estimator/evaluator.hpp"
#include "estimator/figure.hpp"
#include "estimator/mixture.hpp"
#include "estimator/splitting.hpp"

namespace pozzolan {

/// Tables of distributions end at this score, and so does every search.
inline constexpr double kFarthestScore = 8;
/// A sample holds at most this many draws.
inline constexpr std::size_t kLargestSample = 1 << 17;

/// The events that a variant's thresholds name.
std::vector<Event> events_of(const double* fields);

inline Event complement(Event event) {
  return {std::nextafter(event.threshold, -event.side * INFINITY), -event.side};
}

struct Moments {
  Figure mean, std;
  /// The payoffs are squares of (centre − shift) / unit. A mean payoff of `variance` would give the whole sd.
  double shift, unit, variance;
};

class Sample {
 public:
  explicit Sample(Evaluator& evaluator) : evaluator_(evaluator), integrand_(evaluator.integrand()) {}

  /// Takes `unit` draws for each share of `mixture`, and then those of `descents`, for the variant of a row
  /// that has these `fields`.
  void draw(const double* fields, const Mixture& mixture, std::size_t unit, std::uint32_t stream,
            const Descents& descents = {});
  /// Takes the evaluator's first `count` points, with equal weights.
  void take(const double* fields, std::size_t count);
  /// Takes evenly spaced points along the axis of `line`, weighted by their density.
  void scan(const double* fields, const Component& line);
  /// The score of the scanned point with the greatest payoff times density, or NaN if none has a payoff.
  double likeliest_scanned() const;
  /// The centre's gradient at `point`, up to a factor.
  std::vector<double> gradient_at(const double* fields, std::span<const double> point);

  /// Line sampling, for a row with no error to integrate: draws `count` lines along the axis of `lines`, and
  /// integrates along each. False if the result does not rise all along every line.
  bool draw_lines(const double* fields, const Component& lines, std::size_t count);
  /// The score along the lines at which `result` is typical.
  double position_of(double result) const;
  /// A guess at the quantile that has this score.
  double typical_result(double score, double mean, double spread) const;

  Evaluator& evaluator() const { return evaluator_; }
  std::size_t size() const { return size_; }
  /// The draws that come straight from the mixture. They are the first.
  std::size_t mixture_draws() const { return mixture_draws_; }
  /// The probability that the formula has no value. Every other figure is given that it has one.
  Figure undefined() const;
  /// Whether the last error is integrated in this row.
  bool has_error() const { return !integrand_.errors.empty() && fields_[kScale] > 0; }
  bool has_lines() const { return lines_.count > 0; }
  bool is_lognormal() const { return has_error() && integrand_.errors[0].lognormal; }
  /// Whether each draw gives a smooth chance of an event, and not just 0 or 1.
  bool is_smoothed() const { return has_error() || has_lines(); }

  Figure valid_share() const;
  /// A draw's payoff becomes its squared deviation, as `square_deviations` gives it.
  Moments moments();
  /// A draw's payoff becomes ((centre − shift) / unit)².
  std::pair<Figure, Figure> square_deviations(double shift, double unit);
  /// A draw's payoff becomes the chance of the event given that draw.
  Figure probability(Event event);
  /// `error_quantile` is that of the error's score. The search starts from `guess`, and takes `spread` as the
  /// result's scale.
  Figure quantile(double level, double error_quantile, double guess, double spread, double tolerance) const;
  /// A wider event that also holds the nearest draws outside `event`, and whether those are all equal.
  std::pair<Event, bool> nearest_draws(Event event) const;
  /// The mean scores of the draws from splitting, weighted by their payoffs, if they have a fair part of
  /// those.
  std::optional<std::vector<double>> middle_of_split_payoffs() const;
  /// See likeliest_exposed() in loops.hpp.
  std::size_t likeliest_exposed(double limit) const;

  std::span<const double> payoffs() const { return {payoffs_, size_}; }
  void clear_payoff(std::size_t draw) { payoffs_[draw] = 0; }
  std::span<const double> weights() const { return {weights_, size_}; }

 private:
  void resize(const double* fields, std::size_t size, std::size_t at_once);
  void evaluate(std::size_t first, std::size_t count);
  void finish();
  Tail tail(Event event, double* payoffs = nullptr) const;
  /// `sums` over the sum of the weights.
  Figure ratio(const Lanes& sums) const;
  Figure share_below(double threshold) const;
  /// How far the lines' polynomials may be from the result, in a tail of this probability.
  double misfit(double probability) const;
  /// What the lines may miss of the mean size of a deviation and of its mean square, from the payoffs.
  std::pair<double, double> beyond_lines() const;
  Figure smoothed_quantile(double level, double error_quantile, double guess) const;
  std::optional<Gap> gap_within(double level, double noise, double low, double value, double high) const;
  Figure counted_quantile(double level, double guess, double spread, double tolerance) const;

  Evaluator& evaluator_;
  const Integrand& integrand_;
  const double* fields_ = nullptr;
  std::size_t size_ = 0, mixture_draws_ = 0, room_ = 0;
  std::optional<Columns> columns_;
  double *centres_, *valid_, *for_moments_, *logs_, *weights_, *cover_, *payoffs_, *spots_, *spot_values_;
  /// The draws after the mixture's, which cannot be made again.
  Particles split_{integrand_.dimensions};
  Lines lines_{};
  double profile_[Lines::kNodes] = {}, roughness_ = 0;
  Totals totals_{};
  double total_weight_ = 0;
};

/// Writes the scores of draws `first` to `first + count` of a component to the evaluator's columns.
void place_draws(Evaluator& evaluator, const Component& component, std::uint32_t stream, std::size_t first,
                 std::size_t count);

}  // namespace pozzolan
