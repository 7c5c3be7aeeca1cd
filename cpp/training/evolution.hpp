// Gene Expression Programming (Ferreira) and Multi Expression Programming (Oltean).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "training/dataset.hpp"
#include "training/intervals.hpp"
#include "training/program.hpp"
#include "training/run.hpp"

namespace pozzolan::training {

/// What makes a refined formula acceptable.
struct Limits {
  Shape shape;
  std::size_t max_nodes;
  double penalty;  ///< the degrees of freedom that a node is taken to use up

  /// The mean squared error, inflated for length as in generalised cross-validation. `total_squares` is that
  /// of the target about its mean.
  double cost(double squared_error, std::size_t nodes, double rows, double total_squares) const {
    const double freedom = 1 - penalty * static_cast<double>(nodes - 1) / rows;
    if (nodes > max_nodes || freedom <= 0) return kWorstCost;
    return (std::max(squared_error, 0.0) + kLeastScatter * total_squares) / (rows * freedom * freedom);
  }

  /// The factor within which two costs on so many rows do not differ: the relative standard error of a mean
  /// square or, since many tests tell closer equations apart, what a search gains by chance.
  static double noise(double rows) { return 1 + std::min(std::sqrt(2 / rows), kGainByChance / rows); }

  /// A search among 10^4 forms or more explains up to this many times the variance of one test by chance.
  static constexpr double kGainByChance = 20;
  /// No test repeats to this share of the variance, so accuracy beyond it does not pay for length.
  static constexpr double kLeastScatter = 1e-5;
};

struct EvolutionSettings {
  std::vector<Symbol> functions;  ///< not empty
  std::size_t population, generations, restarts;
  std::size_t tournament;  ///< or 0 for a roulette wheel, in GEP
  std::size_t constants;   ///< of a gene in GEP, and of a chromosome in MEP
  double mutation;         ///< the chance of each symbol
  double crossover;        ///< the chance of each kind
  std::uint64_t seed;
  /// Whether genes are weighted and the result is annealed, within `limits`. Otherwise the algorithm is as
  /// published.
  bool refine;
  Limits limits;
  std::vector<double> weights;  ///< on each row's residual while annealing, or none
};

/// Both return the best formula of each size, shortest first, or without `refine` the one best formula.
/// `transposition` is the chance of inversion, and of each kind of transposition.
std::vector<Program> evolve_gep(const Dataset& data, const EvolutionSettings& settings, std::size_t genes,
                                std::size_t head, double transposition, Run& run);

/// No function has three arguments. `settings.population` is the size of each subpopulation.
std::vector<Program> evolve_mep(const Dataset& data, const EvolutionSettings& settings,
                                std::size_t subpopulations, std::size_t code_length, Run& run);

}  // namespace pozzolan::training
