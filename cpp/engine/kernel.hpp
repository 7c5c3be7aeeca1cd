// What runs a tape on one instruction set: the interpreter, or a kernel fused at build time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/isa.hpp"

namespace pozzolan {

/// Any kernel takes any multiple of this many rows.
inline constexpr std::size_t kRowMultiple = 8;

/// See formula/tape.py, which lays these out.
struct Instruction {
  std::int32_t opcode, target, operand[4];

  bool operator==(const Instruction&) const = default;
};

struct Code {
  const Instruction *begin, *end;
  int columns, outputs, slots;
};

/// Where a run finds its data. Nothing needs alignment, and no output may overlap a column.
struct Frame {
  const double* const* columns;
  double* const* outputs;
  const double* scalars;
  const double* const* tables;
  /// Whether the columns are too long for any cache, so that reading ahead pays.
  bool is_streamed = false;
};

/// Computes `rows` rows, a multiple of lanes(). Returns false only if the first output holds no NaN, and
/// a screened tape has no doubt. It keeps no state, so threads may share everything but the outputs.
using Kernel = bool(const Code& code, const Frame& frame, std::size_t rows);

/// One row of a tape with one output, in the form that scipy calls. NaN if `count` or `data` is wrong.
using RowKernel = double(int count, const double* inputs, const void* data);

/// A long function of up to three numbers.
using OnNumbers = double(double, double, double);

struct Fused {
  Kernel* rows;
  RowKernel* row;  ///< Its data is the tape's scalars.
};

// fused() numbers the kernels as fused_code.inc does. call() runs one instruction that is a long function,
// and on_numbers() gives that function for one row, or null if it needs a table.
POZZOLAN_PER_ISA(Kernel interpret; const Fused& fused(int index); std::size_t lanes();
                 OnNumbers * on_numbers(int opcode); void call(const Instruction& step, double* const* slots,
                                                               const Frame& frame, std::size_t rows);)

}  // namespace pozzolan
