// What each function takes and gives is in _core/fitting.pyi.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "bindings/python.hpp"
#include "fitting/covariance.hpp"
#include "fitting/factorisations.hpp"
#include "fitting/farthest.hpp"
#include "fitting/least_squares.hpp"
#include "fitting/statistics.hpp"
#include "fitting/sums.hpp"

namespace pozzolan::fitting {
namespace {

using namespace py::literals;

/// A float64 matrix with contiguous columns, converted if it has to be.
using Tall = py::array_t<double, py::array::f_style | py::array::forcecast>;
using Places = py::array_t<std::ptrdiff_t, py::array::c_style | py::array::forcecast>;
/// A matrix over the batches, and one over the ages.
using Pair = std::pair<Doubles, Doubles>;

void require(bool shapes_match) {
  if (!shapes_match) throw std::invalid_argument("The shapes of the arrays do not match.");
}

std::span<const double> span_of(const Doubles& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

Columns columns_of(const Tall& matrix) {
  require(matrix.ndim() == 2);
  Columns columns;
  for (py::ssize_t column = 0; column < matrix.shape(1); ++column)
    columns.emplace_back(matrix.data() + column * matrix.shape(0), static_cast<std::size_t>(matrix.shape(0)));
  return columns;
}

Doubles array_of(const Vector& values) { return Doubles(std::ssize(values), values.data()); }

Doubles array_of(const Matrix& matrix) { return Doubles({matrix.size, matrix.size}, matrix.values.data()); }

py::array_t<py::ssize_t> array_of(const std::vector<std::size_t>& rows) {
  py::array_t<py::ssize_t> array(std::ssize(rows));
  std::ranges::copy(rows, array.mutable_data());
  return array;
}

Doubles factor_of(const Tall& matrix, const std::optional<Doubles>& last,
                  const std::optional<Doubles>& weights) {
  Columns columns = columns_of(matrix);
  require((!last || last->size() == matrix.shape(0)) && (!weights || weights->size() == matrix.shape(0)));
  if (last) columns.push_back(span_of(*last));
  Matrix factor;
  {
    const WithoutGil released;
    factor = triangular_factor(columns, weights ? weights->data() : nullptr, interruptible(0));
  }
  return array_of(factor);
}

Doubles bidiagonals(const Tall& matrix, const Doubles& weights) {
  Columns columns = columns_of(matrix);
  require(!columns.empty() && weights.ndim() == 2 && weights.shape(1) == matrix.shape(0));
  std::rotate(columns.begin(), columns.end() - 1, columns.end());
  Doubles squares({weights.shape(0), 2 * matrix.shape(1) - 1});
  for (py::ssize_t set = 0; set < weights.shape(0); ++set) {
    Matrix factor(columns.size());
    absorb(columns, weights.data() + set * weights.shape(1), factor);
    std::ranges::copy(bidiagonalise(std::move(factor)), squares.mutable_data(set));
  }
  return squares;
}

py::tuple minimum(py::handle problem, const Doubles& start, std::size_t max_steps, double tolerance,
                  bool has_prior) {
  require(start.size() > 0);
  const auto factor_at = [&](const Vector& point) {
    const Doubles given(call_python(problem, array_of(point)));
    Matrix factor(point.size() + 1);
    require(given.size() == std::ssize(factor.values));
    std::ranges::copy(span_of(given), factor.values.begin());
    return factor;
  };
  const Minimum found = levenberg_marquardt(factor_at, Vector(start.data(), start.data() + start.size()),
                                            {max_steps, tolerance, has_prior});
  return py::make_tuple(array_of(found.point), array_of(found.factor), found.steps, found.converged);
}

py::tuple cover_of(const Tall& points, std::size_t first, std::size_t most) {
  const Columns columns = columns_of(points);
  require(!columns.empty() && first < columns[0].size());
  const Cover found = cover(columns, first, most);
  return py::make_tuple(array_of(found.centres), array_of(found.gaps), array_of(found.nearest),
                        array_of(found.owners));
}

py::array_t<py::ssize_t> farthest_of(const Tall& points, const Doubles& radii, const Doubles& directions) {
  const Columns columns = columns_of(points);
  require(points.size() > 0 && radii.size() == points.shape(0));
  require(directions.ndim() == 2 && directions.shape(1) == points.shape(1));
  return array_of(farthest_along(columns, span_of(radii), span_of(directions), interruptible(0)));
}

Doubles crossover_likelihoods(const Doubles& residuals, const Doubles& predicted, const Doubles& crossovers) {
  require(residuals.size() == predicted.size());
  const auto rows = static_cast<std::size_t>(residuals.size());
  const auto count = static_cast<double>(rows);
  Vector likelihoods;
  for (const double crossover : span_of(crossovers)) {
    const ScaledSums sums = POZZOLAN_ACTIVE(scaled_sums)(residuals.data(), predicted.data(), rows, crossover);
    likelihoods.push_back(-count / 2 * std::log(sums.squares / count) - sums.log_sds);
  }
  return array_of(likelihoods);
}

Agreement agreement(const Doubles& observed, const Doubles& predicted) {
  require(observed.size() > 0 && observed.size() == predicted.size());
  return POZZOLAN_ACTIVE(agreement_of)(observed.data(), predicted.data(), span_of(observed).size());
}

std::pair<std::vector<Doubles>, std::vector<Statistics>> described(const std::vector<Doubles>& columns) {
  constexpr double kNanosecondsPerCell = 3;
  std::vector<Doubles> copies;
  std::vector<std::pair<std::span<const double>, double*>> tasks;
  double nanoseconds = 0;
  for (const Doubles& column : columns) {
    tasks.emplace_back(span_of(column), copies.emplace_back(column.size()).mutable_data());
    nanoseconds += kNanosecondsPerCell * static_cast<double>(column.size());
  }
  std::vector<Statistics> found(tasks.size());
  {
    const WithoutGil released;
    parallel_for(tasks.size(), interruptible(0).sized_for(tasks.size(), nanoseconds),
                 [&](std::size_t task, const Worker&) {
                   const auto [cells, copy] = tasks[task];
                   std::ranges::copy(cells, copy);
                   found[task] = statistics_of({copy, cells.size()});
                 });
  }
  return {copies, found};
}

TestLayout layout_of(const Places& batches, const Places& ages, const Pair& pair) {
  const auto places = [&](const Places& array, const Doubles& matrix) {
    const std::span all(array.data(), static_cast<std::size_t>(array.size()));
    require(array.size() == batches.size() && matrix.ndim() == 2 && matrix.shape(0) == matrix.shape(1));
    require(std::ranges::all_of(all, [&](std::ptrdiff_t at) { return 0 <= at && at < matrix.shape(0); }));
    return all;
  };
  return {places(batches, pair.first), places(ages, pair.second), pair.first.shape(0), pair.second.shape(0)};
}

Doubles expanded(const Places& batches, const Places& ages, const Pair& terms, const Pair& factors,
                 const Doubles& line) {
  require(terms.first.size() == factors.first.size() && terms.second.size() == factors.second.size());
  require(line.size() == batches.size());
  Doubles matrix({batches.size(), batches.size()});
  expand(layout_of(batches, ages, factors), {terms.first.data(), terms.second.data()},
         {factors.first.data(), factors.second.data()}, line.data(), matrix.mutable_data());
  return matrix;
}

std::array<Doubles, 4> contracted(const Places& batches, const Places& ages, const Doubles& matrix,
                                  const Pair& factors) {
  require(matrix.size() == batches.size() * batches.size());
  const TestLayout tests = layout_of(batches, ages, factors);
  const auto zeros = [](std::ptrdiff_t order) {
    Doubles array({order, order});
    std::fill_n(array.mutable_data(), array.size(), 0.0);
    return array;
  };
  std::array sums{zeros(tests.batch_count), zeros(tests.age_count), zeros(tests.batch_count),
                  zeros(tests.age_count)};
  contract(tests, matrix.data(), {factors.first.data(), factors.second.data()},
           {sums[0].mutable_data(), sums[1].mutable_data()},
           {sums[2].mutable_data(), sums[3].mutable_data()});
  return sums;
}

}  // namespace

void register_in(py::module_& core) {
  py::module_ module = core.def_submodule("fitting");
  module.def("triangular_factor", factor_of, "columns"_a, "last"_a = py::none(), "weights"_a = py::none());
  module.def("bidiagonals", bidiagonals);
  module.def("levenberg_marquardt", minimum);
  module.def("cover", cover_of);
  module.def("farthest_along", farthest_of);
  module.def("crossover_likelihoods", crossover_likelihoods);
  py::class_<Agreement>(module, "Agreement")
      .def_readonly("observed_mean", &Agreement::observed_mean)
      .def_readonly("predicted_mean", &Agreement::predicted_mean)
      .def_readonly("error_mean", &Agreement::error_mean)
      .def_readonly("absolute_error_mean", &Agreement::absolute_error_mean)
      .def_readonly("observed_squares", &Agreement::observed_squares)
      .def_readonly("predicted_squares", &Agreement::predicted_squares)
      .def_readonly("error_squares", &Agreement::error_squares)
      .def_readonly("products", &Agreement::products);
  module.def("agreement", agreement);
  py::class_<Statistics>(module, "Statistics")
      .def_readonly("count", &Statistics::count)
      .def_readonly("low", &Statistics::low)
      .def_readonly("high", &Statistics::high)
      .def_readonly("mean", &Statistics::mean)
      .def_readonly("median", &Statistics::median)
      .def_readonly("second", &Statistics::second)
      .def_readonly("third", &Statistics::third)
      .def_readonly("fourth", &Statistics::fourth);
  module.def("described", described);
  module.def("expanded", expanded);
  module.def("contracted", contracted);
}

}  // namespace pozzolan::fitting
