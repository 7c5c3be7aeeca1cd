// The loops of line sampling, in which each lane is a line of its own replicate.
#include "estimator/group.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

constexpr std::size_t kNodes = Lines::kNodes;
/// A root further out than this has no probability worth the name, and no polynomial to be trusted.
constexpr double kFarthestRoot = 9;
/// A polynomial seldom misses by more than this many times its mean miss.
constexpr double kMissFactor = 3;

}  // namespace

bool fit_lines(const Lines& lines, const HermiteRule& rule, double* profile, double& roughness) {
  Wide last_terms = 0.0, weights = 0.0, misses = 0.0;
  Wide::Test is_wrong = Wide(0.0) > 0.0;
  for (std::size_t j = 0; j < kNodes; ++j) {
    Wide sum = 0.0;
    for (std::size_t i = 0; i < lines.count; i += Wide::size) {
      const Wide value = Wide::load(lines.values + j * lines.count + i);
      if (j > 0) is_wrong = is_wrong | ~(value > Wide::load(lines.values + (j - 1) * lines.count + i));
      sum = fma(value, Wide::load(lines.weights + i), sum);
    }
    profile[j] = sum_of(fold(sum));
  }
  for (std::size_t i = 0; i < lines.count; i += Wide::size) {
    // Differences from a middle node keep a large mean from drowning the higher terms.
    const Wide middle = Wide::load(lines.values + kNodes / 2 * lines.count + i);
    const Wide weight = Wide::load(lines.weights + i), spot = Wide::load(lines.spots + i);
    Wide at_spot = 0.0;
    for (std::size_t power = kNodes; power-- > 0;) {
      Wide term = 0.0;
      for (std::size_t j = 0; j < kNodes; ++j)
        term = fma(Wide::load(lines.values + j * lines.count + i) - middle, rule.to_powers[power][j], term);
      (power == 0 ? term + middle : term).store(lines.terms + power * lines.count + i);
      if (power >= kNodes - 2) last_terms = fma(abs(term) * rule.sizes[power], weight, last_terms);
      at_spot = fma(at_spot, spot, term);
    }
    misses = fma(abs(Wide::load(lines.spot_values + i) - middle - at_spot), weight, misses);
    weights = weights + weight;
  }
  // A kink, as in a triangular density, can leave the last terms small while the polynomial misses widely.
  roughness = std::max(kMissFactor * sum_of(fold(misses)), sum_of(fold(last_terms))) / sum_of(fold(weights));
  return !any(is_wrong) && std::isfinite(roughness);
}

void cross_lines(const Lines& lines, const HermiteRule& rule, Event event, Tail& found) {
  const auto [threshold, side] = event;
  Wide mass = 0.0, density = 0.0, slack = 0.0;
  for (std::size_t i = 0; i < lines.count; i += Wide::size) {
    const auto value = [&](std::size_t j) { return Wide::load(lines.values + j * lines.count + i); };
    const auto term = [&](std::size_t power) { return Wide::load(lines.terms + power * lines.count + i); };
    // Start from the chord between the nodes on either side, and take two steps of Newton's method.
    Wide low = value(0), high = value(1), start = rule.nodes[0], end = rule.nodes[1];
    for (std::size_t j = 1; j + 1 < kNodes; ++j) {
      const Wide::Test is_past = value(j) < threshold;
      low = where(is_past, value(j), low), high = where(is_past, value(j + 1), high);
      start = where(is_past, rule.nodes[j], start), end = where(is_past, rule.nodes[j + 1], end);
    }
    Wide root =
        clamp(fma((threshold - low) / (high - low), end - start, start), -kFarthestRoot, kFarthestRoot);
    Wide per_slope, change;
    for (int step = 0; step < 2; ++step) {
      Wide sum = term(kNodes - 1), slope = 0.0;
      for (std::size_t power = kNodes - 1; power-- > 0;) {
        slope = fma(slope, root, sum);
        sum = fma(sum, root, power == 0 ? term(0) - threshold : term(power));
      }
      const Wide::Test rises = (slope > 0.0) & (abs(root) < kFarthestRoot);
      per_slope = (1.0 / slope) & rises;
      change = clamp(sum * per_slope, -1.0, 1.0) & rises;
      root = clamp(root - change, -kFarthestRoot, kFarthestRoot);
      // A polynomial that falls between rising nodes tells nothing of where the root is.
      change = where(rises, change * change, 1.0);
    }
    const auto given = chance<false>({}, root * side);
    const Wide weight = Wide::load(lines.weights + i);
    mass = fma(given.below & (root * side > -kFarthestRoot), weight, mass);
    density = fma(given.density * per_slope, weight, density);
    slack = fma(given.density * change, weight, slack);
  }
  fold(mass).store(found.mass.of);
  found.slack = sum_of(fold(slack));
  found.density = sum_of(fold(density));
}

}  // namespace pozzolan::POZZOLAN_ISA
