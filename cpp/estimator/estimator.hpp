// The default estimator: every figure of every row to a stated accuracy.
//
// A first pass settles the smooth rows that have a model error. Line sampling takes the smooth rows
// that have none, and importance sampling all the others.
#pragma once

#include "estimator/accuracy.hpp"
#include "estimator/integrand.hpp"
#include "sampling/driver.hpp"

namespace pozzolan {

/// One call of an Integrand. A row's results depend on its own parameters and the goal, and nothing else.
class Estimation {
 public:
  Estimation(const Integrand& integrand, const Goal& goal, std::span<const Column> parameters,
             const double* const* tables)
      : integrand_(integrand), goal_(goal), parameters_(parameters), tables_(tables) {}

  /// Each result has the fields of Run::fields(), with two conditions: that a draw is valid, and that it has
  /// no value. Each slope's figures follow, laid out as the figures are.
  std::size_t fields_a_result() const { return 5 + 2 * goal_.figures() * (1 + integrand_.slopes()); }
  /// The chance that any of the demands fails follows, with its error. Several results get only the first
  /// pass: what that does not settle is marked as not converged or, for that chance, is NaN.
  std::size_t fields() const {
    return integrand_.results() * fields_a_result() + (integrand_.demands.empty() ? 0 : 2);
  }
  /// Fills `results`, which has `rows` numbers for each field.
  void run(std::size_t rows, double* results, const ThreadOptions& options);
  /// How many rows are done so far. Any thread may ask.
  std::uint64_t done() const { return done_; }

 private:
  class Rows;

  const Integrand& integrand_;
  const Goal& goal_;
  std::span<const Column> parameters_;
  const double* const* tables_;
  std::atomic<std::uint64_t> done_{0};
};

}  // namespace pozzolan
