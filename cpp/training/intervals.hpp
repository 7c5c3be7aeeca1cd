// Interval arithmetic, and proofs that an equation keeps its shape throughout a box of inputs.
#pragma once

#include <span>
#include <vector>

#include "training/expression.hpp"

namespace pozzolan::training {

/// Bounds on a value. They are not finite if it may be undefined or unbounded.
struct Interval {
  double low, high;

  static Interval point(double value) { return {value, value}; }
  bool contains(double value) const { return low <= value && value <= high; }
  double width() const { return high - low; }
};

/// Bounds a function of one or two finite intervals.
Interval bounds(Symbol function, Interval a, Interval b);

/// What an equation must do for all inputs within `ranges`.
struct Shape {
  std::vector<Interval> ranges;
  /// For each input, 1 if the result never falls with it, -1 if it never rises, or 0.
  std::vector<int> directions;
  bool positive = false;
  bool may_be_floored = false;  ///< whether max(equation, floor) will do for a positive equation
};

/// Whether the equation is proven to be defined, to have the directions, and to stay within `results`.
/// The proof is by interval branch and bound (Moore), and gives up after a few hundred boxes.
bool has_shape(Subtree tree, const Shape& shape, Interval results);

/// Whether the equation is proven to be above `least`, in the same way.
bool stays_above(Subtree tree, const Shape& shape, double least);

}  // namespace pozzolan::training
