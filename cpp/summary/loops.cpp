#include "summary/loops.hpp"

#include <cstring>

#include "simd/real.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using Four = Real<4>;
using Step = Real<kReplicates / kLanes>;
using Keys = xsimd::batch<Key, Arch>;

template <int N>
POZZOLAN_INLINE double total(Real<N> x) {
  POZZOLAN_UNROLL for (int i = 1; i < N; ++i) x.v[0] += x.v[i];
  return xsimd::reduce_add(x.v[0]);
}

template <int N>
POZZOLAN_INLINE Real<N> count_if(Real<N> so_far, Mask<N> test) {
  return kLanes == 8 ? where(test, so_far + 1.0, so_far) : so_far + (Real<N>(1.0) & test);
}

/// Lists `first` plus the place of each set bit, and may write one more. Most words have under two bits set,
/// at places that no branch can predict, so those are listed without a branch.
POZZOLAN_INLINE std::uint32_t* list_bits(std::uint64_t bits, std::size_t first, std::uint32_t* places) {
  const auto list_one = [&] {
    *places = static_cast<std::uint32_t>(first + __builtin_ctzll(bits | std::uint64_t{1} << 63));
    places += bits != 0;
    bits &= bits - 1;
  };
  list_one();
  do list_one();
  while (bits != 0);
  return places;
}

}  // namespace

void add_to_sums(const double* values, const double* for_moments, std::size_t count,
                 const Reference& reference, Sums& sums) {
  const std::size_t whole = count / kReplicates * kReplicates;
  const double scale = reference.scale, shift = reference.shift * scale, below = reference.below,
               above = reference.above;
  using Part = Real<kRegisters / 8>;
  for (std::size_t r = 0; r < kReplicates; r += Part::size) {
    Part deviations = Part::load(sums.deviations.of + r), squares = Part::load(sums.squares.of + r);
    Part hits = Part::load(sums.hits.of + r);
    for (std::size_t i = r; i < whole; i += kReplicates) {
      const Part value = Part::load(values + i), deviation = fms(Part::load(for_moments + i), scale, shift);
      deviations = deviations + deviation;
      squares = fma(deviation, deviation, squares);
      hits = count_if(hits, (value < below) | (value > above));
    }
    deviations.store(sums.deviations.of + r), squares.store(sums.squares.of + r),
        hits.store(sums.hits.of + r);
  }
  for (std::size_t r = 0; whole + r < count; ++r) {
    const double value = values[whole + r], deviation = for_moments[whole + r] * scale - shift;
    sums.deviations.of[r] += deviation;
    sums.squares.of[r] += deviation * deviation;
    sums.hits.of[r] += value < below || value > above;
  }
}

double sum(const PerReplicate& numbers) { return total(Step::load(numbers.of)); }

double variance_of_sum(const PerReplicate& sums, std::uint64_t draws) {
  static constexpr PerReplicate kNumbers = [] {
    PerReplicate numbers;
    for (std::size_t r = 0; r < kReplicates; ++r) numbers.of[r] = static_cast<double>(r);
    return numbers;
  }();
  const Step each = Step::load(sums.of),
             longer = Step(1.0) & (Step::load(kNumbers.of) < static_cast<double>(draws % kReplicates));
  const Step miss =
      each - (longer + static_cast<double>(draws / kReplicates)) * (total(each) / static_cast<double>(draws));
  const auto replicates = static_cast<double>(draws < kReplicates ? draws : kReplicates);
  return total(miss * miss) * replicates / (replicates - 1);
}

double count_true(const double* conditions, std::size_t count) {
  Four counts = 0.0;
  std::size_t i = 0;
  for (; i + Four::size <= count; i += Four::size) counts = counts + (Four::load(conditions + i) & 1.0);
  double sum = total(counts);
  for (; i < count; ++i) sum += conditions[i] != 0;
  return sum;
}

std::size_t sift(const double* values, std::size_t count, double low, double high, PerReplicate& under,
                 std::uint32_t* places) {
  std::uint32_t* end = places;
  std::size_t i = 0;
  Step reached = 0.0;
  for (; i + 64 <= count; i += 64) {
    std::uint64_t bits = 0;
    POZZOLAN_UNROLL for (std::size_t step = 0; step < 64; step += kReplicates) {
      const Step value = Step::load(values + i + step);
      const Step::Test from_low = value >= low, inside = from_low & (value <= high);
      reached = count_if(reached, from_low);
      POZZOLAN_UNROLL for (std::size_t k = 0; k < kReplicates / kLanes; ++k) bits |= inside.v[k].mask()
                                                                                     << (step + k * kLanes);
    }
    end = list_bits(bits, i, end);
  }
  (Step::load(under.of) + (static_cast<double>(i / kReplicates) - reached)).store(under.of);
  for (; i < count; ++i) {
    under.of[i % kReplicates] += values[i] < low;
    if (low <= values[i] && values[i] <= high) *end++ = static_cast<std::uint32_t>(i);
  }
  return end - places;
}

void histogram(const double* values, std::size_t count, const Bins& bins, Key* __restrict keys,
               std::int32_t* __restrict before) {
  const Bins local = bins;
  std::size_t i = 0;
  for (; i + kReplicates <= count; i += kReplicates) {
    alignas(64) double places[kReplicates];
    clamp((Step::load(values + i) - local.low) * local.per_unit, 0.0, local.count - 1.0).store(places);
    for (std::size_t r = 0; r < kReplicates; ++r) keys[i + r] = static_cast<Key>(places[r]);
  }
  for (; i < count; ++i) keys[i] = local.of(values[i]);
  std::int32_t* const sizes = before + 1;
  for (std::int32_t bin = 0; bin <= local.count; ++bin) before[bin] = 0;
  _Pragma("GCC unroll 8") for (i = 0; i < count; ++i) sizes[keys[i]] += 1;
  _Pragma("GCC unroll 8") for (std::int32_t bin = 0, sum = 0; bin < local.count; ++bin) sizes[bin] = sum +=
      sizes[bin];
}

void sift_keys(const Key* keys, std::size_t count, Key first, Key last, std::uint32_t* places,
               PerReplicate& under) {
  constexpr std::size_t kSteps = kKeyBlock / kReplicates;
  std::int32_t all_before[kReplicates] = {};
  for (std::size_t start = 0; start < count; start += kKeyBlock) {
    // Each replicate gets a bit for each step.
    alignas(64) Key before[kReplicates], inside[kReplicates];
    POZZOLAN_UNROLL for (std::size_t r = 0; r < kReplicates; r += Keys::size) {
      Keys counts = Key{0}, bits = Key{0};
      POZZOLAN_UNROLL for (int step = kSteps - 1; step >= 0; --step) {
        const Keys key = Keys::load_unaligned(keys + start + step * kReplicates + r);
        const auto is_before = key < Keys(first);
        counts = xsimd::incr_if(counts, is_before);
        // A mask is slow to make, so one comparison without signs tells both ends.
        const auto is_inside =
            xsimd::bitwise_cast<std::uint16_t>(key - Keys(first)) <= std::uint16_t(last - first);
        bits = xsimd::incr_if(bits + bits, xsimd::batch_bool_cast<Key>(is_inside));
      }
      counts.store_aligned(before + r), bits.store_aligned(inside + r);
    }
    for (std::size_t r = 0; r < kReplicates; ++r) all_before[r] += before[r];
    std::uint64_t words[kReplicates / 4], busy = 0;
    std::memcpy(words, inside, sizeof words);
    POZZOLAN_UNROLL for (std::size_t k = 0; k < kReplicates / 4; k += kLanes) busy |=
        (Bits::load_unaligned(words + k) != Bits(0)).mask() << k;
    for (; busy != 0; busy &= busy - 1) {
      const int word = __builtin_ctzll(busy);
      for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
        const unsigned bit = __builtin_ctzll(bits);
        *places++ = static_cast<std::uint32_t>(start + bit % kSteps * kReplicates + 4 * word + bit / kSteps);
      }
    }
  }
  for (std::size_t r = 0; r < kReplicates; ++r) under.of[r] = all_before[r];
}

void select_pair(const double* values, std::size_t count, std::size_t rank, double* pair) {
  // The value of a rank is the largest that has no more values than that under it.
  Real<1> at = -kInfinity, next = -kInfinity;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Real<1> value = Real<1>::load(values + i);
    Real<1> under = 0.0;
    for (std::size_t j = 0; j < count; ++j) under = count_if(under, Real<1>(values[j]) < value);
    at = where(under <= static_cast<double>(rank), at_least(at, value), at);
    next = where(under <= static_cast<double>(rank + 1), at_least(next, value), next);
  }
  pair[0] = xsimd::reduce_max(at.v[0]);
  pair[1] = xsimd::reduce_max(next.v[0]);
}

}  // namespace pozzolan::POZZOLAN_ISA
