#include "engine/tape.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "engine/rows.hpp"
#include "engine/small_buffer.hpp"

namespace pozzolan {
namespace {

// Translation takes about a millisecond, which a loop or one very long call will win back.
constexpr std::uint64_t kCallsForALoop = 3, kRowsForALoop = 1 << 14, kRowsForOneCall = 1 << 21;

struct FusedCode {
  int columns;
  std::span<const Instruction> code;
};

#include "fused_code.inc"

}  // namespace

Tape::Tape(const std::vector<std::int32_t>& code, const std::vector<double>& constants, int columns,
           int scalars, int outputs, int slots, int cost, bool fuse)
    : scalars_(scalars),
      columns_(columns),
      given_scalars_(scalars),
      outputs_(outputs),
      slots_(slots),
      cost_(cost) {
  for (std::size_t i = 0; i + 6 <= code.size(); i += 6) {
    code_.push_back({code[i], code[i + 1], {code[i + 2], code[i + 3], code[i + 4], code[i + 5]}});
  }
  scalars_.insert(scalars_.end(), constants.begin(), constants.end());
  scalars_.push_back(0);  // never empty: a RowKernel takes null data for a mistake
  for (int index = 0; fuse && outputs == 1 && index < std::ssize(kFusedCode); ++index) {
    if (kFusedCode[index].columns == columns && std::ranges::equal(kFusedCode[index].code, code_))
      fused_ = index;
  }
}

std::span<const double> Tape::set_constants(std::span<const double> values) {
  const std::size_t count = scalars_.size() - given_scalars_ - 1;
  if (values.size() < count) throw std::invalid_argument("The tape has more constants than were given.");
  std::ranges::copy(values.first(count), scalars_.begin() + given_scalars_);
  return values.subspan(count);
}

double Tape::nanoseconds() const {
  return (cost_ + 4 * (columns_ + outputs_)) * 0.12 / static_cast<double>(POZZOLAN_ACTIVE(lanes)());
}

bool Tape::becomes_busy(double rows, Storage storage) const {
  Usage& used = usage(active_isa, storage);
  if (used.busy || active_isa == Isa::baseline) return false;
  const std::uint64_t so_far = used.rows +=
      static_cast<std::uint64_t>(std::min<double>(rows, kRowsForOneCall));
  const bool busy = so_far >= (++used.calls >= kCallsForALoop ? kRowsForALoop : kRowsForOneCall);
  if (!busy || used.busy.exchange(true)) return false;
  // The long functions take only doubles.
  const auto is_long = [](const Instruction& step) {
    return POZZOLAN_ACTIVE(on_numbers)(step.opcode) != nullptr;
  };
  return storage == Storage::doubles || std::ranges::none_of(code_, is_long);
}

void Tape::adopt(std::unique_ptr<Native> native, Isa isa, Storage storage) const {
  const Native* none = nullptr;
  if (usage(isa, storage).native.compare_exchange_strong(none, native.get())) native.release();
}

bool Tape::run(const Frame& frame, std::size_t rows) const {
  const Code code = kernel_code();
  if (is_fused()) return POZZOLAN_ACTIVE(fused)(fused_).rows(code, frame, rows);
  const Native* const translated = native(Storage::doubles);
  return translated ? translated->run(code, frame, rows) : POZZOLAN_ACTIVE(interpret)(code, frame, rows);
}

bool Tape::run_on_floats(const Frame& frame, std::size_t rows) const {
  return native(Storage::floats)->run(kernel_code(), frame, rows);
}

void Tape::run_row(const double* inputs, double* outputs, const double* const* tables) const {
  if (is_fused()) {
    *outputs = POZZOLAN_ACTIVE(fused)(fused_).row(columns_, inputs, scalars_.data());
    return;
  }
  SmallBuffer<double, 32 * kRowMultiple> vectors((columns_ + outputs_) * kRowMultiple);
  SmallBuffer<double*, 32> slots(columns_ + outputs_);
  for (int k = 0; k < columns_ + outputs_; ++k) slots[k] = &vectors[k * kRowMultiple];
  const std::size_t rows = POZZOLAN_ACTIVE(broadcast)(inputs, columns_, vectors.data());
  run({slots.data(), slots.data() + columns_, scalars_.data(), tables}, rows);
  for (int k = 0; k < outputs_; ++k) outputs[k] = *slots[columns_ + k];
}

std::pair<RowKernel*, const void*> Tape::row_kernel() const {
  if (is_fused()) return {POZZOLAN_ACTIVE(fused)(fused_).row, scalars_.data()};
  RowKernel* const interpret_row = [](int count, const double* inputs, const void* data) {
    const auto* tape = static_cast<const Tape*>(data);
    double result = std::numeric_limits<double>::quiet_NaN();
    if (tape != nullptr && count == tape->columns()) tape->run_row(inputs, &result);
    return result;
  };
  return {interpret_row, this};
}

}  // namespace pozzolan
