// What all the bindings share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <thread>

#include "engine/pool.hpp"
#include "engine/tape.hpp"

namespace py = pybind11;

namespace pozzolan {

/// A contiguous float64 array, converted if it has to be.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

inline std::vector<const double*> data_of(const std::vector<Doubles>& arrays) {
  std::vector<const double*> data;
  for (const Doubles& array : arrays) data.push_back(array.data());
  return data;
}

/// Once the interpreter is exiting, Python ends any daemon thread that asks for the GIL by unwinding its
/// stack. Our destructors would then use Python without the GIL, and abort. So whatever may ask for the GIL
/// runs inside this, which parks such a thread until the process ends. `take` must not throw.
inline auto taking_gil(auto take) {
  struct Park {
    bool ending = true;
    ~Park() {
      while (ending) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } park;
  const auto state = take();
  park.ending = false;
  return state;
}

/// Calls a Python function. Use this for every such call: Python code may give up the GIL at any line.
template <class... Arguments>
py::object call_python(py::handle function, Arguments&&... arguments) {
  const py::tuple packed = py::make_tuple(std::forward<Arguments>(arguments)...);
  PyObject* const result = taking_gil([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    taking_gil([&] { return PyEval_RestoreThread(state_), true; });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = taking_gil(PyGILState_Ensure);
};

/// Options for a job that Ctrl-C stops. It may run with the GIL held or released.
inline ThreadOptions interruptible(int threads) {
  return {threads, [] {
            const WithGil gil;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
          }};
}

/// Has formula/jit translate `tape`, if running `rows` more rows makes that worth it. Needs the GIL.
void warm(const Tape& tape, double rows);

void register_engine(py::module_& core);
void register_callable(py::module_& core);
void register_spare_memory(py::module_& core);
void register_sampling(py::module_& core);
void register_estimator(py::module_& core);
void register_joint(py::module_& core);
namespace fitting {
void register_in(py::module_& core);
}
namespace training {
void register_in(py::module_& core);
}

}  // namespace pozzolan
