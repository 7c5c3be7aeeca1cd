#define POZZOLAN_IMPORTS_NUMPY
#include "bindings/arrays.hpp"

PYBIND11_MODULE(_core, core) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  pozzolan::register_engine(core);
  pozzolan::register_callable(core);
  pozzolan::register_spare_memory(core);
  py::module_ sampling = core.def_submodule("sampling");
  pozzolan::register_sampling(sampling);
  pozzolan::register_estimator(sampling);
  py::module_ joint = core.def_submodule("joint");
  pozzolan::register_joint(joint);
  pozzolan::fitting::register_in(core);
  pozzolan::training::register_in(core);
}
