#include "sampling/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pozzolan {
namespace {

// Draws come in rounds, each some times the draws so far, and a round in chunks. Only these constants and the
// request set their sizes, so neither threads nor machines change the order of any sum.
constexpr std::uint64_t kFirstRound = 4096, kGrowth = 8, kFirstRoundToTolerance = 1024,
                        kGrowthToTolerance = 2;
constexpr std::uint64_t kShortestChunk = 4096, kLongestChunk = 1 << 18;
/// How many chunks' tallies wait to be merged at once.
constexpr std::size_t kWave = 256, kRemoteWave = 4096;

enum RowScalar { kStatus, kBelow, kAbove, kScalarsAResult };

/// One result of the row in hand. It takes no more draws once one of them has no value.
class Result {
 public:
  Result(const Request& request, const ResultLayout& layout, const double* scalars,
         const double* const* first_round)
      : request_(request),
        only_probability_(layout.only_probability),
        scalars_(scalars),
        first_round_(first_round),
        summary_(only_probability_ ? std::span<const double>() : request.levels, layout.conditions,
                 layout.trimmed),
        estimates_(kQuantiles + (only_probability_ ? 0 : request.levels.size())) {}

  bool is_usable() const { return scalars_[kStatus] == 0; }
  bool is_running() const { return is_running_; }
  bool has_samples() const { return is_usable() && !only_probability_; }
  const double* first_values() const { return first_round_[0]; }

  /// Starts anew from the `count` draws of the first round.
  void start(std::size_t count) {
    std::ranges::fill(estimates_, Estimate{NAN, NAN});
    if (is_usable()) summary_.start(first_round_, count, scalars_[kBelow], scalars_[kAbove]);
    is_running_ = is_usable() && summary_.is_defined();
  }

  Tally prepare(double window_width) { return is_running_ ? summary_.prepare(window_width) : Tally{}; }
  void merge(const Tally& more) {
    if (is_running_) summary_.merge(more);
  }
  void end_round() {
    is_running_ = is_running_ && summary_.is_defined();
    if (!is_running_) std::ranges::fill(estimates_, Estimate{NAN, NAN});
  }

  /// False if a quantile escaped its window.
  bool estimate() { return !is_running_ || summary_.estimate(estimates_.data()); }

  bool meets_tolerance(bool is_random) const {
    if (only_probability_) return true;
    const auto misses = [&](Estimate each) { return each.error > request_.tolerance * std::abs(each.value); };
    // Draws that all agree say nothing of a rare value that none of them met.
    const bool has_spread = estimates_[kStd].value != 0 || !is_random;
    return has_spread && std::ranges::none_of(estimates_, misses);
  }

  /// Gives `put` each of its fields.
  void write(bool is_random, auto put) const {
    if (only_probability_) return put(estimates_[kProbability].value), put(estimates_[kProbability].error);
    const Tally& tally = summary_.tally();
    put(scalars_[kStatus]);
    put(is_usable() ? tally.draws : 0);
    put(request_.tolerance == 0 || meets_tolerance(is_random));
    for (const auto [value, error] : estimates_) put(value), put(error);
    for (double count : tally.flags) put(is_usable() ? count / tally.draws : NAN);
  }

 private:
  const Request& request_;
  bool only_probability_, is_running_ = false;
  const double* scalars_;
  const double* const* first_round_;
  Summary summary_;
  std::vector<Estimate> estimates_;
};

}  // namespace

/// Summarises one row after another, reusing its scratch.
class Run::Rows {
 public:
  Rows(Run& run, std::size_t rows, double* table, double* samples, const Remote& remote)
      : run_(run),
        request_(run.request_),
        rows_(rows),
        table_(table),
        samples_(samples),
        remote_(remote),
        is_random_(run.driver_.dimensions() > 0),
        outputs_(run.driver_.body().outputs()),
        first_round_(
            std::min(request_.design.draws, request_.tolerance > 0 ? kFirstRoundToTolerance : kFirstRound)),
        row_scalars_(run.driver_.row_scalars(rows)),
        scalars_(run.driver_.body().scalars()),
        block_(run.driver_),
        first_(outputs_, rounded_up(first_round_, kDrawBlock)),
        row_samples_(samples ? request_.results.size() : 0) {
    results_.reserve(request_.results.size());
    const double* const* outputs = first_.data();
    for (const ResultLayout& layout : request_.results) {
      results_.emplace_back(request_, layout, &scalars_[results_.size() * kScalarsAResult], outputs);
      outputs += layout.outputs();
    }
  }

  void summarise(std::size_t begin, std::size_t end, const ThreadOptions& options) {
    for (std::size_t row = begin; row < end; ++row) {
      if ((row - begin) % kRowBlock == 0) row_scalars_.compute(row, std::min(kRowBlock, end - row));
      row_scalars_.copy((row - begin) % kRowBlock, scalars_.data());
      for (std::size_t k = 0; k < row_samples_.size(); ++k)
        row_samples_[k] =
            results_[k].has_samples() ? samples_ + (k * rows_ + row) * request_.design.draws : nullptr;
      for (double width = request_.window_width; !draw(width, options);) width = 2 * width + 1;
      std::size_t field = 0;
      for (const Result& result : results_)
        result.write(is_random_, [&](double value) { table_[field++ * rows_ + row] = value; });
    }
  }

 private:
  /// Returns false if a quantile escaped its window.
  bool draw(double window_width, const ThreadOptions& options) {
    if (std::ranges::any_of(results_, &Result::is_usable)) draw_first_round();
    for (Result& result : results_) result.start(first_round_);

    const bool to_tolerance = request_.tolerance > 0;
    const auto meets_tolerance = [&](const Result& result) { return result.meets_tolerance(is_random_); };
    for (std::uint64_t drawn = first_round_; std::ranges::any_of(results_, &Result::is_running);) {
      if (drawn == request_.design.draws || to_tolerance) {
        if (!std::ranges::all_of(results_, &Result::estimate)) return false;
        if (drawn == request_.design.draws || std::ranges::all_of(results_, meets_tolerance)) break;
      }
      const std::uint64_t end =
          std::min(request_.design.draws, drawn * (to_tolerance ? kGrowthToTolerance : kGrowth));
      draw_round({std::exchange(drawn, end), end}, window_width, options);
    }
    return true;
  }

  void draw_first_round() {
    SmallBuffer<double*, 32> outputs(outputs_);
    for (std::uint64_t first = 0; first < first_round_; first += kDrawBlock) {
      for (std::size_t k = 0; k < outputs_; ++k) outputs[k] = first_[k] + first;
      block_.evaluate(scalars_.data(), first, std::min<std::uint64_t>(kDrawBlock, first_round_ - first),
                      outputs.data());
    }
    for (std::size_t k = 0; k < row_samples_.size(); ++k) {
      if (row_samples_[k]) std::copy_n(results_[k].first_values(), first_round_, row_samples_[k]);
    }
  }

  void draw_round(DrawRange round, double window_width, const ThreadOptions& options) {
    Tallies blanks;
    for (Result& result : results_) blanks.push_back(result.prepare(window_width));
    auto [first, end] = round;
    const std::uint64_t chunk =
        std::clamp(rounded_up((end - first) / 64, kDrawBlock), kShortestChunk, kLongestChunk);
    while (first < end) {
      std::vector<DrawRange> wave;
      for (; first < end && wave.size() < (remote_ ? kRemoteWave : kWave); first += chunk) {
        wave.emplace_back(first, std::min(first + chunk, end));
      }
      for (const Tallies& more : remote_ ? remote_(blanks, wave)
                                         : run_.tally(scalars_.data(), blanks, wave, row_samples_, options)) {
        for (std::size_t k = 0; k < results_.size(); ++k) results_[k].merge(more.at(k));
      }
    }
    for (Result& result : results_) result.end_round();
  }

  Run& run_;
  const Request& request_;
  std::size_t rows_;
  double *table_, *samples_;
  const Remote& remote_;
  bool is_random_;
  std::size_t outputs_;
  std::uint64_t first_round_;
  RowScalars row_scalars_;
  std::vector<double> scalars_;
  Driver::Block block_;
  Columns first_;
  std::vector<double*> row_samples_;
  std::vector<Result> results_;
};

Run::Run(const Simulation& simulation, const Request& request, std::span<const Column> parameters,
         const double* const* tables)
    : request_(request), driver_(simulation, request.design, parameters, tables) {
  std::size_t outputs = 0;
  for (const ResultLayout& layout : request.results) outputs += layout.outputs();
  if (std::cmp_not_equal(outputs, simulation.body.outputs()) ||
      std::cmp_less(simulation.row.outputs(), kScalarsAResult * request.results.size()) ||
      !std::ranges::is_sorted(request.results, {}, &ResultLayout::only_probability))
    throw std::invalid_argument("The results do not match the tapes.");
}

std::size_t Run::fields() const {
  std::size_t fields = 0;
  for (const ResultLayout& layout : request_.results)
    fields += layout.only_probability ? 2 : 3 + 2 * (kQuantiles + request_.levels.size()) + layout.conditions;
  return fields;
}

std::size_t Run::sampled_results() const {
  return std::ranges::count(request_.results, false, &ResultLayout::only_probability);
}

void Run::summarise(std::size_t rows, double* table, double* samples, const ThreadOptions& options,
                    const Remote& remote) {
  driver_.share_draws(options);
  const std::uint64_t draws = request_.design.draws;
  const std::size_t threads = options.threads ? options.threads : rows > 1 ? default_threads() : 1;
  if (rows == 1 || (draws > kGrowth * kFirstRound && rows < 8 * threads)) {
    return Rows(*this, rows, table, samples, remote).summarise(0, rows, options);
  }
  const RowSplit split(rows, 1, driver_.nanoseconds(static_cast<double>(draws) * static_cast<double>(rows)),
                       options);
  std::vector<std::unique_ptr<Rows>> scratch(split.options.threads);
  split.run([&](std::size_t begin, std::size_t end, const Worker& worker) {
    auto& mine = scratch[worker.index];
    if (!mine) mine = std::make_unique<Rows>(*this, rows, table, samples, remote);
    mine->summarise(begin, end, on_this_thread(worker));
    done_ += (end - begin) * std::min(draws, kFirstRound);
  });
}

std::vector<Tallies> Run::tally(const Tallies& blanks, const std::vector<DrawRange>& ranges,
                                const ThreadOptions& options) {
  const auto scalars = driver_.first_row_scalars(driver_.body());
  return tally(scalars.data(), blanks, ranges, {}, options);
}

std::vector<Tallies> Run::tally(const double* scalars, const Tallies& blanks,
                                const std::vector<DrawRange>& ranges, std::span<double* const> samples,
                                const ThreadOptions& options) {
  std::vector<Tallies> tallies(ranges.size());
  driver_.fold(scalars, ranges, options,
               [&](std::size_t range, std::uint64_t first, std::size_t count, double* const* outputs) {
                 if (first == ranges[range].first) tallies[range] = blanks;
                 for (std::size_t k = 0; k < blanks.size(); ++k) {
                   tallies[range][k].add(outputs, count);
                   if (!samples.empty() && samples[k]) std::copy_n(outputs[0], count, samples[k] + first);
                   outputs += request_.results.at(k).outputs();
                 }
                 if (first + count == ranges[range].second)
                   done_ += ranges[range].second - ranges[range].first;
               });
  return tallies;
}

}  // namespace pozzolan
