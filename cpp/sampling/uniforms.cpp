// The three designs, compiled per instruction set. The compiler vectorises the loops over replicates.
#include "sampling/sampler.hpp"
#include "simd/real.hpp"

// Unrolled first, such a loop would not be vectorised.
#define FOR_EACH_REPLICATE _Pragma("GCC unroll 1") for (std::size_t r = 0; r < kReplicates; ++r)

namespace pozzolan::POZZOLAN_ISA {
namespace {

using Word = std::uint32_t;

/// Joe and Kuo's direction numbers, each with its bits reversed.
constexpr Word kDirections[kMostDimensions][32] = {
#include "sobol_directions.inc"
};

/// The middle of the `word`th of 2^32 equal cells.
inline double to_uniform(Word word) {
  const double centred = static_cast<std::int32_t>(word ^ 0x80000000);
#if defined(__FP_FAST_FMA)
  return __builtin_fma(centred, 0x1p-32, 0.5 + 0x1p-33);  // exact either way
#else
  return centred * 0x1p-32 + (0.5 + 0x1p-33);
#endif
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

/// Steps through one dimension of Sobol's sequence, in the order of a Gray code.
class SobolPoints {
 public:
  SobolPoints(int dimension, Word step) : directions_(kDirections[dimension]), step_(step) {
    for (Word gray = step ^ (step >> 1); gray != 0; gray &= gray - 1)
      point_ ^= directions_[__builtin_ctz(gray)];
  }

  /// The next point with its bits reversed, after the part of the scrambling that needs no key.
  Word next() {
    const Word mixed = point_ ^ (point_ * 0x3d20adea);
    point_ ^= directions_[__builtin_ctz(++step_)];
    return mixed;
  }

 private:
  const Word* directions_;
  Word step_, point_ = 0;
};

/// Owen's nested scrambling, by hashing: on reversed bits, sums and products let each digit depend only on
/// the digits before it. The multipliers are Vegdahl's.
template <class Lanes>
POZZOLAN_INLINE Lanes scrambled(Lanes point, Lanes term, Lanes factor) {
  Lanes x = (point + term) * (factor | Word{1});
  x ^= x * Word{0x05526c56};
  return x ^ x * Word{0x53a22864};
}

template <std::size_t kWidth, bool kShifted>
void sobol(SobolPoints points, const Words& keys, std::size_t steps, double* __restrict out) {
  for (; steps > 0; --steps, out += kWidth) {
    const Word point = points.next();
    _Pragma("GCC unroll 1") for (std::size_t r = 0; r < kWidth; ++r) {
      const Word word = reversed(scrambled(point, keys.word[0][r], keys.word[1][r]));
      out[r] = to_uniform(word + (kShifted ? keys.word[2][r] : 0));
    }
  }
}

#if defined(__AVX2__)

using Vector = xsimd::batch<Word, Arch>;

// Each of these works within every 16 bytes.
#if defined(__AVX512F__)
Vector repeated(__m128i bytes) { return _mm512_maskz_broadcast_i32x4(0xffff, bytes); }
Vector look_up_bytes(Vector table, Vector places) { return _mm512_shuffle_epi8(table, places); }
Vector interleave_low(Vector a, Vector b) { return _mm512_maskz_unpacklo_epi32(0xffff, a, b); }
Vector interleave_high(Vector a, Vector b) { return _mm512_maskz_unpackhi_epi32(0xffff, a, b); }
#else
Vector repeated(__m128i bytes) { return _mm256_broadcastsi128_si256(bytes); }
Vector look_up_bytes(Vector table, Vector places) { return _mm256_shuffle_epi8(table, places); }
Vector interleave_low(Vector a, Vector b) { return _mm256_unpacklo_epi32(a, b); }
Vector interleave_high(Vector a, Vector b) { return _mm256_unpackhi_epi32(a, b); }
#endif

/// The order of the words that interleave_low() and then interleave_high() put back in turn.
struct Interleaved {
  static constexpr Word get(Word place, Word size) {
    return place / 4 * 2 + place % 2 + place / 2 % 2 * size / 2;
  }
};

/// The same draws as above, in about half the instructions that the compiler finds.
template <>
void sobol<kReplicates, false>(SobolPoints points, const Words& keys, std::size_t steps,
                               double* __restrict out) {
  constexpr std::size_t kVectors = kReplicates / Vector::size;
  constexpr auto kOrder = xsimd::make_batch_constant<Word, Interleaved, Arch>();
  const Vector nibbles = repeated(_mm_setr_epi8(0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15));
  const Vector bytes = repeated(_mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12));
  // Under these high bits, a word is the double 2^20 + word / 2^32.
  const Vector low_nibbles = Word{0x0f0f0f0f}, high_bits = Word{0x41300000};
  const auto uniform = [](Vector pairs) { return xsimd::bitwise_cast<double>(pairs) - (0x1p20 - 0x1p-33); };
  Vector terms[kVectors], factors[kVectors];
  POZZOLAN_UNROLL for (std::size_t k = 0; k < kVectors; ++k) {
    terms[k] = xsimd::swizzle(Vector::load_aligned(keys.word[0] + k * Vector::size), kOrder.as_batch());
    factors[k] = xsimd::swizzle(Vector::load_aligned(keys.word[1] + k * Vector::size), kOrder.as_batch());
  }
  for (; steps > 0; --steps) {
    const Vector point = points.next();
    POZZOLAN_UNROLL for (std::size_t k = 0; k < kVectors; ++k, out += Vector::size) {
      const Vector x = look_up_bytes(scrambled(point, terms[k], factors[k]), bytes);
      const Vector words =
          look_up_bytes(nibbles << 4, x & low_nibbles) | look_up_bytes(nibbles, x >> 4 & low_nibbles);
      uniform(interleave_low(words, high_bits)).store_unaligned(out);
      uniform(interleave_high(words, high_bits)).store_unaligned(out + kLanes);
    }
  }
}

#endif

void independent(std::uint64_t seed, int dimension, Word first_step, std::size_t steps,
                 double* __restrict out) {
  Words words;
  for (Word step = first_step; step - first_step < steps; ++step, out += kReplicates) {
    if (step == first_step || step % 4 == 0) philox(seed, step / 4, dimension, 0, words);
    FOR_EACH_REPLICATE out[r] = to_uniform(words.word[step % 4][r]);
  }
}

/// Moves independent draws into strata, which each replicate visits in an order of its own.
void stratify(std::uint64_t draws, const Words& keys, Word first_step, std::size_t steps,
              double* __restrict out) {
  Word strata[kReplicates], offset[kReplicates], stratum[kReplicates];
  FOR_EACH_REPLICATE {
    strata[r] = static_cast<Word>(draws > r ? (draws - r + kReplicates - 1) / kReplicates : 1);
    offset[r] = static_cast<Word>(std::uint64_t{keys.word[3][r]} * strata[r] >> 32);
  }
  const int bits = 32 - __builtin_clz((strata[0] - 1) | 1), shift = (bits + 1) / 2;
  const Word mask = ~Word{0} >> (32 - bits);
  for (Word step = first_step; step - first_step < steps; ++step, out += kReplicates) {
    // A keyed shuffle of all numbers of `bits` bits, applied again until it lands among the strata.
    FOR_EACH_REPLICATE stratum[r] = step < strata[r] ? step : 0;
    for (Word first = 1, beyond = 1; beyond; first = 0) {
      beyond = 0;
      FOR_EACH_REPLICATE {
        Word x = stratum[r];
        _Pragma("GCC unroll 4") for (int round = 0; round < 4; ++round) {
          x = ((x + keys.word[round % 3][r]) * (keys.word[(round + 1) % 3][r] >> (round + 12) | 1)) & mask;
          x ^= x >> shift;
        }
        stratum[r] = (first | (stratum[r] >= strata[r])) ? x : stratum[r];
        beyond |= stratum[r] >= strata[r];
      }
    }
    FOR_EACH_REPLICATE {
      const Word moved = stratum[r] + offset[r], place = moved >= strata[r] ? moved - strata[r] : moved;
      const double draw = (place + out[r]) / strata[r];
      out[r] = draw < 1 - 0x1p-53 ? draw : 1 - 0x1p-53;
    }
  }
}

}  // namespace

void philox(std::uint64_t seed, Word step, Word dimension, Word stream, Words& out) {
  FOR_EACH_REPLICATE {
    Word a = step, b = static_cast<Word>(r), c = dimension, d = stream;
    Word key0 = static_cast<Word>(seed), key1 = static_cast<Word>(seed >> 32);
    _Pragma("GCC unroll 10") for (int round = 0; round < 10;
                                  ++round, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
      const Word high_a = static_cast<Word>(std::uint64_t{a} * 0xd2511f53 >> 32), low_a = a * 0xd2511f53;
      const Word high_c = static_cast<Word>(std::uint64_t{c} * 0xcd9e8d57 >> 32), low_c = c * 0xcd9e8d57;
      a = high_c ^ b ^ key0, b = low_c, c = high_a ^ d ^ key1, d = low_a;
    }
    out.word[0][r] = a, out.word[1][r] = b, out.word[2][r] = c, out.word[3][r] = d;
  }
}

void uniforms(const Design& design, int dimension, const Words& keys, Word first_step, std::size_t steps,
              double* out) {
  if (design.method == Method::sobol)
    return sobol<kReplicates, false>({dimension, first_step}, keys, steps, out);
  independent(design.seed, dimension, first_step, steps, out);
  if (design.method == Method::lhs) stratify(design.draws, keys, first_step, steps, out);
}

void shifted_sobol(int dimension, const Words& keys, Word first_step, std::size_t steps, double* out) {
  sobol<8, true>({dimension, first_step}, keys, steps, out);
}

}  // namespace pozzolan::POZZOLAN_ISA
