#define POZZOLAN_IMPORTS_NUMPY
#include "bindings/arrays.hpp"
#include "bindings/sampling.hpp"
#include "fitting/bindings.hpp"
#include "joint/bindings.hpp"

PYBIND11_MODULE(_core, core) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  pozzolan::register_engine(core);
  pozzolan::register_callable(core);
  py::module_ sampling = core.def_submodule("sampling");
  pozzolan::register_sampling(sampling);
  pozzolan::register_estimator(sampling);
  py::module_ joint = core.def_submodule("joint");
  pozzolan::register_joint(joint);
  pozzolan::register_fitting(core);
  pozzolan::register_training(core);
}
