#include "engine/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "engine/small_buffer.hpp"

namespace pozzolan {
namespace {

/// Blocks that pass through buffers must stay in the first cache; the rest only in the second, for
/// fill_outside().
constexpr std::size_t kBufferedRows = 256, kDirectRows = 4096;
constexpr std::size_t kMostCachedBytes = 40'000'000;

}  // namespace

Evaluation::Evaluation(const Program& program, const Column* inputs, std::size_t rows,
                       const double* const* tables, double fill, bool explain)
    : program_(program), tables_(tables), fill_(fill), explain_(explain), counts_outside_(program.guarded) {
  const std::span columns(inputs, program.body.columns());
  const auto varying =
      std::ranges::count_if(columns, [](const Column& column) { return column.stride != 0; });
  is_streamed_ = (varying + 1) * rows * sizeof(double) >= kMostCachedBytes;
  // A NaN in every row leaves none to count as outside.
  for (const Column& column : columns) counts_outside_ &= column.stride != 0 || !std::isnan(column[0]);
  if (!program.prelude) return;
  SmallBuffer<double, 32> row(columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k) row[k] = columns[k].stride == 0 ? columns[k][0] : 0.0;
  scalars_ = program.body.scalars();
  program.prelude->run_row(row.data(), scalars_.data(), tables);
  if (!program.screened) return;
  screened_scalars_ = program.screened->scalars();
  std::copy_n(scalars_.begin(), program.body.given_scalars(), screened_scalars_.begin());
}

Frame Evaluation::frame(const Tape& tape, double* const* slots) const {
  const std::vector<double>& own = &tape == &program_.body ? scalars_ : screened_scalars_;
  return {slots, slots + tape.columns(), program_.prelude ? own.data() : tape.scalars().data(), tables_,
          is_streamed_};
}

bool Evaluation::run_block(double* const* slots, std::size_t rows) const {
  const Tape &body = program_.body, &screened = program_.quickest();
  if (!program_.screened) return body.run(frame(body, slots), rows);
  const bool screens = screened.is_promising().load(std::memory_order_relaxed);
  if (screens && !screened.run(frame(screened, slots), rows)) return false;
  const bool may_hold_nan = body.run(frame(body, slots), rows);
  // Where invalid rows are common, screening would only do the work twice.
  const bool is_promising = !screens && !may_hold_nan;
  if (is_promising != screens) screened.is_promising().store(is_promising, std::memory_order_relaxed);
  return may_hold_nan;
}

std::size_t Evaluation::run_on_floats(const Column* inputs, const Column* outputs, std::size_t begin,
                                      std::size_t end) const {
  const Tape& tape = program_.quickest();
  if (!tape.is_native(Storage::floats) || !tape.is_promising().load(std::memory_order_relaxed)) return begin;
  const int columns = tape.columns(), slots = columns + tape.outputs();
  SmallBuffer<double*, 32> slot(slots);
  for (std::size_t rows; (rows = std::min(kDirectRows, (end - begin) / kRowMultiple * kRowMultiple)) > 0;
       begin += rows) {
    for (int k = 0; k < slots; ++k) {
      const Column& column = k < columns ? inputs[k] : outputs[k - columns];
      slot[k] = reinterpret_cast<double*>(static_cast<float*>(column.data) + (column.stride ? begin : 0));
    }
    if (tape.run_on_floats(frame(tape, slot.data()), rows) && program_.guarded) break;
  }
  return begin;
}

void Evaluation::run(const Column* inputs, const Column* outputs, std::size_t begin, std::size_t end,
                     std::size_t offset) {
  const Tape& tape = program_.body;
  const int columns = tape.columns(), slots = columns + tape.outputs();
  const auto is_hoisted = [&](int k) { return program_.prelude && inputs[k].stride == 0; };
  const auto is_floats = [](const Column& column) { return column.single && column.stride == 1; };
  bool buffer_inputs = false, buffer_outputs = outputs == nullptr, all_floats = outputs != nullptr;
  for (int k = 0; k < columns; ++k) {
    buffer_inputs |= !inputs[k].is_plain() && !is_hoisted(k);
    all_floats &= is_floats(inputs[k]) || is_hoisted(k);
  }
  for (const Column& output : std::span(outputs, outputs ? tape.outputs() : 0)) {
    const bool is_input = std::ranges::count(inputs, inputs + columns, output.data, &Column::data) > 0;
    buffer_outputs |= !output.is_plain() || is_input;
    all_floats &= is_floats(output) && !is_input;
  }
  if (all_floats) begin = run_on_floats(inputs, outputs, begin, end);
  const bool buffered = buffer_inputs || buffer_outputs;
  const std::size_t padded = rounded_up(end - begin, kRowMultiple);
  const std::size_t block = std::min(buffered ? kBufferedRows : kDirectRows, padded);
  const std::size_t buffer_rows = buffered ? block : kRowMultiple;
  SmallBuffer<double, 16 * kBufferedRows> buffers(slots * buffer_rows);
  SmallBuffer<double*, 32> slot(slots), varying(columns);
  double* const* const results = slot.data() + columns;

  for (std::size_t row = begin, count; row < end; row += count) {
    // A ragged end goes through the buffers, padded with copies of the last row.
    const bool ragged = end - row <= buffer_rows && (end - row) % kRowMultiple != 0;
    count = ragged ? end - row : std::min(block, (end - row) / kRowMultiple * kRowMultiple);
    const std::size_t rows = rounded_up(count, kRowMultiple);
    int varying_count = 0;
    for (int k = 0; k < slots; ++k) {
      const Column* const column = k < columns      ? inputs + k
                                   : buffer_outputs ? nullptr
                                                    : outputs + (k - columns);
      const bool in_place = column && column->is_plain() && !ragged;
      slot[k] = in_place ? static_cast<double*>(column->data) + row : &buffers[k * buffer_rows];
      if (k >= columns || is_hoisted(k)) continue;
      if (column->stride != 0) varying[varying_count++] = slot[k];
      if (in_place || (column->stride == 0 && row != begin)) continue;
      POZZOLAN_ACTIVE(read)(*column, row, count, slot[k]);
      std::fill(slot[k] + count, slot[k] + (column->stride == 0 ? buffer_rows : rows), slot[k][count - 1]);
    }
    if (run_block(slot.data(), rows) && counts_outside_) {
      std::fill(results[0] + count, results[0] + rows, 0.0);
      if (explain_) keep_examples(inputs, results[0], row, row + count, offset);
      outside_ += POZZOLAN_ACTIVE(fill_outside)({varying.data(), results, nullptr, nullptr}, varying_count,
                                                tape.outputs(), rows, fill_);
    }
    for (int k = 0; outputs && (ragged || buffer_outputs) && k < tape.outputs(); ++k) {
      POZZOLAN_ACTIVE(write)(outputs[k], row, count, results[k]);
    }
  }
}

void Evaluation::keep_examples(const Column* inputs, const double* results, std::size_t begin,
                               std::size_t end, std::size_t offset) {
  const std::span columns(inputs, program_.body.columns());
  for (std::size_t row = begin; row < end && offset + row < last_example_; ++row) {
    const auto is_missing = [row](const Column& column) { return std::isnan(column[row]); };
    if (!std::isnan(results[row - begin]) || std::ranges::any_of(columns, is_missing)) continue;
    const std::lock_guard lock(mutex_);
    std::vector<double>& example = examples_[offset + row];
    for (const Column& column : columns) example.push_back(column[row]);
    if (examples_.size() > kMostExamples) examples_.erase(std::prev(examples_.end()));
    if (examples_.size() == kMostExamples) last_example_ = examples_.rbegin()->first;
  }
}

}  // namespace pozzolan
