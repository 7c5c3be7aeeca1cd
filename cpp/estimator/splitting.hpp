// Multilevel splitting (Kahn and Harris, 1951; Au and Beck, 2001), for thin regions at a switch.
//
// A notch, a slit or a pole may be too thin for any draw to hit, but its switch is smooth and shows the way.
// The draws at which the switch is nearest to 0 are copied, and the copies move by Metropolis steps that keep
// it as near. Each such level is a quarter of the one before. The region may have any shape, and the weights
// stay unbiased.
#pragma once

#include <array>
#include <functional>
#include <random>

#include "estimator/mixture.hpp"
#include "estimator/probes.hpp"

namespace pozzolan {

/// The points at which a switch's size is at most `bound`.
struct Level {
  double bound;
  /// The length of a step that suits it.
  double step;
  /// About how many of the mixture's draws fall in it, for each draw a share.
  double hits;
};

/// A narrow valley that runs at right angles to the unit vector `across`. Its switch is the centre's height
/// over `threshold`, divided by the centre's curvature across it. That is about half the square of the
/// distance to the floor, however steep the sides are, so a plain crossing elsewhere cannot outweigh it.
struct Valley {
  double threshold;
  std::vector<double> across;
};

/// The ever smaller levels of one switch.
struct Descent {
  int number;
  std::vector<Level> levels;
};

struct Descents {
  std::vector<Descent> each;
  /// Their switches are numbered after the formula's own.
  std::vector<Valley> valleys;
  /// The draws of each level, a multiple of Walk::kBlock.
  std::size_t population = 256;
  /// False if there were too many thin regions to follow them all.
  bool is_complete = true;

  std::size_t levels() const;
  std::size_t draws() const { return population * levels(); }
  /// Only the levels in which a mixture of `unit` draws a share has fewer than they would.
  Descents missed_with(std::size_t unit) const;
};

/// Points with their importance weights.
class Particles {
 public:
  explicit Particles(int dimensions) : dimensions_(dimensions) {}

  std::size_t size() const { return weights_.size(); }
  double* scores(std::size_t i) { return &scores_[i * dimensions_]; }
  const double* scores(std::size_t i) const { return &scores_[i * dimensions_]; }
  double& weight(std::size_t i) { return weights_[i]; }
  double weight(std::size_t i) const { return weights_[i]; }
  void resize(std::size_t size) { scores_.resize(size * dimensions_), weights_.resize(size); }
  /// Sets particle `i` to point `from` of the evaluator.
  void set(std::size_t i, Evaluator& evaluator, std::size_t from, double weight);

 private:
  std::size_t dimensions_;
  std::vector<double> scores_, weights_;
};

/// Copies and moves particles so that a mixture's distribution within a level is kept.
class Walk {
 public:
  /// The most particles that are loaded at once.
  static constexpr std::size_t kBlock = 128;

  /// The mixture has `unit` draws a share. Each `stream` gives other moves.
  Walk(Evaluator& evaluator, const Mixture& mixture, std::span<const Valley> valleys, std::size_t unit,
       std::uint32_t stream);

  Evaluator& evaluator() const { return evaluator_; }
  /// Gives the evaluator a block of particles from `first` on, and finds their switches. Returns their
  /// number.
  std::size_t load(const Particles& particles, std::size_t first);
  /// Finds the switches at the evaluator's points from `first` on.
  void observe(std::size_t first, std::size_t count);
  double value(int number, std::size_t i) const { return probed_[1 + number][i]; }
  /// The importance weights of the evaluator's points.
  const double* weigh(std::size_t count);

  /// Fills every `stride`th of the `children` from `first` on with copies of the `chosen` parents.
  void resample(const Particles& parents, std::span<const std::size_t> chosen, Particles& children,
                std::size_t first, std::size_t stride);
  /// Tries one preconditioned Crank–Nicolson step for each particle. Returns the share that were taken.
  double move(Particles& particles, int number, Level level);

 private:
  /// Writes a valley's switch at the observed points to `values`.
  void observe(const Valley& valley, std::size_t first, std::size_t count, double* values);
  double uniform() { return (static_cast<double>(random_() >> 12) + 0.5) * 0x1p-52; }

  Evaluator& evaluator_;
  std::vector<Proposal> proposals_;
  std::span<const Valley> valleys_;
  Columns probed_, weights_, unmoved_, beside_;
  std::mt19937_64 random_;
};

/// Takes the part of one sample that lies within the descents.
class Splitter {
 public:
  Splitter(Evaluator& evaluator, const Mixture& mixture, const Descents& descents, std::size_t unit,
           std::uint32_t stream);

  /// Of the mixture's draws in the evaluator, those within a descent become its seeds, and lose their weight.
  void divert(std::size_t count, double* weights);
  /// Then draws every level. `add` takes the evaluator's points, with their weights.
  void descend(const std::function<void(std::span<const double>)>& add);

 private:
  /// A list of particles for each replicate.
  using Chosen = std::array<std::vector<std::size_t>, kGroup>;

  /// How many of its levels hold an observed point.
  std::size_t depth(const Descent& descent, std::size_t i) const;
  /// A point belongs to the first descent that holds it deepest.
  bool owns(const Descent& descent, std::size_t i) const;

  const std::vector<Descent>& descents_;
  std::size_t population_;
  Walk walk_;
  Particles seeds_;
  std::vector<Chosen> seeds_of_;
};

/// The steps that each particle tries in each level.
inline constexpr std::size_t kMoves = 4;

}  // namespace pozzolan
