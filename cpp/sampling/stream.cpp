#include "sampling/stream.hpp"

#include <algorithm>

#include "engine/small_buffer.hpp"
#include "summary/loops.hpp"

namespace pozzolan {
namespace {

constexpr std::size_t kBlock = 128;
// Only these and the number of draws set the chunks, and so the order of the sums.
constexpr std::uint64_t kShortestChunk = 1024, kMostChunks = 128;

constexpr std::uint64_t parts(std::uint64_t count, std::uint64_t size) { return (count + size - 1) / size; }

}  // namespace

/// One thread's columns and outputs.
class Stream::Block {
 public:
  Block(const Stream& stream, const Sampler& sampler)
      : stream_(stream),
        sampler_(sampler),
        columns_(stream.tape_.columns()),
        slots_(columns_ + stream.tape_.outputs()),
        values_(slots_.size() * kBlock) {
    for (std::size_t k = 0; k < slots_.size(); ++k) slots_[k] = &values_[k * kBlock];
  }

  double*& column(int k) { return slots_[k]; }
  double*& output(int k) { return slots_[columns_ + k]; }

  /// Draws the columns after the `given` ones, and computes the outputs.
  void run(int given, std::uint64_t first) {
    for (int k = given; k < columns_; ++k) sampler_.fill(k - given, first, kBlock, column(k));
    stream_.tape_.run({slots_.data(), &output(0), stream_.scalars_, stream_.tables_}, kBlock);
  }

 private:
  const Stream& stream_;
  const Sampler& sampler_;
  int columns_;
  std::vector<double*> slots_;
  SmallBuffer<double, 32 * kBlock> values_;
};

void Stream::sum(std::uint64_t first, double* totals, const Crew& crew) const {
  const Sampler sampler(design_, tape_.columns());
  const std::size_t outputs = tape_.outputs();
  const std::uint64_t draws = design_.draws - first;
  const std::uint64_t chunk = parts(parts(draws, kMostChunks), kShortestChunk) * kShortestChunk;
  const std::size_t chunks = parts(draws, chunk);
  std::vector<Sums> sums(chunks * outputs);
  const double nanoseconds = static_cast<double>(draws) * (tape_.nanoseconds() + 0.3 * tape_.columns());
  parallel_for(chunks, crew.sized_for(chunks, nanoseconds), [&](std::size_t i, const Worker& worker) {
    Block block(*this, sampler);
    const std::uint64_t begin = first + i * chunk, end = std::min(begin + chunk, design_.draws);
    for (std::uint64_t draw = begin; draw < end; draw += kBlock) {
      if ((draw - begin) % kShortestChunk == 0 && worker.cancelled()) return;
      block.run(0, draw);
      const std::size_t count = std::min<std::uint64_t>(kBlock, end - draw);
      for (std::size_t k = 0; k < outputs; ++k)
        POZZOLAN_ACTIVE(add_to_sums)(block.output(k), count, {0, 1, 0}, sums[i * outputs + k]);
    }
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

void Stream::advance(const double* points, int given, std::size_t count, int steps, double* results,
                     const Crew& crew) const {
  const int drawn = tape_.columns() - given;
  const Sampler sampler(design_, drawn);
  const std::uint64_t draws_a_step = parts(count, kBlock) * kBlock;
  const double nanoseconds = static_cast<double>(count) * steps * (tape_.nanoseconds() + 0.5 * drawn);
  RowSplit(count, kBlock, nanoseconds, crew).run([&](std::size_t begin, std::size_t end, const Worker&) {
    Block block(*this, sampler);
    for (std::size_t row = begin; row < end; row += kBlock) {
      const std::size_t rows = std::min(kBlock, end - row);
      for (int k = 0; k < given; ++k)
        std::fill_n(std::copy_n(points + k * count + row, rows, block.column(k)), kBlock - rows, 0.0);
      for (int step = 0; step < steps; ++step) {
        for (int k = 0; step > 0 && k < given; ++k) std::swap(block.column(k), block.output(k));
        block.run(given, step * draws_a_step + row);
      }
      for (int k = 0; k < tape_.outputs(); ++k) std::copy_n(block.output(k), rows, results + k * count + row);
    }
  });
}

}  // namespace pozzolan
