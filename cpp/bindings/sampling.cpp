#include "bindings/sampling.hpp"

#include "sampling/simulation.hpp"

namespace pozzolan {
namespace {

using namespace py::literals;

py::list packed(const Tallies& tallies) {
  py::list arrays;
  for (const Tally& tally : tallies) {
    const std::vector<double> numbers = tally.packed();
    arrays.append(py::array_t<double>(std::ssize(numbers), numbers.data()));
  }
  return arrays;
}

Tallies unpacked(const std::vector<Doubles>& arrays) {
  Tallies tallies;
  for (const Doubles& numbers : arrays)
    tallies.push_back(Tally::unpacked({numbers.data(), static_cast<std::size_t>(numbers.size())}));
  return tallies;
}

py::tuple summarise(const Simulation& simulation, const Request& request, const py::list& values,
                    const std::vector<Doubles>& tables, std::size_t rows, bool keep, int threads,
                    const py::object& progress, const py::object& remote) {
  const Parameters parameters(simulation.row, values, rows);
  const std::vector<const double*> table_data = data_of(tables);
  warm(simulation.row, static_cast<double>(rows));
  warm(simulation.body, static_cast<double>(rows) * static_cast<double>(request.design.draws));
  Run run(simulation, request, parameters.columns(), table_data.data());
  py::array_t<double> table({run.fields(), rows});
  py::object samples = py::none();
  double* sample_data = nullptr;
  if (keep) {
    py::array_t<double> kept({run.sampled_results(), rows, static_cast<std::size_t>(request.design.draws)});
    std::fill_n(sample_data = kept.mutable_data(), kept.size(), NAN);
    samples = kept;
  }

  const ThreadOptions options = reporting(threads, progress, [&] {
    return static_cast<double>(run.done()) / static_cast<double>(request.design.draws);
  });
  const auto send = [&](const Tallies& blanks, const std::vector<DrawRange>& ranges) {
    const WithGil gil;
    std::vector<Tallies> tallies;
    for (py::handle arrays : call_python(remote, packed(blanks), ranges))
      tallies.push_back(unpacked(arrays.cast<std::vector<Doubles>>()));
    return tallies;
  };
  const Remote elsewhere = remote.is_none() || keep || rows != 1 ? Remote() : Remote(send);
  double* const data = table.mutable_data();
  {
    const WithoutGil release;
    run.summarise(rows, data, sample_data, options, elsewhere);
  }
  return py::make_tuple(table, samples);
}

py::list tally(const Simulation& simulation, const Request& request, const py::list& values,
               const std::vector<Doubles>& tables, const std::vector<Doubles>& blanks,
               const std::vector<DrawRange>& ranges, int threads) {
  const Parameters parameters(simulation.row, values, 1);
  const std::vector<const double*> table_data = data_of(tables);
  warm(simulation.body, static_cast<double>(request.design.draws));
  const Tallies start = unpacked(blanks);
  std::vector<Tallies> tallies;
  {
    const WithoutGil release;
    tallies = Run(simulation, request, parameters.columns(), table_data.data())
                  .tally(start, ranges, interruptible(threads));
  }
  py::list results;
  for (const Tallies& each : tallies) results.append(packed(each));
  return results;
}

py::array_t<double> sum_draws(const Simulation& simulation, const py::list& values,
                              const std::vector<Doubles>& tables, const Design& design, std::uint64_t first,
                              int threads) {
  if (first >= design.draws) throw std::invalid_argument("There are no draws to sum.");
  const Parameters parameters(simulation.row, values, 1);
  const std::vector<const double*> table_data = data_of(tables);
  warm(simulation.body, static_cast<double>(design.draws - first));
  py::array_t<double> totals({2, simulation.body.outputs(), static_cast<int>(kReplicates)});
  double* const data = totals.mutable_data();
  {
    const WithoutGil release;
    Driver(simulation, design, parameters.columns(), table_data.data())
        .sum(first, data, interruptible(threads));
  }
  return totals;
}

py::array_t<double> advance(const Simulation& simulation, const py::list& values,
                            const std::vector<Doubles>& tables, const Design& design, int threads,
                            const Doubles& points, int steps) {
  const Tape& body = simulation.body;
  const py::ssize_t given = points.shape(0), count = points.shape(1);
  if (given > body.columns() || steps < 1 || (steps > 1 && body.outputs() < given))
    throw std::invalid_argument("The tape cannot take these points and steps.");
  const Parameters parameters(simulation.row, values, 1);
  const std::vector<const double*> table_data = data_of(tables);
  warm(body, static_cast<double>(count) * steps);
  py::array_t<double> results({py::ssize_t{body.outputs()}, count});
  const double* const from = points.data();
  double* const to = results.mutable_data();
  {
    const WithoutGil release;
    Driver(simulation, design, parameters.columns(), table_data.data(), static_cast<int>(given))
        .advance(from, count, steps, to, interruptible(threads));
  }
  return results;
}

py::object variate_draws(const Design& design, const std::vector<Variate>& variates) {
  const std::size_t padded = rounded_up(design.draws, kReplicates);
  py::array_t<double> draws({variates.size(), padded});
  std::vector<double*> columns;
  for (std::size_t k = 0; k < variates.size(); ++k) columns.push_back(draws.mutable_data() + k * padded);
  Sampler(design, static_cast<int>(variates.size()), variates).fill(0, padded, columns.data());
  return draws[py::make_tuple(py::ellipsis(), py::slice(0, static_cast<py::ssize_t>(design.draws), 1))];
}

py::object uniform_draws(const Design& design, std::size_t dimensions) {
  return variate_draws(design, std::vector(dimensions, Variate::uniform));
}

}  // namespace

void register_sampling(py::module_& core) {
  core.attr("MOST_DRAWS") = kMostDraws;
  core.attr("MOST_DIMENSIONS") = kMostDimensions;
  core.attr("REPLICATES") = kReplicates;
  core.attr("METHODS") = py::make_tuple("sobol", "random", "lhs");

  py::class_<Design>(core, "Design").def(py::init([](int method, std::uint64_t seed, std::uint64_t draws) {
    if (method < 0 || method > 2 || draws < 1 || draws > kMostDraws)
      throw std::invalid_argument("No such design.");
    return Design{static_cast<Method>(method), seed, draws};
  }));
  py::class_<ResultLayout>(core, "ResultLayout").def(py::init<std::size_t, bool, bool>());
  py::class_<Request>(core, "Request")
      .def(py::init<Design, std::vector<double>, double, std::vector<ResultLayout>, double>(), "design"_a,
           "levels"_a, "tolerance"_a = 0.0, "results"_a = Request{}.results,
           "window_width"_a = Request{}.window_width);
  py::enum_<Variate>(core, "Variate")
      .value("uniform", Variate::uniform)
      .value("normal", Variate::normal)
      .value("gumbel", Variate::gumbel);
  py::class_<Simulation>(core, "Simulation")
      .def(py::init<Tape, std::optional<Tape>, Tape, std::vector<Variate>>());
  core.def("summarise", summarise);
  core.def("tally", tally);
  core.def("sum_draws", sum_draws);
  core.def("advance", advance);
  core.def("variate_draws", variate_draws);
  core.def("uniform_draws", uniform_draws);
}

}  // namespace pozzolan
