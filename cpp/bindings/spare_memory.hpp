#pragma once

#include "bindings/python.hpp"

namespace pozzolan {

/// While one lives, the arrays that numpy makes in this thread get their memory from
/// system::allocate_result(). Each gives it back through system::free_result(), whenever it is freed.
class SpareMemory {
 public:
  SpareMemory();
  SpareMemory(const SpareMemory&) = delete;
  ~SpareMemory();

 private:
  py::object before_;
};

}  // namespace pozzolan
