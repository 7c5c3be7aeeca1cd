// What makes one equation better than another, and the best equation of each size.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "training/evolution.hpp"
#include "training/readability.hpp"

namespace pozzolan::training {

struct Equation {
  Expression tree;
  double squared_error = kWorstCost;  ///< during the search, with its charges
  bool needs_floor = false, is_preferred = false;

  std::size_t size() const { return printed_size(tree) + (needs_floor ? 2 : 0); }
};

/// The sample, and the rules that an equation for it must keep.
class Problem {
 public:
  Problem(const Sample& rows, const EvolutionSettings& settings)
      : sample(rows), limits(settings.limits), functions(settings.functions) {
    const std::span target(sample.target(), sample.rows);
    const auto [low, high] = std::ranges::minmax(target);
    results_ = {low - kFurthestResult * (high - low), high + kFurthestResult * (high - low)};
    mean.tree =
        constant(std::accumulate(target.begin(), target.end(), 0.0) / static_cast<double>(sample.rows));
    mean.squared_error = Fitter(sample).linearise(mean.tree);
    while (largest < limits.max_nodes && cost(0, largest + 1) < kWorstCost) ++largest;
  }

  double cost(double squared_error, std::size_t size) const {
    return limits.cost(squared_error, size, static_cast<double>(sample.rows), mean.squared_error);
  }
  /// The squared error at which an equation of `size` has the cost `wanted`.
  double error_for(double wanted, std::size_t size) const {
    const double least = cost(0, size);
    return (wanted / least - 1) * Limits::kLeastScatter * mean.squared_error;
  }
  double noise() const { return Limits::noise(static_cast<double>(sample.rows)); }
  /// A factor on the squared error that decides between equations of one size that fit alike. Each constant
  /// but the first counts, and so does what is harder to read: a 1/x, a tanh, a power of a bracket, or a
  /// difference as a divisor.
  double charge(Subtree tree) const {
    double count = -1;
    for (std::size_t at = 0; at < tree.size(); ++at) {
      const Symbol symbol = tree[at].symbol;
      if (symbol == Symbol::constant || symbol == Symbol::inverse || symbol == Symbol::tanh) ++count;
      if (is_power(subtree(tree, at)) && tree[at + 1].length > 1) ++count;
      if (symbol == Symbol::div)
        count += static_cast<double>(
            std::ranges::count(second_argument(subtree(tree, at)), Symbol::sub, &Node::symbol));
    }
    return 1 + kChargePerConstant * std::max(count, 0.0) / static_cast<double>(sample.rows);
  }
  /// Judges an equation that `fitter` has just linearised, and sets whether it needs a floor.
  bool accepts(Equation& equation, const Fitter& fitter) const {
    const Expression& tree = equation.tree;
    const Shape& shape = limits.shape;
    if (!has_plain_form(tree, functions) || !has_plain_numbers(tree, fitter, sample) ||
        !has_shape(tree, shape, results_))
      return false;
    equation.needs_floor =
        shape.positive && !stays_above(tree, shape, 1e-9 * results_.high);  // clear of rounding
    return (!equation.needs_floor || shape.may_be_floored) && equation.size() <= largest;
  }

  const Sample& sample;
  const Limits& limits;
  const SymbolSet functions;
  Equation mean;
  std::size_t largest = 1;  ///< the most nodes that the limits and the number of rows allow

 private:
  /// How many times the variance of one test a constant must explain to be worth having.
  static constexpr double kChargePerConstant = 3;
  /// Anywhere in the ranges, a result may lie this many of the tests' spans beyond them.
  static constexpr double kFurthestResult = 8;

  Interval results_;
};

/// The best equation of each size.
class Front {
 public:
  explicit Front(const Problem& problem)
      : problem_(&problem), by_size_(problem.largest + 1), costs_(by_size_.size(), kWorstCost) {
    offer(problem.mean);
  }

  void offer(const Equation& equation) {
    const std::size_t size = equation.size();
    if (!(equation.squared_error < by_size_[size].squared_error)) return;
    by_size_[size] = equation;
    const double cost = problem_->cost(equation.squared_error, size);
    for (double& least : std::span(costs_).subspan(size)) least = std::min(least, cost);
  }
  void merge(const Front& other) {
    for (const Equation& equation : other.by_size_)
      if (!equation.tree.empty()) offer(equation);
  }

  /// The least cost of an equation of at most `size` nodes.
  double cost_within(std::size_t size) const { return costs_[size]; }
  /// The equation that has that cost.
  const Equation& best_within(std::size_t size) const {
    while (size > 1 && costs_[size - 1] == costs_[size]) --size;
    return by_size_[size];
  }
  double least_cost() const { return costs_.back(); }
  /// The least size at which the cost is within `factor` of the least.
  std::size_t size_within(double factor) const {
    return std::ranges::find_if(costs_, [&](double cost) { return cost <= factor * least_cost(); }) -
           costs_.begin();
  }
  const std::vector<Equation>& by_size() const { return by_size_; }

 private:
  const Problem* problem_;
  std::vector<Equation> by_size_;
  std::vector<double> costs_;
};

}  // namespace pozzolan::training
