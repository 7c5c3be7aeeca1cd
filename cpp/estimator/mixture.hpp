// A mixture of normal proposals, from which a hard row is sampled.
#pragma once

#include <span>
#include <vector>

#include "estimator/loops.hpp"

namespace pozzolan {

/// A Proposal that owns its axis.
struct Component {
  std::vector<Lanes> axis;
  double centre, along, across;
  /// Its draws, in units that all components have in common. It is a power of two, as Sobol points need.
  std::size_t share;

  /// Its mean is `centre` times the unit vector `direction`.
  Component(std::span<const double> direction, double centre, double along, double across, std::size_t share);
  /// Its mean is `point`.
  static Component at(std::span<const double> point, double along, double across, std::size_t share);

  Proposal proposal(std::size_t unit) const;
  std::vector<double> mean() const;
};

/// The first component is the widest. Its draws are scouts, which show what the others fail to cover.
using Mixture = std::vector<Component>;
/// Scouts cross any plane 4.75 sd away, which has a probability of 10^-6, once in 35 draws.
inline constexpr double kScoutSpread = 2.5;

std::size_t shares(const Mixture& mixture);
/// How many times as dense `component` is at its own mean as the mixture is, without its scouts.
double gain(const Mixture& mixture, const Component& component);

}  // namespace pozzolan
