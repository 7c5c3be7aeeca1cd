#include "engine/rows.hpp"

#include "simd/real.hpp"

namespace pozzolan::POZZOLAN_ISA {

std::size_t broadcast(const double* values, int count, double* vectors) {
  for (int k = 0; k < count; ++k) Real<1>(values[k]).store(vectors + k * kRowMultiple);
  return kLanes;
}

std::size_t settle(const Frame& frame, int columns, int outputs, std::size_t rows, double fill) {
  using Rows = Real<kRowMultiple / kLanes>;
  Rows counts = 0.0;
  for (std::size_t row = 0; row < rows; row += kRowMultiple) {
    const Rows result = Rows::load(frame.outputs[0] + row);
    Rows::Test outside = result != result;
    for (int k = 0; k < columns; ++k) {
      const Rows input = Rows::load(frame.columns[k] + row);
      outside = outside & (input == input);
    }
    counts = counts + (Rows(1.0) & outside);
    for (int k = 0; fill == fill && k < outputs; ++k) {
      where(outside, k == 0 ? fill : 0.0, Rows::load(frame.outputs[k] + row)).store(frame.outputs[k] + row);
    }
  }
  double lanes[kRowMultiple], total = 0;
  counts.store(lanes);
  for (double count : lanes) total += count;
  return static_cast<std::size_t>(total);
}

}  // namespace pozzolan::POZZOLAN_ISA
