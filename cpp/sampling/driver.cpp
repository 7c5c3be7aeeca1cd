#include "sampling/driver.hpp"

#include "summary/loops.hpp"

namespace pozzolan {
namespace {

// Only these and the number of draws set the ranges of sum(), and so the order of its additions.
constexpr std::uint64_t kShortestRange = 1024, kMostRanges = 128;
/// Points may have hundreds of columns, so their blocks are short.
constexpr std::size_t kPointBlock = 128;

struct Cancelled {};

}  // namespace

ThreadOptions on_this_thread(const Worker& worker) {
  return {1, [&worker] {
            if (worker.cancelled()) throw Cancelled{};
          }};
}

Driver::Driver(const Simulation& simulation, const Design& design, std::span<const Column> parameters,
               const double* const* tables, int given)
    : simulation_(simulation),
      draws_(design.draws),
      parameters_(parameters),
      tables_(tables),
      given_(given),
      sampler_(design, dimensions(), simulation.variates) {}

Driver::Block::Block(const Driver& driver, std::size_t size)
    : driver_(driver), columns_(driver.body().columns(), driver.shared_ ? 0 : size) {}

void Driver::Block::evaluate(const double* scalars, std::uint64_t first, std::size_t count,
                             double* const* outputs) {
  const Tape& body = driver_.body();
  const std::size_t rows = rounded_up(count, kReplicates);
  if (driver_.shared_) {
    for (int k = 0; k < body.columns(); ++k)
      columns_[k] = driver_.shared_->data() + first * body.columns() + k * kDrawBlock;
  } else {
    driver_.sampler_.fill(first, rows, columns_.data() + driver_.given_);
  }
  body.run({columns_.data(), outputs, scalars, driver_.tables_}, rows);
}

std::vector<double> Driver::first_row_scalars(const Tape& user) const {
  std::vector<double> scalars = user.scalars();
  RowScalars rows = row_scalars(1);
  rows.compute(0, 1);
  rows.copy(0, scalars.data());
  return scalars;
}

void Driver::share_draws(const ThreadOptions& options) {
  if (!simulation_.shared) return;
  const Tape& tape = *simulation_.shared;
  const std::uint64_t draws = rounded_up(draws_, kDrawBlock);
  const std::vector<double> scalars = first_row_scalars(tape);
  shared_ = std::make_unique<SmallBuffer<double, 1>>(draws * tape.outputs());
  RowSplit(draws, kDrawBlock, tape.nanoseconds() * static_cast<double>(draws), options)
      .run([&](std::size_t first, std::size_t end, const Worker&) {
        Columns drawn(tape.columns(), kDrawBlock), outputs(tape.outputs(), 0);
        for (; first < end; first += kDrawBlock) {
          sampler_.fill(first, kDrawBlock, drawn.data());
          for (int k = 0; k < tape.outputs(); ++k)
            outputs[k] = shared_->data() + first * tape.outputs() + k * kDrawBlock;
          tape.run({drawn.data(), outputs.data(), scalars.data(), tables_}, kDrawBlock);
        }
      });
}

void Driver::fold(const double* scalars, std::span<const DrawRange> ranges, const ThreadOptions& options,
                  const Fold& fold) const {
  const auto draws = static_cast<double>(ranges.back().second - ranges.front().first);
  parallel_for(ranges.size(), options.sized_for(ranges.size(), nanoseconds(draws)),
               [&](std::size_t i, const Worker& worker) {
                 Block block(*this);
                 Columns outputs(body().outputs(), kDrawBlock);
                 const auto [begin, end] = ranges[i];
                 for (std::uint64_t first = begin; first < end; first += kDrawBlock) {
                   if ((first - begin) % (16 * kDrawBlock) == 0 && worker.cancelled()) return;
                   const std::size_t count = std::min<std::uint64_t>(kDrawBlock, end - first);
                   block.evaluate(scalars, first, count, outputs.data());
                   fold(i, first, count, outputs.data());
                 }
               });
}

void Driver::sum(std::uint64_t first, double* totals, const ThreadOptions& options) const {
  const std::size_t outputs = body().outputs();
  const std::uint64_t length = rounded_up(draws_ - first, kMostRanges * kShortestRange) / kMostRanges;
  std::vector<DrawRange> ranges;
  for (; first < draws_; first += length) ranges.emplace_back(first, std::min(first + length, draws_));
  std::vector<Sums> sums(ranges.size() * outputs);
  fold(first_row_scalars(body()).data(), ranges, options,
       [&](std::size_t range, std::uint64_t, std::size_t count, double* const* values) {
         for (std::size_t k = 0; k < outputs; ++k)
           POZZOLAN_ACTIVE(add_to_sums)(values[k], values[k], count, {0, 1, 0, 0}, sums[range * outputs + k]);
       });
  std::fill_n(totals, 2 * outputs * kReplicates, 0.0);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    double *const plain = totals + i % outputs * kReplicates, *const squares = plain + outputs * kReplicates;
    for (std::size_t r = 0; r < kReplicates; ++r) {
      plain[r] += sums[i].deviations.of[r];
      squares[r] += sums[i].squares.of[r];
    }
  }
}

void Driver::advance(const double* points, std::size_t count, int steps, double* results,
                     const ThreadOptions& options) const {
  const std::vector<double> scalars = first_row_scalars(body());
  const std::uint64_t draws_a_step = rounded_up(count, kPointBlock);
  const double time =
      static_cast<double>(count) * steps * (body().nanoseconds() + 0.5 * (body().columns() - given_));
  RowSplit(count, kPointBlock, time, options).run([&](std::size_t begin, std::size_t end, const Worker&) {
    Block block(*this, kPointBlock);
    Columns outputs(body().outputs(), kPointBlock);
    for (std::size_t row = begin; row < end; row += kPointBlock) {
      const std::size_t rows = std::min(kPointBlock, end - row);
      for (int k = 0; k < given_; ++k)
        std::fill_n(std::copy_n(points + k * count + row, rows, block.column(k)), kPointBlock - rows, 0.0);
      for (int step = 0; step < steps; ++step) {
        for (int k = 0; step > 0 && k < given_; ++k) std::swap(block.column(k), outputs[k]);
        block.evaluate(scalars.data(), step * draws_a_step + row, kPointBlock, outputs.data());
      }
      for (int k = 0; k < body().outputs(); ++k) std::copy_n(outputs[k], rows, results + k * count + row);
    }
  });
}

}  // namespace pozzolan
