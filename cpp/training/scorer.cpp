#include "training/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pozzolan::training {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kIndexSize = 4096;
/// A term whose bounds span more of its own standard deviations than this is all but a pole.
constexpr double kWidestBounds = 200;
/// The cost rises by this share of (the terms' total swing in the ranges)^2 / (the target's squares).
constexpr double kCancellationPenalty = 0.025;
/// A term must have this share of its variance to itself.
constexpr double kLeastIndependence = 1e-7;
/// The error of a sum of squares, as a share of it, with room to spare.
constexpr double kRounding = 1e-13;
/// A weight, its product and a sum.
constexpr std::size_t kNodesToLink = 3;

}  // namespace

Scorer::Scorer(const Sample& sample, const Limits& limits, std::size_t most_terms)
    : sample_(sample),
      limits_(limits),
      rows_(static_cast<double>(sample.rows)),
      evaluator_(sample),
      slots_(most_terms + 1),
      index_(kIndexSize),
      columns_(slots_.size() + 1, sample.rows),
      dots_(slots_.size() * slots_.size()) {
  double* const target = columns_[slots_.size()];
  target_mean_ = simd_.dot(sample.target(), sample.ones(), sample.length()) / rows_;
  simd_.add_scaled(sample.target(), -target_mean_, sample.ones(), target, sample.length());
  std::fill(target + sample.rows, target + sample.length(), 0);
  target_squares_ = simd_.dot(target, target, sample.length());
}

Interval Scorer::bound(const Program& program, std::size_t index) {
  const auto [symbol, a, b] = program.steps[index];
  if (symbol == Symbol::input) return limits_.shape.ranges[a];
  if (symbol == Symbol::constant) return Interval::point(program.constants[a]);
  const Interval first = bound(program, a), second = arity(symbol) == 2 ? bound(program, b) : first;
  return std::isfinite(first.width() + second.width()) ? bounds(symbol, first, second)
                                                       : Interval{kUnknown, kUnknown};
}

/// Returns the slot that holds a step's column, unless the step is unsafe or constant.
std::optional<std::size_t> Scorer::cached_slot(const Program& program, std::size_t index) {
  const std::uint64_t hash = signatures_[index].hash;
  std::size_t& at = index_[hash % kIndexSize];
  if (slots_[at].hash != hash) {
    const double width = bound(program, index).width();
    if (!(width > 0 && width < 1e100)) return {};
    // Evict by the clock: pass over what this program uses, and once over what was used lately.
    for (;; hand_ = (hand_ + 1) % slots_.size()) {
      if (slots_[hand_].last_use == 0) break;
      if (slots_[hand_].last_use != clock_) slots_[hand_].last_use = 0;
    }
    at = hand_;
    const double* const values = evaluator_.column(index);
    double* const column = columns_[at];
    simd_.add_scaled(values, -values[0], sample_.ones(), column, sample_.length());
    std::fill(column + sample_.rows, column + sample_.length(), 0);
    const double* const others[]{sample_.ones(), columns_[slots_.size()], column};
    double dots[3];
    simd_.dots(column, others, 3, dots, sample_.length());
    for (std::size_t other = 0; other < slots_.size(); ++other)
      dots_[at * slots_.size() + other] = dots_[other * slots_.size() + at] =
          other == at ? dots[2] : kUnknown;
    const double deviation = std::sqrt((dots[2] - dots[0] * dots[0] / rows_) / rows_);
    const bool usable = width < kWidestBounds * deviation && deviation > 1e-10 * std::abs(values[0]) + 1e-100;
    slots_[at] = {hash, 0, width, values[0], dots[0], dots[2], dots[1], usable, true};
  }
  if (!slots_[at].usable) return {};
  slots_[at].last_use = clock_;
  return at;
}

/// Fills `products_` with the centred cross products of the candidates and the target.
void Scorer::gather_products() {
  const std::size_t count = candidates_.size(), slots = slots_.size();
  products_.reset(count + 1);
  products_(count, count) = target_squares_;
  partners_.clear();
  for (const Candidate& candidate : candidates_) partners_.push_back(columns_[candidate.slot]);
  for (const Candidate& candidate : candidates_) {
    if (!std::exchange(slots_[candidate.slot].is_new, false)) continue;
    double* const batch = &products_(0, 0);  // all at once is faster than pair by pair
    simd_.dots(columns_[candidate.slot], partners_.data(), count, batch, sample_.length());
    for (std::size_t j = 0; j < count; ++j)
      dots_[candidate.slot * slots + candidates_[j].slot] =
          dots_[candidates_[j].slot * slots + candidate.slot] = batch[j];
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t a = candidates_[i].slot;
    for (std::size_t j = 0; j <= i; ++j) {
      const std::size_t b = candidates_[j].slot;
      double& dot = dots_[a * slots + b];
      if (std::isnan(dot)) dot = dots_[b * slots + a] = simd_.dot(columns_[a], columns_[b], sample_.length());
      products_.set(i, j, dot - slots_[a].sum * slots_[b].sum / rows_);
    }
    products_.set(i, count, slots_[a].with_target);
  }
}

double Scorer::cost(double squared_error, std::size_t nodes) const {
  return limits_.cost(squared_error, nodes, rows_, target_squares_);
}

/// Backward elimination: keeps the candidates that are independent of those before and worth their length.
void Scorer::eliminate() {
  gather_products();
  std::size_t nodes = 1;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    Candidate& candidate = candidates_[i];
    candidate.kept = products_.pivot(i) > kLeastIndependence * slots_[candidate.slot].squares;
    if (candidate.kept) products_.sweep(i), nodes += candidate.nodes;
  }
  for (;;) {
    std::size_t weakest = 0;
    double least = kWorstCost;
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      const double worth = candidates_[i].kept
                               ? products_.error_change(i) / static_cast<double>(candidates_[i].nodes)
                               : kWorstCost;
      if (worth < least) least = worth, weakest = i;
    }
    if (least == kWorstCost) break;
    const double error = products_.squared_error();
    if (cost(error + products_.error_change(weakest), nodes - candidates_[weakest].nodes) >
        cost(error, nodes))
      break;
    products_.sweep(weakest);
    candidates_[weakest].kept = false, nodes -= candidates_[weakest].nodes;
  }
  std::erase_if(candidates_, [](const Candidate& candidate) { return !candidate.kept; });
}

void Scorer::fit_weights(Program& program) {
  ++clock_;
  find_signatures(program, signatures_);
  evaluator_.load(program);
  candidates_.clear();
  for (const Term& term : program.terms) {
    const std::size_t nodes = signatures_[term.step].nodes + kNodesToLink;
    if (nodes >= limits_.max_nodes) continue;
    if (const auto slot = cached_slot(program, term.step)) candidates_.push_back({term.step, *slot, nodes});
  }
  eliminate();

  // Solve afresh, and charge for the rounding that is left: evolution would exploit either error.
  gather_products();
  const std::vector<double> weights = products_.solve();
  double squared_error = target_squares_, swing = 0;
  std::size_t nodes = 1;
  program.terms.clear();
  program.intercept = target_mean_;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const Slot& slot = slots_[candidates_[i].slot];
    const double weight = weights[i];
    program.terms.push_back({candidates_[i].step, weight});
    program.intercept -= weight * (slot.first + slot.sum / rows_);
    squared_error -= weight * slot.with_target - kRounding * weight * weight * slot.squares;
    swing += std::abs(weight) * slot.width;
    nodes += candidates_[i].nodes;
  }
  // Large terms that cancel on the data need not do so between the data.
  program.cost = cost(squared_error, nodes) * (1 + kCancellationPenalty * swing * swing / target_squares_);
  if (std::isnan(program.cost)) program.cost = kWorstCost;
}

}  // namespace pozzolan::training
