#include <cstring>

#include "bindings/python.hpp"
#include "estimator/accuracy.hpp"
#include "joint/replicates.hpp"
#include "joint/rows.hpp"

namespace pozzolan {
namespace {

using Numbers = py::array_t<std::int64_t, py::array::c_style | py::array::forcecast>;

/// A table of parameters, (parameters, rows), as the columns of a row tape.
std::vector<Column> columns_of(const Simulation& simulation, const Doubles& parameters, const Design& design,
                               std::uint64_t first) {
  if (parameters.ndim() != 2 || parameters.shape(0) != simulation.row.columns() || parameters.shape(1) == 0)
    throw std::invalid_argument("The parameters do not match the tapes.");
  if (first >= design.draws || first % kFoldedDraws != 0) throw std::invalid_argument("No such draws.");
  warm(simulation.body, static_cast<double>(parameters.shape(1)) * static_cast<double>(design.draws - first));
  std::vector<Column> columns;
  for (py::ssize_t k = 0; k < parameters.shape(0); ++k) columns.emplace_back(parameters.data(k, 0));
  return columns;
}

py::array_t<double> sums(const Simulation& simulation, const Doubles& parameters,
                         const std::vector<Doubles>& tables, const Design& design, std::uint64_t first,
                         int threads) {
  const std::vector<Column> columns = columns_of(simulation, parameters, design, first);
  const std::vector<const double*> table_data = data_of(tables);
  const RowSet rows{columns, table_data.data(), static_cast<std::size_t>(parameters.shape(1))};
  const std::size_t ranges = rounded_up(design.draws - first, kSummedDraws) / kSummedDraws;
  py::array_t<double> result(
      {rows.count, ranges, static_cast<std::size_t>(simulation.body.outputs()), kReplicates});
  double* const data = result.mutable_data();
  {
    const WithoutGil release;
    sum_rows(simulation, rows, design, first, data, interruptible(threads));
  }
  return result;
}

void fold(const Simulation& simulation, const Doubles& parameters, const std::vector<Doubles>& tables,
          const Numbers& numbers, const Design& design, std::uint64_t first,
          py::array_t<double, py::array::c_style> state, int threads) {
  const std::vector<Column> columns = columns_of(simulation, parameters, design, first);
  const Tape& body = simulation.body;
  if (!simulation.shared || body.columns() < body.outputs() + simulation.shared->outputs() ||
      numbers.size() != parameters.shape(1) ||
      std::cmp_not_equal(state.size(), body.outputs() * (design.draws - first)))
    throw std::invalid_argument("The state does not match the tapes.");
  const std::vector<const double*> table_data = data_of(tables);
  const RowSet rows{columns, table_data.data(), static_cast<std::size_t>(numbers.size())};
  double* const data = state.mutable_data();
  const WithoutGil release;
  fold_rows(simulation, rows, numbers.data(), design, first, data, interruptible(threads));
}

/// `means` has the shape (rows, 4, kReplicates). Returns a line each of weights, errors and unseen shares.
py::array_t<double> weights(const Doubles& means, const Doubles& own, const Doubles& own_errors,
                            bool is_smooth, double draws) {
  const py::ssize_t rows = own.size();
  if (own_errors.size() != rows || std::cmp_not_equal(means.nbytes(), rows * sizeof(BoxMeans)))
    throw std::invalid_argument("The means do not match the rows.");
  py::array_t<double> result({py::ssize_t{3}, rows});
  auto lines = result.mutable_unchecked<2>();
  for (py::ssize_t row = 0; row < rows; ++row) {
    BoxMeans box;
    std::memcpy(&box, means.data(row), sizeof box);
    const Weight weight = weight_of(box, {own.data()[row], own_errors.data()[row]}, is_smooth, draws);
    lines(0, row) = weight.estimate.value, lines(1, row) = weight.estimate.error,
             lines(2, row) = weight.unseen;
  }
  return result;
}

/// The standard error that the default accuracy allows, for the Statistic numbered `figure`.
double stated_error(std::size_t figure, double value, double spread) {
  // The estimator allows more for a probability of exactly 0 or 1, where it has searched and found nothing.
  if (figure == kProbability) value = std::max(std::min(value, 1 - value), kUnseenProbability);
  return Goal{}.tolerance(figure, {value, 0}, spread);
}

}  // namespace

void register_joint(py::module_& core) {
  using namespace py::literals;
  core.def("sum_rows", sums);
  core.def("weights", weights);
  core.def("probability_tolerance", py::vectorize([](double p) { return stated_error(kProbability, p, 0); }));
  core.def("std_tolerance", [](double std) { return stated_error(kStd, std, std); });
  core.def("location_tolerance",
           py::vectorize([](double value, double std) { return stated_error(kMean, value, std); }));
  core.def("fold_rows", fold, "simulation"_a, "parameters"_a, "tables"_a, "numbers"_a, "design"_a, "first"_a,
           "state"_a.noconvert(), "threads"_a);
}

}  // namespace pozzolan
