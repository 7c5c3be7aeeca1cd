#include "joint/rows.hpp"

namespace pozzolan {
namespace {

/// The odd number nearest 2^64 over the golden ratio. Its multiples give each row a key of its own.
constexpr std::uint64_t kKeyStep = 0x9E3779B97F4A7C15;

/// The given scalars of every row, one row after another.
std::vector<double> all_scalars(const Tape& tape, const RowSet& rows) {
  std::vector<double> scalars(rows.count * tape.outputs());
  RowScalars block(tape, rows.parameters, rows.tables, rows.count);
  for (std::size_t row = 0; row < rows.count; ++row) {
    if (row % kRowBlock == 0) block.compute(row, std::min(kRowBlock, rows.count - row));
    block.copy(row % kRowBlock, &scalars[row * tape.outputs()]);
  }
  return scalars;
}

void add_by_replicate(const double* __restrict values, std::size_t count, double* __restrict totals) {
  for (std::size_t first = 0; first < count; first += kReplicates)
    for (std::size_t r = 0; r < std::min(kReplicates, count - first); ++r) totals[r] += values[first + r];
}

}  // namespace

void sum_rows(const Simulation& simulation, const RowSet& rows, const Design& design, std::uint64_t first,
              double* sums, const ThreadOptions& threads) {
  Driver driver(simulation, design, rows.parameters, rows.tables);
  driver.share_draws(threads);
  const std::vector<double> given = all_scalars(simulation.row, rows);
  const std::size_t width = simulation.row.outputs(), outputs = simulation.body.outputs();
  const std::size_t ranges = rounded_up(design.draws - first, kSummedDraws) / kSummedDraws;
  const double time = driver.nanoseconds(static_cast<double>(rows.count * (design.draws - first)));
  RowSplit(rows.count * ranges, 1, time, threads)
      .run([&](std::size_t begin, std::size_t end, const Worker& worker) {
        Driver::Block block(driver);
        Columns values(outputs, kDrawBlock);
        std::vector<double> scalars = simulation.body.scalars();
        for (std::size_t task = begin; task < end && !worker.cancelled(); ++task) {
          std::copy_n(&given[task / ranges * width], width, scalars.begin());
          double* const totals = sums + task * outputs * kReplicates;
          std::fill_n(totals, outputs * kReplicates, 0.0);
          const std::uint64_t start = first + task % ranges * kSummedDraws;
          const std::uint64_t stop = std::min(start + kSummedDraws, design.draws);
          for (std::uint64_t draw = start; draw < stop; draw += kDrawBlock) {
            const std::size_t count = std::min<std::uint64_t>(kDrawBlock, stop - draw);
            block.evaluate(scalars.data(), draw, count, values.data());
            for (std::size_t k = 0; k < outputs; ++k)
              add_by_replicate(values[k], count, totals + k * kReplicates);
          }
        }
      });
}

void fold_rows(const Simulation& simulation, const RowSet& rows, const std::int64_t* numbers,
               const Design& design, std::uint64_t first, double* state, const ThreadOptions& threads) {
  const Tape &shared = *simulation.shared, &body = simulation.body;
  const std::vector<double> given = all_scalars(simulation.row, rows);
  const std::size_t width = simulation.row.outputs(), draws = design.draws - first;
  const int carried = body.outputs(), first_own = carried + shared.outputs();
  const Sampler sampler(design, shared.columns());
  const double time =
      static_cast<double>(rows.count * draws) * (body.nanoseconds() + body.columns() - first_own);
  RowSplit(draws, kFoldedDraws, time, threads)
      .run([&](std::size_t begin, std::size_t end, const Worker& worker) {
        Columns uniforms(shared.columns(), kFoldedDraws), columns(body.columns(), kFoldedDraws),
            next(carried, kFoldedDraws);
        std::vector<double> scalars = body.scalars(), shared_scalars = shared.scalars();
        std::copy_n(given.begin(), width, shared_scalars.begin());
        for (std::size_t draw = begin; draw < end; draw += kFoldedDraws) {
          const std::size_t count = std::min(kFoldedDraws, end - draw),
                            padded = rounded_up(count, kReplicates);
          sampler.fill(first + draw, padded, uniforms.data());
          shared.run({uniforms.data(), &columns[carried], shared_scalars.data(), rows.tables}, padded);
          for (int k = 0; k < carried; ++k)
            std::fill_n(std::copy_n(state + k * draws + draw, count, columns[k]), padded - count, 0.0);
          const auto block = static_cast<std::uint32_t>((first + draw) / kFoldedDraws);
          for (std::size_t row = 0; row < rows.count; ++row) {
            if (row % kRowBlock == 0 && worker.cancelled()) return;
            const std::uint64_t key = design.seed + kKeyStep * (numbers[row] + 1);
            for (int k = first_own; k < body.columns(); ++k)
              POZZOLAN_ACTIVE(row_uniforms)(key, k - first_own, block, columns[k]);
            std::copy_n(&given[row * width], width, scalars.begin());
            body.run({columns.data(), next.data(), scalars.data(), rows.tables}, padded);
            for (int k = 0; k < carried; ++k) std::swap(columns[k], next[k]);
          }
          for (int k = 0; k < carried; ++k) std::copy_n(columns[k], count, state + k * draws + draw);
        }
      });
}

}  // namespace pozzolan
