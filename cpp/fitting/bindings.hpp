#pragma once

#include "bindings/python.hpp"

namespace pozzolan {

void register_fitting(py::module_& core);

}  // namespace pozzolan
