// Monte Carlo: draw a block, run it through the tape, fold it into the summary.
#pragma once

#include "sampling/driver.hpp"
#include "summary/summary.hpp"

namespace pozzolan {

/// A result's outputs of the body: its value, and then conditions to count.
struct ResultLayout {
  std::size_t conditions = 0;
  /// Whether one more output stands in for the value in the mean and the sd.
  bool trimmed = false;
  /// Whether only its probability is wanted. It then has no samples, and no tolerance to meet.
  bool only_probability = false;

  std::size_t outputs() const { return 1 + conditions + trimmed; }
};

struct Request {
  Design design;
  /// The quantiles' probabilities, in rising order.
  std::vector<double> levels;
  /// If above 0, a row stops once each standard error is within this share of its estimate.
  double tolerance = 0;
  /// The body's outputs, one result after another.
  std::vector<ResultLayout> results{ResultLayout{}};
  /// How many standard errors a quantile's window reaches. Should it escape, the row runs again with more.
  double window_width = 6;
};

/// One for each result.
using Tallies = std::vector<Tally>;
/// Tallies each range somewhere else, starting from blanks.
using Remote = std::function<std::vector<Tallies>(const Tallies& blanks, const std::vector<DrawRange>&)>;

/// One call of a Simulation. A row's figures depend on its own parameters and the request, and nothing else.
///
/// The row tape starts with three outputs for each result: its status, which is not 0 if it is to be skipped
/// in that row, and the lower and upper thresholds of its probability. All the results take the same draws.
class Run {
 public:
  Run(const Simulation& simulation, const Request& request, std::span<const Column> parameters,
      const double* const* tables);

  /// A result's fields are: its status; its draws; whether it met the tolerance; each Statistic's value and
  /// error; and the share of draws in which each condition held. What is undefined or skipped is NaN.
  /// montecarlo/results.py gives them these names. With `only_probability`, they are that and its error.
  std::size_t fields() const;
  /// How many results have samples. They come first.
  std::size_t sampled_results() const;
  /// Fills `table`, which has `rows` numbers for each field of each result; and `samples`, if given, which
  /// has the shape (sampled_results(), rows, draws).
  void summarise(std::size_t rows, double* table, double* samples, const ThreadOptions& options,
                 const Remote& remote = {});
  /// Does the work of a Remote, for the first row.
  std::vector<Tallies> tally(const Tallies& blanks, const std::vector<DrawRange>& ranges,
                             const ThreadOptions& options);
  /// How many draws are done so far. Any thread may ask.
  std::uint64_t done() const { return done_; }

 private:
  class Rows;

  /// `samples` is empty, or has a place for each result's draws, which may be null.
  std::vector<Tallies> tally(const double* scalars, const Tallies& blanks,
                             const std::vector<DrawRange>& ranges, std::span<double* const> samples,
                             const ThreadOptions& options);

  const Request& request_;
  Driver driver_;
  std::atomic<std::uint64_t> done_{0};
};

}  // namespace pozzolan
