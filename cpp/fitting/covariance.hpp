// The two passes that a Gaussian process makes over every pair of its tests.
//
// A test is of one batch and one age. Its covariance with another is made of small matrices, which have a row
// for each batch or for each age. All matrices here are square and symmetric, and lie row after row.
#pragma once

#include <cstddef>
#include <span>

namespace pozzolan::fitting {

/// A small matrix over the batches, and one over the ages.
template <class Number>
struct SmallPair {
  Number *batches, *ages;
};

struct TestLayout {
  /// Each test's batch and age, which are below the counts.
  std::span<const std::ptrdiff_t> batches, ages;
  std::ptrdiff_t batch_count, age_count;
};

/// For each two tests, writes the sum of the `terms`, the product of the `factors`, and that of their `line`.
void expand(const TestLayout& tests, SmallPair<const double> terms, SmallPair<const double> factors,
            const double* line, double* matrix);

/// Adds up the upper triangle of `matrix`, with half its diagonal, by pairs of batches and by pairs of ages.
/// For `weighted`, each entry is first multiplied by the other one of the two `factors`.
void contract(const TestLayout& tests, const double* matrix, SmallPair<const double> factors,
              SmallPair<double> plain, SmallPair<double> weighted);

}  // namespace pozzolan::fitting
