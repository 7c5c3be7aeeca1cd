// What GEP and MEP share: the rows, the constants, selection, refinement, and when to stop.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "training/evolution.hpp"
#include "training/random.hpp"

namespace pozzolan::training {

/// Of the symbols drawn at random, the share that are functions, and of the rest the share that are
/// constants.
inline constexpr double kFunctionShare = 0.5, kConstantShare = 0.15;

/// A worker's buffers, on cache lines of their own.
struct alignas(64) Desk {
  explicit Desk(const Sample& sample) : evaluator(sample) {}

  Program program;
  Evaluator evaluator;
};

class Search {
 public:
  Search(const Table& table, const EvolutionSettings& chosen, std::size_t most_terms, std::size_t tasks,
         Run& run)
      : settings(chosen),
        sample(table, chosen.refine ? kSearchRows : table.rows()),
        desks(run.per_worker<Desk>(tasks, sample)),
        table_(table),
        run_(run) {
    if (chosen.refine)
      scorers_ = run.per_worker<Scorer>(tasks, sample, chosen.limits, most_terms + kRememberedTerms);
  }

  const EvolutionSettings& settings;
  const Sample sample;
  std::vector<Desk> desks;

  /// A constant about as large as 1 or as a value in the table, so that the inputs' units do not matter.
  double fitting_constant(Random& random) const {
    const double* const column = sample.input(random.below(sample.inputs));
    const double cell = column[random.below(sample.rows)];
    const double scale = random.chance(0.7) && cell != 0 ? cell : 1;
    const double size = scale * std::exp2(random.uniform(-2, 2));
    return random.chance(0.5) ? size : -size;
  }

  /// The winner of a tournament, held with replacement.
  template <class Chromosome>
  const Chromosome& select(const std::vector<Chromosome>& population, Random& random) const {
    const Chromosome* winner = &population[random.below(population.size())];
    for (std::size_t round = 1; round < settings.tournament; ++round) {
      const Chromosome& rival = population[random.below(population.size())];
      if (rival < *winner) winner = &rival;
    }
    return *winner;
  }

  /// Weighs a child's program. Tuning costs tens of weighings, so only a few of the best get it.
  void refine(Program& program, Random& random, std::size_t worker) {
    scorers_[worker].weigh(program);
    if (program.cost < best_cost_ * 1.02 && random.chance(0.04))
      for (int step = 0; step < 2 && scorers_[worker].tune(program);) ++step;
  }

  /// Takes note of a finished generation, and says whether to breed another.
  bool proceed(std::size_t generation, double best_cost) {
    best_cost_ = best_cost;
    if (best_cost < milestone_ * 0.999) milestone_ = best_cost, last_progress_ = generation;
    const bool stalled = settings.refine && 3 * (generation - last_progress_) > settings.generations;
    return run_.proceed(restart_ * settings.generations + generation,
                        settings.restarts * settings.generations) &&
           generation < settings.generations && !stalled;
  }

  /// Runs `evolve(seed)` afresh for each restart, while time lasts.
  Program best_of_restarts(auto evolve) {
    Program best;
    for (restart_ = 0; restart_ < settings.restarts && (restart_ == 0 || !run_.out_of_time()); ++restart_) {
      best_cost_ = milestone_ = kWorstCost, last_progress_ = 0;
      Program winner = evolve(mixed(settings.seed, restart_));
      if (restart_ == 0 || winner.cost < best.cost) best = std::move(winner);
    }
    return finish(std::move(best));
  }

 private:
  /// Fits the winner's numbers to all rows.
  Program finish(Program best) const {
    if (!settings.refine) return best;
    const Sample all(table_, table_.rows());
    Scorer scorer(all, settings.limits, best.terms.size());
    scorer.weigh(best);
    for (std::size_t step = 0; step < 100 * sample.rows / all.rows + 2 && scorer.tune(best);) ++step;
    scorer.shorten(best);
    return best;
  }

  /// More rows than this tell little more about a short formula's shape, and slow the search.
  static constexpr std::size_t kSearchRows = 2048;
  static constexpr std::size_t kRememberedTerms = 128;

  const Table& table_;
  Run& run_;
  std::vector<Scorer> scorers_;
  double best_cost_ = kWorstCost, milestone_ = kWorstCost;
  std::size_t restart_ = 0, last_progress_ = 0;
};

}  // namespace pozzolan::training
