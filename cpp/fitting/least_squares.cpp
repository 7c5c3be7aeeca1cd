#include "fitting/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fitting/factorisations.hpp"

namespace pozzolan::fitting {
namespace {

/// What is smaller than this share of a number is taken for its rounding error.
constexpr double kRounding = 1e-15;

double length(const Vector& x) { return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0)); }

double scaled_length(Vector x, const Vector& scales) {
  std::ranges::transform(x, scales, x.begin(), std::multiplies());
  return length(x);
}

Matrix with_prior(Matrix factor, const Vector& point) {
  Matrix identity(point.size());
  Columns columns;
  for (std::size_t i = 0; i < point.size(); ++i) {
    identity[i][i] = 1;
    columns.emplace_back(identity[i], point.size());
  }
  columns.emplace_back(point);
  absorb(columns, nullptr, factor);
  return factor;
}

/// The problem at one point.
struct Linearisation {
  Linearisation(const Problem& problem, Vector at, bool has_prior)
      : point(std::move(at)), factor(has_prior ? with_prior(problem(point), point) : problem(point)) {
    for (std::size_t column = 0; column < factor.size; ++column) {
      cost = 0;
      for (std::size_t row = 0; row < factor.size; ++row) cost += factor[row][column] * factor[row][column];
      if (column < point.size()) norms.push_back(std::sqrt(cost));
      is_finite = is_finite && std::isfinite(cost);
    }
  }

  Vector point;
  Matrix factor;
  /// The length of each column of slopes.
  Vector norms;
  /// The residuals' sum of squares.
  double cost = 0;
  bool is_finite = true;
};

struct Step {
  Vector point;
  /// In the scaled coordinates.
  double length;
  /// By how much the linearised problem's cost falls.
  double gain;
};

/// The linearised problem in coordinates that are multiplied by `units`, along its singular vectors.
class Directions {
 public:
  Directions(const Linearisation& at, const Vector& units) : at_(at), units_(units), rows_(at.factor) {
    const std::size_t count = units.size();
    for (std::size_t row = 0; row < count; ++row)
      for (std::size_t column = 0; column < count; ++column) rows_[row][column] /= units[column];
    const Vector squares = orthogonalise(rows_);
    const double least = kRounding * kRounding * std::ranges::max(squares);
    for (std::size_t row = 0; row < count; ++row)
      if (squares[row] > least) directions_.push_back({row, std::sqrt(squares[row]), rows_[row][count]});
  }

  /// The norm of the part of the residuals that a full step would remove.
  double removable() const {
    double square = 0;
    for (const Direction& each : directions_) square += each.residual * each.residual;
    return std::sqrt(square);
  }

  /// The best step about `radius` long at most.
  Step step(double radius) const {
    const double damping = damping_for(radius);
    Step step{at_.point, 0, 0};
    for (const Direction& each : directions_) {
      const double along = each.along(damping), removed = each.singular * along;
      step.length += along * along;
      step.gain += removed * (2 * each.residual - removed);
    }
    step.length = std::sqrt(step.length);
    for (std::size_t i = 0; i < units_.size(); ++i) {
      double move = 0;
      for (const Direction& each : directions_)
        move += each.along(damping) * (rows_[each.row][i] / each.singular);
      step.point[i] -= move / units_[i];
    }
    return step;
  }

 private:
  struct Direction {
    double along(double damping) const { return singular * residual / (singular * singular + damping); }

    std::size_t row;
    double singular, residual;
  };

  /// Newton's method on the reciprocal of the step's length.
  double damping_for(double radius) const {
    double damping = 0;
    for (int iteration = 0; iteration < 30; ++iteration) {
      double square = 0, slope = 0;
      for (const Direction& each : directions_) {
        const double along = each.along(damping);
        square += along * along;
        slope += along * along / (each.singular * each.singular + damping);
      }
      if (std::sqrt(square) <= 1.1 * radius) break;
      damping += (std::sqrt(square) / radius - 1) * square / slope;
    }
    return damping;
  }

  const Linearisation& at_;
  const Vector& units_;
  Matrix rows_;
  std::vector<Direction> directions_;
};

/// Raises the `brakes` of the coordinates that went through zero, and tells whether there were any.
bool hold_back(const Vector& from, const Vector& to, Vector& brakes) {
  bool any = false;
  for (std::size_t i = 0; i < brakes.size(); ++i) {
    if (from[i] * to[i] < 0 && brakes[i] < 1e4) {
      brakes[i] *= 4;
      any = true;
    }
  }
  return any;
}

}  // namespace

Minimum levenberg_marquardt(const Problem& problem, Vector start, const SolverSettings& settings) {
  const std::size_t count = start.size();
  Linearisation at(problem, std::move(start), settings.has_prior);
  if (!at.is_finite) return {at.point, at.factor, 0, false};
  Vector largest_norms(count), brakes(count, 1.0), units(count);
  double radius = 0;
  for (std::size_t steps = 0; steps < settings.max_steps; ++steps) {
    for (std::size_t i = 0; i < count; ++i) {
      largest_norms[i] = std::max(largest_norms[i], at.norms[i]);
      units[i] = (largest_norms[i] > 0 ? largest_norms[i] : 1) * brakes[i];
    }
    const Directions directions(at, units);
    // Rounding in the parameters moves the residuals by about this much.
    const double noise = kRounding * scaled_length(at.point, at.norms);
    const double removable = directions.removable(), norm = std::sqrt(at.cost);
    if (removable <= settings.tolerance * norm + noise) return {at.point, at.factor, steps, true};
    if (steps == 0) {
      radius = scaled_length(at.point, units);
      if (radius == 0) radius = norm;
    }
    const Step step = directions.step(radius);
    if (step.gain <= kRounding * at.cost || step.point == at.point) {
      // Rounding, or the edge of the domain, allows no further step.
      return {at.point, at.factor, steps, removable <= 1e-4 * norm + 1e4 * noise};
    }

    Linearisation trial(problem, step.point, settings.has_prior);
    const double gain_ratio = trial.is_finite ? (at.cost - trial.cost) / step.gain : 0;
    if (gain_ratio > 1e-4) {
      at = std::move(trial);
      for (double& brake : brakes) brake = std::max(brake / 2, 1.0);
    } else if (!trial.is_finite && hold_back(at.point, trial.point, brakes)) {
      continue;  // a parameter that went through zero is the likely cause, so the rest may go on
    }
    if (gain_ratio > 0.75)
      radius = std::max(radius, 2 * step.length);
    else if (!(gain_ratio > 0.25))
      radius = step.length / 3;
  }
  return {at.point, at.factor, settings.max_steps, false};
}

}  // namespace pozzolan::fitting
