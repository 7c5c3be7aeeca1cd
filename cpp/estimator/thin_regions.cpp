#include "estimator/thin_regions.hpp"

#include <bitset>

namespace pozzolan {
namespace {

/// The particles of a level, and the most that are drawn from the mixture at the start.
constexpr std::size_t kPopulation = 256, kMostParticles = 4096;
/// This many particles in a region show that a sample will not miss it.
constexpr std::size_t kEnough = 8;
/// A level holds one in this many particles. The first is smaller, to leave most of the mixture's draws
/// alone.
constexpr std::size_t kFirstParts = 8, kParts = 4;
/// A switch has reached its least size if four times fewer particles are not this much nearer to 0.
constexpr double kLeastFall = 1.2;
constexpr std::size_t kMostSwitches = 1024, kMostDescents = 256, kMostLevels = 24;
/// A level in which steps this long are taken is not thin; and one with the second is plainly wide.
constexpr double kThinStep = 0.1, kWideStep = 0.25;
/// Within a level as thin as this, the other inputs have their tails too, which only more particles show.
constexpr double kSliverStep = 0.03;
constexpr std::size_t kSliverPopulation = 2048;

/// One switch at every particle.
struct Census {
  int number;
  std::vector<double> values{};
  std::bitset<kMostParticles> is_negative{};

  /// Whether too few particles lie between this switch and `other`, or on one side of this if that is null.
  bool cuts_like(const Census* other) const {
    const std::size_t apart = (other ? is_negative ^ other->is_negative : is_negative).count();
    return std::min(apart, values.size() - apart) < kEnough;
  }

  /// Whether one is a multiple of the other, so that nothing lies between them.
  bool is_twin_of(const Census& other) const {
    const double first = values[0] * other.values[1], second = values[1] * other.values[0];
    return std::abs(first - second) <= 1e-13 * std::abs(first);
  }

  /// The size that one particle in `parts` is within, unless the switch comes hardly any nearer to 0.
  std::optional<double> next_bound(std::size_t parts) const {
    std::vector<double> sizes(values.size());
    std::ranges::transform(values, sizes.begin(),
                           [](double x) { return std::isnan(x) ? INFINITY : std::abs(x); });
    const auto bound = sizes.begin() + sizes.size() / parts, fewer = sizes.begin() + sizes.size() / parts / 4;
    std::nth_element(sizes.begin(), bound, sizes.end());
    std::nth_element(sizes.begin(), fewer, bound);
    return *bound > kLeastFall * *fewer ? std::optional(*bound) : std::nullopt;
  }
};

class Pilot {
 public:
  Pilot(const Row& row, Evaluator& evaluator, const Mixture& mixture, std::span<const int> numbers,
        std::span<const Valley> valleys)
      : row_(row),
        unit_(std::clamp<std::size_t>(1024 / shares(mixture), 1, kDrawMultiple)),
        walk_(evaluator, mixture, valleys, unit_, ~std::uint32_t{0}),
        start_(row.integrand.dimensions),
        budget_(std::max<std::uint64_t>(row.goal.most_draws / 8, 1 << 16)) {
    evaluator.set_row(row.fields, Walk::kBlock);
    draw(mixture);
    for (const int number : numbers) at_start_.push_back({number});
    count(start_, at_start_);
  }

  Descents descents() {
    Descents found;
    for (const Census& own : at_start_) {
      Descent descent{own.number, levels_of(own)};
      if (descent.levels.empty()) continue;
      found.is_complete = found.each.size() < kMostDescents;
      if (!found.is_complete) break;
      if (descent.levels.back().step < kSliverStep) found.population = kSliverPopulation;
      found.each.push_back(std::move(descent));
    }
    found.is_complete &= budget_ > 0;
    return found;
  }

 private:
  void draw(const Mixture& mixture) {
    start_.resize(std::min(shares(mixture) * unit_, kMostParticles));
    std::size_t done = 0;
    for (const Component& component : mixture) {
      const std::size_t end = std::min(done + component.share * unit_, start_.size());
      for (std::size_t first = 0; done < end; first += Evaluator::kRoom) {
        const std::size_t part = std::min(Evaluator::kRoom, end - done);
        place_draws(walk_.evaluator(), component, 0, first, rounded_up(part, kDrawMultiple));
        for (std::size_t i = 0; i < part; ++i) start_.set(done++, walk_.evaluator(), i, NAN);
      }
    }
  }

  /// Few rows need the weights, so they are found only for those.
  void weigh_start() {
    for (std::size_t first = 0; first < start_.size() && std::isnan(start_.weight(first));
         first += Walk::kBlock) {
      const std::size_t part = walk_.load(start_, first);
      const double* const weights = walk_.weigh(Walk::kBlock);
      for (std::size_t i = 0; i < part; ++i) start_.weight(first + i) = weights[i];
    }
  }

  void count(const Particles& particles, std::span<Census> censuses) {
    for (Census& each : censuses) each.values.resize(particles.size()), each.is_negative.reset();
    for (std::size_t first = 0; first < particles.size(); first += Walk::kBlock) {
      const std::size_t part = walk_.load(particles, first);
      for (Census& each : censuses) {
        for (std::size_t i = 0; i < part; ++i)
          each.is_negative[first + i] = (each.values[first + i] = walk_.value(each.number, i)) < 0;
      }
    }
  }

  /// A valley is followed for as long as it narrows, as a peak is.
  Switch kind_of(const Census& census) const {
    const std::vector<Switch>& kinds = row_.integrand.switches;
    return census.number < std::ssize(kinds) ? kinds[census.number] : Switch::peak;
  }

  /// Returns no level if the mixture's own draws will do.
  std::vector<Level> levels_of(const Census& own) {
    // A crossing hides something only if its far side is thin, or if another switch lies close beside it.
    bool is_unseen = kind_of(own) != Switch::crossing || own.cuts_like(nullptr);
    std::vector<Census> censuses;
    for (const Census& other : std::span(at_start_.data(), is_unseen ? at_start_.data() : &own)) {
      if (kind_of(other) != Switch::peak && own.cuts_like(&other) && !own.is_twin_of(other))
        censuses.push_back(other);
    }
    if ((!is_unseen && censuses.empty()) || !own.next_bound(kFirstParts)) return {};
    censuses.insert(censuses.begin(), own);
    weigh_start();

    std::vector<Level> levels;
    Particles parents = start_, children(row_.integrand.dimensions);
    for (double worth = 1; levels.size() < kMostLevels && budget_ > 0;) {
      const std::optional<double> bound = censuses[0].next_bound(levels.empty() ? kFirstParts : kParts);
      if (!bound || (!levels.empty() && *bound >= levels.back().bound)) break;
      std::vector<std::size_t> chosen;
      double mass = 0;
      for (std::size_t i = 0; i < parents.size(); ++i) {
        if (!(std::abs(censuses[0].values[i]) <= *bound)) continue;
        chosen.push_back(i);
        mass += worth * parents.weight(i);
      }
      const double hits = worth * static_cast<double>(chosen.size()) / static_cast<double>(unit_);
      worth *= static_cast<double>(chosen.size()) / kPopulation;
      children.resize(kPopulation);
      walk_.resample(parents, chosen, children, 0, 1);
      levels.push_back(
          spread_out(children, own.number, {*bound, levels.empty() ? 0.5 : levels.back().step * 0.6, hits}));
      std::swap(parents, children);
      // A level that is rare only because it lies far out is the scouts' business.
      if (mass < row_.goal.least_probability() / 100)
        return levels.back().step > kThinStep ? std::vector<Level>() : levels;

      count(parents, censuses);
      is_unseen &= kind_of(own) != Switch::crossing || censuses[0].cuts_like(nullptr);
      const auto is_parted = [&first = censuses[0]](const Census& other) { return !first.cuts_like(&other); };
      censuses.erase(std::remove_if(censuses.begin() + 1, censuses.end(), is_parted), censuses.end());
      if (!is_unseen && censuses.size() == 1) break;
    }
    if (!levels.empty() && levels.back().step > kWideStep) levels.clear();
    return levels;
  }

  /// Moves the particles, and tunes the step until about two in five are taken.
  Level spread_out(Particles& particles, int number, Level level) {
    for (std::size_t move = 0; move < kMoves; ++move) {
      const double taken = walk_.move(particles, number, level);
      budget_ -= std::min<std::uint64_t>(budget_, kPopulation);
      // Most switches prove harmless. Long steps spread the particles soon, and a formula may be costly.
      const bool is_spread = level.step > kWideStep && taken > 0.3;
      level.step = std::min(level.step * std::clamp(taken / 0.4, 0.2, 2.0), 1.0);
      if (is_spread && level.step > kWideStep) break;
    }
    return level;
  }

  const Row& row_;
  std::size_t unit_;
  Walk walk_;
  Particles start_;
  std::vector<Census> at_start_;
  /// The draws that are left for the search.
  std::uint64_t budget_;
};

}  // namespace

Descents find_descents(const Row& row, Evaluator& evaluator, const Mixture& mixture,
                       std::vector<Valley> valleys) {
  // A cap this low asks only for a rough figure.
  if (row.goal.most_draws < kMostParticles) return {};
  std::vector<int> numbers = row.probes.sharp_switches(row.lane);
  for (int j = 0; j < std::ssize(valleys); ++j) numbers.push_back(std::ssize(row.integrand.switches) + j);
  if (numbers.empty()) return {};
  const bool is_complete = numbers.size() <= kMostSwitches;
  numbers.resize(std::min(numbers.size(), kMostSwitches));
  Descents found = Pilot(row, evaluator, mixture, numbers, valleys).descents();
  found.valleys = std::move(valleys);
  found.is_complete &= is_complete;
  return found;
}

}  // namespace pozzolan
