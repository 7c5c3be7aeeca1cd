#pragma once

#include <array>
#include <span>

#include "summary/loops.hpp"

namespace pozzolan {

/// Order statistics without sorting: a histogram finds the bin, and only that bin's values are compared.
class Ranking {
 public:
  /// `values` must be finite and outlive the queries. It is fastest if most spread from `low` to `high`.
  void build(std::span<const double> values, double low, double high);

  /// The values of this rank, counted from 0, and of the next. The last rank is its own next.
  std::array<double, 2> pair_at(std::size_t rank);
  /// The value of this rank, within a small share of its distance from `from`.
  double roughly_at(std::size_t rank, double from);

  /// Groups the values by bin. That costs a few passes over them, and spares each later query its own.
  void group();
  bool is_grouped() const { return !order_.empty(); }
  /// Once grouped: adds to `counts` the values under `value`, which must not fall from one call to the next.
  /// Value i belongs to `replicates[i]` or, if that is null, to replicate i % kReplicates.
  void count_under(double value, const std::uint8_t* replicates, PerReplicate& counts);

 private:
  std::int32_t bin_of(std::size_t rank) const;

  std::span<const double> values_;
  Bins bins_{};
  std::vector<std::int32_t> keys_, before_, order_;
  /// The replicates of the first `passed_` values in `order_`.
  PerReplicate passed_counts_;
  std::int32_t passed_ = 0;
  std::vector<double> candidates_;
};

}  // namespace pozzolan
