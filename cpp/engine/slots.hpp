#pragma once

#include "engine/kernel.hpp"
#include "engine/small_buffer.hpp"

namespace pozzolan {

/// Where each of a tape's slots is, for a strip of `rows` rows. Always inlined, so per-ISA code may use it.
class Slots {
 public:
  [[gnu::always_inline]] Slots(const Code& code, const Frame& frame, std::size_t rows)
      : given_(code.columns + code.outputs), temporaries_((code.slots - given_) * rows), slots_(code.slots) {
    for (int slot = 0; slot < code.slots; ++slot) {
      slots_[slot] = slot < code.columns ? const_cast<double*>(frame.columns[slot])
                     : slot < given_     ? frame.outputs[slot - code.columns]
                                         : temporaries_.data() + (slot - given_) * rows;
    }
  }
  [[gnu::always_inline]] ~Slots() = default;

  [[gnu::always_inline]] double** data() { return slots_.data(); }
  /// Moves the columns and outputs on to the next strip.
  [[gnu::always_inline]] void advance(std::size_t rows) {
    _Pragma("GCC unroll 1") for (int slot = 0; slot < given_; ++slot) {
      slots_[slot] += rows;
      asm("");  // vectorised, these stores would stall the loads that follow
    }
  }

 private:
  int given_;
  SmallBuffer<double, 48 * 128> temporaries_;
  SmallBuffer<double*, 64> slots_;
};

}  // namespace pozzolan
