// Monte Carlo: draw a block, run it through the tape, fold it into the summary.
#pragma once

#include <memory>
#include <optional>

#include "engine/evaluate.hpp"
#include "engine/small_buffer.hpp"
#include "summary/summary.hpp"

namespace pozzolan {

/// One graph, cut where its parts stop depending on the row or on the draw.
struct Simulation {
  /// From a row's parameters to the scalars of the other two tapes. The first is the row's status, which is
  /// not 0 for a row to skip, and the second the threshold of the probability.
  Tape row;
  /// From uniform draws to what all rows have in common. Without it, the body takes the draws themselves.
  std::optional<Tape> shared;
  /// To the result, and then conditions to count.
  Tape body;
};

struct Request {
  Design design;
  /// The quantiles' probabilities, in rising order.
  std::vector<double> levels;
  /// If above 0, a row stops once each standard error is within this share of its estimate.
  double tolerance = 0;
  /// How many standard errors a quantile's window reaches. Should it escape, the row runs again with more.
  double window_width = 6;
};

/// Draws `first` to `end`.
using DrawRange = std::pair<std::uint64_t, std::uint64_t>;
/// Tallies each range somewhere else, starting from a blank.
using Remote = std::function<std::vector<Tally>(const Tally& blank, const std::vector<DrawRange>&)>;

/// One call of a Simulation. A row's results depend on its own parameters and the request, and nothing else.
class Run {
 public:
  Run(const Simulation& simulation, const Request& request, std::span<const Column> parameters,
      const double* const* tables);

  /// A row's results are: its draws; whether it met the tolerance; each Statistic's value and error; the
  /// share of draws in which each condition held; and the reported scalars. What is undefined or skipped is
  /// NaN.
  std::size_t fields() const;
  /// Fills `results`, which has `rows` numbers for each field; and `samples`, if given, with each row's
  /// draws.
  void summarise(std::size_t rows, double* results, double* samples, const Crew& crew,
                 const Remote& remote = {});
  /// Does the work of a Remote, for the first row.
  std::vector<Tally> tally(const Tally& blank, const std::vector<DrawRange>& ranges, const Crew& crew);
  /// How many draws are done so far. Any thread may ask.
  std::uint64_t done() const { return done_; }

 private:
  class Blocks;
  class Rows;

  std::vector<Tally> tally(const double* scalars, const Tally& blank, const std::vector<DrawRange>& ranges,
                           double* samples, const Crew& crew);
  void share_draws(const Crew& crew);
  double nanoseconds(double draws) const;

  const Simulation& simulation_;
  const Request& request_;
  std::span<const Column> parameters_;
  const double* const* tables_;
  Sampler sampler_;
  /// The shared tape's outputs for every draw, a block at a time.
  std::unique_ptr<SmallBuffer<double, 1>> shared_;
  std::atomic<std::uint64_t> done_{0};
};

}  // namespace pozzolan
