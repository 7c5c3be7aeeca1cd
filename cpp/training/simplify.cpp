#include "training/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "training/intervals.hpp"

namespace pozzolan::training {
namespace {

constexpr Interval kRatesOfPowers{0.3, 7};

struct Factor {
  Expression base;
  double exponent = 1;

  bool is_plain() const { return std::abs(exponent) == 1; }
  friend auto operator<=>(const Factor&, const Factor&) = default;
};

struct Product {
  double coefficient = 1;
  std::vector<Factor> factors;

  /// Whether it is written with no constant.
  bool is_bare() const { return std::abs(coefficient) == 1 && !factors.empty(); }
  bool is_negative() const { return coefficient < 0; }
};

/// No terms stand for 0.
using Sum = std::vector<Product>;

class Simplifier {
 public:
  explicit Simplifier(SymbolSet functions) : functions_(functions) {}

  Expression simplify(Subtree tree) const { return write(sum_of(tree)); }

 private:
  Sum sum_of(Subtree tree) const {
    Sum sum;
    add_terms(tree, 1, sum);
    std::erase_if(sum, [](const Product& term) { return term.coefficient == 0; });
    // The terms that have factors come first, in the order of those, and the constant comes last.
    std::ranges::sort(sum, [](const Product& a, const Product& b) {
      return a.factors.empty() != b.factors.empty() ? b.factors.empty() : a.factors < b.factors;
    });
    return sum;
  }

  void add_terms(Subtree tree, double weight, Sum& sum) const {
    if (is_sum(tree)) {
      add_terms(first_argument(tree), weight, sum);
      return add_terms(second_argument(tree), tree[0].symbol == Symbol::sub ? -weight : weight, sum);
    }
    Product term = product_of(tree);
    term.coefficient *= weight;
    if (term.factors.size() == 1 && term.factors[0].exponent == 1 && is_sum(term.factors[0].base)) {
      // a*(x + b*y) is as long as a*x + c*y, but a*(x + y) is shorter than a*x + a*y.
      const Expression& inner = term.factors[0].base;
      if (term.is_bare() || std::ranges::count_if(sum_of(inner), &Product::is_bare) < 2)
        return add_terms(inner, term.coefficient, sum);
    }
    if (const auto same = std::ranges::find(sum, term.factors, &Product::factors); same != sum.end())
      same->coefficient += term.coefficient;
    else
      sum.push_back(std::move(term));
  }

  Product product_of(Subtree tree) const {
    Product product;
    multiply(tree, 1, product);
    std::erase_if(product.factors, [](const Factor& factor) { return factor.exponent == 0; });
    std::ranges::sort(product.factors);
    return product;
  }

  /// Multiplies `product` by `tree`, or divides it if `sign` is -1.
  void multiply(Subtree tree, double sign, Product& product) const {
    switch (const Symbol symbol = tree[0].symbol) {
      case Symbol::constant:
        return multiply({tree[0].value, {}}, sign, product);
      case Symbol::input:
        return multiply({1, {{copy(tree)}}}, sign, product);
      case Symbol::mul:
      case Symbol::div:
        multiply(first_argument(tree), sign, product);
        return multiply(second_argument(tree), symbol == Symbol::div ? -sign : sign, product);
      case Symbol::inverse:
        return multiply(first_argument(tree), -sign, product);
      case Symbol::add:
      case Symbol::sub:
        return multiply(factored(sum_of(tree)), sign, product);
      case Symbol::sqrt:
      case Symbol::square:
        return multiply(power(first_argument(tree), symbol == Symbol::sqrt ? 0.5 : 2), sign, product);
      case Symbol::exp:
        // Multiplying a sum by 1 would divide its constants and multiply them back, and spoil their rounding.
        if (sign > 0) return multiply(exponential(first_argument(tree)), 1, product);
        return multiply(exponential(times(-1, first_argument(tree))), 1, product);
      case Symbol::pow:
        return multiply(power(first_argument(tree), second_argument(tree)), sign, product);
      default:
        return multiply(function_of(tree), sign, product);
    }
  }

  void multiply(Product other, double sign, Product& product) const {
    product.coefficient =
        sign > 0 ? product.coefficient * other.coefficient : product.coefficient / other.coefficient;
    for (Factor& factor : other.factors) {
      factor.exponent *= sign;
      const auto same = std::ranges::find_if(product.factors, [&](const Factor& known) {
        return known.base == factor.base && can_write(known.exponent + factor.exponent);
      });
      if (same == product.factors.end())
        product.factors.push_back(std::move(factor));
      else
        same->exponent += factor.exponent;
    }
  }

  /// Takes a common constant out of a sum, so that one term is bare and one is positive.
  Product factored(Sum sum) const {
    if (sum.size() < 2) return sum.empty() ? Product{0, {}} : std::move(sum[0]);
    double common = std::ranges::any_of(sum, &Product::is_bare) ? 1 : std::abs(sum[0].coefficient);
    if (std::ranges::all_of(sum, &Product::is_negative)) common = -common;
    for (Product& term : sum) term.coefficient /= common;
    return {common, {{write(std::move(sum))}}};
  }

  Product power(Subtree base, Subtree exponent) const {
    if (is_constant(exponent)) return power(base, exponent[0].value);
    if (!is_constant(base)) return function_of(applied(Symbol::pow, base, exponent));
    // Going through the logarithm would spoil a base that is already rounded.
    const double rate = std::log(base[0].value);
    if (rate > 0 && is_written_as_power(rate, exponent)) return {1, {{applied(Symbol::pow, base, exponent)}}};
    return exponential(times(rate, exponent));
  }

  Product exponential(Subtree argument) const {
    Product product = product_of(argument);
    const double rate = std::exchange(product.coefficient, 1);
    if (const Expression rest = write(product); is_written_as_power(rate, rest))
      return {1, {{applied(Symbol::pow, constant(std::exp(std::abs(rate))), rest), rate > 0 ? 1.0 : -1.0}}};
    return function_of(applied(Symbol::exp, argument));
  }

  /// Whether exp(rate*x) is written b**x, as in Abrams' law. That is shorter, and reads as well if x is a
  /// product of inputs and b is far from 1.
  bool is_written_as_power(double rate, Subtree x) const {
    const auto is_of_product = [](const Node& node) {
      return node.symbol == Symbol::input || node.symbol == Symbol::mul || node.symbol == Symbol::div;
    };
    return functions_.has(Symbol::pow) && kRatesOfPowers.contains(std::abs(rate)) &&
           std::ranges::all_of(x, is_of_product);
  }

  Product power(Subtree base, double exponent) const {
    Product product = product_of(base);
    if (product.is_negative() && exponent != 2) {  // the sign must stay under a root
      Expression whole = simplify(base);
      return is_constant(whole) ? Product{std::nan(""), {}} : Product{1, {{std::move(whole), exponent}}};
    }
    const double scale = std::pow(std::exchange(product.coefficient, 1), exponent);
    if (product.factors.empty()) return {scale, {}};
    // A power of a product is kept whole, since that is shorter, unless it would be a power of a power.
    // The root of a square is not its base, which may be negative.
    const auto can_be_raised = [&](const Factor& factor) {
      return std::abs(factor.exponent) != 2 && can_write(factor.exponent * exponent);
    };
    const bool is_plain_product =
        product.factors.size() > 1 && std::ranges::all_of(product.factors, &Factor::is_plain);
    if (is_plain_product || !std::ranges::all_of(product.factors, can_be_raised))
      return {scale, {{write(product), exponent}}};
    for (Factor& factor : product.factors) factor.exponent *= exponent;
    return {scale, std::move(product.factors)};
  }

  Product function_of(Subtree tree) const {
    const Symbol symbol = tree[0].symbol;
    const Expression a = simplify(first_argument(tree));
    const Expression b = arity(symbol) > 1 ? simplify(second_argument(tree)) : Expression{};
    if (symbol == Symbol::tanh && !is_constant(a) && product_of(a).is_negative())
      return {-1, {{applied(symbol, simplify(times(-1, a)))}}};
    if (!is_constant(a) || (!b.empty() && !is_constant(b))) return {1, {{applied(symbol, a, b)}}};
    return {bounds(symbol, Interval::point(a[0].value), Interval::point(b.empty() ? 0 : b[0].value)).low, {}};
  }

  bool can_write(double exponent) const {
    const double size = std::abs(exponent);
    return size == 0 || size == 1 || functions_.has(Symbol::pow) || has_own_function(size);
  }

  bool has_own_function(double exponent) const {
    return (exponent == 2 && functions_.has(Symbol::square)) ||
           (exponent == 0.5 && functions_.has(Symbol::sqrt));
  }

  /// Writes a factor with the size of its exponent, whose sign decides between * and /.
  Expression write(const Factor& factor) const {
    const double size = std::abs(factor.exponent);
    if (size == 1) return factor.base;
    if (has_own_function(size)) return applied(size == 2 ? Symbol::square : Symbol::sqrt, factor.base);
    return applied(Symbol::pow, factor.base, constant(size));
  }

  Expression write(const Product& product) const {
    Expression above = product.coefficient == 1 ? Expression{} : constant(product.coefficient), below;
    for (const Factor& factor : product.factors) {
      const Expression next = write(factor);
      if (product.coefficient != 1 && (next[0].symbol == Symbol::pow || next[0].symbol == Symbol::exp))
        std::ranges::find(above, Symbol::constant, &Node::symbol)->is_scale = true;
      Expression& side = factor.exponent > 0 ? above : below;
      side = side.empty() ? next : applied(Symbol::mul, side, next);
    }
    if (below.empty()) return above.empty() ? constant(1) : above;
    if (!above.empty()) return applied(Symbol::div, above, below);
    const Factor& first = product.factors[0];
    const bool is_one_power = below[0].symbol == Symbol::pow && !first.is_plain();
    return is_one_power ? applied(Symbol::pow, first.base, constant(first.exponent))
                        : applied(Symbol::inverse, below);
  }

  Expression write(Sum sum) const {
    if (sum.empty()) return constant(0);
    std::stable_partition(sum.begin(), sum.end(), [](const Product& term) { return !term.is_negative(); });
    Expression tree = write(sum[0]);
    for (Product& term : std::span(sum).subspan(1)) {
      const Symbol symbol = term.is_negative() ? Symbol::sub : Symbol::add;
      term.coefficient = std::abs(term.coefficient);
      tree = applied(symbol, tree, write(term));
    }
    return tree;
  }

  SymbolSet functions_;
};

}  // namespace

Expression simplified(Subtree tree, SymbolSet functions) { return Simplifier(functions).simplify(tree); }

}  // namespace pozzolan::training
