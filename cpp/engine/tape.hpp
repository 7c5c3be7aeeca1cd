#pragma once

#include <span>
#include <vector>

#include "engine/kernel.hpp"

namespace pozzolan {

/// A compiled formula, as formula/tape.py describes it. It is immutable, so threads may share it.
class Tape {
 public:
  /// With `fuse`, a tape whose code was known at build time runs as that code's fused kernel.
  Tape(const std::vector<std::int32_t>& code, const std::vector<double>& constants, int columns, int scalars,
       int outputs, int slots, int cost, bool fuse);

  int columns() const { return columns_; }
  int outputs() const { return outputs_; }
  bool is_fused() const { return fused_ >= 0; }
  /// What a Frame's scalars must be, once the first `given_scalars()` are filled in.
  const std::vector<double>& scalars() const { return scalars_; }
  int given_scalars() const { return given_scalars_; }
  /// A rough time for one row on the active instruction set.
  double nanoseconds() const;

  /// See Kernel.
  bool run(const Frame& frame, std::size_t rows) const;
  /// One row, with the same bits as it has among many. The tape must need no given scalars.
  void run_row(const double* inputs, double* outputs, const double* const* tables = nullptr) const;
  /// run_row() as a C function and its data, which last as long as the tape. It must have one output.
  std::pair<RowKernel*, const void*> row_kernel() const;

 private:
  std::vector<Instruction> code_;
  std::vector<double> scalars_;
  int columns_, given_scalars_, outputs_, slots_, cost_, fused_ = -1;
};

}  // namespace pozzolan
