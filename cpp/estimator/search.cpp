#include "estimator/search.hpp"

#include <bit>
#include <numeric>
#include <utility>

namespace pozzolan {
namespace {

constexpr int kMostSteps = 24, kMostFailures = 5;
constexpr std::size_t kMostRegions = 128, kMostComponents = 1024, kLeadsALook = 3;
/// A sweep ends after this many directions for each proposal have shown nothing new.
constexpr std::size_t kPatience = 24, kDirectionsAtOnce = 128;
/// The rays' streams start beyond those of any round.
constexpr std::uint32_t kRayStream = std::uint32_t{1} << 31;
/// From this many dimensions on, the scouts lie too far out to cover an event that surrounds the origin.
constexpr std::size_t kShellDimensions = 16;
/// A point within this distance of a proposal's tangent plane lies on the edge of that proposal's region.
constexpr double kEdgeWidth = 0.5;
/// A fit needs this share of the draws to count, by Kish's effective sample size.
constexpr double kEffectiveShare = 1.0 / 16;

double effective_size(std::span<const double> weights) {
  double sum = 0, squares = 0;
  for (double weight : weights) sum += weight, squares += weight * weight;
  return sum * sum / squares;
}

/// The normal that fits the draws of `from` with these weights. If `spreads` is false, only the mean moves.
Component fitted(Evaluator& evaluator, const Component& from, std::span<const double> weights, bool spreads) {
  const int dimensions = evaluator.integrand().dimensions;
  std::vector<double> mean(dimensions);
  const auto each_draw = [&](auto visit) {
    for (std::size_t first = 0; first < weights.size(); first += Evaluator::kRoom) {
      const std::size_t count = std::min(Evaluator::kRoom, weights.size() - first);
      place_draws(evaluator, from, 0, first, count);
      for (std::size_t i = 0; i < count; ++i) {
        if (weights[first + i] > 0)
          visit(weights[first + i], [&](int k) { return evaluator.scores()[k][i]; });
      }
    }
  };
  double total = 0;
  each_draw([&](double weight, auto score) {
    total += weight;
    for (int k = 0; k < dimensions; ++k) mean[k] += weight * score(k);
  });
  for (double& score : mean) score /= total;
  Component next = Component::at(mean, from.along, from.across, from.share);
  if (!spreads) return next;

  double along = 0, all = 0;
  each_draw([&](double weight, auto score) {
    double distance = 0;
    for (int k = 0; k < dimensions; ++k) {
      distance += (score(k) - mean[k]) * next.axis[k].of[0];
      all += weight * (score(k) - mean[k]) * (score(k) - mean[k]);
    }
    along += weight * distance * distance;
  });
  const double across = dimensions > 1 ? std::sqrt(std::max(all - along, 0.0) / total / (dimensions - 1)) : 1;
  along = std::sqrt(along / total);
  // A proposal narrower than its region gives wild weights, so each spread errs on the wide side.
  next.along = std::min(3 * along, std::max(1.0, 1.2 * along));
  const double margin = 1 + 1 / std::sqrt(2.0 * dimensions);
  next.across = across > margin ? across : std::min(1.0, across * margin);
  return next;
}

struct Region {
  Component component;
  /// The mean payoff that the region gives.
  double mass;
};

/// Moves a normal proposal from `start` to where the payoff times the density is concentrated, and fits its
/// spread. The payoff must be above 0 at `start`.
std::optional<Region> find_region(Sample& sample, const double* fields, std::span<const double> start,
                                  const SetPayoffs& set_payoffs) {
  // The fitted mean's noise grows with the dimensions, so the draws must too.
  const std::size_t draws = std::clamp<std::size_t>(std::bit_ceil(48 * start.size()), 256, 8192);
  const double enough = kEffectiveShare * static_cast<double>(draws);
  Mixture alone{Component::at(start, 1, 1, 1)};
  Component& proposal = alone[0];
  std::vector<double> weights(draws);
  for (int step = 0; step < kMostSteps; ++step) {
    sample.draw(fields, alone, draws, 0);
    set_payoffs(sample);
    double mass = 0, largest = 0, hits = 0;
    for (std::size_t i = 0; i < draws; ++i) {
      weights[i] = sample.weights()[i] * sample.payoffs()[i];
      mass += weights[i], largest = std::max(largest, weights[i]), hits += weights[i] > 0;
    }
    if (hits < 4) {
      // The region is thin, so close in on the point that is known to lie in it.
      proposal.along /= 4, proposal.across /= 4;
      continue;
    }
    for (double& weight : weights) weight /= largest;
    // Far from the region's likeliest point, a few draws have all the weight. Tempering shares it out.
    bool is_tempered = false;
    while (effective_size(weights) < std::min(enough, hits / 2)) {
      for (double& weight : weights) weight = std::sqrt(weight);
      is_tempered = true;
    }
    const bool is_good = !is_tempered && hits >= enough;
    const Component next =
        fitted(sample.evaluator(), proposal, weights, !is_tempered || hits < enough || step >= 3);
    if (!(next.along > 0 && next.across > 0)) break;
    const bool is_settled = next.along < 2 * proposal.along && next.across < 2 * proposal.across;
    proposal = next;
    if ((is_good && is_settled) || step == kMostSteps - 1) return Region{proposal, mass};
  }
  return std::nullopt;
}

/// Whether a small region is all there is. A thin sheet looks like one too, from close by, but gives more
/// mass to a wider proposal. A proposal on a speck of it would make an estimate that is far too low look
/// sure.
bool is_whole(Sample& sample, const double* fields, const Region& region, const SetPayoffs& set_payoffs) {
  if (region.component.across > 0.25) return true;
  Mixture wider{region.component};
  wider[0].along *= 4, wider[0].across *= 4, wider[0].share = 1;
  sample.draw(fields, wider, 8192, 0);
  set_payoffs(sample);
  return std::inner_product(sample.weights().begin(), sample.weights().end(), sample.payoffs().begin(), 0.0) <
         2 * region.mass;
}

/// A lead lies far out in the dimensions that do not matter. On the line from the origin along the gradient
/// at the lead, this looks for a point that gives more, as a step of Hasofer and Lind's method does.
std::vector<double> drawn_in(Sample& sample, const double* fields, std::vector<double> point,
                             const SetPayoffs& set_payoffs) {
  const Component line = Component::at(sample.gradient_at(fields, point), 1, 1, 1);
  if (!(line.centre > 0 && line.centre < INFINITY)) return point;
  sample.scan(fields, line);
  set_payoffs(sample);
  const double distance = sample.likeliest_scanned();
  const double length = std::inner_product(point.begin(), point.end(), point.begin(), 0.0);
  // A point that the line reaches on its other side belongs to another region.
  double along = 0;
  for (std::size_t k = 0; k < point.size(); ++k) along += point[k] * line.axis[k].of[0];
  if (!(distance * distance < length) || along * distance < 0.8 * distance * distance) return point;
  for (std::size_t k = 0; k < point.size(); ++k) point[k] = distance * line.axis[k].of[0];
  return point;
}

std::vector<double> scores_of(Evaluator& evaluator, const Component* component, std::size_t unit,
                              std::size_t draw) {
  for (; draw >= component->share * unit; ++component) draw -= component->share * unit;
  const std::size_t place = draw % Evaluator::kRoom;
  place_draws(evaluator, *component, 0, draw - place, rounded_up(place + 1, kDrawMultiple));
  std::vector<double> scores(component->axis.size());
  for (std::size_t k = 0; k < scores.size(); ++k) scores[k] = evaluator.scores()[k][place];
  return scores;
}

/// Where rays from the origin enter an event, by bisection. Each block of rays has its own `stream`.
std::vector<std::vector<double>> entry_points(Sample& sample, const double* fields,
                                              const SetPayoffs& set_payoffs, double edge,
                                              std::uint32_t stream) {
  // A ray is a normal draw times a factor up to this, so that it passes most planes within 8 sd that face it.
  constexpr double kLongest = 4;
  Evaluator& evaluator = sample.evaluator();
  const int dimensions = evaluator.integrand().dimensions;
  const double* const* const rays = evaluator.normals(stream, 0, kDirectionsAtOnce);
  std::vector<double> inside(kDirectionsAtOnce, 2 * kLongest);
  for (double gap = kLongest; gap > 0.005; gap /= 2) {
    for (int k = 0; k < dimensions; ++k) {
      for (std::size_t i = 0; i < kDirectionsAtOnce; ++i)
        evaluator.scores()[k][i] = rays[k][i] * (inside[i] - gap);
    }
    sample.take(fields, kDirectionsAtOnce);
    set_payoffs(sample);
    for (std::size_t i = 0; i < kDirectionsAtOnce; ++i) {
      if (sample.payoffs()[i] > edge && inside[i] - gap <= kLongest) inside[i] -= gap;
    }
  }
  std::vector<std::vector<double>> points;
  for (std::size_t i = 0; i < kDirectionsAtOnce; ++i) {
    if (inside[i] > kLongest) continue;
    std::vector<double>& point = points.emplace_back(dimensions);
    for (int k = 0; k < dimensions; ++k) point[k] = rays[k][i] * inside[i];
  }
  return points;
}

bool is_on_edge(const Component& component, std::span<const double> point) {
  double distance = 0;
  for (std::size_t k = 0; k < point.size(); ++k) distance += point[k] * component.axis[k].of[0];
  return std::abs(component.centre) > 2 && std::abs(distance - component.centre) < kEdgeWidth;
}

}  // namespace

void Leads::look(Sample& sample, const SetPayoffs& set_payoffs, double mass) {
  if (failures_ >= kMostFailures) return;
  // A lead's weighted payoff is this many times the mean. One well-placed proposal gives up to 12 times.
  const double excess = 40.0 * static_cast<double>(mixture_.size()),
               mean = mass / static_cast<double>(sample.mixture_draws());
  // A scout's own weight falls with each dimension, even in a region that matters.
  const double least = 0.01 * std::exp(-2.5 * static_cast<double>(mixture_[0].axis.size() - 1)) * mean;
  for (std::size_t count = 0; count < kLeadsALook; ++count) {
    const std::size_t draw = sample.likeliest_exposed(excess * mean);
    if (draw == sample.mixture_draws() || sample.payoffs()[draw] * sample.weights()[draw] < least) return;
    leads_.push_back({set_payoffs, draw, mass});
    sample.clear_payoff(draw);
  }
}

void Leads::look_for_event(Sample& sample, const SetPayoffs& set_payoffs, double mass) {
  // A thin region may matter only where some other input is far out, which its own proposal then reaches.
  if (const std::optional<std::vector<double>> middle = sample.middle_of_split_payoffs())
    within_descents_.push_back(Component::at(*middle, 1, 1, 4));
  // With many regions in many dimensions, every scout is near some known one, so the scouts give no more
  // leads.
  const bool has_many_regions = mixture_[0].axis.size() >= 4 && (regions_ >= 3 || mixture_.size() >= 20);
  // One broad region, such as the outside of a sphere, has no end of likeliest points.
  const bool is_broad = std::any_of(mixture_.begin() + 1, mixture_.end(),
                                    [](const Component& each) { return each.across > 1; });
  const bool needs_sweep = !has_swept_ && has_many_regions && !is_broad;
  const bool needs_shell = !has_tried_shells_ && mixture_[0].axis.size() >= kShellDimensions;
  if (!needs_sweep && !needs_shell) return look(sample, set_payoffs, mass);
  double sum = 0, squares = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const double part = sample.weights()[i] * sample.payoffs()[i];
    sum += part, squares += part * sample.payoffs()[i];
  }
  // The edge is at half the payoff that is typical of the event's probability.
  if (sum > 0) (needs_sweep ? sweeps_ : shells_).push_back({set_payoffs, mass, 0.5 * squares / sum});
  if (!needs_sweep) look(sample, set_payoffs, mass);
}

bool Leads::follow(Sample& sample, const double* fields, std::size_t unit) {
  const std::size_t before = mixture_.size();
  for (const Sweep& event : std::exchange(shells_, {})) add_shell(event, sample, fields);
  // Every scout lies beyond such a shell, so it leads nowhere else.
  if (mixture_.size() > before) leads_.clear();
  for (const Lead& lead : std::exchange(leads_, {})) {
    if (!has_overflowed_ && failures_ < kMostFailures)
      follow(lead, sample, fields, unit, mixture_.size() > before);
  }
  for (Component& each : std::exchange(within_descents_, {})) {
    if (regions_ < kMostRegions && gain(mixture_, each) > 4) mixture_.push_back(std::move(each)), ++regions_;
  }
  for (const Sweep& event : std::exchange(sweeps_, {})) {
    has_swept_ = true;
    sweep(event, sample, fields);
  }
  return mixture_.size() > before;
}

void Leads::follow(const Lead& lead, Sample& sample, const double* fields, std::size_t unit, bool has_grown) {
  const std::vector<double> start = drawn_in(
      sample, fields, scores_of(sample.evaluator(), mixture_.data(), unit, lead.draw), lead.set_payoffs);
  // An earlier lead of this round may have led to the same region.
  if (!has_grown || gain(mixture_, Component::at(start, 1, 1, 4)) > 2)
    add_region(sample, fields, start, lead.set_payoffs, lead.mass);
}

void Leads::add_region(Sample& sample, const double* fields, std::span<const double> start,
                       const SetPayoffs& set_payoffs, double mass) {
  has_overflowed_ = regions_ >= kMostRegions;
  if (has_overflowed_) return;
  std::optional<Region> region = find_region(sample, fields, start, set_payoffs);
  if (region) region->component.share = 4;
  if (!region || region->mass <= 0.001 * mass || gain(mixture_, region->component) <= (has_swept_ ? 8 : 2) ||
      !is_whole(sample, fields, *region, set_payoffs)) {
    ++failures_;
    return;
  }
  failures_ = 0, ++regions_;
  Component& found = region->component;
  mixture_.push_back(found);
  has_found_thin_region_ |= std::min(found.along, found.across) < 0.1;
  // A wider companion bounds the weights where the region reaches beyond a narrow fit.
  if (std::min(found.along, found.across) < 0.8) {
    found.along = std::max(found.along, std::min(1.0, 4 * found.along));
    found.across = std::max(found.across, std::min(1.0, 4 * found.across));
    mixture_.push_back(found);
  }
}

/// If every ray enters the event at about one radius, a normal whose draws have that radius covers it all.
void Leads::add_shell(const Sweep& event, Sample& sample, const double* fields) {
  has_tried_shells_ = true;
  std::vector<double> radii;
  for (const std::vector<double>& point :
       entry_points(sample, fields, event.set_payoffs, event.edge, kRayStream))
    radii.push_back(std::sqrt(std::inner_product(point.begin(), point.end(), point.begin(), 0.0)));
  if (radii.size() < kDirectionsAtOnce) return;
  std::ranges::sort(radii);
  const double near = radii[radii.size() / 8], far = radii[radii.size() * 7 / 8];
  const double spread = near / std::sqrt(static_cast<double>(mixture_[0].axis.size()));
  if (far > 1.2 * near || spread < 1.05) return;
  Component shell = mixture_[0];
  shell.along = shell.across = spread, shell.share = 4;
  mixture_.push_back(std::move(shell));
}

/// A ray enters the event through one region, whatever the others' scale. So rays meet every region that
/// matters, as in directional simulation (Bjerager, 1988).
void Leads::sweep(const Sweep& event, Sample& sample, const double* fields) {
  failures_ = 0;
  std::uint32_t stream = kRayStream;
  for (std::size_t idle = 0; idle < kPatience * mixture_.size(); idle += kDirectionsAtOnce) {
    for (const std::vector<double>& point :
         entry_points(sample, fields, event.set_payoffs, event.edge, stream++)) {
      if (std::ranges::any_of(mixture_, [&](const Component& each) { return is_on_edge(each, point); }))
        continue;
      const std::size_t before = mixture_.size();
      if (const std::vector<double> likeliest = drawn_in(sample, fields, point, event.set_payoffs);
          likeliest == point) {
        add_region(sample, fields, point, event.set_payoffs, event.mass);
      } else if (Component found = Component::at(likeliest, 1, 1, 1);
                 gain(mixture_, found) > 2 && std::erfc(found.centre / std::sqrt(2.0)) > 2e-5 * event.mass) {
        mixture_.push_back(std::move(found));
      }
      has_overflowed_ |= mixture_.size() >= kMostComponents;
      if (has_overflowed_ || failures_ >= kMostFailures) return;
      if (mixture_.size() > before) idle = 0;
    }
  }
}

}  // namespace pozzolan
