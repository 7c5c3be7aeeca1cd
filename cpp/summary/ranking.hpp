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

 private:
  std::int32_t bin_of(std::size_t rank) const;

  std::span<const double> values_;
  Bins bins_{};
  std::vector<std::int32_t> keys_, before_;
  std::vector<double> candidates_;
};

}  // namespace pozzolan
