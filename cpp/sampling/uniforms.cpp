// Independent draws and Latin hypercubes, compiled per instruction set.
#include "sampling/words.hpp"

#define FOR_EACH_REPLICATE POZZOLAN_EACH_LANE(r, kReplicates)

namespace pozzolan::POZZOLAN_ISA {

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

void independent(std::uint64_t seed, int dimension, Word first_step, std::size_t steps,
                 double* __restrict out) {
  Words words;
  for (Word step = first_step; step - first_step < steps; ++step, out += kReplicates) {
    if (step == first_step || step % 4 == 0) philox(seed, step / 4, dimension, 0, words);
    FOR_EACH_REPLICATE out[r] = to_uniform(words.word[step % 4][r]);
  }
}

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

}  // namespace pozzolan::POZZOLAN_ISA
