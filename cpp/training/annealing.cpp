#include "training/annealing.hpp"

#include <algorithm>
#include <cmath>

#include "training/front.hpp"
#include "training/moves.hpp"
#include "training/power_products.hpp"
#include "training/readability.hpp"
#include "training/simplify.hpp"

namespace pozzolan::training {
namespace {

constexpr std::size_t kChains = 8, kMovesPerRoundAndRestart = 12;
/// The shares of the moves that grow and that prune. The rest alter.
constexpr double kGrowShare = 0.4, kPruneShare = 0.35;
/// The share by which a typical move may raise the cost, at the start and at the end.
constexpr double kFirstTemperature = 0.04, kLastTemperature = 0.005;
/// The energy of a size that is e times the chain's own, or 1/e times.
constexpr double kSizeEnergy = 0.3;
/// The chance that a chain starts a round from the front, and not from where it was.
constexpr double kRestartChance = 0.05;
constexpr int kFitSteps = 6;
/// The share by which the error is raised for a constant that one test decides. Such constants predict badly.
constexpr double kChargeForLeverage = 0.05;
/// The factor on the error of an equation that is positive only by max(equation, floor).
constexpr double kChargeForFloor = 1.1;
/// An equation is shown only if its squared error is this share below that of the one before it.
constexpr double kLeastGain = 0.005;

/// One worker's buffers. The moves read the columns of `current` while `trial` fits what they propose.
struct alignas(64) Walker {
  Walker(const Problem& problem, const Parts& parts)
      : current(problem.sample), trial(problem.sample), moves(problem.sample, problem.functions, parts) {}

  Fitter current, trial;
  Moves moves;
};

/// A Metropolis walk among equations of about one size. Its copy of the front makes it independent of
/// threads.
class Chain {
 public:
  Chain(const Problem& problem, const Front& known)
      : front(known), expandable(problem), equation(problem.mean), problem_(problem) {}

  Front front;
  Front expandable;  ///< of those equations of its own walk that expand to power products
  Equation equation;
  double target_size = 1;

  /// Builds an acceptable equation from the terms of an evolved one, by trying to add each in turn.
  void adopt(const Program& evolved, Walker& walker) {
    for (const Term& term : evolved.terms) {
      const Expression tree = expression_of(evolved, term.step);
      if (has_plain_form(tree, problem_.functions))
        consider(applied(Symbol::add, equation.tree, times(term.weight, tree)), 0, walker);
    }
  }

  /// Tries a*exp(b*g) for each common function g of an input. A walk seldom comes by so short an equation.
  void survey(const Parts& parts, Walker& walker) {
    for (const Part& part : parts.functions()) {
      const Expression growth = applied(Symbol::exp, times(0.01 / part.mean, part.tree));
      consider(applied(Symbol::mul, problem_.mean.tree, growth), 0, walker);
    }
  }

  void restart(Random& random) {
    const auto size = static_cast<std::size_t>(target_size * random.uniform(0.7, 1.3));
    equation = front.best_within(std::min(size, problem_.largest));
  }

  void walk(std::size_t steps, double temperature, Walker& walker, Random& random) {
    walker.current.linearise(equation.tree);
    walker.moves.start_from(equation.tree, walker.current);
    for (; steps > 0; --steps) {
      const double choice = random.uniform();
      const Expression proposal = choice < kGrowShare                 ? walker.moves.grow(random)
                                  : choice < kGrowShare + kPruneShare ? walker.moves.prune(random)
                                                                      : walker.moves.alter(random);
      consider(proposal, -temperature * std::log(1 - random.uniform()), walker);
    }
  }

 private:
  /// The logarithm of the cost over the front's at that size, so that no size is favoured for being large.
  double energy() const {
    const std::size_t size = equation.size();
    return std::log(problem_.cost(equation.squared_error, size) / front.cost_within(size)) +
           size_energy(size);
  }

  /// The squared error below which the chain may move to an equation of `size`.
  double error_to_move(std::size_t size, double allowance) const {
    return problem_.error_for(front.cost_within(size) * std::exp(energy() + allowance - size_energy(size)),
                              size);
  }

  /// Fits the proposal, and moves there if it is acceptable and raises the energy by less than `allowance`.
  void consider(Subtree proposal, double allowance, Walker& walker) {
    Equation next{simplified(proposal, problem_.functions)};
    const std::size_t size = next.size();
    if (size > problem_.largest || next.tree == equation.tree ||
        !has_plain_form(next.tree, problem_.functions))
      return;
    const double ceiling =
        std::max(error_to_move(size, allowance), problem_.error_for(front.cost_within(size), size));
    const double charge = problem_.charge(next.tree);
    next.squared_error = charge * walker.trial.fit(next.tree, kFitSteps, ceiling / charge);
    if (next.squared_error == kWorstCost) return;
    next.squared_error *= 1 + kChargeForLeverage * walker.trial.leverage_squares();
    if (!(next.squared_error < ceiling) || !problem_.accepts(next, walker.trial)) return;
    if (next.needs_floor) next.squared_error *= kChargeForFloor;
    front.offer(next);
    if (expands_to_power_products(next.tree)) expandable.offer(next);
    if (!(next.squared_error < error_to_move(next.size(), allowance))) return;
    equation = std::move(next);
    std::swap(walker.current, walker.trial);
    walker.moves.start_from(equation.tree, walker.current);
  }

  double size_energy(std::size_t size) const {
    return kSizeEnergy * std::pow(std::log(static_cast<double>(size) / target_size), 2);
  }

  const Problem& problem_;
};

/// Fits an equation to all rows and rounds it, as far as it stays acceptable. One that keeps its shape only
/// with all its digits is not fit to print, and is given the worst error.
Equation finished(const Equation& found, const Problem& problem, Fitter& on_all, Fitter& on_sample) {
  Expression refitted = found.tree;
  for (int pass = 0; pass < 3; ++pass) on_all.fit(refitted, 10);
  for (const Expression& start : {refitted, found.tree}) {
    const double exact = on_all.linearise(start);
    for (double tolerance = 0.25; tolerance > 1e-3; tolerance /= 4) {
      Expression tree = simplified(start, problem.functions);
      on_all.round_constants(tree, tolerance);
      tree = simplified(tree, problem.functions);
      Equation rounded{
          .tree = tree, .squared_error = on_all.linearise(tree), .is_preferred = found.is_preferred};
      on_sample.linearise(tree);
      const bool is_as_good = rounded.squared_error <= 1.003 * exact + 1e-20 * problem.mean.squared_error;
      if (is_as_good && problem.accepts(rounded, on_sample)) return rounded;
    }
  }
  return is_constant(found.tree) ? Equation{found.tree, on_all.linearise(found.tree)} : Equation{};
}

/// Keeps the equations that are clearly more accurate than every shorter one.
std::vector<Equation> improving(std::vector<Equation> equations, double total_squares) {
  std::ranges::stable_sort(equations, {},
                           [](const Equation& each) { return std::pair(each.size(), each.squared_error); });
  double to_beat = kWorstCost;
  std::erase_if(equations, [&](const Equation& each) {
    if (!(each.squared_error < to_beat)) return true;
    to_beat = (1 - kLeastGain) * each.squared_error - Limits::kLeastScatter * total_squares;
    return false;
  });
  return equations;
}

}  // namespace

std::vector<Program> anneal(const Dataset& data, const Sample& sample, const std::vector<Program>& evolved,
                            const std::vector<Expression>& evolved_parts, const EvolutionSettings& settings,
                            Run& run) {
  const Problem problem(sample, settings);
  const Parts parts(sample, problem.functions, evolved_parts);
  std::vector<Walker> walkers = run.per_worker<Walker>(kChains, problem, parts);
  Chain first(problem, Front(problem));
  first.survey(parts, walkers[0]);
  Front front = first.front;
  std::vector<Chain> chains(kChains, Chain(problem, front));
  std::size_t round = 0;
  do {
    const double done = run.share_done(round, settings.generations);
    const double temperature = kFirstTemperature * std::pow(kLastTemperature / kFirstTemperature, done);
    // The chains spread over the sizes that have proved useful, and somewhat beyond.
    const double reach = std::min(static_cast<double>(problem.largest),
                                  1.3 * static_cast<double>(front.size_within(1.05)) + 8);
    run.each(kChains, [&](std::size_t index, const Worker& worker) {
      Random random(settings.seed, round, index);
      Chain& chain = chains[index];
      chain.front = front;
      chain.target_size = std::max(3.0, reach * (0.2 + 0.8 * static_cast<double>(index) / (kChains - 1)));
      if (round == 0) chain.adopt(evolved[index % evolved.size()], walkers[worker.index]);
      if (random.chance(kRestartChance)) chain.restart(random);
      chain.walk(kMovesPerRoundAndRestart * settings.restarts, temperature, walkers[worker.index], random);
    });
    for (const Chain& chain : chains) front.merge(chain.front);
  } while (run.proceed(++round, settings.generations) && round < settings.generations);

  std::vector<Equation> equations = improving(front.by_size(), problem.mean.squared_error);
  Front expandable(problem);
  for (const Chain& chain : chains) expandable.merge(chain.expandable);
  add_power_products(problem, front, expandable, equations);
  const Sample all(data, data.rows());  // with equal weights, for the least RMSE
  run.each(equations.size(), [&](std::size_t index, const Worker&) {
    Fitter on_all(all), on_sample(sample);
    equations[index] = finished(equations[index], problem, on_all, on_sample);
  });
  std::vector<Program> programs;
  for (const Equation& equation : improving(equations, equations[0].squared_error)) {
    programs.push_back(program_of(equation.tree));
    programs.back().needs_floor = equation.needs_floor;
    programs.back().is_preferred = equation.is_preferred;
    programs.back().cost = equation.squared_error / static_cast<double>(all.rows);
  }
  return programs;
}

}  // namespace pozzolan::training
