#include "fitting/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "fitting/sums.hpp"

namespace pozzolan::fitting {
namespace {

/// Returns values that nearly always have the median of `cells` between them (Floyd and Rivest, 1975).
std::pair<double, double> bracket(std::span<const double> cells, const Extent& extent) {
  std::vector<double> sample;
  // An odd stride meets each of a mix's two, four or eight ages.
  const auto stride = static_cast<std::size_t>(2 * std::cbrt(cells.size())) | 1;
  for (std::size_t row = 0; row < cells.size(); row += stride)
    if (!std::isnan(cells[row])) sample.push_back(cells[row]);
  const auto margin = static_cast<std::size_t>(1.5 * std::sqrt(sample.size())) + 1, half = sample.size() / 2;
  if (margin >= half) return {extent.low, extent.high};
  const auto at_rank = [&](std::size_t rank) {
    std::ranges::nth_element(sample, sample.begin() + static_cast<std::ptrdiff_t>(rank));
    return sample[rank];
  };
  return {at_rank(half - margin), at_rank(half + margin)};
}

/// Returns the median of the `count` numbers in `cells`, unless it lies outside the bracket.
std::optional<double> median_within(std::span<const double> cells, std::size_t count, double low,
                                    double high) {
  // Values at the bracket's ends are only counted, since a column such as the age has few different ones.
  const std::unique_ptr<double[]> inside(new double[cells.size() + 1]);
  std::size_t under = 0, up_to_low = 0, kept = 0, up_to_high = 0;
  for (const double value : cells) {
    under += value < low;
    up_to_low += value <= low;
    up_to_high += value <= high;
    inside[kept] = value;
    kept += (low < value) & (value < high);
  }
  if ((count - 1) / 2 < under || count / 2 >= up_to_high) return {};
  const auto at_rank = [&](std::size_t rank) {
    if (rank < up_to_low) return low;
    if (rank >= up_to_low + kept) return high;
    std::nth_element(&inside[0], &inside[rank - up_to_low], &inside[kept]);
    return inside[rank - up_to_low];
  };
  return std::midpoint(at_rank((count - 1) / 2), at_rank(count / 2));
}

}  // namespace

Statistics statistics_of(std::span<const double> cells) {
  const Extent extent = POZZOLAN_ACTIVE(extent_of)(cells.data(), cells.size());
  const auto count = static_cast<std::size_t>(extent.count);
  if (count == 0) return {};
  const auto [low, high] = bracket(cells, extent);
  std::optional<double> median = median_within(cells, count, low, high);
  if (!median) median = median_within(cells, count, extent.low, extent.high);

  const double centre = std::clamp(extent.total / extent.count, extent.low, extent.high);
  const double unit = extent.low < extent.high ? extent.high - extent.low : 1;
  const auto [first, second, third, fourth] =
      POZZOLAN_ACTIVE(power_sums)(cells.data(), cells.size(), centre, unit);
  // The rounding of `centre` matters in a column that varies only in its last digits.
  const double shift = first / extent.count;
  return {.count = count,
          .low = extent.low,
          .high = extent.high,
          .mean = centre,
          .median = *median,
          .second = second - shift * first,
          .third = third - shift * (3 * second - 2 * shift * first),
          .fourth = fourth - shift * (4 * third - shift * (6 * second - 3 * shift * first))};
}

}  // namespace pozzolan::fitting
