// The tape interpreter, compiled per instruction set.
//
// It takes a strip of rows through the whole tape at a time. The last result stays in registers, so a chain
// of arithmetic touches memory only for its other operands, and dispatch is paid once a strip.
#include "engine/operands.hpp"
#include "engine/slots.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

/// The accumulator takes half of the registers.
constexpr int kStripVectors = kRegisters / 2;
constexpr std::size_t kStripRows = kStripVectors * kLanes;
/// What is left after the full strips goes in short ones, each of which costs little more than one vector.
constexpr int kShortVectors = 4;
constexpr std::size_t kShortRows = kShortVectors * kLanes;

template <int Vectors>
bool run_strips(const Code code, const Frame frame, Slots& places, std::size_t strips) {
#define HOLD(expression) POZZOLAN_UNROLL for (int i = 0; i < Vectors; ++i) held[i] = Real<1>(expression)
  double* const* const slots = places.data();
  Real<1> probe = 0.0;
  Watch watch;
  for (; strips > 0; --strips, places.advance(Vectors * kLanes)) {
    Real<1> held[Vectors];
    HOLD(0.0);
    for (const Instruction* next = code.begin; next != code.end; ++next) {
      const Instruction& step = *next;
      switch (step.opcode) {
#include "instructions.inc"
        default:
          call(step, slots, frame, Vectors * kLanes);
          const Slot result{slots[step.target]};
          HOLD(result.at<1>(i * kLanes));
          continue;
      }
      if (step.target >= 0) {
        double* const target = slots[step.target];
        POZZOLAN_UNROLL for (int i = 0; i < Vectors; ++i) held[i].store(target + i * kLanes);
      }
    }
    // A sum is NaN if any term is.
    const Slot first_output{slots[code.columns]};
    HOLD(first_output.at<1>(i * kLanes));
    POZZOLAN_UNROLL for (int i = Vectors - 1; i > 0; --i) held[(i - 1) / 2] = held[(i - 1) / 2] + held[i];
    probe = probe + held[0];
  }
  return any(probe != probe) || watch.has_doubt();
}

}  // namespace

bool interpret(const Code& code, const Frame& frame, std::size_t rows) {
  Slots slots(code, frame, rows < kShortRows ? kLanes : rows < kStripRows ? kShortRows : kStripRows);
  bool nan = rows >= kStripRows && run_strips<kStripVectors>(code, frame, slots, rows / kStripRows);
  rows %= kStripRows;
  nan |= rows >= kShortRows && run_strips<kShortVectors>(code, frame, slots, rows / kShortRows);
  return run_strips<1>(code, frame, slots, rows % kShortRows / kLanes) || nan;
}

std::size_t lanes() { return kLanes; }

}  // namespace pozzolan::POZZOLAN_ISA
