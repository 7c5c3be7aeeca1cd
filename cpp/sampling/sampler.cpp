#include "sampling/sampler.hpp"

#include <stdexcept>

namespace pozzolan {

Sampler::Sampler(const Design& design, int dimensions, std::span<const Variate> variates)
    : design_(design), dimensions_(dimensions) {
  if (dimensions > kMostDimensions) throw std::invalid_argument("There are too many dimensions.");
  if (!variates.empty() && std::ssize(variates) != dimensions)
    throw std::invalid_argument("The variates do not match the dimensions.");
  for (int k = 0; k < dimensions; ++k) {
    POZZOLAN_ACTIVE(philox)(design.seed, 0, k, 1, dimensions_[k].keys);
    dimensions_[k].variate = variates.empty() ? Variate::uniform : variates[k];
  }
}

void Sampler::fill(std::uint64_t first, std::size_t count, double* const* columns) const {
  const auto step = static_cast<std::uint32_t>(first / kReplicates);
  const std::size_t steps = count / kReplicates;
  const auto dimensions = static_cast<int>(dimensions_.size());
  if (design_.method == Method::sobol)
    return POZZOLAN_ACTIVE(sobol)(dimensions_.data(), dimensions, step, steps, columns);
  for (int k = 0; k < dimensions; ++k) {
    const auto& [keys, variate] = dimensions_[k];
    POZZOLAN_ACTIVE(independent)(design_.seed, k, step, steps, columns[k]);
    if (design_.method == Method::lhs)
      POZZOLAN_ACTIVE(stratify)(design_.draws, keys, step, steps, columns[k]);
    POZZOLAN_ACTIVE(from_uniforms)(variate, columns[k], count);
  }
}

}  // namespace pozzolan
