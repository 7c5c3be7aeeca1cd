// Random draws, each a function of the seed, its dimension and its number alone.
//
// Draw i belongs to replicate i % 32, an independent randomisation of the whole design. The replicates'
// spread gives standard errors, and lying side by side they fill vector lanes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "simd/isa.hpp"

namespace pozzolan {

/// A step is one draw of every replicate.
inline constexpr std::size_t kReplicates = 32;
inline constexpr std::uint64_t kMostDraws = std::uint64_t{1} << 36;
inline constexpr int kMostDimensions = 1024;

enum class Method { sobol, random, lhs };

/// The distribution of a dimension's draws. The last two are quantiles of the uniform draws, within 1e-9, as
/// in simd/quantiles.hpp.
enum class Variate { uniform, normal, gumbel };

struct Design {
  Method method;
  std::uint64_t seed;
  std::uint64_t draws;
};

/// Four random words a replicate.
struct alignas(64) Words {
  std::uint32_t word[4][kReplicates];
};

struct Dimension {
  Words keys;
  Variate variate;
};

POZZOLAN_PER_ISA(
    /// Philox4x32-10 of the counters (step, replicate, dimension, stream).
    void philox(std::uint64_t seed, std::uint32_t step, std::uint32_t dimension, std::uint32_t stream,
                Words& out);
    void independent(std::uint64_t seed, int dimension, std::uint32_t first_step, std::size_t steps,
                     double* out);
    /// Moves independent draws into strata, which each replicate visits in an order of its own.
    void stratify(std::uint64_t draws, const Words& keys, std::uint32_t first_step, std::size_t steps,
                  double* out);
    void from_uniforms(Variate variate, double* draws, std::size_t count);
    void sobol(const Dimension* dimensions, int count, std::uint32_t first_step, std::size_t steps,
               double* const* columns);
    /// Uniform draws of eight replicates, each also shifted at random modulo 1 (Cranley and Patterson). A
    /// jump then cuts each replicate's cells at another place, so the replicates cannot all agree.
    void shifted_sobol(int dimension, const Words& keys, std::uint32_t first_step, std::size_t steps,
                       double* out);)

/// Threads may share one.
class Sampler {
 public:
  /// `variates` has one for each dimension, or is empty if all are uniform.
  Sampler(const Design& design, int dimensions, std::span<const Variate> variates = {});

  /// Writes `count` draws of each dimension to its column. Uniform ones are inside (0, 1). `first` and
  /// `count` are multiples of kReplicates.
  void fill(std::uint64_t first, std::size_t count, double* const* columns) const;

 private:
  Design design_;
  std::vector<Dimension> dimensions_;
};

}  // namespace pozzolan
