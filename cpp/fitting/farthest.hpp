// Picking the tests that lie farthest out. Points are rows, and there is at least one.
#pragma once

#include "engine/pool.hpp"
#include "fitting/matrix.hpp"

namespace pozzolan::fitting {

struct Cover {
  /// The rows that are centres.
  std::vector<std::size_t> centres;
  /// Each centre's squared distance from the nearest point that differs from it.
  Vector gaps;
  /// Each point's squared distance from its nearest centre, and that centre's place in `centres`.
  Vector nearest;
  std::vector<std::size_t> owners;
};

/// Starts at row `first`, and takes the point farthest from all centres as the next (Gonzalez, 1985), until
/// there are `most` centres or every point is at one.
Cover cover(const Columns& points, std::size_t first, std::size_t most);

/// Returns the row that reaches farthest along each unit direction. `directions` has one after another.
/// The points come in order of their falling `radii`.
std::vector<std::size_t> farthest_along(const Columns& points, std::span<const double> radii,
                                        std::span<const double> directions, const ThreadOptions& options);

}  // namespace pozzolan::fitting
