// The vector loops of the summaries, compiled per instruction set.
//
// Values lie as draws do: value i belongs to replicate i % kReplicates. Any count will do.
#pragma once

#include "sampling/sampler.hpp"

namespace pozzolan {

/// A number for each replicate.
struct PerReplicate {
  double of[kReplicates] = {};

  [[gnu::always_inline]] void operator+=(const PerReplicate& more) {
    for (std::size_t r = 0; r < kReplicates; ++r) of[r] += more.of[r];
  }
};

/// What is summed of a result y: its deviation (y − shift)·scale, which neither cancels nor overflows; and
/// whether it is under `below` or over `above`.
struct Reference {
  double shift, scale, below, above;
};

struct Sums {
  PerReplicate deviations, squares, hits;
};

/// Bins of one width. The first and the last take what lies beyond them.
struct Bins {
  double low, per_unit;
  std::int32_t count;

  [[gnu::always_inline]] std::int32_t of(double value) const {
    const double place = (value - low) * per_unit, positive = place > 0 ? place : 0, last = count - 1;
    return static_cast<std::int32_t>(positive < last ? positive : last);
  }
};

POZZOLAN_PER_ISA(
    /// The hits are those of `values`, and the deviations those of `for_moments`.
    void add_to_sums(const double* values, const double* for_moments, std::size_t count,
                     const Reference& reference, Sums& sums);
    double sum(const PerReplicate& numbers);
    /// The variance of the sum of `sums`, which come from `draws` draws: some replicates may have one more.
    double variance_of_sum(const PerReplicate& sums, std::uint64_t draws);
    /// Counts the conditions that hold.
    double count_true(const double* conditions, std::size_t count);
    /// Adds the values under `limit` to `under`.
    void count_under(const double* values, std::size_t count, double limit, PerReplicate& under);
    /// Does so for `low`. It also lists the indices of the values from `low` to `high`, and returns their
    /// number. `places` needs room for `count` + 1.
    std::size_t sift(const double* values, std::size_t count, double low, double high, PerReplicate& under,
                     std::uint32_t* places);
    /// Writes each value's bin to `keys`, and to `before[b]` the number of values in the bins before b, up to
    /// b = bins.count.
    void histogram(const double* values, std::size_t count, const Bins& bins, std::int32_t* keys,
                   std::int32_t* before);
    /// Copies the values whose keys are from `first` to `last`. `keys` must be padded with 64 negative ones.
    void collect(const double* values, const std::int32_t* keys, std::size_t count, std::int32_t first,
                 std::int32_t last, double* out);
    /// Returns the values of rank `rank` and `rank` + 1 among a few, which are padded with 8 infinities.
    void select_pair(const double* values, std::size_t count, std::size_t rank, double* pair);)

}  // namespace pozzolan
