// Least squares on cross products, by the sweep operator.
//
// A search solves millions of small problems, and passes over those that are ill-conditioned. A user's own
// formula cannot be passed over, so cpp/fitting solves that by orthogonal factors, which keep twice the
// digits.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "training/kernels.hpp"

namespace pozzolan::training {

/// The cross products of some columns, the last of which is the response.
/// Sweeping a column enters it into the regression, and sweeping it again takes it out.
class CrossProducts {
 public:
  explicit CrossProducts(std::size_t size = 0) { reset(size); }

  void reset(std::size_t size) {
    size_ = size;
    values_.assign(size * size, 0);
  }

  std::size_t size() const { return size_; }
  double& operator()(std::size_t row, std::size_t column) { return values_[row * size_ + column]; }
  double operator()(std::size_t row, std::size_t column) const { return values_[row * size_ + column]; }
  void set(std::size_t row, std::size_t column, double value) {
    (*this)(row, column) = (*this)(column, row) = value;
  }

  /// Adds the products of `length` more rows of all the `columns`.
  void add_rows(std::span<const double* const> columns, std::size_t length) {
    active_training_kernels().add_products(columns.data(), size_, values_.data(), length);
  }

  /// For a column outside the regression, its squares that those inside leave unexplained.
  /// For one inside, its entry on the diagonal of the inverse.
  double pivot(std::size_t column) const { return (*this)(column, column); }
  double coefficient(std::size_t column) const { return (*this)(column, size_ - 1); }
  double squared_error() const { return pivot(size_ - 1); }
  /// How much the squared error changes if `column` is swept.
  double error_change(std::size_t column) const {
    return coefficient(column) * coefficient(column) / pivot(column);
  }

  void sweep(std::size_t column) {
    const double inverse = 1 / pivot(column);
    double* const source = &(*this)(column, 0);
    source[column] = 1;
    for (std::size_t i = 0; i < size_; ++i) source[i] *= inverse;
    for (std::size_t row = 0; row < size_; ++row) {
      if (row == column) continue;
      double* const target = &(*this)(row, 0);
      const double factor = target[column];
      for (std::size_t i = 0; i < size_; ++i) target[i] -= factor * source[i];
      target[column] = -factor * inverse;
    }
  }

  /// Returns the coefficients of all columns for a sixth of the work of sweeping them, and spoils the
  /// products.
  std::vector<double> solve() {
    std::vector<double> solution(size_ - 1);
    for (std::size_t column = 0; column < solution.size(); ++column) {
      const double* const source = &(*this)(column, 0);
      for (std::size_t row = column + 1; row < solution.size(); ++row) {
        double* const target = &(*this)(row, 0);
        const double factor = source[row] / source[column];
        for (std::size_t i = row; i < size_; ++i) target[i] -= factor * source[i];
      }
    }
    for (std::size_t row = solution.size(); row-- > 0;) {
      double rest = coefficient(row);
      for (std::size_t i = row + 1; i < solution.size(); ++i) rest -= (*this)(row, i) * solution[i];
      solution[row] = rest / pivot(row);
    }
    return solution;
  }

 private:
  std::size_t size_;
  std::vector<double> values_;
};

}  // namespace pozzolan::training
