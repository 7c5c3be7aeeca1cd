#pragma once

#include <array>
#include <span>

#include "summary/loops.hpp"

namespace pozzolan {

/// Order statistics without sorting: a histogram finds the bin, and only that bin's values are compared.
class Ranking {
 public:
  /// `values` must be finite and outlive the queries. It is fastest if most spread from `low` to `high`.
  /// Value i belongs to `replicates[i]` or, if that is null, to replicate i % kReplicates.
  void build(std::span<const double> values, const std::uint8_t* replicates, double low, double high);
  /// Groups the values by bin. That costs a few passes over them, and spares each later query its own.
  void group();

  /// The values of this rank, counted from 0, and of the next. The last rank is its own next.
  std::array<double, 2> pair_at(std::size_t rank);
  /// The value of this rank, within a small share of its distance from `from`.
  double roughly_at(std::size_t rank, double from);
  /// How many of each replicate's values are under `value`, which must not fall from one call to the next.
  PerReplicate count_under(double value);

 private:
  bool is_grouped() const { return !order_.empty(); }
  std::size_t replicate_of(std::size_t i) const { return replicates_ ? replicates_[i] : i % kReplicates; }
  Key bin_of(std::size_t rank) const;
  /// Makes these bins the open ones.
  void open(Key first, Key last);

  std::span<const double> values_;
  const std::uint8_t* replicates_ = nullptr;
  Bins bins_{};
  std::vector<Key> keys_;
  std::vector<std::int32_t> before_;
  /// Once grouped, the indices of the values, bin after bin.
  std::vector<std::uint32_t> order_;

  /// The open bins, and the indices of their values.
  Key first_open_ = 0, last_open_ = -1;
  std::span<const std::uint32_t> open_;
  /// The replicates of the values before the open bins or, once grouped, of the first `passed_` in `order_`.
  PerReplicate passed_counts_;
  std::int32_t passed_ = 0;

  std::vector<std::uint32_t> sifted_;
  std::vector<double> candidates_;
};

}  // namespace pozzolan
