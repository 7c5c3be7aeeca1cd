#include "summary/ranking.hpp"

#include <algorithm>
#include <cmath>

namespace pozzolan {

void Ranking::build(std::span<const double> values, double low, double high) {
  values_ = values;
  const auto count = static_cast<std::int32_t>(std::clamp<std::size_t>(values.size() / 4, 1, 1 << 16));
  bins_ = {low, count / (high - low), count};
  keys_.resize(values.size() + 64);
  std::fill(keys_.end() - 64, keys_.end(), -1);
  before_.resize(count + 1);
  order_.clear();
  POZZOLAN_ACTIVE(histogram)(values.data(), values.size(), bins_, keys_.data(), before_.data());
}

void Ranking::group() {
  std::vector<std::int32_t> next = before_;
  order_.resize(values_.size());
  for (std::int32_t i = 0; i < std::ssize(values_); ++i) order_[next[keys_[i]]++] = i;
  passed_counts_ = {};
  passed_ = 0;
}

void Ranking::count_under(double value, const std::uint8_t* replicates, PerReplicate& counts) {
  const auto replicate = [&](std::int32_t i) { return replicates ? replicates[i] : i % kReplicates; };
  const std::int32_t bin = bins_.of(value);
  for (; passed_ < before_[bin]; ++passed_) ++passed_counts_.of[replicate(order_[passed_])];
  for (std::int32_t k = before_[bin]; k < before_[bin + 1]; ++k)
    counts.of[replicate(order_[k])] += values_[order_[k]] < value;
  counts += passed_counts_;
}

std::int32_t Ranking::bin_of(std::size_t rank) const {
  std::int32_t bin = 0;
  for (std::int32_t span = bins_.count; span > 1; span -= span / 2) {  // a search without branches
    bin += before_[bin + span / 2] <= static_cast<std::int32_t>(rank) ? span / 2 : 0;
  }
  return bin;
}

std::array<double, 2> Ranking::pair_at(std::size_t rank) {
  const std::size_t next = std::min(rank + 1, values_.size() - 1);
  const std::int32_t first = bin_of(rank);
  const std::int32_t last = before_[first + 1] > static_cast<std::int32_t>(next) ? first : bin_of(next);
  const std::size_t count = before_[last + 1] - before_[first], local = rank - before_[first];
  if (candidates_.size() < count + 8) candidates_.resize(count + 8);
  double* const found = candidates_.data();
  if (is_grouped()) {
    for (std::size_t k = 0; k < count; ++k) found[k] = values_[order_[before_[first] + k]];
  } else {
    POZZOLAN_ACTIVE(collect)(values_.data(), keys_.data(), values_.size(), first, last, found);
  }
  std::array<double, 2> pair;
  if (count <= 64) {
    std::fill_n(found + count, 8, INFINITY);
    POZZOLAN_ACTIVE(select_pair)(found, count, local, pair.data());
  } else {
    std::nth_element(found, found + local, found + count);
    pair = {found[local], *std::min_element(found + local + (next > rank), found + count)};
  }
  return {pair[0] + 0.0, pair[next > rank] + 0.0};  // whichever zero came first, it is +0
}

double Ranking::roughly_at(std::size_t rank, double from) {
  const std::int32_t bin = bin_of(rank), count = before_[bin + 1] - before_[bin];
  const double place = bin + (static_cast<double>(rank) - before_[bin] + 0.5) / count;
  const bool resolved = bin > 0 && bin < bins_.count - 1 && count <= 32 &&
                        std::abs(place - (from - bins_.low) * bins_.per_unit) > 1.5;
  return resolved ? bins_.low + place / bins_.per_unit : pair_at(rank)[0];
}

}  // namespace pozzolan
