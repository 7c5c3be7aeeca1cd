#include "training/fitter.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace pozzolan::training {
namespace {

/// A fit has converged when a full step would lower the squared error by less than this share.
constexpr double kConverged = 3e-4;
/// Keeps the normal equations solvable when two constants have the same effect.
constexpr double kLeastDamping = 1e-10;

std::vector<Node*> constants_of(Expression& tree) {
  std::vector<Node*> constants;
  for (Node& node : tree)
    if (node.symbol == Symbol::constant) constants.push_back(&node);
  return constants;
}

/// Marquardt's damping, which is relative to each constant's own effect.
CrossProducts damped(CrossProducts products, double damping) {
  for (std::size_t i = 0; i + 1 < products.size(); ++i) products(i, i) += damping * products(i, i) + 1e-300;
  return products;
}

/// A scale moves by its logarithm, since a*x**b is linear in log(a) and b, and far from it in a and b.
void move(Node& constant, double change) {
  constant.value =
      constant.is_scale ? constant.value * std::exp(change / constant.value) : constant.value + change;
}

double rounded(double value, int digits) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*e", digits - 1, value);
  return std::strtod(text, nullptr);
}

}  // namespace

Fitter::Fitter(const Sample& sample) : sample_(&sample), residuals_(1, std::min(sample.rows, kBlockRows)) {}

void Fitter::evaluate(Subtree tree, std::size_t start, std::size_t length) {
  for (std::size_t at = tree.size(); at-- > 0;) {
    const Node& node = tree[at];
    double* const out = buffers_[at][0];
    if (node.symbol == Symbol::input) {
      values_[at] = sample_->input(node.input) + start;
    } else if (node.symbol == Symbol::constant) {
      std::fill_n(out, kPadding, node.value);
      values_[at] = Operand::repeating(out);
    } else {
      const std::size_t second = at + 1 + (arity(node.symbol) > 1 ? tree[at + 1].length : 0);
      simd_->apply(node.symbol, values_[at + 1], values_[second], out, length);
      values_[at] = out;
    }
  }
}

void Fitter::differentiate(Subtree tree, std::size_t start, std::size_t length) {
  jacobian_.clear();
  adjoints_[0] = sample_->weights() + start;
  for (std::size_t at = 0; at < tree.size(); ++at) {
    const Symbol symbol = tree[at].symbol;
    if (symbol == Symbol::constant) jacobian_.push_back(adjoints_[at]);
    const std::size_t arguments[]{at + 1, at + 1 + (arity(symbol) > 1 ? tree[at + 1].length : 0)};
    for (std::size_t which = 0; which < arity(symbol); ++which) {
      const std::size_t argument = arguments[which];
      if (symbol == Symbol::add || (symbol == Symbol::sub && which == 0)) {
        adjoints_[argument] = adjoints_[at];
        continue;
      }
      simd_->chain(symbol, which, values_[arguments[0]], values_[arguments[1]], buffers_[at][0],
                   adjoints_[at], buffers_[argument][1], length);
      adjoints_[argument] = buffers_[argument][1];
    }
  }
  jacobian_.push_back(residuals_[0]);
}

double Fitter::linearise(Subtree tree, double ceiling) {
  while (buffers_.size() < tree.size()) buffers_.emplace_back(2, residuals_.length());
  values_.resize(tree.size()), adjoints_.resize(tree.size());
  double squared_error = 0;
  for (std::size_t start = 0; start < sample_->length(); start += kBlockRows) {
    const std::size_t length = std::min(kBlockRows, sample_->length() - start);
    evaluate(tree, start, length);
    double* const residuals = residuals_[0];
    simd_->apply(Symbol::sub, sample_->target() + start, values_[0], residuals, length);
    simd_->apply(Symbol::mul, residuals, sample_->weights() + start, residuals, length);
    squared_error += simd_->dot(residuals, residuals, length);
    if (!(squared_error < ceiling)) return kWorstCost;

    differentiate(tree, start, length);
    if (start == 0) products_.reset(jacobian_.size());
    products_.add_rows(jacobian_, length);
  }
  return squared_error;
}

double Fitter::fit(Expression& tree, int steps, double ceiling) {
  double squared_error = linearise(tree), damping = kLeastDamping;
  if (squared_error == kWorstCost) return kWorstCost;
  CrossProducts normal = products_;
  bool columns_are_current = true;
  Expression trial = tree;
  const std::vector<Node*> constants = constants_of(trial);
  for (int step = 0; step < steps; ++step) {
    std::vector<double> changes = damped(normal, kLeastDamping).solve();
    if (columns_are_current) {
      double gain = 0;
      for (std::size_t i = 0; i < changes.size(); ++i) gain += changes[i] * normal.coefficient(i);
      if (!(squared_error - gain < ceiling)) return kWorstCost;
      if (gain <= kConverged * squared_error) break;
    }
    if (damping > kLeastDamping) changes = damped(normal, damping).solve();
    std::ranges::copy(tree, trial.begin());
    for (std::size_t i = 0; i < changes.size(); ++i) move(*constants[i], changes[i]);
    const double trial_error = linearise(trial, squared_error);
    columns_are_current = trial_error < squared_error;
    if (columns_are_current) tree = trial, squared_error = trial_error, normal = products_;
    damping = columns_are_current ? damping / 10 : std::max(damping * 20, 1e-4);
  }
  if (!(squared_error < ceiling)) return kWorstCost;
  return columns_are_current ? squared_error : linearise(tree);
}

double Fitter::leverage_squares() const {
  const std::size_t count = products_.size() - 1, length = sample_->length();
  Columns columns(2, sample_->rows);
  double *const leverages = columns[0], *const own = columns[1];
  std::fill_n(leverages, length, 0);
  // Each slope, less its regression on those before it, adds its own share to every row's leverage.
  CrossProducts swept = products_;
  for (std::size_t i = 0; i < count; ++i) {
    std::copy_n(jacobian_[i], length, own);
    for (std::size_t j = 0; j < i; ++j) simd_->add_scaled(own, -swept(j, i), jacobian_[j], own, length);
    simd_->apply(Symbol::square, own, own, own, length);
    simd_->add_scaled(leverages, 1 / swept.pivot(i), own, leverages, length);
    swept.sweep(i);
  }
  return simd_->dot(leverages, leverages, length);
}

void Fitter::round_constants(Expression& tree, double tolerance) {
  const double variance = linearise(tree) / static_cast<double>(sample_->rows);
  if (variance == kWorstCost) return;
  const std::vector<Node*> constants = constants_of(tree);
  // Once swept, the products among the constants not yet rounded are their covariance over the variance.
  CrossProducts covariance = damped(products_, kLeastDamping);
  for (std::size_t i = 0; i < constants.size(); ++i) covariance.sweep(i);
  // Exponents and inner constants follow their coefficients in prefix order, and gain most from rounding.
  for (std::size_t i = constants.size(); i-- > 0;) {
    const double value = constants[i]->value;
    const double allowed = tolerance * std::sqrt(variance * covariance.pivot(i)) + 1e-13 * std::abs(value);
    int digits = 1;
    while (digits < 17 && !(std::abs(rounded(value, digits) - value) <= allowed)) ++digits;
    constants[i]->value = rounded(value, digits);
    for (std::size_t j = 0; j < i; ++j)
      move(*constants[j], covariance(j, i) / covariance.pivot(i) * (constants[i]->value - value));
    covariance.sweep(i);
  }
}

}  // namespace pozzolan::training
