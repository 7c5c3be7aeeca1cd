#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/cross_products.hpp"
#include "training/kernels.hpp"
#include "training/network.hpp"
#include "training/random.hpp"

namespace pozzolan::training {
namespace {

constexpr std::size_t kBlockRows = 512;
/// The starts compete on this many rows at most, and the winner goes on with all of them.
constexpr std::size_t kSelectionRows = 4096;

double squared_norm(const Weights& w) { return std::inner_product(w.begin(), w.end(), w.begin(), 0.0); }

/// One network on its way down. Its units are tanh, which weight decay pulls towards no effect.
struct Network {
  Weights weights;
  double decay = 0.1, damping = 1, evidence = -kWorstCost;
  std::size_t steps = 0;
  bool settled = false;
};

/// The sign that each weight must have, or 0. A unit and its opposite are equivalent, so if every outgoing
/// weight is taken as positive, an input's direction is the sign of its weight on each unit.
std::vector<int> required_signs(const NetworkSettings& settings) {
  std::vector<int> signs;
  for (std::size_t unit = 0; unit < settings.hidden; ++unit) {
    signs.push_back(0);
    signs.insert(signs.end(), settings.directions.begin(), settings.directions.end());
  }
  const bool is_monotonic = std::ranges::any_of(signs, [](int sign) { return sign != 0; });
  signs.push_back(0);
  signs.insert(signs.end(), settings.hidden, is_monotonic);
  return signs;
}

/// A worker's buffers for moving networks on one sample.
class Optimiser {
 public:
  Optimiser(const Sample& sample, const NetworkSettings& settings)
      : sample_(sample),
        signs_(required_signs(settings)),
        hidden_(settings.hidden),
        width_(sample.inputs + 1),
        size_(signs_.size()),
        jacobian_(size_ + 1, std::min(sample.rows, kBlockRows)) {
    for (std::size_t column = 0; column <= size_; ++column) columns_.push_back(jacobian_[column]);
  }

  void step(Network& net) {
    linearise(net.weights);
    if (++net.steps % 10 == 0) update_evidence(net);
    const double before = products_.squared_error() + net.decay * squared_norm(net.weights);
    for (; net.damping < 1e10; net.damping *= 4) {
      CrossProducts system = products_;
      for (std::size_t i = 0; i < size_; ++i) {
        system(i, i) += net.decay + net.damping;
        system(i, size_) -= net.decay * net.weights[i];
        // A weight at its bound stays there while the slope pushes it further.
        if (net.weights[i] == 0 && signs_[i] * system(i, size_) < 0) system(i, i) = 1e100;
      }
      Weights moved = system.solve();
      for (std::size_t i = 0; i < size_; ++i) {
        moved[i] += net.weights[i];
        if (signs_[i] * moved[i] < 0) moved[i] = 0;
      }
      if (squared_error(moved) + net.decay * squared_norm(moved) < before) {
        net.weights = moved, net.damping = std::max(net.damping / 3, 1e-12);
        return;
      }
    }
    net.damping = 1;  // at the minimum for this decay, which has yet to be revised
  }

  void assess(Network& net) { linearise(net.weights), update_evidence(net); }

 private:
  /// Sets the evidence for the network, and moves the decay towards the value with the most.
  void update_evidence(Network& net) const {
    const double rows = static_cast<double>(sample_.rows), error = products_.squared_error();
    const double norm = squared_norm(net.weights);
    CrossProducts hessian = products_;
    double log_determinant = 0, determined = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      hessian(i, i) += net.decay;
      log_determinant += std::log(hessian.pivot(i) / net.decay);
      hessian.sweep(i);
    }
    for (std::size_t i = 0; i < size_; ++i) determined += 1 - net.decay * hessian.pivot(i);
    const double evidence = -(rows * std::log(error + net.decay * norm) + log_determinant) / 2;
    const double decay = determined * error / (std::max(rows - determined, 1.0) * norm);
    if (!std::isfinite(evidence + decay)) return;
    net.settled = std::abs(evidence - net.evidence) < 0.01;
    net.evidence = evidence;
    net.decay = std::clamp(decay, std::max(net.decay / 4, 1e-9 * rows), net.decay * 4);
  }

  /// Runs the network over each block, and calls `visit` with the units and the residuals in place.
  void each_block(const Weights& weights, auto visit) {
    const double* const output = &weights[hidden_ * width_];
    double* const residual = jacobian_[size_];
    for (std::size_t start = 0; start < sample_.length(); start += kBlockRows) {
      const std::size_t length = std::min(kBlockRows, sample_.length() - start);
      const double* const ones = sample_.ones() + start;
      simd_.add_scaled(sample_.target() + start, -output[0], ones, residual, length);
      for (std::size_t unit = 0; unit < hidden_; ++unit) {
        double* const z = activation(unit);
        std::fill_n(z, length, weights[unit * width_]);
        for (std::size_t input = 0; input < sample_.inputs; ++input)
          simd_.add_scaled(z, weights[unit * width_ + 1 + input], sample_.input(input) + start, z, length);
        simd_.apply(Symbol::tanh, z, z, z, length);
        simd_.apply(Symbol::mul, z, ones, z, length);
        simd_.add_scaled(residual, -output[1 + unit], z, residual, length);
      }
      simd_.apply(Symbol::mul, residual, ones, residual, length);
      visit(start, length);
    }
  }

  double squared_error(const Weights& weights) {
    double total = 0;
    each_block(weights, [&](std::size_t, std::size_t length) {
      total += simd_.dot(jacobian_[size_], jacobian_[size_], length);
    });
    return total;
  }

  /// Sums the cross products of the Jacobian and the residuals.
  void linearise(const Weights& weights) {
    products_.reset(size_ + 1);
    each_block(weights, [&](std::size_t start, std::size_t length) {
      const double* const ones = sample_.ones() + start;
      std::copy_n(ones, length, jacobian_[hidden_ * width_]);
      for (std::size_t unit = 0; unit < hidden_; ++unit) {
        double* const slope = jacobian_[unit * width_];  // the outgoing weight times 1 - z^2
        simd_.apply(Symbol::square, activation(unit), ones, slope, length);
        simd_.apply(Symbol::sub, ones, slope, slope, length);
        simd_.add_scaled(slope, weights[hidden_ * width_ + 1 + unit] - 1, slope, slope, length);
        for (std::size_t input = 0; input < sample_.inputs; ++input)
          simd_.apply(Symbol::mul, slope, sample_.input(input) + start, jacobian_[unit * width_ + 1 + input],
                      length);
      }
      products_.add_rows(columns_, length);
    });
  }

  /// A unit's activation is also the slope of the output in that unit's outgoing weight.
  double* activation(std::size_t unit) { return jacobian_[hidden_ * width_ + 1 + unit]; }

  const Kernels& simd_ = active_training_kernels();
  const Sample& sample_;
  std::vector<int> signs_;
  std::size_t hidden_, width_, size_;
  Columns jacobian_;  ///< a block of rows: one column a weight, then the residuals
  std::vector<const double*> columns_;
  CrossProducts products_;
};

/// Rewrites tanh units as logistic ones, by tanh(s) = 2 logistic(2 s) - 1.
Weights as_logistic(Weights weights, std::size_t hidden) {
  const auto output = weights.end() - static_cast<std::ptrdiff_t>(hidden) - 1;
  const double bias = *output - std::accumulate(output + 1, weights.end(), 0.0);
  for (double& weight : weights) weight *= 2;
  *output = bias;
  return weights;
}

}  // namespace

Weights levenberg_marquardt(const Dataset& data, const NetworkSettings& settings, Run& run) {
  const std::size_t hidden = settings.hidden, width = data.inputs() + 1;
  std::vector<Network> nets(settings.restarts);
  for (std::size_t start = 0; start < nets.size(); ++start) {
    Random random(settings.seed, 0, start);
    for (const int sign : required_signs(settings)) {
      const double weight = random.uniform(-1, 1) / std::sqrt(static_cast<double>(width));
      nets[start].weights.push_back(sign ? sign * std::abs(weight) : weight);
    }
  }

  const Sample sample(data, kSelectionRows);
  const std::size_t final_epochs = sample.rows < data.rows() ? settings.epochs / 10 + 1 : 0;
  const std::size_t total = settings.epochs + final_epochs;
  auto optimisers = run.per_worker<Optimiser>(nets.size(), sample, settings);
  for (std::size_t epoch = 1; epoch <= settings.epochs; ++epoch) {
    run.each(nets.size(), [&](std::size_t start, const Worker& worker) {
      if (!nets[start].settled) optimisers[worker.index].step(nets[start]);
    });
    if (!run.proceed(epoch, total)) break;
  }

  run.each(nets.size(),
           [&](std::size_t start, const Worker& worker) { optimisers[worker.index].assess(nets[start]); });
  Network best = std::ranges::max(nets, {}, &Network::evidence);
  if (final_epochs) {
    const Sample all(data, data.rows());
    Optimiser optimiser(all, settings);
    for (std::size_t epoch = settings.epochs; epoch < total && run.proceed(epoch, total); ++epoch)
      optimiser.step(best);
  }
  return as_logistic(best.weights, hidden);
}

}  // namespace pozzolan::training
