#include "fitting/covariance.hpp"

namespace pozzolan::fitting {
namespace {

/// The rows of the two matrices that belong to one test.
template <class Number>
SmallPair<Number> rows_of(SmallPair<Number> pair, const TestLayout& tests, std::size_t test) {
  return {pair.batches + tests.batches[test] * tests.batch_count,
          pair.ages + tests.ages[test] * tests.age_count};
}

}  // namespace

void expand(const TestLayout& tests, SmallPair<const double> terms, SmallPair<const double> factors,
            const double* line, double* matrix) {
  const std::size_t count = tests.batches.size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto term = rows_of(terms, tests, i), factor = rows_of(factors, tests, i);
    const double own = line[i];
    for (std::size_t j = 0; j < count; ++j) {
      const std::ptrdiff_t batch = tests.batches[j], age = tests.ages[j];
      matrix[i * count + j] =
          term.batches[batch] + term.ages[age] + factor.batches[batch] * factor.ages[age] + own * line[j];
    }
  }
}

void contract(const TestLayout& tests, const double* matrix, SmallPair<const double> factors,
              SmallPair<double> plain, SmallPair<double> weighted) {
  const std::size_t count = tests.batches.size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto factor = rows_of(factors, tests, i);
    const auto sums = rows_of(plain, tests, i), weighted_sums = rows_of(weighted, tests, i);
    for (std::size_t j = i; j < count; ++j) {
      const std::ptrdiff_t batch = tests.batches[j], age = tests.ages[j];
      const double entry = matrix[i * count + j] * (i == j ? 0.5 : 1);
      sums.batches[batch] += entry;
      sums.ages[age] += entry;
      weighted_sums.batches[batch] += entry * factor.ages[age];
      weighted_sums.ages[age] += entry * factor.batches[batch];
    }
  }
}

}  // namespace pozzolan::fitting
