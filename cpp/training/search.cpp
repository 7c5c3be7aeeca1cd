#include "training/search.hpp"

#include <algorithm>
#include <cmath>

#include "training/annealing.hpp"
#include "training/readability.hpp"
#include "training/simplify.hpp"

namespace pozzolan::training {
namespace {

constexpr std::size_t kCachedTerms = 128;
/// The most nodes in a part that evolution hands on to annealing.
constexpr std::size_t kLargestPart = 9;
/// The share of the work, and of `seconds`, that is evolution's.
constexpr double kEvolutionShare = 0.25;

}  // namespace

Search::Search(const Dataset& data, const EvolutionSettings& chosen, std::size_t most_terms,
               std::size_t tasks, Run& run)
    : settings(chosen),
      sample(data, chosen.refine ? Fitter::kBlockRows : data.rows(), chosen.weights),
      workspaces(run.per_worker<Workspace>(tasks, sample)),
      data_(data),
      run_(run) {
  if (chosen.refine)
    scorers_ = run.per_worker<Scorer>(tasks, sample, chosen.limits, most_terms + kCachedTerms);
}

std::vector<Program> Search::run_restarts(const std::function<Program(std::uint64_t)>& evolve) {
  std::vector<Program> winners;
  run_.begin_stage(0, settings.refine ? kEvolutionShare : 1);
  for (; restart_ < settings.restarts && (restart_ == 0 || !run_.out_of_time()); ++restart_) {
    best_cost_ = milestone_ = kWorstCost, last_progress_ = 0;
    winners.push_back(evolve(hash_mix(settings.seed, restart_)));
  }
  if (!settings.refine) return {std::ranges::min(winners, {}, &Program::cost)};
  for (Program& winner : winners) weigh(winner, 0);
  run_.begin_stage(kEvolutionShare, 1);
  return anneal(data_, sample, winners, {parts_.begin(), parts_.end()}, settings, run_);
}

void Search::archive(const Program& leader) {
  Program weighted = leader;
  weigh(weighted, 0);
  const SymbolSet functions(settings.functions);
  for (const Term& term : weighted.terms) {
    const Expression tree = expression_of(weighted, term.step);
    for (std::size_t at = 0; at < tree.size(); ++at) {
      if (tree[at].length > kLargestPart) continue;
      Expression part = simplified(subtree(tree, at), functions);
      const bool is_number =
          std::ranges::none_of(part, [](const Node& node) { return std::isnan(node.value); });
      if (is_number && part.size() > 2 && has_plain_form(part, functions)) parts_.insert(std::move(part));
    }
  }
}

bool Search::proceed(std::size_t generation, const Program& leader) {
  if (settings.refine && leader.cost < best_cost_) archive(leader);
  best_cost_ = leader.cost;
  if (best_cost_ < milestone_ * 0.999) milestone_ = best_cost_, last_progress_ = generation;
  const bool stalled = settings.refine && 3 * (generation - last_progress_) > settings.generations;
  const bool has_time =
      run_.proceed(restart_ * settings.generations + generation, settings.restarts * settings.generations);
  return has_time && generation < settings.generations && !stalled;
}

bool Search::can_be_trusted(const Program& program, double error, std::size_t worker) {
  // MEP counts errors within 1e-6 of each other as equal.
  return error > best_cost_ + 1e-6 ||
         (std::isfinite(error) && workspaces[worker].evaluator.is_stable(program));
}

double Search::random_constant(Random& random) const {
  const double* const column = sample.input(random.below(sample.inputs));
  const double cell = column[random.below(sample.rows)];
  const double scale = random.chance(0.7) && cell != 0 ? cell : 1;
  const double size = scale * std::exp2(random.uniform(-2, 2));
  return random.chance(0.5) ? size : -size;
}

}  // namespace pozzolan::training
