// Narrow valleys, in which a smooth result dips to a threshold and rises again, as a steep polynomial does.
//
// No switch of the formula shows a valley, but its slopes are wide, so Newton's method runs into it from
// afar. It then gets a switch of its own, which splitting descends.
#pragma once

#include "estimator/round.hpp"
#include "estimator/splitting.hpp"

namespace pozzolan {

/// Follows Newton's method from widely spread points to each of the row's thresholds.
/// A hollow that lies within a small proposal of `mixture` is left out.
std::vector<Valley> find_valleys(const Row& row, Evaluator& evaluator, const Mixture& mixture = {});

}  // namespace pozzolan
