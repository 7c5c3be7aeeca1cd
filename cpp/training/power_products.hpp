// Sums of power products, such as a*x**b/y**c + d*x**e: the form that engineers fit by nonlinear regression.
// A search by length alone passes them over for shorter forms whose terms share their exponents.
#pragma once

#include <optional>
#include <vector>

#include "training/front.hpp"

namespace pozzolan::training {

/// Writes the first product s*(a + b) in `tree` as s*a + s*b, in which each copy of s has constants of its
/// own. Returns nothing if no product has such a bracket.
std::optional<Expression> multiplied_out(Subtree tree);

/// Whether `tree`, once all its brackets are multiplied out, is a sum of terms such as a*x**b/y.
bool expands_to_power_products(Subtree tree);

/// Adds to `equations` the sum of fewest power products, two at least, that comes of multiplying out an
/// `expandable` equation within the noise of the `front`. The sum takes the place of those between itself and
/// the shortest equation within that noise, and is preferred to that one if the tests favour it and it is at
/// most twice as long.
void add_power_products(const Problem& problem, const Front& front, const Front& expandable,
                        std::vector<Equation>& equations);

}  // namespace pozzolan::training
