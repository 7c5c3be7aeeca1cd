#include "estimator/splitting.hpp"

#include <cmath>
#include <utility>

namespace pozzolan {

std::size_t Descents::levels() const {
  std::size_t count = 0;
  for (const Descent& descent : each) count += descent.levels.size();
  return count;
}

Descents Descents::missed_with(std::size_t unit) const {
  Descents missed = *this;
  const double enough = static_cast<double>(population) / static_cast<double>(unit);
  for (Descent& descent : missed.each)
    std::erase_if(descent.levels, [enough](Level level) { return level.hits >= enough; });
  std::erase_if(missed.each, [](const Descent& descent) { return descent.levels.empty(); });
  return missed;
}

void Particles::set(std::size_t i, Evaluator& evaluator, std::size_t from, double weight) {
  for (std::size_t k = 0; k < dimensions_; ++k) scores(i)[k] = evaluator.scores()[k][from];
  weights_[i] = weight;
}

Walk::Walk(Evaluator& evaluator, const Mixture& mixture, std::span<const Valley> valleys, std::size_t unit,
           std::uint32_t stream)
    : evaluator_(evaluator),
      valleys_(valleys),
      probed_(evaluator.integrand().probe.outputs() + valleys.size(), kBlock + kGroup),
      weights_(2, kBlock),
      unmoved_(valleys.empty() ? 0 : evaluator.integrand().dimensions, kBlock),
      beside_(valleys.empty() ? 0 : evaluator.integrand().body.outputs(), kBlock),
      random_(evaluator.seed() ^ (stream + std::uint64_t{1}) * 0x9e3779b97f4a7c15) {
  for (const Component& component : mixture) proposals_.push_back(component.proposal(unit));
}

std::size_t Walk::load(const Particles& particles, std::size_t first) {
  const std::size_t count = std::min(kBlock, particles.size() - first);
  for (int k = 0; k < evaluator_.integrand().dimensions; ++k) {
    for (std::size_t i = 0; i < count; ++i) evaluator_.scores()[k][i] = particles.scores(first + i)[k];
  }
  observe(0, count);
  return count;
}

void Walk::observe(std::size_t first, std::size_t count) {
  evaluator_.run(evaluator_.integrand().probe, count, probed_.data(), first);
  for (std::size_t j = 0; j < valleys_.size(); ++j)
    observe(valleys_[j], first, count, probed_[1 + evaluator_.integrand().switches.size() + j]);
}

void Walk::observe(const Valley& valley, std::size_t first, std::size_t count, double* values) {
  constexpr double kReach = 0.05;
  const int dimensions = evaluator_.integrand().dimensions;
  const double* const centres = probed_[0];
  double* const* const scores = evaluator_.scores();
  for (int k = 0; k < dimensions; ++k) std::copy_n(scores[k] + first, count, unmoved_[k]);
  const auto move_by = [&](double length) {
    for (int k = 0; k < dimensions; ++k) {
      for (std::size_t i = 0; i < count; ++i)
        scores[k][first + i] = unmoved_[k][i] + length * valley.across[k];
    }
    evaluator_.run(evaluator_.integrand().body, count, beside_.data(), first);
  };
  move_by(-kReach);
  std::copy_n(beside_[0], count, values);
  move_by(kReach);
  for (int k = 0; k < dimensions; ++k) std::copy_n(unmoved_[k], count, scores[k] + first);
  for (std::size_t i = 0; i < count; ++i) {
    const double bend = ((values[i] - centres[i]) + (beside_[0][i] - centres[i])) / (kReach * kReach);
    values[i] = (centres[i] - valley.threshold) / bend;
  }
}

const double* Walk::weigh(std::size_t count) {
  POZZOLAN_ACTIVE(weigh)(proposals_.data(), proposals_.size(), evaluator_.integrand().dimensions,
                         evaluator_.scores(), count, weights_[0], weights_[1]);
  return weights_[0];
}

void Walk::resample(const Particles& parents, std::span<const std::size_t> chosen, Particles& children,
                    std::size_t first, std::size_t stride) {
  if (chosen.empty()) return;
  // Systematic resampling gives each parent the same number of copies, to within one.
  const std::size_t count = children.size() / stride, offset = random_() % chosen.size();
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t parent = chosen[(n * chosen.size() + offset) / count], child = first + n * stride;
    std::copy_n(parents.scores(parent), evaluator_.integrand().dimensions, children.scores(child));
    children.weight(child) = parents.weight(parent);
  }
}

double Walk::move(Particles& particles, int number, Level level) {
  const double kept = std::sqrt(1 - level.step * level.step);
  std::size_t taken = 0;
  for (std::size_t first = 0; first < particles.size(); first += kBlock) {
    for (int k = 0; k < evaluator_.integrand().dimensions; ++k) {
      double* const scores = evaluator_.scores()[k];
      std::generate_n(scores, kBlock, [this] { return uniform(); });
      POZZOLAN_ACTIVE(to_scores)(scores, kBlock);
      for (std::size_t i = 0; i < kBlock; ++i)
        scores[i] = kept * particles.scores(first + i)[k] + level.step * scores[i];
    }
    observe(0, kBlock);
    // The step keeps the normal distribution, and a weight is that over the mixture's.
    const double* const weights = weigh(kBlock);
    for (std::size_t i = 0; i < kBlock; ++i) {
      if (!(std::abs(value(number, i)) <= level.bound &&
            uniform() * weights[i] < particles.weight(first + i)))
        continue;
      particles.set(first + i, evaluator_, i, weights[i]);
      ++taken;
    }
  }
  return static_cast<double>(taken) / static_cast<double>(particles.size());
}

Splitter::Splitter(Evaluator& evaluator, const Mixture& mixture, const Descents& descents, std::size_t unit,
                   std::uint32_t stream)
    : descents_(descents.each),
      population_(descents.population),
      walk_(evaluator, mixture, descents.valleys, unit, stream),
      seeds_(evaluator.integrand().dimensions),
      seeds_of_(descents_.size()) {}

std::size_t Splitter::depth(const Descent& descent, std::size_t i) const {
  const double size = std::abs(walk_.value(descent.number, i));
  return std::ranges::count_if(descent.levels, [size](Level level) { return size <= level.bound; });
}

bool Splitter::owns(const Descent& descent, std::size_t i) const {
  return &*std::ranges::max_element(descents_, {}, [&](const Descent& each) { return depth(each, i); }) ==
         &descent;
}

void Splitter::divert(std::size_t count, double* weights) {
  for (std::size_t first = 0; first < count; first += Walk::kBlock) {
    const std::size_t part = std::min(Walk::kBlock, count - first);
    walk_.observe(first, part);
    for (std::size_t i = 0; i < part; ++i) {
      const std::size_t seed = seeds_.size();
      for (std::size_t j = 0; j < descents_.size(); ++j) {
        if (depth(descents_[j], i) == 0) continue;
        seeds_of_[j][i % kGroup].push_back(seed);
        seeds_.resize(seed + 1);
      }
      if (seeds_.size() > seed)
        seeds_.set(seed, walk_.evaluator(), first + i, std::exchange(weights[first + i], 0));
    }
  }
}

void Splitter::descend(const std::function<void(std::span<const double>)>& add) {
  const int dimensions = walk_.evaluator().integrand().dimensions;
  Particles parents(dimensions), children(dimensions);
  parents.resize(population_), children.resize(population_);
  for (std::size_t j = 0; j < descents_.size(); ++j) {
    const Descent& descent = descents_[j];
    Chosen& chosen = seeds_of_[j];
    // How many of the mixture's draws a particle stands for, in each replicate.
    Lanes worth;
    std::ranges::fill(worth.of, 1);
    for (std::size_t level = 0; level < descent.levels.size(); ++level) {
      std::swap(parents, children);
      for (std::size_t r = 0; r < kGroup; ++r) {
        walk_.resample(level == 0 ? seeds_ : parents, chosen[r], children, r, kGroup);
        worth.of[r] *= static_cast<double>(chosen[r].size() * kGroup) / static_cast<double>(population_);
        chosen[r].clear();
      }
      for (std::size_t move = 0; move < kMoves; ++move)
        walk_.move(children, descent.number, descent.levels[level]);
      for (std::size_t first = 0; first < population_; first += Walk::kBlock) {
        double weights[Walk::kBlock] = {};
        for (std::size_t i = 0, count = walk_.load(children, first); i < count; ++i) {
          if (depth(descent, i) > level + 1) {
            chosen[i % kGroup].push_back(first + i);
          } else if (owns(descent, i)) {
            weights[i] = worth.of[i % kGroup] * children.weight(first + i);
          }
        }
        add(weights);
      }
    }
  }
}

}  // namespace pozzolan
