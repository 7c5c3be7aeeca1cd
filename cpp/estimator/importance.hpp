// Adaptive importance sampling, for the rows that nothing quicker suits.
//
// The mixture starts with wide scouts, a proposal along the gradient, one at each threshold on that line, and
// one at each near switch. A draw that matters to a figure, where the mixture is too thin, starts a search
// for its region, which then gets a proposal too. A thin region at a switch is reached by splitting. The
// draws grow until every figure meets its tolerance. If the first of them show nothing rare to seek, the rest
// go to one proposal about the medians.
#pragma once

#include "estimator/round.hpp"

namespace pozzolan {

/// `options` share out the draws of a row that needs very many.
Round sample_by_importance(const Row& row, Sample& sample, const ThreadOptions& options);

}  // namespace pozzolan
