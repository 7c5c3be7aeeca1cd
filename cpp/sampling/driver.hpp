// The one driver of every simulation: it binds tapes to their numbers, and runs blocks of draws through them.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "engine/evaluate.hpp"
#include "engine/small_buffer.hpp"
#include "sampling/sampler.hpp"

namespace pozzolan {

inline constexpr std::size_t kDrawBlock = 256, kRowBlock = 128;

/// One graph, cut where its parts stop depending on the row or on the draw.
struct Simulation {
  /// From a row's parameters to the scalars of the other two tapes.
  Tape row;
  /// From the draws to what all rows have in common. Without it, the body takes the draws themselves.
  std::optional<Tape> shared;
  /// To the outputs.
  Tape body;
  /// What is drawn for each dimension. If it is empty, all are uniform.
  std::vector<Variate> variates;
};

/// Draws `first` to `end`.
using DrawRange = std::pair<std::uint64_t, std::uint64_t>;

/// Columns of scratch.
class Columns {
 public:
  Columns(std::size_t count, std::size_t rows) : values_(count * rows), columns_(count) {
    for (std::size_t k = 0; k < count; ++k) columns_[k] = &values_[k * rows];
  }
  double** data() { return columns_.data(); }
  double*& operator[](std::size_t k) { return columns_[k]; }
  const double* operator[](std::size_t k) const { return columns_[k]; }

 private:
  SmallBuffer<double, 1> values_;
  std::vector<double*> columns_;
};

/// The scalars of up to kRowBlock rows at a time.
class RowScalars {
 public:
  RowScalars(const Tape& tape, std::span<const Column> parameters, const double* const* tables,
             std::size_t rows)
      : tape_(tape),
        parameters_(parameters),
        tables_(tables),
        room_(std::min<std::size_t>(rounded_up(rows, kRowMultiple), kRowBlock)),
        inputs_(tape.columns(), room_),
        outputs_(tape.outputs(), room_) {}

  void compute(std::size_t first, std::size_t count) {
    const std::size_t rows = rounded_up(count, kRowMultiple);
    for (std::size_t k = 0; k < parameters_.size(); ++k) {
      POZZOLAN_ACTIVE(read)(parameters_[k], first, count, inputs_[k]);
      std::fill(inputs_[k] + count, inputs_[k] + rows, inputs_[k][count - 1]);
    }
    tape_.run({inputs_.data(), outputs_.data(), tape_.scalars().data(), tables_}, rows);
  }

  /// Scalar `k` of the rows just computed.
  const double* column(std::size_t k) const { return outputs_[k]; }

  /// Puts those of the `i`th row just computed at the start of `scalars`.
  void copy(std::size_t i, double* scalars) {
    for (int k = 0; k < tape_.outputs(); ++k) scalars[k] = outputs_[k][i];
  }

 private:
  const Tape& tape_;
  std::span<const Column> parameters_;
  const double* const* tables_;
  std::size_t room_;
  Columns inputs_, outputs_;
};

/// Options for work inside a task: one thread, and a poll that throws once the whole job is cancelled.
ThreadOptions on_this_thread(const Worker& worker);

/// A Simulation with its parameters and tables, none of which it owns. Threads change no result's bits.
class Driver {
 public:
  /// The body's first `given` columns come from the caller, and the others are drawn.
  Driver(const Simulation& simulation, const Design& design, std::span<const Column> parameters,
         const double* const* tables, int given = 0);

  /// Runs up to `size` draws at a time through the body. Each thread needs its own.
  class Block {
   public:
    explicit Block(const Driver& driver, std::size_t size = kDrawBlock);
    double*& column(int k) { return columns_[k]; }
    /// `first` is a multiple of the block's size, and each output has room for a block.
    void evaluate(const double* scalars, std::uint64_t first, std::size_t count, double* const* outputs);

   private:
    const Driver& driver_;
    Columns columns_;
  };

  const Tape& body() const { return simulation_.body; }
  int dimensions() const { return (simulation_.shared ? *simulation_.shared : body()).columns() - given_; }
  RowScalars row_scalars(std::size_t rows) const { return {simulation_.row, parameters_, tables_, rows}; }
  std::vector<double> first_row_scalars(const Tape& user) const;
  double nanoseconds(double draws) const { return draws * (body().nanoseconds() + 0.3); }

  /// Runs the shared tape, if there is one, on every draw of the design. Blocks made later read its outputs.
  void share_draws(const ThreadOptions& options);

  /// Takes block `first` of range `range`: `count` draws of each output.
  using Fold =
      std::function<void(std::size_t range, std::uint64_t first, std::size_t count, double* const* outputs)>;
  /// Runs each range on one thread, and folds its blocks in order.
  void fold(const double* scalars, std::span<const DrawRange> ranges, const ThreadOptions& options,
            const Fold& fold) const;

  /// Over the design's draws from `first`, a multiple of kReplicates, `totals` gets each output's sum in each
  /// replicate, and then the sums of the squares likewise.
  void sum(std::uint64_t first, double* totals, const ThreadOptions& options) const;

  /// Runs `count` points through the body `steps` times, into `results`; both hold one column after another.
  /// A point is the given columns. Each further step takes the first outputs as its point.
  void advance(const double* points, std::size_t count, int steps, double* results,
               const ThreadOptions& options) const;

 private:
  const Simulation& simulation_;
  std::uint64_t draws_;
  std::span<const Column> parameters_;
  const double* const* tables_;
  int given_;
  Sampler sampler_;
  /// The shared tape's outputs for every draw, a block at a time.
  std::unique_ptr<SmallBuffer<double, 1>> shared_;
};

}  // namespace pozzolan
