#include "bindings/arrays.hpp"

namespace pozzolan {
namespace {

using namespace py::literals;

PyArrayObject* as_array(py::handle object) {
  return PyArray_Check(object.ptr()) ? reinterpret_cast<PyArrayObject*>(object.ptr()) : nullptr;
}

py::object evaluate(const Program& program, const py::list& values, const std::vector<py::array>& results,
                    const py::object& mask, double fill, bool explain, bool check_only, int threads,
                    const std::vector<Doubles>& tables) {
  if (std::ssize(results) != program.body.outputs() || py::ssize_t(values.size()) != program.body.columns()) {
    throw std::invalid_argument("The arrays do not match the program.");
  }
  std::vector<Input> inputs;
  for (py::handle value : values)
    inputs.push_back({as_array(value), as_array(value) ? 0 : value.cast<double>()});
  std::vector<PyArrayObject*> outputs;
  for (const py::array& result : results) outputs.push_back(as_array(result));
  return evaluate_arrays(
      {program, inputs, outputs, as_array(mask), fill, explain, check_only, threads, data_of(tables).data()});
}

}  // namespace

void register_engine(py::module_& core) {
  core.def("available_isas", available_isas);
  core.def("active_isa", active_isa_name);
  core.def("use_isa", use_isa);
  core.def("default_threads", default_threads);
  core.attr("MOST_THREADS") = kMostThreads;
  core.attr("COMPILER") = __VERSION__;

  py::class_<Tape>(core, "Tape")
      .def(py::init<const std::vector<std::int32_t>&, const std::vector<double>&, int, int, int, int, int,
                    bool>(),
           "code"_a, "constants"_a, "columns"_a, "scalars"_a, "outputs"_a, "slots"_a, "cost"_a,
           "fuse"_a = true)
      .def_property_readonly("outputs", &Tape::outputs)
      .def_property_readonly("is_fused", &Tape::is_fused)
      .def_property_readonly("nanoseconds", &Tape::nanoseconds)
      .def("row_kernel", [](const Tape& tape) {
        const auto [function, data] = tape.row_kernel();
        return std::pair(reinterpret_cast<std::uintptr_t>(function), reinterpret_cast<std::uintptr_t>(data));
      });
  py::class_<Program>(core, "Program")
      .def(py::init<Tape, std::optional<Tape>, bool>(), "body"_a, "prelude"_a = py::none(),
           "guarded"_a = false)
      .def_readonly("body", &Program::body);
  core.def("evaluate", evaluate, "program"_a, "inputs"_a, "outputs"_a, "mask"_a = py::none(), "fill"_a = NAN,
           "explain"_a = false, "check_only"_a = false, "threads"_a = 0, "tables"_a = py::list());
}

}  // namespace pozzolan
