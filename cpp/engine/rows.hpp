// The vector loops around a kernel, compiled per instruction set.
#pragma once

#include "engine/kernel.hpp"

namespace pozzolan {

// broadcast() fills a vector with each of `values`, kRowMultiple apart, and returns lanes().
// settle() counts the rows where the first output is NaN though no column is. There it puts `fill` in the
// first output and 0 in the others, unless `fill` is NaN.
POZZOLAN_PER_ISA(std::size_t broadcast(const double* values, int count, double* vectors);
                 std::size_t settle(const Frame& frame, int columns, int outputs, std::size_t rows,
                                    double fill);)

}  // namespace pozzolan
