// The tape interpreter, compiled per instruction set.
//
// It takes a strip of rows through the whole tape at a time. The last result stays in registers, so a chain
// of arithmetic touches memory only for its other operands, and dispatch is paid once a strip.
#include "engine/kernel.hpp"
#include "engine/small_buffer.hpp"
#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

/// The accumulator takes half of the registers.
constexpr int kStripVectors = kRegisters / 2;
constexpr std::size_t kStripRows = kStripVectors * kLanes;

struct Slot {
  const double* rows;
  template <int N>
  POZZOLAN_INLINE Real<N> at(int vector) const {
    return Real<N>::load(rows + vector * kLanes);
  }
};

struct Scalar {
  double value;
  template <int N>
  POZZOLAN_INLINE Real<N> at(int) const {
    return value;
  }
};

/// Runs a long function from slot to slot, on several vectors at once.
template <int Vectors, class Function, class... Operands>
[[gnu::noinline]] void call(Function function, double* result, Operands... operands) {
  constexpr int N = Vectors == 1 ? 1 : 4;
  _Pragma("GCC unroll 1") for (int i = 0; i < Vectors; i += N) {
    function(operands.template at<N>(i)...).store(result + i * kLanes);
  }
}

/// Runs the tape on `strips` strips, moving the slots of the columns and outputs along.
template <int Vectors>
bool run_strips(const Code& code, const Frame& frame, double** slots, std::size_t strips) {
  constexpr std::size_t rows = Vectors * kLanes;
  const double* const scalars = frame.scalars;
  const Instruction* const end = code.end;
  Real<1> probe = 0.0;
  for (; strips > 0; --strips) {
    Real<1> held[Vectors];
    POZZOLAN_UNROLL for (int i = 0; i < Vectors; ++i) held[i] = 0.0;
    for (const Instruction* step = code.begin; step != end; ++step) {
#define SLOT(k) Slot{slots[step->operand[k]]}
#define SCALAR(k) Scalar{scalars[step->operand[k]]}
#define HOLD(expression) POZZOLAN_UNROLL for (int i = 0; i < Vectors; ++i) held[i] = Real<1>(expression)
#define CALL(function, ...)                                                                  \
  call<Vectors>([](auto... x) { return function(x...); }, slots[step->target], __VA_ARGS__); \
  goto called
#define READ_TABLE(function)                                                                          \
  function(SLOT(0).rows, frame.tables[static_cast<int>(SCALAR(1).value)], slots[step->target], rows); \
  goto called
      switch (step->opcode) {
#include "instructions.inc"
        default:
          __builtin_unreachable();
      }
      if (step->target >= 0) {
        double* const target = slots[step->target];
        POZZOLAN_UNROLL for (int i = 0; i < Vectors; ++i) held[i].store(target + i * kLanes);
      }
      continue;
    called:
      const Slot result{slots[step->target]};
      HOLD(result.at<1>(i));
    }
    // A sum is NaN if any term is.
    const Slot first_output{slots[code.columns]};
    HOLD(first_output.at<1>(i));
    POZZOLAN_UNROLL for (int i = Vectors - 1; i > 0; --i) held[(i - 1) / 2] = held[(i - 1) / 2] + held[i];
    probe = probe + held[0];
    for (int slot = 0; slot < code.columns + code.outputs; ++slot) slots[slot] += rows;
  }
  return any(probe != probe);
}

}  // namespace

bool interpret(const Code& code, const Frame& frame, std::size_t rows) {
  const int given = code.columns + code.outputs;
  SmallBuffer<double, 16 * kStripRows> temporaries((code.slots - given) *
                                                   (rows < kStripRows ? kLanes : kStripRows));
  SmallBuffer<double*, 64> slots(code.slots);
  for (int slot = 0; slot < code.slots; ++slot) {
    slots[slot] = slot < code.columns ? const_cast<double*>(frame.columns[slot])
                  : slot < given ? frame.outputs[slot - code.columns]
                                 : &temporaries[(slot - given) * (rows < kStripRows ? kLanes : kStripRows)];
  }
  const bool nan =
      rows >= kStripRows && run_strips<kStripVectors>(code, frame, slots.data(), rows / kStripRows);
  return run_strips<1>(code, frame, slots.data(), rows % kStripRows / kLanes) || nan;
}

std::size_t lanes() { return kLanes; }

}  // namespace pozzolan::POZZOLAN_ISA
