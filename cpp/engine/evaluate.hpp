// A model over arrays: blocks, ragged ends, constant inputs, and the rows outside validity.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "engine/pool.hpp"
#include "engine/rows.hpp"
#include "engine/tape.hpp"

namespace pozzolan {

constexpr std::uint64_t rounded_up(std::uint64_t count, std::uint64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

/// All tapes take every input as a column. A `prelude` reads only those that are the same in all rows, and
/// its outputs are the given scalars of the others.
struct Program {
  Tape body;
  std::optional<Tape> prelude;
  /// Whether a NaN in the first output, with none in the inputs, marks a row outside validity.
  bool guarded;
  /// The body with cheaper checks, whose outputs hold only if it reports no doubt; see formula/screening.py.
  std::optional<Tape> screened = std::nullopt;

  /// The tape that is tried first.
  const Tape& quickest() const { return screened ? *screened : body; }
};

/// One call of a Program. Threads may evaluate different rows of it at once.
class Evaluation {
 public:
  static constexpr std::size_t kMostExamples = 64;

  /// Only those of `inputs` with a stride of 0 are read here. Rows outside validity get `fill`, and the
  /// inputs of the first few are kept if `explain` is set.
  Evaluation(const Program& program, const Column* inputs, std::size_t rows, const double* const* tables,
             double fill, bool explain);

  /// Evaluates rows `begin` to `end`, whose numbers in the whole call are `offset` more. An output may be an
  /// input, but must not overlap one otherwise; with no `outputs`, the rows are only checked.
  void run(const Column* inputs, const Column* outputs, std::size_t begin, std::size_t end,
           std::size_t offset = 0);

  std::size_t outside() const { return outside_; }
  /// The inputs of the first rows outside validity, by row number.
  const std::map<std::size_t, std::vector<double>>& examples() const { return examples_; }

 private:
  /// Runs arrays of floats where they lie, for as long as their rows are valid. Returns the first row left.
  std::size_t run_on_floats(const Column* inputs, const Column* outputs, std::size_t begin,
                            std::size_t end) const;
  /// Runs one block, screened if it can be. Returns false only if the first output holds no NaN.
  bool run_block(double* const* slots, std::size_t rows) const;
  Frame frame(const Tape& tape, double* const* slots) const;
  void keep_examples(const Column* inputs, const double* results, std::size_t begin, std::size_t end,
                     std::size_t offset);

  const Program& program_;
  const double* const* tables_;
  /// The scalars of the body and of the screened tape, if the prelude gives some.
  std::vector<double> scalars_, screened_scalars_;
  double fill_;
  bool explain_, counts_outside_, is_streamed_;
  std::atomic<std::size_t> outside_{0}, last_example_{SIZE_MAX};
  std::mutex mutex_;
  std::map<std::size_t, std::vector<double>> examples_;
};

}  // namespace pozzolan
