// Any tape over a design's draws: summed by replicate, or carrying points from step to step.
#pragma once

#include "engine/pool.hpp"
#include "engine/tape.hpp"
#include "sampling/sampler.hpp"

namespace pozzolan {

/// A tape with its scalars and tables, none of which it owns. Threads do not change any result's bits.
class Stream {
 public:
  Stream(const Tape& tape, const double* scalars, const double* const* tables, const Design& design)
      : tape_(tape), scalars_(scalars), tables_(tables), design_(design) {}

  /// Takes every column as a uniform, over the design's draws from `first`, a multiple of kReplicates.
  /// `totals` gets each output's sum in each replicate, and then the sums of the squares likewise.
  void sum(std::uint64_t first, double* totals, const Crew& crew) const;

  /// Runs `count` points through the tape `steps` times, into `results`; both hold one column after another.
  /// The tape's first `given` columns are a point, and the rest fresh uniforms.
  /// Each further step takes the first `given` outputs as its point.
  void advance(const double* points, int given, std::size_t count, int steps, double* results,
               const Crew& crew) const;

 private:
  class Block;

  const Tape& tape_;
  const double* scalars_;
  const double* const* tables_;
  Design design_;
};

}  // namespace pozzolan
