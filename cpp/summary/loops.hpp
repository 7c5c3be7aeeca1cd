// The vector loops of the summaries, compiled per instruction set.
//
// Values lie as draws do: value i belongs to replicate i % kReplicates. Any count will do.
#pragma once

#include "sampling/sampler.hpp"

namespace pozzolan {

/// A number for each replicate.
struct alignas(64) PerReplicate {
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

/// The number of a value's bin.
using Key = std::int16_t;
/// Keys are read this many at a time, so they are padded with kNoKey.
inline constexpr std::size_t kKeyBlock = 16 * kReplicates;
inline constexpr Key kNoKey = INT16_MAX;

/// Bins of one width. The first and the last take what lies beyond them.
struct Bins {
  /// Both are finite, and `per_unit` is above 0.
  double low, per_unit;
  std::int32_t count;

  [[gnu::always_inline]] Key of(double value) const {
    const double place = (value - low) * per_unit, positive = place > 0 ? place : 0, last = count - 1;
    return static_cast<Key>(positive < last ? positive : last);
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
    /// Adds the values under `low` to `under`. It also lists the indices of the values from `low` to `high`,
    /// and returns their number. `places` needs room for `count` + 1.
    std::size_t sift(const double* values, std::size_t count, double low, double high, PerReplicate& under,
                     std::uint32_t* places);
    /// Writes each value's bin to `keys`, and to `before[b]` the number of values in the bins before b, up to
    /// b = bins.count.
    void histogram(const double* values, std::size_t count, const Bins& bins, Key* keys,
                   std::int32_t* before);
    /// Lists the indices of the keys from `first` to `last`, in any order, and counts the keys before
    /// `first`.
    void sift_keys(const Key* keys, std::size_t count, Key first, Key last, std::uint32_t* places,
                   PerReplicate& under);
    /// Returns the values of rank `rank` and `rank` + 1 among a few, which are padded with 8 infinities.
    void select_pair(const double* values, std::size_t count, std::size_t rank, double* pair);)

}  // namespace pozzolan
