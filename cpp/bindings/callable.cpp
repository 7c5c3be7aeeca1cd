// The base class of Model, which answers the usual calls without running any Python.
//
// It takes numbers and plain arrays of one shape. It hands all else, every mistake included, to the
// subclass's `_call`; and it asks `_program` for programs, and tells `_report_outside` of invalid rows.
#include "bindings/arrays.hpp"
#include "bindings/spare_memory.hpp"
#include "engine/small_buffer.hpp"
#include "system/system.hpp"

#include <structmember.h>  // needs Python.h first

namespace pozzolan {
namespace {

/// From this many rows, a program that hoists the constant inputs' work is worth looking up.
constexpr npy_intp kWorthHoisting = 4096;
/// A call on arrays alone needs no look-up, so it takes a screened program from this many.
constexpr npy_intp kWorthScreening = 512;

struct Callable {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* names;
  /// The bare Program, the guarded one, and the guarded one for long arrays alone, once asked for.
  PyObject* owners[3];
  const Program* programs[3];

  py::handle handle() { return &ob_base; }

  /// The place of the input `name`, from `first` on; past the last if there is none.
  Py_ssize_t place_of(PyObject* name, Py_ssize_t first) const {
    // Ours are interned, so an interned name is the same object or another name.
    const bool by_identity = PyUnicode_CHECK_INTERNED(name);
    for (; first < PyTuple_GET_SIZE(names); ++first) {
      PyObject* const ours = PyTuple_GET_ITEM(names, first);
      if (ours == name || (!by_identity && PyUnicode_Compare(ours, name) == 0)) break;
    }
    return first;
  }

  /// Asks for the program of a long call, which depends on which of its `inputs` are numbers.
  py::object long_program(bool guarded, std::span<const Input> inputs) {
    py::tuple constant(inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k) constant[k] = py::bool_(inputs[k].array == nullptr);
    return call_python(handle().attr("_program"), guarded, constant);
  }

  const Program& program(bool guarded, std::span<const Input> long_arrays = {}) {
    const int kind = !guarded ? 0 : long_arrays.empty() ? 1 : 2;
    if (programs[kind] == nullptr) {
      py::object owner =
          kind == 2 ? long_program(guarded, long_arrays) : call_python(handle().attr("_program"), guarded);
      if (programs[kind] == nullptr) {  // unless another thread got there meanwhile
        programs[kind] = owner.cast<const Program*>();
        owners[kind] = owner.release().ptr();
      }
    }
    return *programs[kind];
  }
};

bool equals(PyObject* object, const char* text) {
  return PyUnicode_Check(object) && PyUnicode_CompareWithASCIIString(object, text) == 0;
}

bool read_number(PyObject* object, double& number) {
  if (PyFloat_Check(object)) {
    number = PyFloat_AS_DOUBLE(object);
    return true;
  }
  int overflow = 1;
  if (PyLong_CheckExact(object))
    number = static_cast<double>(PyLong_AsLongLongAndOverflow(object, &overflow));
  return overflow == 0;
}

PyArrayObject* real_array(PyObject* object) {
  auto* const array = reinterpret_cast<PyArrayObject*>(object);
  const bool real = PyArray_CheckExact(object) && (PyArray_ISFLOAT(array) || PyArray_ISINTEGER(array));
  return real && PyArray_NDIM(array) > 0 ? array : nullptr;
}

struct Options {
  bool guarded = true, explain = true, raise = false;
  double fill = NAN, threads = 0;
  PyArrayObject* out = nullptr;

  bool read(PyObject* name, PyObject* value) {
    if (equals(name, "outside")) {
      explain = !read_number(value, fill);
      raise = equals(value, "raise");
      guarded = !equals(value, "extrapolate");
      return !explain || raise || !guarded || equals(value, "nan");
    }
    if (equals(name, "threads")) {
      return value == Py_None || (PyLong_CheckExact(value) && read_number(value, threads) && threads >= 1 &&
                                  threads <= kMostThreads);
    }
    if (!equals(name, "out")) return false;
    return value == Py_None ||
           ((out = real_array(value)) && PyArray_ISFLOAT(out) && PyArray_ISWRITEABLE(out));
  }
};

py::object call_on_numbers(Callable& self, const Input* inputs, std::size_t count, const Options& options) {
  SmallBuffer<double, 32> row(count);
  for (std::size_t k = 0; k < count; ++k) row[k] = inputs[k].number;
  double result;
  const Tape& tape = self.program(options.guarded).body;
  warm(tape, kRowMultiple);
  tape.run_row(row.data(), &result);
  if (std::isnan(result) && options.guarded &&
      std::none_of(&row[0], &row[count], [](double x) { return std::isnan(x); })) {
    result = options.fill;
    if (options.explain) {
      const std::map<int, std::vector<double>> examples{{0, {&row[0], &row[count]}}};
      call_python(self.handle().attr("_report_outside"), py::make_tuple(1, examples), py::tuple(),
                  options.raise);
    }
  }
  return py::float_(result);
}

/// A tape's outputs for one row of plain numbers; or None if `values` are anything else.
py::object outputs_for_numbers(const Tape& tape, const py::tuple& values) {
  if (std::cmp_not_equal(values.size(), tape.columns())) return py::none();
  SmallBuffer<double, 32> row(tape.columns()), outputs(tape.outputs());
  for (int k = 0; k < tape.columns(); ++k) {
    if (!read_number(values[k].ptr(), row[k])) return py::none();
  }
  warm(tape, kRowMultiple);
  tape.run_row(row.data(), outputs.data());
  py::list found(tape.outputs());
  for (int k = 0; k < tape.outputs(); ++k) found[k] = outputs[k];
  return found;
}

PyObject* new_result_like(PyArrayObject* array, int type) {
  std::optional<SpareMemory> spare;
  if (PyArray_SIZE(array) * sizeof(double) >= system::kLeastSpareBytes) spare.emplace();
  return PyArray_NewLikeArray(array, NPY_KEEPORDER, PyArray_DescrFromType(type), 0);
}

py::object call_on_arrays(Callable& self, std::span<const Input> inputs, PyArrayObject* first,
                          const Options& options) {
  bool constants = false, float32 = true;
  for (const Input& input : inputs) {
    constants |= input.array == nullptr;
    if (input.array == nullptr) continue;
    if (!PyArray_SAMESHAPE(input.array, first)) return {};
    float32 &= PyArray_TYPE(input.array) == NPY_FLOAT;
  }
  if (options.out && (options.raise || !PyArray_SAMESHAPE(options.out, first))) return {};

  const bool is_long = PyArray_SIZE(first) >= (constants ? kWorthHoisting : kWorthScreening);
  const py::object hoisting =
      constants && is_long ? self.long_program(options.guarded, inputs) : py::object();
  const Program& program = hoisting ? hoisting.cast<const Program&>()
                                    : self.program(options.guarded, is_long ? inputs : inputs.first(0));
  const auto result = py::reinterpret_steal<py::object>(
      options.out ? Py_NewRef(options.out) : new_result_like(first, float32 ? NPY_FLOAT : NPY_DOUBLE));
  if (!result) throw py::error_already_set();
  auto* const output = reinterpret_cast<PyArrayObject*>(result.ptr());
  const py::object outside = evaluate_arrays({program,
                                              inputs,
                                              {&output, 1},
                                              nullptr,
                                              options.fill,
                                              options.explain,
                                              false,
                                              static_cast<int>(options.threads)});
  if (!outside.is_none())
    call_python(self.handle().attr("_report_outside"), outside, result.attr("shape"), options.raise);
  return result;
}

/// Returns a null object for a call that is not one of the usual ones.
py::object try_usual_call(Callable& self, PyObject* const* args, Py_ssize_t positional, PyObject* keywords) {
  const Py_ssize_t count = self.names ? PyTuple_GET_SIZE(self.names) : -1;
  if (positional > count) return {};
  SmallBuffer<Input, 32> inputs(count);
  PyArrayObject* first = nullptr;
  Py_ssize_t given = 0;
  const auto read = [&](Py_ssize_t k, PyObject* value) {
    ++given;
    inputs[k].array = nullptr;
    if (read_number(value, inputs[k].number)) return true;
    inputs[k].array = real_array(value);
    if (first == nullptr) first = inputs[k].array;
    return inputs[k].array != nullptr;
  };
  for (Py_ssize_t k = 0; k < positional; ++k) {
    if (!read(k, args[k])) return {};
  }
  Options options;
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject *const name = PyTuple_GET_ITEM(keywords, i), *const value = args[positional + i];
    const Py_ssize_t k = self.place_of(name, positional);
    if (k < count ? !read(k, value) : !options.read(name, value)) return {};
  }
  if (given != count || (options.out && first == nullptr)) return {};
  return first ? call_on_arrays(self, {inputs.data(), static_cast<std::size_t>(count)}, first, options)
               : call_on_numbers(self, inputs.data(), count, options);
}

PyObject* call(PyObject* object, PyObject* const* args, std::size_t flagged_count, PyObject* keywords) {
  Callable& self = *reinterpret_cast<Callable*>(object);
  try {
    if (py::object result = try_usual_call(self, args, PyVectorcall_NARGS(flagged_count), keywords)) {
      return result.release().ptr();
    }
    const py::object general = self.handle().attr("_call");
    return taking_gil([&] { return PyObject_Vectorcall(general.ptr(), args, flagged_count, keywords); });
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
  // Python 3.11 does not pass vectorcall on to subclasses.
  if (type->tp_call == PyVectorcall_Call && PY_VERSION_HEX < 0x030c0000)
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  PyObject* const object = type->tp_alloc(type, 0);
  if (object) reinterpret_cast<Callable*>(object)->vectorcall = call;
  return object;
}

int initialise(PyObject* object, PyObject* args, PyObject*) {
  Callable& self = *reinterpret_cast<Callable*>(object);
  PyObject* names;
  if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &names)) return -1;
  if (self.names) {
    PyErr_SetString(PyExc_TypeError, "A model cannot be changed. Make a new one.");
    return -1;
  }
  self.names = Py_NewRef(names);
  return 0;
}

void destroy(PyObject* object) {
  Callable& self = *reinterpret_cast<Callable*>(object);
  for (PyObject* held : {self.names, self.owners[0], self.owners[1], self.owners[2]}) Py_XDECREF(held);
  PyTypeObject* const type = Py_TYPE(object);
  type->tp_free(object);
  Py_DECREF(type);
}

}  // namespace

void register_callable(py::module_& core) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, vectorcall), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                                {Py_tp_init, reinterpret_cast<void*>(initialise)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_members, members},
                                {}};
  static PyType_Spec spec = {"pozzolan._core.Callable", sizeof(Callable), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots};
  const auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  core.attr("Callable") = type;
  core.def("on_numbers", [](const Program& program, const py::tuple& values) {
    return outputs_for_numbers(program.body, values);
  });
  core.attr("WORTH_HOISTING") = kWorthHoisting;
}

}  // namespace pozzolan
