#include "bindings/spare_memory.hpp"

#include <cstdlib>

#include "bindings/arrays.hpp"
#include "system/system.hpp"

namespace pozzolan {
namespace {

PyObject* memory_handler() {
  static PyDataMem_Handler handler = {
      "pozzolan",
      1,
      {nullptr, [](void*, std::size_t bytes) { return system::allocate_result(bytes); },
       [](void*, std::size_t count, std::size_t size) { return std::calloc(count, size); },
       [](void*, void* block, std::size_t bytes) { return std::realloc(block, bytes); },
       [](void*, void* block, std::size_t) { system::free_result(block); }}};
  static PyObject* const capsule = py::capsule(&handler, "mem_handler").release().ptr();
  return capsule;
}

}  // namespace

SpareMemory::SpareMemory()
    : before_(py::reinterpret_steal<py::object>(PyDataMem_SetHandler(memory_handler()))) {
  if (!before_) throw py::error_already_set();
}

SpareMemory::~SpareMemory() {
  const py::error_scope pending;
  Py_XDECREF(PyDataMem_SetHandler(before_.ptr()));
}

void register_spare_memory(py::module_& core) {
  core.def("with_spare_memory", [](py::handle job) {
    const SpareMemory spare;
    return call_python(job);
  });
}

}  // namespace pozzolan
