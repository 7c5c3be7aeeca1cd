#include "training/moves.hpp"

#include <algorithm>
#include <cmath>

#include "training/power_products.hpp"

namespace pozzolan::training {
namespace {

/// A growth is the best of up to this many trials. Fewer make the walk less greedy.
constexpr std::size_t kMostTrials = 40;
/// With more inputs than this, their ratios are left for evolution to find.
constexpr std::size_t kMostInputsForRatios = 12;

/// Subtracts its mean from a column, and returns that.
double centre(double* column, const Sample& sample) {
  const Kernels& simd = active_training_kernels();
  const double mean = simd.dot(column, sample.ones(), sample.length()) / static_cast<double>(sample.rows);
  simd.add_scaled(column, -mean, sample.ones(), column, sample.length());
  return mean;
}

void add_part(const Expression& tree, Fitter& fitter, const Sample& sample, std::vector<Part>& parts) {
  if (fitter.linearise(tree) == kWorstCost) return;
  const double* const values = fitter.value(0).values;
  Part& part = parts.emplace_back(Part{tree, Columns(3, sample.rows)});
  std::copy_n(values, sample.length(), part.columns[0]);
  std::copy_n(values, sample.length(), part.columns[1]);
  active_training_kernels().apply(Symbol::log, values, values, part.columns[2], sample.length());
  part.mean = centre(part.columns[1], sample);
  part.mean_log = centre(part.columns[2], sample);
  part.is_positive = std::isfinite(part.mean_log);
}

}  // namespace

Parts::Parts(const Sample& sample, SymbolSet functions, const std::vector<Expression>& evolved) {
  Fitter fitter(sample);
  for (std::size_t index = 0; index < sample.inputs; ++index) {
    add_part(input(index), fitter, sample, inputs_);
    for (const Symbol function : {Symbol::log, Symbol::sqrt, Symbol::cbrt, Symbol::inverse, Symbol::square})
      if (functions.has(function)) add_part(applied(function, input(index)), fitter, sample, functions_);
    for (std::size_t other = 0; sample.inputs <= kMostInputsForRatios && other < sample.inputs; ++other)
      if (other != index) add_part(applied(Symbol::div, input(index), input(other)), fitter, sample, ratios_);
  }
  for (const Expression& tree : evolved) add_part(tree, fitter, sample, evolved_);
}

const Part& Parts::draw(Random& random) const {
  const double choice = random.uniform();
  const std::vector<Part>& kind = choice < 0.55  ? inputs_
                                  : choice < 0.7 ? functions_
                                  : choice < 0.8 ? ratios_
                                                 : evolved_;
  return kind.empty() ? inputs_[random.below(inputs_.size())] : kind[random.below(kind.size())];
}

Moves::Moves(const Sample& sample, SymbolSet functions, const Parts& parts)
    : sample_(sample), functions_(functions), parts_(parts), scratch_(3, sample.rows) {}

void Moves::start_from(Subtree tree, const Fitter& fitter) {
  tree_ = tree, fitter_ = &fitter, inverse_ = fitter.products();
  for (std::size_t i = 0; i + 1 < inverse_.size(); ++i) inverse_.sweep(i);
}

std::size_t Moves::draw_node(Random& random) const { return random.below(tree_.size()); }

/// Writes the slope of the predictions in the new constant of a growth, where that constant has no effect
/// yet.
bool Moves::find_direction(Growth growth, std::size_t at, const Part& part) {
  double *const direction = scratch_[0], *const effect = scratch_[1];
  const std::size_t length = sample_.length();
  const Operand value = fitter_->value(at);
  const double* const adjoint = fitter_->adjoint(at);
  const bool has_pow = functions_.has(Symbol::pow);
  if (growth == Growth::exponential && !has_pow && !functions_.has(Symbol::exp)) return false;
  switch (growth) {
    case Growth::shift:
      std::copy_n(adjoint, length, direction);
      return true;
    case Growth::term:
      simd_.apply(Symbol::mul, adjoint, part.columns[0], direction, length);
      return true;
    case Growth::exponent:
      if (!has_pow || tree_[at].symbol == Symbol::constant) return false;
      // The slope of a power in its exponent is 0 where its base is, as in the mixes without an addition.
      simd_.chain(Symbol::pow, 1, value, value, value.values, adjoint, direction, length);
      simd_.apply(Symbol::mul, value, adjoint, effect, length);
      mean_log_ = simd_.dot(direction, effect, length) / simd_.dot(effect, effect, length);
      simd_.add_scaled(direction, -mean_log_, effect, direction, length);
      return std::isfinite(mean_log_);
    case Growth::power:
      if (!has_pow || !part.is_positive) return false;
      simd_.apply(Symbol::mul, value, part.columns[2], direction, length);
      break;
    default:
      simd_.apply(Symbol::mul, value, part.columns[1], direction, length);
  }
  simd_.apply(Symbol::mul, direction, adjoint, direction, length);
  return true;
}

Expression Moves::grown(Growth growth, std::size_t at, const Part& part, double amount) {
  const Subtree old = subtree(tree_, at);
  const auto scaled = [&](double log_scale, Subtree factor) {
    return times(std::exp(-amount * log_scale), applied(Symbol::mul, old, factor));
  };
  const auto line = [&](double slope) {
    return applied(Symbol::add, constant(1 - slope * part.mean), times(slope, part.tree));
  };
  switch (growth) {
    case Growth::shift:
      return applied(Symbol::add, old, constant(amount));
    case Growth::term:
      return applied(Symbol::add, old, times(amount, part.tree));
    case Growth::power:
      return scaled(part.mean_log, applied(Symbol::pow, part.tree, constant(amount)));
    case Growth::exponential:
      return scaled(part.mean, applied(Symbol::exp, times(amount, part.tree)));
    case Growth::factor:
      return applied(Symbol::mul, old, line(amount));
    case Growth::divisor:
      return applied(Symbol::div, old, line(-amount));
    default:
      return times(std::exp(-amount * mean_log_), applied(Symbol::pow, old, constant(1 + amount)));
  }
}

/// Rao's score test: the gain of a new constant is found from the linearised problem, without a fit.
Expression Moves::grow(Random& random) {
  const std::size_t constants = inverse_.size() - 1;
  std::vector<const double*> columns = fitter_->jacobian();
  columns.push_back(scratch_[0]);
  std::vector<double> dots(columns.size());
  Expression best = copy(tree_);
  double best_gain = 0;
  for (std::size_t trials = 1 + random.below(kMostTrials); trials > 0; --trials) {
    const std::size_t at = draw_node(random);
    const Growth growth = kGrowths[random.below(std::size(kGrowths))];
    const Part& part = parts_.draw(random);
    if (!find_direction(growth, at, part)) continue;
    simd_.dots(scratch_[0], columns.data(), columns.size(), dots.data(), sample_.length());
    // Take out what the present constants can do as well.
    double with_residuals = dots[constants], squares = dots[constants + 1];
    for (std::size_t i = 0; i < constants; ++i) {
      with_residuals -= dots[i] * inverse_.coefficient(i);
      for (std::size_t j = 0; j < constants; ++j) squares -= dots[i] * inverse_(i, j) * dots[j];
    }
    if (!(squares > 1e-8 * dots[constants + 1])) continue;
    const bool has_part = growth != Growth::shift && growth != Growth::exponent;
    const double nodes = has_part ? 3 + static_cast<double>(printed_size(part.tree)) : 2;
    const double amount = with_residuals / squares, gain = amount * with_residuals / nodes;
    if (gain > best_gain) best_gain = gain, best = replaced(tree_, at, grown(growth, at, part, amount));
  }
  return best;
}

/// The multiple of `replacement` that changes the predictions least if it stands in for the subtree at `at`.
double Moves::best_multiple(std::size_t at, Operand replacement) {
  const std::size_t length = sample_.length();
  simd_.apply(Symbol::mul, replacement, fitter_->adjoint(at), scratch_[0], length);
  simd_.apply(Symbol::mul, fitter_->value(at), fitter_->adjoint(at), scratch_[1], length);
  return simd_.dot(scratch_[0], scratch_[1], length) / simd_.dot(scratch_[0], scratch_[0], length);
}

/// Keeps only what starts `way` nodes into the subtree at `at` or, if `way` is 0, only its mean.
Expression Moves::pruned(std::size_t at, std::size_t way) {
  if (way == 0) return replaced(tree_, at, constant(best_multiple(at, sample_.ones())));
  return replaced(tree_, at, times(best_multiple(at, fitter_->value(at + way)), subtree(tree_, at + way)));
}

Expression Moves::prune(Random& random) {
  const std::size_t at = draw_node(random);
  const Subtree old = subtree(tree_, at);
  if (is_constant(old)) {  // a constant of 1 vanishes from a product, and an exponent of 0.5 becomes a root
    const double size = std::abs(old[0].value);
    return replaced(tree_, at,
                    constant(std::copysign(size < 0.7 && random.chance(0.5) ? 0.5 : 1, old[0].value)));
  }
  if (old.size() == 1 || random.chance(0.2)) return pruned(at, 0);
  const std::size_t way = arity(old[0].symbol) == 1 || random.chance(0.5) ? 1 : 1 + old[1].length;
  return random.chance(0.3) ? replaced(tree_, at, subtree(old, way)) : pruned(at, way);
}

/// Returns a*exp(b*part), with the mean and the slope that the subtree at `at` has against the part.
Expression Moves::exponential_like(std::size_t at, const Part& part) {
  const std::size_t length = sample_.length();
  const double* const centred = part.columns[1];
  simd_.apply(Symbol::mul, fitter_->value(at), sample_.ones(), scratch_[0], length);
  simd_.apply(Symbol::mul, centred, sample_.ones(), scratch_[1], length);
  const double mean = simd_.dot(scratch_[0], sample_.ones(), length) / static_cast<double>(sample_.rows);
  const double rate =
      simd_.dot(scratch_[0], centred, length) / simd_.dot(scratch_[1], centred, length) / mean;
  return times(mean * std::exp(-rate * part.mean), applied(Symbol::exp, times(rate, part.tree)));
}

Expression Moves::alter(Random& random) {
  const std::size_t at = draw_node(random);
  if (random.chance(0.15))
    if (const auto terms = multiplied_out(subtree(tree_, at))) return replaced(tree_, at, *terms);
  const Part& part = parts_.draw(random);
  if (random.chance(0.25)) return replaced(tree_, at, times(best_multiple(at, part.columns[0]), part.tree));
  if (random.chance(0.1)) return replaced(tree_, at, exponential_like(at, part));

  // The new function takes the subtree itself, or the place of the subtree's own function.
  const std::size_t kept = tree_[at].length > 1 && random.chance(0.4) ? at + 1 : at;
  const Symbol function = functions_.nth(random.below(functions_.size()));
  Operand first = fitter_->value(kept), second = part.columns[0];
  Expression first_tree = copy(subtree(tree_, kept)), second_tree = part.tree;
  if (function == Symbol::pow || (function > Symbol::pow && random.chance(0.5))) {
    const double number =
        function == Symbol::pow ? random.uniform(-1.5, 1.5) : first[random.below(sample_.rows)];
    std::fill_n(scratch_[1], kPadding, number);
    second = Operand::repeating(scratch_[1]), second_tree = constant(number);
  } else if (function == Symbol::exp || function == Symbol::tanh) {  // these need an argument near 1
    const double wanted = random.uniform(-1.5, 1.5);  // drawn apart, since C++ gives operands no order
    const double scale = wanted / first[random.below(sample_.rows)];
    std::fill_n(scratch_[1], kPadding, scale);
    simd_.apply(Symbol::mul, first, Operand::repeating(scratch_[1]), scratch_[2], sample_.length());
    first = scratch_[2], first_tree = times(scale, first_tree);
  }
  simd_.apply(function, first, second, scratch_[2], sample_.length());
  const Expression call = applied(function, first_tree, arity(function) > 1 ? second_tree : Expression{});
  return replaced(tree_, at, times(best_multiple(at, scratch_[2]), call));
}

}  // namespace pozzolan::training
