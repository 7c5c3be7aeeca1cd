#include "estimator/estimator.hpp"

#include "bindings/sampling.hpp"

namespace pozzolan {
namespace {

py::array_t<double> estimate(const Integrand& integrand, const Goal& goal, const py::list& values,
                             const std::vector<Doubles>& tables, std::size_t rows, int threads,
                             const py::object& progress) {
  const Parameters parameters(integrand.row, values, rows);
  const std::vector<const double*> table_data = data_of(tables);
  const auto lanes = static_cast<double>(rounded_up(rows, kGroup));
  warm(integrand.row, lanes);
  warm(integrand.probe, lanes * static_cast<double>(kProbesAnAxis) * integrand.dimensions);
  warm(integrand.body, lanes * integrand.variants() * integrand.usual_draws());
  Estimation estimation(integrand, goal, parameters.columns(), table_data.data());
  py::array_t<double> results({estimation.fields(), rows});
  double* const data = results.mutable_data();
  const ThreadOptions options =
      reporting(threads, progress, [&] { return static_cast<double>(estimation.done()); });
  {
    const WithoutGil release;
    estimation.run(rows, data, options);
  }
  return results;
}

}  // namespace

void register_estimator(py::module_& core) {
  core.attr("TAIL_TERMS") = std::size(ErrorLaw{}.tail);
  py::class_<ErrorLaw>(core, "ErrorLaw")
      .def(py::init([](bool lognormal, double dof, double peak, const std::vector<double>& tail) {
        ErrorLaw law{lognormal, dof, peak, {}};
        std::copy_n(tail.begin(), std::min(tail.size(), std::size(law.tail)), law.tail);
        return law;
      }));
  py::class_<Integrand>(core, "Integrand")
      .def(py::init([](Tape row, Tape probe, Tape body, int dimensions, bool has_random_inputs,
                       const std::vector<int>& kinds, bool shows_all_switches, bool has_jumps,
                       std::vector<ErrorLaw> errors, std::vector<bool> is_constant, std::vector<int> demands,
                       std::vector<ResultPair> pairs) {
        std::vector<Switch> switches;
        for (const int kind : kinds) switches.push_back(static_cast<Switch>(kind));
        return Integrand{std::move(row),    std::move(probe),       std::move(body),    dimensions,
                         has_random_inputs, std::move(switches),    shows_all_switches, has_jumps,
                         std::move(errors), std::move(is_constant), std::move(demands), std::move(pairs)};
      }));
  py::class_<Goal>(core, "Goal")
      .def(py::init<std::uint64_t, std::vector<double>, std::vector<double>, double, std::uint64_t>());
  core.def("estimate", estimate);
}

}  // namespace pozzolan
