#include "fitting/farthest.hpp"

#include <limits>

#include "fitting/loops.hpp"

namespace pozzolan::fitting {
namespace {

/// For one direction, whose search mostly ends early.
constexpr double kNanosecondsPerCoordinate = 0.02;

/// Fills each column up with its last value. The loops choose the first of equal rows, so never such a copy.
Vector packed(const Columns& columns) {
  Vector values;
  for (const auto& column : columns) {
    values.insert(values.end(), column.begin(), column.end());
    values.resize(padded(values.size()), column.back());
  }
  return values;
}

}  // namespace

Cover cover(const Columns& points, std::size_t first, std::size_t most) {
  const std::size_t rows = points[0].size(), length = padded(rows);
  Vector values = packed(points), owners(length);
  Cover found{{}, {}, Vector(length, std::numeric_limits<double>::infinity()), {}};
  const Block block{values.data(), points.size(), length};
  const Loops& loops = POZZOLAN_ACTIVE(fitting_loops)();
  for (std::size_t row = first; found.centres.size() < most && found.nearest[row] > 0;) {
    const auto number = static_cast<double>(found.centres.size());
    const Covering covering = loops.cover(block, row, number, found.nearest.data(), owners.data());
    found.centres.push_back(row);
    found.gaps.push_back(covering.gap);
    row = covering.farthest;
  }
  found.nearest.resize(rows);
  found.owners.assign(owners.data(), owners.data() + rows);
  return found;
}

std::vector<std::size_t> farthest_along(const Columns& points, std::span<const double> radii,
                                        std::span<const double> directions, const ThreadOptions& options) {
  Vector values = packed(points);
  const Vector all_radii = packed({radii});
  const Block block{values.data(), points.size(), all_radii.size()};
  const Loops& loops = POZZOLAN_ACTIVE(fitting_loops)();
  std::vector<std::size_t> rows(directions.size() / points.size());
  const double nanoseconds = kNanosecondsPerCoordinate * static_cast<double>(rows.size() * values.size());
  RowSplit(rows.size(), 1, nanoseconds, options).run([&](std::size_t begin, std::size_t end, const Worker&) {
    for (std::size_t i = begin; i < end; ++i)
      rows[i] = loops.farthest(block, all_radii.data(), &directions[i * points.size()]);
  });
  return rows;
}

}  // namespace pozzolan::fitting
