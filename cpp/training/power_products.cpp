#include "training/power_products.hpp"

#include <algorithm>
#include <cmath>

#include "training/simplify.hpp"

namespace pozzolan::training {
namespace {

constexpr int kFitSteps = 20;
/// The most nodes in a sum before its terms are dropped, which takes a fit for each pair of them.
constexpr std::size_t kLargestSum = 120;
/// A factor or an exponent of exactly 1 would be simplified away.
constexpr double kNearlyOne = 1.001;

/// The place of a sum that is a factor of the subtree at `at`.
std::optional<std::size_t> find_bracket(Subtree tree, std::size_t at) {
  const Symbol symbol = tree[at].symbol;
  if (is_sum(subtree(tree, at))) return at;
  if (symbol != Symbol::mul && symbol != Symbol::div) return {};
  const auto in_first = find_bracket(tree, at + 1);
  return in_first || symbol == Symbol::div ? in_first : find_bracket(tree, at + 1 + tree[at + 1].length);
}

/// The places of the terms of a simplified sum, whose additions lean to the left.
std::vector<std::size_t> terms_of(Subtree tree) {
  std::vector<std::size_t> places;
  std::size_t at = 0;
  for (; is_sum(subtree(tree, at)); ++at) places.push_back(at + 1 + tree[at + 1].length);
  places.push_back(at);
  return places;
}

/// Gives each input an exponent that can be fitted.
Expression with_free_exponents(Subtree tree) {
  const Symbol symbol = tree[0].symbol;
  if (symbol == Symbol::constant || symbol == Symbol::pow) return copy(tree);
  if (symbol == Symbol::input) return applied(Symbol::pow, tree, constant(kNearlyOne));
  if (is_power(tree))
    return applied(Symbol::pow, first_argument(tree),
                   constant(kNearlyOne * (symbol == Symbol::sqrt ? 0.5 : 2)));
  return applied(symbol, with_free_exponents(first_argument(tree)),
                 arity(symbol) > 1 ? with_free_exponents(second_argument(tree)) : Expression{});
}

/// Returns the equation with its constants fitted, if it is then acceptable.
std::optional<Equation> fitted(Subtree tree, const Problem& problem, Fitter& fitter) {
  Equation equation{simplified(tree, problem.functions)};
  equation.squared_error = fitter.fit(equation.tree, kFitSteps);
  if (equation.squared_error == kWorstCost || !problem.accepts(equation, fitter)) return {};
  return equation;
}

/// Multiplies out all the brackets of an equation, frees its exponents, and drops the terms that are not
/// worth their length.
std::optional<Equation> expanded(const Equation& factored, const Problem& problem, Fitter& fitter) {
  Expression tree = times(kNearlyOne, with_free_exponents(factored.tree));
  while (const auto terms = multiplied_out(tree)) {
    tree = *terms;
    if (tree.size() > kLargestSum) return {};
  }
  tree = simplified(tree, problem.functions);
  const auto cost = [&](const std::optional<Equation>& sum) {
    return sum ? problem.cost(problem.charge(sum->tree) * sum->squared_error, sum->size()) : kWorstCost;
  };
  std::optional<Equation> best = fitted(tree, problem, fitter);
  for (;; tree = best->tree) {
    const double before = cost(best);
    for (const std::size_t term : terms_of(tree))
      if (const auto rest = fitted(replaced(tree, term, constant(0)), problem, fitter);
          cost(rest) < cost(best))
        best = rest;
    if (cost(best) == before) return best;
  }
}

/// Akaike's criterion, as a factor on the cost.
double akaike(Subtree tree, const Problem& problem, Fitter& fitter) {
  const auto constants = static_cast<double>(std::ranges::count(tree, Symbol::constant, &Node::symbol));
  return problem.cost(fitter.linearise(tree), 1) *
         std::exp(2 * constants / static_cast<double>(problem.sample.rows));
}

}  // namespace

std::optional<Expression> multiplied_out(Subtree tree) {
  for (std::size_t at = 0; at < tree.size(); ++at) {
    const Subtree product = subtree(tree, at);
    const auto bracket = is_sum(product) ? std::nullopt : find_bracket(product, 0);
    if (!bracket) continue;
    const Subtree sum = subtree(product, *bracket);
    return replaced(tree, at,
                    applied(sum[0].symbol, replaced(product, *bracket, first_argument(sum)),
                            replaced(product, *bracket, second_argument(sum))));
  }
  return {};
}

bool expands_to_power_products(Subtree tree) {
  const auto is_divisor = [](Subtree part) {
    return !find_bracket(part, 0) && expands_to_power_products(part);
  };
  switch (tree[0].symbol) {
    case Symbol::input:
    case Symbol::constant:
      return true;
    case Symbol::add:
    case Symbol::sub:
    case Symbol::mul:
      return expands_to_power_products(first_argument(tree)) &&
             expands_to_power_products(second_argument(tree));
    case Symbol::div:
      return expands_to_power_products(first_argument(tree)) && is_divisor(second_argument(tree));
    case Symbol::inverse:
      return is_divisor(first_argument(tree));
    default:
      return is_power(tree) && tree[1].symbol == Symbol::input;
  }
}

void add_power_products(const Problem& problem, const Front& front, const Front& expandable,
                        std::vector<Equation>& equations) {
  Fitter fitter(problem.sample);
  std::optional<Equation> sum;
  for (const Equation& each : expandable.by_size()) {
    if (each.tree.empty() ||
        problem.cost(each.squared_error, each.size()) > problem.noise() * front.least_cost())
      continue;
    const std::optional<Equation> rival = expanded(each, problem, fitter);
    if (rival && (!sum || terms_of(rival->tree).size() < terms_of(sum->tree).size())) sum = rival;
  }
  const Equation& shortest = front.best_within(front.size_within(problem.noise()));
  if (!sum || sum->size() <= shortest.size() || sum->squared_error > fitter.linearise(shortest.tree)) return;
  // A sum of powers can follow any curve, so it is no rival to a law of one term or of one input.
  const auto is_product = [&](std::size_t term) {
    return std::ranges::count(subtree(sum->tree, term), Symbol::input, &Node::symbol) > 1;
  };
  const auto is_addition = [](const Node& node) {
    return node.symbol == Symbol::add || node.symbol == Symbol::sub;
  };
  if (std::ranges::count_if(terms_of(sum->tree), is_product) < 2 ||
      std::ranges::none_of(shortest.tree, is_addition))
    return;
  sum->is_preferred = sum->size() <= 2 * shortest.size() &&
                      akaike(sum->tree, problem, fitter) < akaike(shortest.tree, problem, fitter);
  std::erase_if(equations, [&](const Equation& each) {
    return shortest.size() < each.size() && each.size() <= sum->size();
  });
  equations.push_back(*sum);
}

}  // namespace pozzolan::training
