// Runs a Program over numpy arrays of any real dtype and layout.
#pragma once

#include "bindings/python.hpp"
#include "engine/evaluate.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL pozzolan_numpy_api
#ifndef POZZOLAN_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace pozzolan {

/// An array; or, if that is null, a number.
struct Input {
  PyArrayObject* array;
  double number;
};

struct ArrayCall {
  const Program& program;
  /// These broadcast to the shape that all the outputs have.
  std::span<const Input> inputs;
  std::span<PyArrayObject* const> outputs;
  /// Null, or true in the rows to leave NaN without counting them as outside.
  PyArrayObject* mask;
  double fill;
  /// Whether to keep examples of the rows outside validity, and whether to leave the outputs untouched.
  bool explain, check_only;
  int threads;
  const double* const* tables = nullptr;
};

/// Returns None, or (count, {row: inputs}) if rows lie outside validity and `explain` is set.
/// An output may be an input; any other overlap is copied first.
py::object evaluate_arrays(const ArrayCall& call);

/// warm(), for code that reads and writes `storage`.
void warm_for(Storage storage, const Tape& tape, double rows);

}  // namespace pozzolan
