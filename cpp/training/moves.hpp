// The small changes by which annealing walks from one equation to the next.
#pragma once

#include <optional>
#include <vector>

#include "training/fitter.hpp"
#include "training/random.hpp"

namespace pozzolan::training {

/// An expression that a move can put into an equation, with its values on the sample.
struct Part {
  Expression tree;
  Columns columns;  ///< its values, those less their mean, and their logarithms less their mean
  double mean = 0, mean_log = 0;
  bool is_positive = false;  ///< whether it is above 0 in every row
};

/// The inputs, the common functions of each, their ratios, and the parts that evolution has found.
class Parts {
 public:
  Parts(const Sample& sample, SymbolSet functions, const std::vector<Expression>& evolved);

  const Part& draw(Random& random) const;
  const std::vector<Part>& functions() const { return functions_; }

 private:
  std::vector<Part> inputs_, functions_, ratios_, evolved_;
};

/// Proposes changes to one fitted equation. Each changes the predictions little, so that a few steps of
/// fitting show its worth. The proposals are not simplified.
class Moves {
 public:
  Moves(const Sample& sample, SymbolSet functions, const Parts& parts);

  /// Starts from `tree`, which `fitter` has just linearised. Both must stay as they are until the next call.
  void start_from(Subtree tree, const Fitter& fitter);

  /// Tries many ways to add a part with one new constant, and returns that which gains most for its length.
  Expression grow(Random& random);
  /// Replaces a subtree by its mean, or by a multiple of something within it.
  Expression prune(Random& random);
  /// Replaces a subtree by a multiple of a part, or of a function of itself, or multiplies it out.
  Expression alter(Random& random);

 private:
  /// The subtree s becomes s + c, s + c*g, s*g**c, s*exp(c*g), s*(1 + c*g), s/(1 - c*g) or s**(1 + c), where
  /// g is a part and c the new constant.
  enum class Growth { shift, term, power, exponential, factor, divisor, exponent };

  static constexpr Growth kGrowths[]{Growth::shift,   Growth::term,    Growth::term,        Growth::term,
                                     Growth::power,   Growth::power,   Growth::exponential, Growth::factor,
                                     Growth::divisor, Growth::exponent};

  bool find_direction(Growth growth, std::size_t at, const Part& part);
  Expression grown(Growth growth, std::size_t at, const Part& part, double amount);
  Expression exponential_like(std::size_t at, const Part& part);
  double best_multiple(std::size_t at, Operand replacement);
  Expression pruned(std::size_t at, std::size_t way);
  std::size_t draw_node(Random& random) const;

  const Kernels& simd_ = active_training_kernels();
  const Sample& sample_;
  const SymbolSet functions_;
  const Parts& parts_;
  Columns scratch_;
  double mean_log_ = 0;  ///< of the subtree whose direction was last found
  Subtree tree_;
  const Fitter* fitter_ = nullptr;
  CrossProducts inverse_;  ///< the fitter's products, with every constant swept
};

}  // namespace pozzolan::training
