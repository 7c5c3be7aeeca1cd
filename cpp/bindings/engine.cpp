#include <algorithm>
#include <cstdlib>

#include "bindings/arrays.hpp"

/// threadpoolctl knows the library by this symbol.
extern "C" PYBIND11_EXPORT int pozzolan_default_threads() { return pozzolan::default_threads(); }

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

/// Calls a function of formula/jit on the tape's code, its columns and `more`. Generated code only saves
/// time, so any failure gives null, and the interpreter carries on. So does POZZOLAN_JIT=0.
std::unique_ptr<Native> translate(const char* function, const Tape& tape, auto... more) {
  const char* const setting = std::getenv("POZZOLAN_JIT");
  if (setting != nullptr && std::string_view(setting) == "0") return nullptr;
  try {
    py::list code;
    for (const Instruction& step : tape.code()) {
      for (int number : {step.opcode, step.target}) code.append(number);
      for (int number : step.operand) code.append(number);
    }
    const py::object jit =
        call_python(py::module_::import("importlib").attr("import_module"), "pozzolan.formula.jit");
    const py::object translation = call_python(jit.attr(function), py::tuple(code), tape.columns(), more...);
    if (translation.is_none()) return nullptr;
    return Native::load(translation.attr("code").cast<std::string>(),
                        translation.attr("pieces").cast<std::vector<int>>());
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;  // Ctrl-C
  } catch (const std::exception&) {
  }
  return nullptr;
}

/// The translator takes about 15 ms to load. So it waits until the process has interpreted for about as long,
/// and a short program never pays for it. The GIL guards the count.
bool is_worth_loading(const Tape& tape, double rows) {
  constexpr double kEnough = 10e6, kRowsOfACall = 64;
  static double nanoseconds = 0;
  if (nanoseconds < kEnough) nanoseconds += (kRowsOfACall + rows) * tape.nanoseconds();
  return nanoseconds >= kEnough;
}

/// A copy of a program with other constants: the body's, the prelude's, and then the screened tape's.
Program with_constants(Program program, const std::vector<double>& constants) {
  std::span<const double> rest = program.body.set_constants(constants);
  if (program.prelude) rest = program.prelude->set_constants(rest);
  if (program.screened) program.screened->set_constants(rest);
  return program;
}

/// The result, with these `constants`, of a tape that has one output and reads nothing else.
double constant_value(Tape tape, const std::vector<double>& constants) {
  if (tape.columns() != 0 || tape.outputs() != 1) throw std::invalid_argument("The tape is not a constant.");
  tape.set_constants(constants);
  double result;
  tape.run_row(nullptr, &result);
  return result;
}

/// Returns the addresses of a RowKernel and of its data, and what owns the code if the tape does not.
py::tuple row_kernel(const Tape& tape) {
  auto [function, data] = tape.row_kernel();
  py::object owner = py::none();
  std::vector<std::uintptr_t> addresses;
  for (const Instruction& step : tape.code()) {
    addresses.push_back(reinterpret_cast<std::uintptr_t>(POZZOLAN_ACTIVE(on_numbers)(step.opcode)));
  }
  const bool best_as_it_is =
      active_isa == Isa::baseline || (tape.is_fused() && std::ranges::any_of(addresses, std::identity()));
  if (auto native = best_as_it_is ? nullptr : translate("translate_row", tape, addresses)) {
    std::tie(function, data) = native->as_row_kernel(tape.scalars().data());
    owner = py::cast(std::move(native));
  }
  return py::make_tuple(reinterpret_cast<std::uintptr_t>(function), reinterpret_cast<std::uintptr_t>(data),
                        owner);
}

}  // namespace

void warm_for(Storage storage, const Tape& tape, double rows) {
  const Isa isa = active_isa;
  const bool floats = storage == Storage::floats;
  if ((tape.is_fused() && !floats) || !is_worth_loading(tape, rows) || !tape.becomes_busy(rows, storage))
    return;
  tape.adopt(translate("translate", tape, tape.outputs(), active_isa_name(), floats), isa, storage);
}

void warm(const Tape& tape, double rows) { warm_for(Storage::doubles, tape, rows); }

void register_engine(py::module_& core) {
  core.def("available_isas", available_isas);
  core.def("active_isa", active_isa_name);
  core.def("use_isa", use_isa);
  core.def("default_threads", default_threads);
  core.def("limit_threads", limit_threads);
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
      .def_property_readonly("is_native", [](const Tape& tape) { return tape.is_native(); })
      .def_property_readonly("is_native_on_floats",
                             [](const Tape& tape) { return tape.is_native(Storage::floats); })
      .def("constant_value", constant_value)
      .def("warm", warm)
      .def("row_kernel", row_kernel);
  py::class_<Native>(core, "Native");
  py::class_<Program>(core, "Program")
      .def(py::init<Tape, std::optional<Tape>, bool, std::optional<Tape>>(), "body"_a,
           "prelude"_a = py::none(), "guarded"_a = false, "screened"_a = py::none())
      .def_readonly("body", &Program::body)
      .def_readonly("screened", &Program::screened)
      .def("with_constants", with_constants);
  core.def("evaluate", evaluate, "program"_a, "inputs"_a, "outputs"_a, "mask"_a = py::none(), "fill"_a = NAN,
           "explain"_a = false, "check_only"_a = false, "threads"_a = 0, "tables"_a = py::list());
}

}  // namespace pozzolan
