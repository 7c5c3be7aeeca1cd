// Sobol's points with nested scrambling, compiled per instruction set.
//
// In any dimension, the points of eight aligned steps differ only in their first three digits: there is one
// in each eighth of (0, 1). So draws are made an eighth at a time, where a quantile is one short polynomial,
// and are then dealt to their steps. The later digits are scrambled once for all eight, and then get a random
// digital shift for each. Any two points are distributed as under Owen's scrambling, so every variance is the
// same.
#include <cstring>

#include "engine/operands.hpp"
#include "sampling/words.hpp"

namespace pozzolan {

using Polynomial = double[12];
/// For each eighth but the first and the last, the quantile as a polynomial in the place within it.
extern const Polynomial kNormalEighths[], kGumbelEighths[];

namespace POZZOLAN_ISA {
namespace {

constexpr int kEighths = 8, kTerms[] = {12, 9, 8, 8, 9, 11};

/// Joe and Kuo's direction numbers, each with its bits reversed.
constexpr Word kDirections[kMostDimensions][32] = {
#include "sobol_directions.inc"
};

/// The point of a step, with its bits reversed. The steps take the order of a Gray code.
Word point_at(const Word* directions, Word step) {
  Word point = 0;
  for (Word gray = step ^ (step >> 1); gray != 0; gray &= gray - 1) point ^= directions[__builtin_ctz(gray)];
  return point;
}

inline Word reversed(Word x) {
  const auto swap = [&x](int width, Word low) { x = ((x >> width) & low) | ((x << width) & ~low); };
  swap(1, 0x55555555);
  swap(2, 0x33333333);
  swap(4, 0x0f0f0f0f);
#if defined(__SSE2__) && !defined(__AVX2__)
  swap(8, 0x00ff00ff);  // SSE2 cannot shuffle bytes
  return x >> 16 | x << 16;
#else
  return __builtin_bswap32(x);
#endif
}

/// Owen's nested scrambling, by hashing: on reversed bits, sums and products let each digit depend only on
/// the digits before it. The multipliers are Vegdahl's.
POZZOLAN_INLINE Word scrambled(Word point, const Words& keys, std::size_t replicate) {
  Word x = ((point ^ point * 0x3d20adea) + keys.word[0][replicate]) * (keys.word[1][replicate] | 1);
  x ^= x * 0x05526c56;
  return reversed(x ^ x * 0x53a22864);
}

/// The 64 bits of some replicates' keys that the hash leaves, of which each eighth sees its own window.
template <int N>
class SpareBits {
 public:
  POZZOLAN_INLINE SpareBits(const Words& keys, std::size_t replicate) {
    const auto* const spare = reinterpret_cast<const char*>(&keys) + sizeof keys / 2;
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i)
        std::memcpy(&bits_.v[i].data, spare + (replicate + i * kLanes) * sizeof(double), sizeof(Batch));
  }

  /// A place is from 1 to 2, and its 29 digits lead the mantissa. Any two eighths' shifts differ by a uniform
  /// one.
  POZZOLAN_INLINE Real<N> shifted(Real<N> place, int eighth) const {
    return place ^ (shift_left(bits_, eighth) & Real<N>(from_bits(((1ull << 29) - 1) << 23)));
  }

  /// Scrambles the first three digits: each of the 7 forks of their tree swaps its branches, or does not.
  POZZOLAN_INLINE void shuffle(Real<N> (&values)[kEighths]) const {
    POZZOLAN_UNROLL for (unsigned fork = kEighths - 1; fork > 0; --fork) {
      const unsigned forks = std::bit_floor(fork), half = kEighths / 2 / forks;
      Real<N>* const low = values + (fork - forks) * 2 * half;
      const Mask<N> swaps = has_sign(shift_left(bits_, fork));
      POZZOLAN_UNROLL for (unsigned k = 0; k < half; ++k) {
        const Real<N> a = low[k], b = low[k + half];
        low[k] = where(swaps, b, a), low[k + half] = where(swaps, a, b);
      }
    }
  }

 private:
  POZZOLAN_INLINE static Mask<N> has_sign(Real<N> x) {
    POZZOLAN_EACH(Mask<N>, xsimd::batch_bool_cast<double>(xsimd::bitwise_cast<std::int64_t>(x.v[i]) < 0));
  }

  Real<N> bits_;
};

template <int N>
POZZOLAN_INLINE Real<N> uniform_in(int eighth, Real<N> place) {
  return fma(place, 1.0 / kEighths, (eighth - 1.0) / kEighths);
}

template <int N>
POZZOLAN_INLINE Real<N> polynomial_of(Real<N> x, const Polynomial& coefficients, int terms) {
  Real<N> sum = coefficients[terms - 1];
  POZZOLAN_UNROLL for (int k = terms - 2; k >= 0; --k) sum = fma(sum, x, coefficients[k]);
  return sum;
}

/// Until its draws are dealt, a block holds those of the first and the last eighth, the places, and the
/// point.
enum Scratch { kFirst = 0, kLast = kReplicates, kPlaces = 2 * kReplicates, kPoint = 3 * kReplicates };

void place_draws(const Word* directions, const Words& keys, Word step, double* __restrict block) {
  const Word point = point_at(directions, step);
  block[kPoint] = point % kEighths;
  POZZOLAN_EACH_LANE(r, kReplicates) {
    const auto digits = static_cast<std::int32_t>(scrambled(point / kEighths, keys, r) / kEighths);
    block[kPlaces + r] = digits * 0x1p-29 + (1 + 0x1p-30);
  }
  POZZOLAN_UNROLL for (std::size_t r = 0; r < kReplicates; r += kLanes) {
    const SpareBits<1> bits(keys, r);
    const auto place = Real<1>::load(block + kPlaces + r);
    uniform_in(0, bits.shifted(place, 0)).store(block + kFirst + r);
    uniform_in(kEighths - 1, bits.shifted(place, kEighths - 1)).store(block + kLast + r);
  }
}

/// Finds the draws of the six inner eighths by `polynomials`, and gives all eight to their steps.
template <bool kIsUniform>
void deal_draws(const Word* directions, const Words& keys, const Polynomial* polynomials, double* block) {
  static constexpr int kEighthOf[] = {0, 4, 2, 6, 1, 5, 3, 7};
  double* rows[kEighths];
  auto point = static_cast<Word>(block[kPoint]);
  POZZOLAN_UNROLL for (int step = 0; step < kEighths; ++step) {
    if (step > 0) point ^= directions[__builtin_ctz(step)];
    rows[kEighthOf[point % kEighths]] = block + step * kReplicates;
  }
  using Lanes = Real<kRegisters / 16>;
  _Pragma("GCC unroll 1") for (std::size_t r = 0; r < kReplicates; r += Lanes::size) {
    const SpareBits<kRegisters / 16> bits(keys, r);
    Lanes values[kEighths];
    values[0] = Lanes::load(block + kFirst + r), values[kEighths - 1] = Lanes::load(block + kLast + r);
    POZZOLAN_UNROLL for (int k = 1; k < kEighths - 1; ++k) {
      const Lanes place = bits.shifted(Lanes::load(block + kPlaces + r), k);
      values[k] = kIsUniform ? uniform_in(k, place) : polynomial_of(place, polynomials[k - 1], kTerms[k - 1]);
    }
    bits.shuffle(values);
    POZZOLAN_UNROLL for (int k = 0; k < kEighths; ++k) values[k].store(rows[k] + r);
  }
}

/// Fills the eight steps from `step` in `count` dimensions from `first`. Each stage is one long chain of
/// work, so it runs for all the dimensions before the next starts.
void eight_steps(const Dimension* dimensions, int first, int count, Word step, double* const* blocks,
                 std::size_t offset) {
  for (int k = 0; k < count; ++k)
    place_draws(kDirections[first + k], dimensions[first + k].keys, step, blocks[k] + offset);
  // No polynomial fits the two tails, so their quantiles come from the tables.
  for (int k = 0; k < count; ++k) from_uniforms(dimensions[first + k].variate, blocks[k] + offset, kPlaces);
  for (int k = 0; k < count; ++k) {
    const auto& [keys, variate] = dimensions[first + k];
    const auto deal = variate == Variate::uniform ? deal_draws<true> : deal_draws<false>;
    deal(kDirections[first + k], keys, variate == Variate::normal ? kNormalEighths : kGumbelEighths,
         blocks[k] + offset);
  }
}

}  // namespace

void from_uniforms(Variate variate, double* draws, std::size_t count) {
  if (variate == Variate::normal) normal_quantile(draws, count, Slot{draws});
  if (variate == Variate::gumbel) gumbel_quantile(draws, count, Slot{draws});
}

void sobol(const Dimension* dimensions, int count, Word first_step, std::size_t steps,
           double* const* columns) {
  for (std::size_t done = 0, taken = 0; done < steps; done += taken) {
    const Word step = first_step + static_cast<Word>(done), skipped = step % kEighths;
    taken = steps - done < kEighths - skipped ? steps - done : kEighths - skipped;
    if (taken == kEighths) {
      eight_steps(dimensions, 0, count, step, columns, done * kReplicates);
      continue;
    }
    alignas(64) double whole[kEighths * kReplicates];
    double* const block = whole;
    for (int k = 0; k < count; ++k) {
      eight_steps(dimensions, k, 1, step - skipped, &block, 0);
      std::memcpy(columns[k] + done * kReplicates, whole + skipped * kReplicates,
                  taken * kReplicates * sizeof(double));
    }
  }
}

void shifted_sobol(int dimension, const Words& keys, Word step, std::size_t steps, double* __restrict out) {
  constexpr std::size_t kWidth = 8;
  const Word* const directions = kDirections[dimension];
  for (Word point = point_at(directions, step); steps > 0; --steps, out += kWidth) {
    POZZOLAN_EACH_LANE(r, kWidth) out[r] = to_uniform(scrambled(point, keys, r) + keys.word[2][r]);
    point ^= directions[__builtin_ctz(++step)];
  }
}

}  // namespace POZZOLAN_ISA
}  // namespace pozzolan
