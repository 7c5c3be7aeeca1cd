// Fits all the constants of an expression by Levenberg-Marquardt, with slopes by reverse-mode
// differentiation.
#pragma once

#include <vector>

#include "training/cross_products.hpp"
#include "training/expression.hpp"
#include "training/kernels.hpp"

namespace pozzolan::training {

/// One worker's buffers. Its columns are those of the expression that was last linearised, on the last block
/// of rows. A sample of at most kBlockRows rows is one block.
class Fitter {
 public:
  static constexpr std::size_t kBlockRows = 1024;

  explicit Fitter(const Sample& sample);

  /// Returns the sum of squared weighted errors, and finds the normal equations unless that is above
  /// `ceiling`.
  double linearise(Subtree tree, double ceiling = kWorstCost);
  /// Improves the constants by at most `steps` steps, and returns the sum of squared errors. Gives up, with
  /// kWorstCost, as soon as the linearised problem shows that it will stay above `ceiling`.
  double fit(Expression& tree, int steps, double ceiling = kWorstCost);
  /// Rounds each constant to the fewest digits that keep it within `tolerance` standard errors, and moves
  /// those not yet rounded to make up for it.
  void round_constants(Expression& tree, double tolerance);

  /// The sum of the rows' squared leverages, which is large if a few rows decide a constant.
  double leverage_squares() const;

  /// The cross products of the slopes in each constant, in prefix order, and the residuals.
  const CrossProducts& products() const { return products_; }
  /// The columns of those products.
  const std::vector<const double*>& jacobian() const { return jacobian_; }
  Operand value(std::size_t node) const { return values_[node]; }
  /// The slope of the weighted result in a node's value, which is 0 in the padding.
  const double* adjoint(std::size_t node) const { return adjoints_[node]; }

 private:
  void evaluate(Subtree tree, std::size_t start, std::size_t length);
  void differentiate(Subtree tree, std::size_t start, std::size_t length);

  const Kernels* simd_ = &active_training_kernels();
  const Sample* sample_;
  /// Two columns for each node: its value and its adjoint.
  std::vector<Columns> buffers_;
  Columns residuals_;
  std::vector<Operand> values_;
  std::vector<const double*> adjoints_, jacobian_;
  CrossProducts products_;
};

}  // namespace pozzolan::training
