// Levenberg-Marquardt with a scaled trust region (Moré, 1978), on exact slopes.
#pragma once

#include <functional>

#include "fitting/matrix.hpp"

namespace pozzolan::fitting {

/// Maps a point to the triangular factor of the slopes there, a column a coordinate, and then the residuals.
using Problem = std::function<Matrix(const Vector& point)>;

struct SolverSettings {
  std::size_t max_steps;
  /// It has converged when a full step would remove less than this share of the residuals' norm, or when no
  /// step that rounding can resolve improves on it.
  double tolerance;
  /// Whether the squares of the coordinates are added to the sum, as a standard normal prior adds them.
  bool has_prior;
};

struct Minimum {
  Vector point;
  Matrix factor;
  std::size_t steps;
  bool converged;
};

/// Minimises the sum of squares from a start where it is finite. A step to where it is not is shortened.
Minimum levenberg_marquardt(const Problem& problem, Vector start, const SolverSettings& settings);

}  // namespace pozzolan::fitting
