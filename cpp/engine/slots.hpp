#pragma once

#include "engine/kernel.hpp"
#include "engine/small_buffer.hpp"

namespace pozzolan {

/// Where each of a tape's slots is, for a strip of `rows` rows. Always inlined, so per-ISA code may use it.
class Slots {
 public:
  [[gnu::always_inline]] Slots(const Code& code, const Frame& frame, std::size_t rows)
      : streamed_(frame.is_streamed ? code.columns : 0),
        given_(code.columns + code.outputs),
        temporaries_((code.slots - given_) * rows),
        slots_(code.slots) {
    for (int slot = 0; slot < code.slots; ++slot) {
      slots_[slot] = slot < code.columns ? const_cast<double*>(frame.columns[slot])
                     : slot < given_     ? frame.outputs[slot - code.columns]
                                         : temporaries_.data() + (slot - given_) * rows;
    }
  }
  [[gnu::always_inline]] ~Slots() = default;

  [[gnu::always_inline]] double** data() { return slots_.data(); }
  /// Asks for one of `parts` parts of the next strip of `rows` rows. A strip's stages read each column in one
  /// burst and then leave memory idle, which the processor's own prefetching does not foresee.
  [[gnu::always_inline]] void read_ahead(std::size_t rows, std::size_t part, std::size_t parts) {
    constexpr std::size_t kLine = 8;
    for (int column = 0; column < streamed_; ++column) {
      for (std::size_t line = rows / kLine * part / parts; line < rows / kLine * (part + 1) / parts; ++line)
        __builtin_prefetch(slots_[column] + rows + line * kLine);
    }
  }
  /// Moves the columns and outputs on to the next strip.
  [[gnu::always_inline]] void advance(std::size_t rows) {
    _Pragma("GCC unroll 1") for (int slot = 0; slot < given_; ++slot) {
      slots_[slot] += rows;
      asm("");  // vectorised, these stores would stall the loads that follow
    }
  }

 private:
  int streamed_, given_;
  SmallBuffer<double, 48 * 128> temporaries_;
  SmallBuffer<double*, 64> slots_;
};

}  // namespace pozzolan
