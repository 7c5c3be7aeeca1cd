#include "sampling/stream.hpp"

#include "bindings/python.hpp"

namespace pozzolan {
namespace {

/// A body tape, and what it needs for the length of a call: its tables, and the scalars that `prelude` makes
/// of the parameters.
class Bound {
 public:
  Bound(const Tape& prelude, const Tape& body, const std::vector<double>& parameters,
        const std::vector<Doubles>& tables)
      : body_(body), tables_(data_of(tables)), scalars_(body.scalars()) {
    if (std::ssize(parameters) != prelude.columns() || prelude.outputs() != body.given_scalars())
      throw std::invalid_argument("The parameters do not match the tapes.");
    prelude.run_row(parameters.data(), scalars_.data(), tables_.data());
  }

  Stream stream(const Design& design, py::ssize_t given) const {
    if (given > body_.columns() || body_.columns() - given > kMostDimensions)
      throw std::invalid_argument("The points do not match the tape.");
    return {body_, scalars_.data(), tables_.data(), design};
  }

 private:
  const Tape& body_;
  std::vector<const double*> tables_;
  std::vector<double> scalars_;
};

py::array_t<double> sum_draws(const Tape& prelude, const Tape& body, const std::vector<double>& parameters,
                              const std::vector<Doubles>& tables, const Design& design, std::uint64_t first,
                              int threads) {
  if (first >= design.draws) throw std::invalid_argument("There are no draws to sum.");
  const Bound bound(prelude, body, parameters, tables);
  warm(body, static_cast<double>(design.draws - first));
  py::array_t<double> totals({2, body.outputs(), static_cast<int>(kReplicates)});
  double* const data = totals.mutable_data();
  {
    const WithoutGil release;
    bound.stream(design, 0).sum(first, data, interruptible_crew(threads));
  }
  return totals;
}

py::array_t<double> advance(const Tape& prelude, const Tape& body, const std::vector<double>& parameters,
                            const std::vector<Doubles>& tables, const Design& design, int threads,
                            const Doubles& points, int steps) {
  const py::ssize_t given = points.shape(0), count = points.shape(1);
  if (steps < 1 || (steps > 1 && body.outputs() < given))
    throw std::invalid_argument("The tape cannot take these steps.");
  const Bound bound(prelude, body, parameters, tables);
  warm(body, static_cast<double>(count) * steps);
  py::array_t<double> results({py::ssize_t{body.outputs()}, count});
  const double* const from = points.data();
  double* const to = results.mutable_data();
  {
    const WithoutGil release;
    bound.stream(design, given).advance(from, given, count, steps, to, interruptible_crew(threads));
  }
  return results;
}

}  // namespace

void register_stream(py::module_& core) {
  core.def("sum_draws", sum_draws);
  core.def("advance", advance);
}

}  // namespace pozzolan
