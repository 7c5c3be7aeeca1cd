#include "engine/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "engine/rows.hpp"
#include "engine/small_buffer.hpp"

namespace pozzolan {
namespace {

/// Blocks that pass through buffers must stay in the first cache; the rest only in the second, for settle().
constexpr std::size_t kBufferedRows = 512, kDirectRows = 4096;

}  // namespace

Evaluation::Evaluation(const Program& program, const Column* inputs, const double* const* tables, double fill,
                       bool explain)
    : program_(program), tables_(tables), fill_(fill), explain_(explain) {
  if (!program.prelude) return;
  std::vector<double> row(program.body.columns());
  for (std::size_t k = 0; k < row.size(); ++k) row[k] = inputs[k].constant ? *inputs[k].data : 0.0;
  scalars_ = program.body.scalars();
  program.prelude->run_row(row.data(), scalars_.data(), tables);
}

void Evaluation::run(const Column* inputs, double* const* outputs, std::size_t begin, std::size_t end,
                     std::size_t offset) {
  const Tape& tape = program_.body;
  const int columns = tape.columns(), slots = columns + tape.outputs();
  bool buffer_outputs = outputs == nullptr, constants = false;
  for (int k = 0; k < columns; ++k) {
    constants |= inputs[k].constant;
    buffer_outputs = buffer_outputs || std::count(outputs, outputs + tape.outputs(), inputs[k].data) > 0;
  }
  const bool buffered = buffer_outputs || constants;
  const std::size_t padded = (end - begin + kRowMultiple - 1) / kRowMultiple * kRowMultiple;
  const std::size_t block = std::min(buffered ? kBufferedRows : kDirectRows, padded);
  const std::size_t buffer_rows = buffered ? block : kRowMultiple;
  SmallBuffer<double, 4 * kBufferedRows> buffers(slots * buffer_rows);
  SmallBuffer<double*, 32> slot(slots);
  const Frame frame{slot.data(), slot.data() + columns,
                    program_.prelude ? scalars_.data() : tape.scalars().data(), tables_};
  for (int k = 0; k < columns; ++k) {
    if (inputs[k].constant) std::fill_n(slot[k] = &buffers[k * buffer_rows], buffer_rows, *inputs[k].data);
  }

  for (std::size_t row = begin, count; row < end; row += count) {
    // The last few rows go through the buffers, padded with copies of the last.
    const bool ragged = end - row < kRowMultiple;
    count = ragged ? end - row : std::min(block, (end - row) / kRowMultiple * kRowMultiple);
    const std::size_t rows = ragged ? kRowMultiple : count;
    for (int k = 0; k < slots; ++k) {
      double* const buffer = &buffers[k * buffer_rows];
      if (k >= columns) {
        slot[k] = ragged || buffer_outputs ? buffer : outputs[k - columns] + row;
      } else if (!inputs[k].constant) {
        slot[k] = ragged ? buffer : const_cast<double*>(inputs[k].data + row);
        for (std::size_t i = 0; ragged && i < rows; ++i)
          buffer[i] = inputs[k].data[row + std::min(i, count - 1)];
      }
    }
    if (tape.run(frame, rows) && program_.guarded) {
      std::fill(frame.outputs[0] + count, frame.outputs[0] + rows, 0.0);
      if (explain_ && offset + row < last_example_) keep_examples(frame, count, offset + row);
      outside_ += POZZOLAN_ACTIVE(settle)(frame, columns, tape.outputs(), rows, fill_);
    }
    for (int k = columns; outputs && (ragged || buffer_outputs) && k < slots; ++k) {
      std::copy_n(slot[k], count, outputs[k - columns] + row);
    }
  }
}

void Evaluation::keep_examples(const Frame& frame, std::size_t rows, std::size_t first_row) {
  const std::span columns(frame.columns, program_.body.columns());
  for (std::size_t i = 0; i < rows && first_row + i < last_example_; ++i) {
    if (!std::isnan(frame.outputs[0][i])) continue;
    if (std::ranges::any_of(columns, [&](const double* column) { return std::isnan(column[i]); })) continue;
    const std::lock_guard lock(mutex_);
    std::vector<double>& example = examples_[first_row + i];
    for (const double* column : columns) example.push_back(column[i]);
    if (examples_.size() > kMostExamples) examples_.erase(std::prev(examples_.end()));
    if (examples_.size() == kMostExamples) last_example_ = examples_.rbegin()->first;
  }
}

}  // namespace pozzolan
