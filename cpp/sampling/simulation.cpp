#include "sampling/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pozzolan {
namespace {

constexpr std::size_t kBlock = 256, kRowBlock = 128;
// Draws come in rounds, each some times the draws so far, and a round in chunks. Only these constants and the
// request set their sizes, so neither threads nor machines change the order of any sum.
constexpr std::uint64_t kFirstRound = 4096, kGrowth = 8, kFirstRoundToTolerance = 1024,
                        kGrowthToTolerance = 2;
constexpr std::uint64_t kShortestChunk = 4096, kLongestChunk = 1 << 18;
/// How many chunks' tallies wait to be merged at once.
constexpr std::size_t kWave = 256, kRemoteWave = 4096;

enum RowScalar { kStatus, kBelow };

/// Columns of scratch.
class Columns {
 public:
  Columns(std::size_t count, std::size_t rows) : values_(count * rows), columns_(count) {
    for (std::size_t k = 0; k < count; ++k) columns_[k] = &values_[k * rows];
  }
  double** data() { return columns_.data(); }
  double*& operator[](std::size_t k) { return columns_[k]; }

 private:
  SmallBuffer<double, 1> values_;
  SmallBuffer<double*, 32> columns_;
};

/// The scalars of up to kRowBlock rows at a time.
class RowScalars {
 public:
  RowScalars(const Tape& tape, std::span<const Column> parameters, const double* const* tables,
             std::size_t rows)
      : tape_(tape),
        parameters_(parameters),
        tables_(tables),
        room_(std::min(rounded_up(rows, kRowMultiple), kRowBlock)),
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

  /// Puts those of the `i`th row just computed at the start of `scalars`.
  void copy(std::size_t i, std::vector<double>& scalars) {
    for (int k = 0; k < tape_.outputs(); ++k) scalars[k] = outputs_[k][i];
  }

  std::vector<double> of_first_row(const Tape& user) {
    std::vector<double> scalars = user.scalars();
    compute(0, 1);
    copy(0, scalars);
    return scalars;
  }

 private:
  const Tape& tape_;
  std::span<const Column> parameters_;
  const double* const* tables_;
  std::size_t room_;
  Columns inputs_, outputs_;
};

struct Cancelled {};

}  // namespace

/// Runs blocks of draws through the body. Each thread needs its own.
class Run::Blocks {
 public:
  explicit Blocks(const Run& run)
      : run_(run), columns_(run.simulation_.body.columns(), run.shared_ ? 0 : kBlock) {}

  /// `first` is a multiple of kBlock, and `count` at most that. Each output has room for a block.
  void evaluate(const double* scalars, std::uint64_t first, std::size_t count, double* const* outputs) {
    const Tape& body = run_.simulation_.body;
    const std::size_t rows = rounded_up(count, kReplicates);
    for (int k = 0; k < body.columns(); ++k) {
      if (run_.shared_) {
        columns_[k] = run_.shared_->data() + first * body.columns() + k * kBlock;
      } else {
        run_.sampler_.fill(k, first, rows, columns_[k]);
      }
    }
    body.run({columns_.data(), outputs, scalars, run_.tables_}, rows);
  }

 private:
  const Run& run_;
  Columns columns_;
};

/// Summarises one row after another, reusing its scratch.
class Run::Rows {
 public:
  Rows(Run& run, std::size_t rows, double* results, double* samples, const Remote& remote)
      : run_(run),
        request_(run.request_),
        rows_(rows),
        results_(results),
        samples_(samples),
        remote_(remote),
        outputs_(run.simulation_.body.outputs()),
        first_round_(
            std::min(request_.design.draws, request_.tolerance > 0 ? kFirstRoundToTolerance : kFirstRound)),
        row_scalars_(run.simulation_.row, run.parameters_, run.tables_, rows),
        scalars_(run.simulation_.body.scalars()),
        blocks_(run),
        first_(outputs_, rounded_up(first_round_, kBlock)),
        summary_(request_.levels, outputs_ - 1),
        estimates_(kQuantiles + request_.levels.size()) {}

  void summarise(std::size_t begin, std::size_t end, const Crew& crew) {
    for (std::size_t row = begin; row < end; ++row) {
      if ((row - begin) % kRowBlock == 0) row_scalars_.compute(row, std::min(kRowBlock, end - row));
      row_scalars_.copy((row - begin) % kRowBlock, scalars_);
      std::ranges::fill(estimates_, Estimate{NAN, NAN});
      double* const samples = samples_ ? samples_ + row * request_.design.draws : nullptr;
      const bool usable = scalars_[kStatus] == 0;
      for (double width = request_.window_width; usable && !draw(samples, width, crew);)
        width = 2 * width + 1;
      write(row, usable);
    }
  }

 private:
  /// Returns false if a quantile escaped its window.
  bool draw(double* samples, double window_width, const Crew& crew) {
    SmallBuffer<double*, 32> outputs(outputs_);
    for (std::uint64_t first = 0; first < first_round_; first += kBlock) {
      for (std::size_t k = 0; k < outputs_; ++k) outputs[k] = first_[k] + first;
      blocks_.evaluate(scalars_.data(), first, std::min<std::uint64_t>(kBlock, first_round_ - first),
                       outputs.data());
    }
    if (samples) std::copy_n(first_[0], first_round_, samples);
    summary_.start(first_.data(), first_round_, scalars_[kBelow]);

    const bool to_tolerance = request_.tolerance > 0;
    for (std::uint64_t drawn = first_round_; summary_.is_defined();) {
      if (drawn == request_.design.draws || to_tolerance) {
        if (!summary_.estimate(estimates_.data())) return false;
        if (drawn == request_.design.draws || meets_tolerance()) return true;
      }
      const std::uint64_t end =
          std::min(request_.design.draws, drawn * (to_tolerance ? kGrowthToTolerance : kGrowth));
      draw_round({std::exchange(drawn, end), end}, summary_.prepare(window_width), samples, crew);
    }
    std::ranges::fill(estimates_, Estimate{NAN, NAN});
    return true;
  }

  void draw_round(DrawRange round, const Tally& blank, double* samples, const Crew& crew) {
    auto [first, end] = round;
    const std::uint64_t chunk =
        std::clamp(rounded_up((end - first) / 64, kBlock), kShortestChunk, kLongestChunk);
    while (first < end) {
      std::vector<DrawRange> wave;
      for (; first < end && wave.size() < (remote_ ? kRemoteWave : kWave); first += chunk) {
        wave.emplace_back(first, std::min(first + chunk, end));
      }
      for (const Tally& more :
           remote_ ? remote_(blank, wave) : run_.tally(scalars_.data(), blank, wave, samples, crew)) {
        summary_.merge(more);
      }
    }
  }

  bool meets_tolerance() const {
    const auto misses = [&](Estimate each) { return each.error > request_.tolerance * std::abs(each.value); };
    return std::ranges::none_of(estimates_, misses);
  }

  void write(std::size_t row, bool usable) {
    double* field = results_ + row;
    const auto put = [&](double value) { *std::exchange(field, field + rows_) = value; };
    const Tally& tally = summary_.tally();
    put(scalars_[kStatus]);
    put(usable ? tally.draws : 0);
    put(request_.tolerance == 0 || meets_tolerance());
    for (const auto [value, error] : estimates_) put(value), put(error);
    for (double count : tally.flags) put(usable ? count / tally.draws : NAN);
  }

  Run& run_;
  const Request& request_;
  std::size_t rows_;
  double *results_, *samples_;
  const Remote& remote_;
  std::size_t outputs_;
  std::uint64_t first_round_;
  RowScalars row_scalars_;
  std::vector<double> scalars_;
  Blocks blocks_;
  Columns first_;
  Summary summary_;
  std::vector<Estimate> estimates_;
};

Run::Run(const Simulation& simulation, const Request& request, std::span<const Column> parameters,
         const double* const* tables)
    : simulation_(simulation),
      request_(request),
      parameters_(parameters),
      tables_(tables),
      sampler_(request.design, (simulation.shared ? *simulation.shared : simulation.body).columns()) {}

std::size_t Run::fields() const {
  return 3 + 2 * (kQuantiles + request_.levels.size()) + simulation_.body.outputs() - 1;
}

double Run::nanoseconds(double draws) const { return draws * (simulation_.body.nanoseconds() + 0.3); }

void Run::summarise(std::size_t rows, double* results, double* samples, const Crew& crew,
                    const Remote& remote) {
  if (simulation_.shared) share_draws(crew);
  const std::uint64_t draws = request_.design.draws;
  const std::size_t threads = crew.threads ? crew.threads : rows > 1 ? default_threads() : 1;
  if (rows == 1 || (draws > kGrowth * kFirstRound && rows < 8 * threads)) {
    return Rows(*this, rows, results, samples, remote).summarise(0, rows, crew);
  }
  const RowSplit split(rows, 1, nanoseconds(static_cast<double>(draws) * static_cast<double>(rows)), crew);
  std::vector<std::unique_ptr<Rows>> scratch(split.crew.threads);
  split.run([&](std::size_t begin, std::size_t end, const Worker& worker) {
    auto& mine = scratch[worker.index];
    if (!mine) mine = std::make_unique<Rows>(*this, rows, results, samples, remote);
    const auto stop_with_the_rest = [&] {
      if (worker.stop) throw Cancelled{};
      if (worker.index == 0 && crew.poll) crew.poll();
    };
    mine->summarise(begin, end, {1, stop_with_the_rest});
    done_ += (end - begin) * std::min(draws, kFirstRound);
  });
}

std::vector<Tally> Run::tally(const Tally& blank, const std::vector<DrawRange>& ranges, const Crew& crew) {
  const auto scalars = RowScalars(simulation_.row, parameters_, tables_, 1).of_first_row(simulation_.body);
  return tally(scalars.data(), blank, ranges, nullptr, crew);
}

std::vector<Tally> Run::tally(const double* scalars, const Tally& blank, const std::vector<DrawRange>& ranges,
                              double* samples, const Crew& crew) {
  std::vector<Tally> tallies(ranges.size());
  const auto draws = static_cast<double>(ranges.back().second - ranges.front().first);
  parallel_for(ranges.size(), crew.sized_for(ranges.size(), nanoseconds(draws)),
               [&](std::size_t i, const Worker& worker) {
                 Blocks blocks(*this);
                 Columns outputs(simulation_.body.outputs(), kBlock);
                 Tally tally = blank;
                 const auto [begin, end] = ranges[i];
                 for (std::uint64_t first = begin; first < end; first += kBlock) {
                   if (first % kShortestChunk == 0 && worker.cancelled()) return;
                   const std::size_t count = std::min<std::uint64_t>(kBlock, end - first);
                   blocks.evaluate(scalars, first, count, outputs.data());
                   tally.add(outputs.data(), count);
                   if (samples) std::copy_n(outputs[0], count, samples + first);
                 }
                 tallies[i] = std::move(tally);
                 done_ += end - begin;
               });
  return tallies;
}

void Run::share_draws(const Crew& crew) {
  const Tape& tape = *simulation_.shared;
  const std::uint64_t draws = rounded_up(request_.design.draws, kBlock);
  const auto scalars = RowScalars(simulation_.row, parameters_, tables_, 1).of_first_row(tape);
  shared_ = std::make_unique<SmallBuffer<double, 1>>(draws * tape.outputs());
  RowSplit(draws, kBlock, tape.nanoseconds() * static_cast<double>(draws), crew)
      .run([&](std::size_t first, std::size_t end, const Worker&) {
        Columns uniforms(tape.columns(), kBlock), outputs(tape.outputs(), 0);
        for (; first < end; first += kBlock) {
          for (int k = 0; k < tape.columns(); ++k) sampler_.fill(k, first, kBlock, uniforms[k]);
          for (int k = 0; k < tape.outputs(); ++k)
            outputs[k] = shared_->data() + first * tape.outputs() + k * kBlock;
          tape.run({uniforms.data(), outputs.data(), scalars.data(), tables_}, kBlock);
        }
      });
}

}  // namespace pozzolan
