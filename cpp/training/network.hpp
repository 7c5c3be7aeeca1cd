// Networks with one hidden layer of logistic units and a linear output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "training/dataset.hpp"
#include "training/run.hpp"

namespace pozzolan::training {

/// Each hidden unit's bias and weights on the inputs, then the output's bias and weights on the units.
using Weights = std::vector<double>;

struct NetworkSettings {
  std::size_t hidden, epochs;
  std::uint64_t seed;
  std::size_t restarts;            ///< for `levenberg_marquardt`
  std::vector<int> directions;     ///< for `levenberg_marquardt`, as in `Shape`
  double learning_rate, momentum;  ///< for `backpropagate`
};

/// Updates after every row, as Weka's MultilayerPerceptron does. The data are scaled to [-1, 1].
/// Returns no weights if training diverges at any rate.
Weights backpropagate(const Dataset& data, const NetworkSettings& settings, Run& run);

/// Minimises the squared error plus a weight decay that the data set (MacKay's evidence), from several
/// starts, and keeps the network with the most evidence. The data are standardised.
/// The network is monotonic in each input that has a direction, by the signs of its weights (Archer and
/// Wang).
Weights levenberg_marquardt(const Dataset& data, const NetworkSettings& settings, Run& run);

}  // namespace pozzolan::training
