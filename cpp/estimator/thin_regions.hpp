// Which switches may hide a region that a mixture's draws would miss, and how far to descend to each.
#pragma once

#include "estimator/round.hpp"
#include "estimator/splitting.hpp"

namespace pozzolan {

/// Follows a few particles towards each sharp switch and narrow valley, until they show all that happens
/// there.
Descents find_descents(const Row& row, Evaluator& evaluator, const Mixture& mixture,
                       std::vector<Valley> valleys);

}  // namespace pozzolan
