#include "summary/ranking.hpp"

#include <algorithm>
#include <cmath>

namespace pozzolan {

void Ranking::build(std::span<const double> values, const std::uint8_t* replicates, double low, double high) {
  values_ = values, replicates_ = replicates;
  const auto count = static_cast<std::int32_t>(std::clamp<std::size_t>(values.size() / 4, 1, kNoKey));
  const double per_unit = count / (high - low);
  bins_ = std::isnormal(per_unit) ? Bins{low, per_unit, count} : Bins{0, 1, count};
  keys_.resize((values.size() + kKeyBlock - 1) / kKeyBlock * kKeyBlock);
  std::fill(keys_.begin() + std::ssize(values), keys_.end(), kNoKey);
  before_.resize(count + 1);
  order_.clear();
  last_open_ = -1;
  POZZOLAN_ACTIVE(histogram)(values.data(), values.size(), bins_, keys_.data(), before_.data());
}

void Ranking::group() {
  std::vector<std::int32_t> next = before_;
  order_.resize(values_.size());
  for (std::uint32_t i = 0; i < values_.size(); ++i) order_[next[keys_[i]]++] = i;
  passed_counts_ = {};
  passed_ = 0;
}

Key Ranking::bin_of(std::size_t rank) const {
  std::int32_t bin = 0;
  for (std::int32_t span = bins_.count; span > 1; span -= span / 2) {  // a search without branches
    bin += before_[bin + span / 2] <= static_cast<std::int32_t>(rank) ? span / 2 : 0;
  }
  return static_cast<Key>(bin);
}

void Ranking::open(Key first, Key last) {
  first_open_ = first, last_open_ = last;
  const std::size_t count = before_[last + 1] - before_[first];
  if (is_grouped()) {
    open_ = std::span(order_).subspan(before_[first], count);
    return;
  }
  if (sifted_.size() < count) sifted_.resize(count);
  POZZOLAN_ACTIVE(sift_keys)(keys_.data(), keys_.size(), first, last, sifted_.data(), passed_counts_);
  open_ = std::span(sifted_).first(count);
}

PerReplicate Ranking::count_under(double value) {
  if (replicates_ && !is_grouped()) {
    PerReplicate counts;
    for (std::size_t i = 0; i < values_.size(); ++i) counts.of[replicates_[i]] += values_[i] < value;
    return counts;
  }
  const Key bin = bins_.of(value);
  if (is_grouped() || bin < first_open_ || bin > last_open_) open(bin, bin);
  for (; is_grouped() && passed_ < before_[bin]; ++passed_)
    ++passed_counts_.of[replicate_of(order_[passed_])];
  PerReplicate counts = passed_counts_;
  for (std::uint32_t i : open_) counts.of[replicate_of(i)] += values_[i] < value;
  return counts;
}

std::array<double, 2> Ranking::pair_at(std::size_t rank) {
  const std::size_t next = std::min(rank + 1, values_.size() - 1);
  const Key first = bin_of(rank);
  open(first, before_[first + 1] > static_cast<std::int32_t>(next) ? first : bin_of(next));
  const std::size_t count = open_.size(), local = rank - before_[first];
  if (candidates_.size() < count + 8) candidates_.resize(count + 8);
  double* const found = candidates_.data();
  for (std::size_t k = 0; k < count; ++k) found[k] = values_[open_[k]];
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
