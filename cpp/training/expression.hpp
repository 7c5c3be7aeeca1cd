// An equation as a tree, which is how the refinement edits it and how it is printed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "training/program.hpp"

namespace pozzolan::training {

struct Node {
  Symbol symbol;
  bool is_scale = false;  ///< whether this constant multiplies a fitted power or an exponential
  std::uint32_t input = 0;
  std::uint32_t length = 1;  ///< of the subtree that starts here
  double value = 0;

  friend auto operator<=>(const Node&, const Node&) = default;
};

/// Nodes in prefix order: a function, then its first argument, then its second.
using Expression = std::vector<Node>;
using Subtree = std::span<const Node>;

inline Subtree subtree(Subtree tree, std::size_t at) { return tree.subspan(at, tree[at].length); }
inline Subtree first_argument(Subtree tree) { return subtree(tree, 1); }
inline Subtree second_argument(Subtree tree) { return subtree(tree, 1 + tree[1].length); }
inline bool is_constant(Subtree tree) { return tree[0].symbol == Symbol::constant; }
inline bool is_sum(Subtree tree) { return tree[0].symbol == Symbol::add || tree[0].symbol == Symbol::sub; }
/// Whether the tree raises its first argument to a constant power.
inline bool is_power(Subtree tree) {
  const Symbol symbol = tree[0].symbol;
  return symbol == Symbol::sqrt || symbol == Symbol::square ||
         (symbol == Symbol::pow && is_constant(second_argument(tree)));
}
inline Expression copy(Subtree tree) { return {tree.begin(), tree.end()}; }

inline Expression constant(double value) { return {{.symbol = Symbol::constant, .value = value}}; }
inline Expression input(std::size_t index) {
  return {{.symbol = Symbol::input, .input = static_cast<std::uint32_t>(index)}};
}
Expression applied(Symbol function, Subtree a, Subtree b = {});
inline Expression times(double factor, Subtree tree) { return applied(Symbol::mul, constant(factor), tree); }

/// Returns `tree` with `replacement` in place of the subtree that starts at `at`.
Expression replaced(Subtree tree, std::size_t at, Subtree replacement);

/// The number of names, numbers and operations in the printed formula.
std::size_t printed_size(Subtree tree);

/// Writes out the step of a program as a tree. Steps that are used twice are repeated.
Expression expression_of(const Program& program, std::size_t step);
Program program_of(Subtree tree);

}  // namespace pozzolan::training
