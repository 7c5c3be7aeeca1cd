#include "training/readability.hpp"

#include <algorithm>
#include <cmath>

#include "training/intervals.hpp"

namespace pozzolan::training {
namespace {

/// How deeply functions, bracketed sums, and both together may nest.
constexpr int kDeepestFunctions = 2, kDeepestSums = 2, kDeepestBrackets = 3;
/// A smaller exponent stands in for a logarithm or a step, and a larger one singles out a few tests.
constexpr Interval kExponents{0.05, 3};
/// The degree of a bracketed sum or a function's argument. Higher ones need constants such as 1e11.
constexpr double kHighestDegree = 2.5;
/// Each constant must have this share of its effect to itself.
constexpr double kLeastIndependence = 1e-9;
/// The largest term of a sum, in its effect on the result, as a multiple of the tests' root mean square.
constexpr double kLargestTerm = 4;
/// A function is a step if less than this share of the tests lie between its two levels.
constexpr double kLeastBetween = 0.05;
/// A larger exponential singles out the tests at one end of an input's range.
constexpr double kLargestExponential = 1e9;

bool is_arithmetic(Symbol symbol) {
  return symbol == Symbol::inverse || (symbol >= Symbol::add && symbol <= Symbol::div);
}
bool has_constant_base(Subtree tree) {
  return tree[0].symbol == Symbol::pow && is_constant(first_argument(tree));
}

bool is_allowed(Subtree tree, SymbolSet functions) {
  switch (const Symbol symbol = tree[0].symbol) {
    case Symbol::add:
    case Symbol::sub:
      return functions.has(Symbol::add) || functions.has(Symbol::sub);
    case Symbol::mul:
      return functions.has(symbol) || is_constant(first_argument(tree));
    case Symbol::div:
      return functions.has(symbol) || (is_constant(first_argument(tree)) && functions.has(Symbol::inverse));
    case Symbol::inverse:
      return functions.has(symbol) || functions.has(Symbol::div);
    case Symbol::pow:
      return functions.has(symbol) && (has_constant_base(tree) || is_constant(second_argument(tree)));
    default:
      return functions.has(symbol);
  }
}

/// The total power of the inputs in a tree. Its constants have about that power of the inputs' size.
double degree(Subtree tree) {
  switch (tree[0].symbol) {
    case Symbol::constant:
      return 0;
    case Symbol::mul:
    case Symbol::div:
      return degree(first_argument(tree)) + degree(second_argument(tree));
    case Symbol::add:
    case Symbol::sub:
      return std::max(degree(first_argument(tree)), degree(second_argument(tree)));
    case Symbol::inverse:
      return degree(first_argument(tree));
    case Symbol::sqrt:
      return degree(first_argument(tree)) / 2;
    case Symbol::square:
      return degree(first_argument(tree)) * 2;
    case Symbol::pow:
      return has_constant_base(tree)
                 ? 1
                 : degree(first_argument(tree)) * std::abs(second_argument(tree)[0].value);
    default:
      return 1;
  }
}

/// What lies around a part of an equation.
struct Nesting {
  int functions = 0, sums = 0;
  bool is_transcendental = false, is_in_sum = true;
};

bool is_plain(Subtree tree, SymbolSet functions, Nesting around) {
  const Symbol symbol = tree[0].symbol;
  if (arity(symbol) == 0) return true;
  const bool is_transcendental =
      symbol == Symbol::exp || symbol == Symbol::log || symbol == Symbol::tanh || has_constant_base(tree);
  const Nesting within{around.functions + !is_arithmetic(symbol),
                       around.sums + (is_sum(tree) && !around.is_in_sum),
                       around.is_transcendental || is_transcendental, is_sum(tree)};
  if (within.functions > kDeepestFunctions || within.sums > kDeepestSums ||
      within.sums + within.functions > kDeepestBrackets)
    return false;
  if (around.is_transcendental && is_transcendental) return false;
  if (is_power(tree) && tree[1].symbol == Symbol::square) return false;  // a size, written as a tower
  if (within.sums > around.sums && degree(tree) > kHighestDegree) return false;
  if (is_transcendental && degree(first_argument(tree)) > kHighestDegree) return false;
  const bool is_root_sum = is_sum(tree) && within.sums == 0;
  return (is_root_sum || is_allowed(tree, functions)) && is_plain(first_argument(tree), functions, within) &&
         (arity(symbol) == 1 || is_plain(second_argument(tree), functions, within));
}

bool has_independent_constants(const CrossProducts& products) {
  CrossProducts swept = products;
  for (std::size_t i = 0; i + 1 < swept.size(); ++i) {
    if (!(swept.pivot(i) > kLeastIndependence * products.pivot(i))) return false;
    swept.sweep(i);
  }
  return true;
}

/// The share of the rows that lie in the middle 80% of a column's span.
double share_between(const double* column, const Sample& sample) {
  return active_training_kernels().count_between(column, sample.ones(), 0.1, sample.length()) /
         static_cast<double>(sample.rows);
}

/// Whether a function's values gather at two levels, though its argument's do not.
bool is_step(const double* values, const double* argument, const Sample& sample) {
  const double between = share_between(values, sample);
  return between < kLeastBetween && between < share_between(argument, sample) / 4;
}

/// A constant or a multiple of an input may be large: a straight line needs that if its input is far from 0.
bool is_linear(Subtree term) {
  return term.size() == 1 || is_sum(term) ||
         (term.size() == 3 && term[0].symbol == Symbol::mul && term[1].symbol == Symbol::constant);
}

}  // namespace

bool has_plain_form(Subtree tree, SymbolSet functions) { return is_plain(tree, functions, {}); }

bool has_plain_numbers(Subtree tree, const Fitter& fitter, const Sample& sample) {
  const Kernels& simd = active_training_kernels();
  const std::size_t length = sample.length();
  Columns scratch(1, sample.rows);
  double* const column = scratch[0];
  simd.apply(Symbol::mul, sample.target(), sample.weights(), column, length);
  const double largest = kLargestTerm * kLargestTerm * simd.dot(column, column, length);
  const auto is_giant = [&](std::size_t at) {
    if (is_linear(subtree(tree, at))) return false;
    simd.apply(Symbol::mul, fitter.value(at), fitter.adjoint(at), column, length);
    return simd.dot(column, column, length) > largest;
  };
  const auto is_step_as_divisor = [&](std::size_t at) {
    if (!is_sum(subtree(tree, at))) return false;
    simd.apply(Symbol::inverse, fitter.value(at), fitter.value(at), column, length);
    return is_step(column, fitter.value(at).values, sample);
  };

  for (std::size_t at = 0; at < tree.size(); ++at) {
    const Subtree part = subtree(tree, at);
    const Symbol symbol = part[0].symbol;
    if (arity(symbol) == 0) continue;
    const std::size_t first = at + 1, last = arity(symbol) > 1 ? first + part[1].length : first;
    if (symbol == Symbol::pow && !has_constant_base(part) && !kExponents.contains(std::abs(tree[last].value)))
      return false;
    const bool is_exponential = symbol == Symbol::exp || has_constant_base(part);
    if (is_exponential && std::ranges::max(std::span(fitter.value(at).values, length)) > kLargestExponential)
      return false;
    if (is_sum(part) && (is_giant(first) || is_giant(last))) return false;
    if ((symbol == Symbol::div || symbol == Symbol::inverse) && is_step_as_divisor(last)) return false;
    const std::size_t argument = tree[first].symbol == Symbol::constant ? last : first;
    if (!is_arithmetic(symbol) && is_step(fitter.value(at).values, fitter.value(argument).values, sample))
      return false;
  }
  return has_independent_constants(fitter.products());
}

}  // namespace pozzolan::training
