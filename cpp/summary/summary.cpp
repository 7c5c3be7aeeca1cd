#include "summary/summary.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pozzolan {

/// Up to this many quantiles of one window, a pass over its values for each is cheaper than grouping them.
constexpr std::size_t kFewLevels = 8;
/// A quantile with fewer draws than this beyond it is near an end.
constexpr double kFewBeyond = 8;

class Summary::Ranks {
 public:
  Ranks(Summary& summary, const Window* window, double mean, double std)
      : ranking_(summary.ranking_), window_(window), kept_(window ? window->values : summary.first_) {
    if (window) {
      begin_ = total(window->under);
      kept_begin_ = begin_ + total(window->at_low);
    }
    kept_end_ = kept_begin_ + static_cast<double>(kept_.size());
    end_ = kept_end_ + (window ? total(window->at_high) : 0);
    const bool bounded = window && std::isfinite(high() - low());
    ranking_.build(kept_, window ? window->replicates.data() : nullptr, bounded ? low() : mean - 3 * std,
                   bounded ? high() : mean + 3 * std);
  }

  double first() const { return begin_; }
  double last() const { return end_ - 1; }

  /// A rank beyond the window gives the window's end.
  double at(double rank) { return pair_at(rank)[0]; }
  std::array<double, 2> pair_at(double rank) {
    if (rank >= kept_end_) return {high(), high()};
    if (rank < kept_begin_) return {low(), rank + 1 < kept_begin_ ? low() : at(rank + 1)};
    const auto pair = ranking_.pair_at(static_cast<std::size_t>(rank - kept_begin_));
    return {pair[0], rank + 1 == kept_end_ && kept_end_ < end_ ? high() : pair[1]};
  }
  double roughly_at(double rank, double from) {
    const bool kept = kept_begin_ <= rank && rank < kept_end_;
    return kept ? ranking_.roughly_at(static_cast<std::size_t>(rank - kept_begin_), from) : at(rank);
  }

  /// How many of each replicate's results are under `value`, which must not fall from one call to the next.
  PerReplicate count_under(double value) {
    PerReplicate counts = ranking_.count_under(value);
    if (window_) counts += window_->under;
    if (window_ && low() < value) counts += window_->at_low;
    return counts;
  }

  void share_out(std::span<Window> parts) const {
    if (window_) return window_->share_out(parts);
    for (Window& part : parts) part.add(kept_);
  }

 private:
  double low() const { return window_ ? window_->low : -INFINITY; }
  double high() const { return window_ ? window_->high : INFINITY; }

  Ranking& ranking_;
  const Window* window_;
  std::span<const double> kept_;
  double begin_ = 0, kept_begin_ = 0, kept_end_, end_;
};

Summary::Summary(std::span<const double> levels, std::size_t flags, bool trimmed) : levels_(levels) {
  tally_.trimmed = trimmed;
  tally_.flags.resize(flags);
}

void Summary::start(const double* const* outputs, std::size_t count, double below, double above) {
  first_ = {outputs[0], count};
  // A power of two scales without rounding, and keeps the squares of huge or tiny results in range.
  double size = std::max({std::abs(first_.front()), std::abs(first_[count / 2]), std::abs(first_.back())});
  if (size < 1e-140) {
    for (double value : first_) size = std::max(size, std::abs(value));
  }
  const double scale = size > 1e100 ? 0x1p-600 : size > 0 && size < 1e-140 ? 0x1p450 : 1;
  tally_.reference = {outputs[tally_.trimmed ? 1 + tally_.flags.size() : 0][0], scale, below, above};
  tally_.draws = 0;
  tally_.sums = {};
  std::ranges::fill(tally_.flags, 0);
  tally_.windows.clear();
  tally_.add(outputs, count);
}

bool Summary::is_defined() const { return std::isfinite(total(tally_.sums.deviations)); }

double Summary::spread(const PerReplicate& sums) const {
  return POZZOLAN_ACTIVE(variance_of_sum)(sums, static_cast<std::uint64_t>(tally_.draws));
}

void Summary::estimate_moments(Estimate* estimates) const {
  const auto& [deviations, squares, hits] = tally_.sums;
  const auto [shift, scale, below, above] = tally_.reference;
  const double n = tally_.draws, mean = total(deviations) / n, mean_variance = spread(deviations) / (n * n);
  const double std = std::sqrt(std::max(total(squares) / n - mean * mean + mean_variance, 0.0));
  // Each replicate's sum of squares about the mean, in variances, less a constant a draw.
  PerReplicate scatter;
  const double per_std = std > 0 ? 1 / std : 0;
  for (std::size_t r = 0; r < kReplicates; ++r) {
    scatter.of[r] = (squares.of[r] - 2 * mean * deviations.of[r]) * per_std * per_std;
  }
  // Stratified replicates of a stepped result can all agree, and still be a draw or so from the truth.
  const auto unless_all_agree = [&](double error) {
    return error < 1e-3 * std / (n * std::sqrt(n)) ? 3 * std / n : error;
  };
  estimates[kMean] = {shift + mean / scale, unless_all_agree(std::sqrt(mean_variance)) / scale};
  estimates[kStd] = {std / scale, unless_all_agree(std * std::sqrt(spread(scatter)) / (2 * n)) / scale};
  // With no hits, two of these errors reach 3/n, the 95% bound.
  estimates[kProbability] = {total(hits) / n, std::sqrt((n > 1 ? spread(hits) : 0) + 1.5 * 1.5) / n};
  if (std::isnan(below) && std::isnan(above)) estimates[kProbability] = {NAN, NAN};
}

void Summary::each_window(auto visit) {
  if (levels_.empty()) return;
  const double mean = total(tally_.sums.deviations) / tally_.draws, scale = tally_.reference.scale;
  const double std = std::sqrt(std::max(total(tally_.sums.squares) / tally_.draws - mean * mean, 0.0));
  const bool all_kept = tally_.windows.empty();
  for (std::size_t k = 0, begin = 0; begin < levels_.size(); ++k) {
    const std::size_t end = all_kept ? levels_.size() : ends_[k];
    Ranks ranks(*this, all_kept ? nullptr : &tally_.windows[k], tally_.reference.shift + mean / scale,
                std / scale);
    if (end - begin > kFewLevels) ranking_.group();
    visit(ranks, std::exchange(begin, end), end);
  }
}

Tally Summary::prepare(double width) {
  std::vector<Window> windows;
  std::vector<std::size_t> ends;
  const double n = tally_.draws;
  each_window([&](Ranks& ranks, std::size_t begin, std::size_t end) {
    // The second term of the reach serves levels so extreme that few draws lie beyond them.
    const auto edge = [&](std::size_t k, double side) {
      return std::round(n * levels_[k] +
                        side * width * (std::sqrt(n * levels_[k] * (1 - levels_[k])) + width));
    };
    const std::size_t first_part = windows.size();
    for (std::size_t k = begin; k < end; ++k) {
      double from = edge(k, -1), to = edge(k, 1);
      for (; k + 1 < end && edge(k + 1, -1) <= to; ++k) {
        from = std::min(from, edge(k + 1, -1));
        to = std::max(to, edge(k + 1, 1));
      }
      windows.push_back({ranks.at(from), ranks.at(to)});
      ends.push_back(k + 1);
    }
    ranks.share_out(std::span(windows).subspan(first_part));
  });
  tally_.windows = std::move(windows);
  ends_ = std::move(ends);
  return tally_.blank();
}

bool Summary::estimate(Estimate* estimates) {
  estimate_moments(estimates);
  const double n = tally_.draws;
  bool held = true;
  each_window([&](Ranks& ranks, std::size_t begin, std::size_t end) {
    for (std::size_t k = begin; k < end && held; ++k) {
      const double level = levels_[k], place = (n - 1) * level, rank = std::floor(place);
      held = ranks.first() <= rank && std::min(rank + 1, n - 1) <= ranks.last();
      if (!held) return;
      const auto [below, above] = ranks.pair_at(rank);
      const double quantile = below + (place - rank) * (above - below);
      // Woodruff: the error in ranks, times the rise of the results for each rank nearby.
      const double reach = std::ceil(2 * std::sqrt(n * level * (1 - level))) + 2;
      const double from = std::max(rank - reach, ranks.first()), to = std::min(rank + reach, ranks.last());
      const PerReplicate under = ranks.count_under(quantile);
      const double span = ranks.roughly_at(to, quantile) - ranks.roughly_at(from, quantile);
      double error = span / (to - from) * std::sqrt(spread(under) + 1);
      if (const double beyond = n * std::min(level, 1 - level); beyond < kFewBeyond && n > 4 * kFewBeyond) {
        // Near an end, results rise with the log of the rank, and the draws may not reach the level at all.
        const auto depth = [&](double at) { return (level < 0.5 ? at : n - 1 - at) + 0.5; };
        // So few spacings give only a rough rise, which is widened for that.
        const double widening = 1 + 0.5 / std::sqrt(depth(place));
        const double rise = widening * span / std::abs(std::log(depth(to) / depth(from)));
        error = std::max(
            error, rise * std::hypot(1 / std::sqrt(depth(place)), std::log((depth(place) + 0.5) / beyond)));
      }
      estimates[kQuantiles + k] = {quantile, error};
    }
  });
  return held;
}

}  // namespace pozzolan
