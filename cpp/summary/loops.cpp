#include "summary/loops.hpp"

#include "simd/real.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using Four = Real<4>;
using Step = Real<kReplicates / kLanes>;
using Keys = xsimd::batch<std::int32_t, Arch>;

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

void count_under(const double* values, std::size_t count, double limit, PerReplicate& under) {
  Step counts = Step::load(under.of);
  std::size_t i = 0;
  for (; i + kReplicates <= count; i += kReplicates)
    counts = count_if(counts, Step::load(values + i) < limit);
  counts.store(under.of);
  for (; i < count; ++i) under.of[i % kReplicates] += values[i] < limit;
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

void histogram(const double* values, std::size_t count, const Bins& bins, std::int32_t* __restrict keys,
               std::int32_t* __restrict before) {
  const Bins local = bins;
  for (std::size_t i = 0; i < count; ++i) keys[i] = local.of(values[i]);
  for (std::int32_t bin = 0; bin <= bins.count; ++bin) before[bin] = 0;
  _Pragma("GCC unroll 8") for (std::size_t i = 0; i < count; ++i)++(before + 1)[keys[i]];
  _Pragma("GCC unroll 8") for (std::int32_t bin = 1, sum = 0, end = bins.count; bin <= end; ++bin)
      before[bin] = sum += before[bin];
}

void collect(const double* values, const std::int32_t* keys, std::size_t count, std::int32_t first,
             std::int32_t last, double* out) {
  for (std::size_t i = 0; i < count; i += 64) {
    std::uint64_t bits = 0;
    POZZOLAN_UNROLL for (std::size_t k = 0; k < 64; k += Keys::size) {
      const Keys key = Keys::load_unaligned(keys + i + k);
      bits |= ((key > Keys(first - 1)) & (key < Keys(last + 1))).mask() << k;
    }
    for (; bits != 0; bits &= bits - 1) *out++ = values[i + __builtin_ctzll(bits)];
  }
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
