#include "fitting/factorisations.hpp"

#include <algorithm>
#include <functional>

#include "fitting/loops.hpp"

namespace pozzolan::fitting {
namespace {

/// A block of a usual width fits the first cache. A task's rows are fixed, so that its sums are too.
constexpr std::size_t kBlockRows = 256, kTaskRows = 10 * kBlockRows;
constexpr double kNanosecondsPerProduct = 0.04;

}  // namespace

void absorb(const Columns& columns, const double* weights, Matrix& factor) {
  const std::size_t width = columns.size(), rows = width ? columns[0].size() : 0;
  Vector block(width * padded(std::min(rows, kBlockRows)));
  for (std::size_t first = 0; first < rows; first += kBlockRows) {
    const std::size_t count = std::min(kBlockRows, rows - first), length = padded(count);
    for (std::size_t column = 0; column < width; ++column) {
      const double* const from = columns[column].data() + first;
      double* const to = block.data() + column * length;
      if (weights)
        std::transform(from, from + count, weights + first, to, std::multiplies());
      else
        std::copy_n(from, count, to);
      std::fill(to + count, to + length, 0.0);
    }
    POZZOLAN_ACTIVE(fitting_loops)().absorb({block.data(), width, length}, factor.values.data());
  }
}

Matrix triangular_factor(const Columns& columns, const double* weights, const ThreadOptions& options) {
  const std::size_t width = columns.size(), rows = width ? columns[0].size() : 0;
  Matrix factor(width);
  if (rows <= kTaskRows) {
    absorb(columns, weights, factor);
    return factor;
  }
  // The tasks' factors, one under another, have the same factor as all the rows (Demmel et al., 2012).
  const std::size_t tasks = (rows + kTaskRows - 1) / kTaskRows;
  std::vector<Vector> stacked(width, Vector(tasks * width));
  const double nanoseconds = kNanosecondsPerProduct * static_cast<double>(rows * width * width);
  parallel_for(tasks, options.sized_for(tasks, nanoseconds), [&](std::size_t task, const Worker&) {
    const std::size_t first = task * kTaskRows;
    Columns part = columns;
    for (auto& column : part) column = column.subspan(first, std::min(kTaskRows, rows - first));
    Matrix own(width);
    absorb(part, weights ? weights + first : nullptr, own);
    for (std::size_t row = 0; row < width; ++row)
      for (std::size_t column = row; column < width; ++column)
        stacked[column][task * width + row] = own[row][column];
  });
  absorb(Columns(stacked.begin(), stacked.end()), nullptr, factor);
  return factor;
}

Vector orthogonalise(Matrix& factor) {
  Vector squares(factor.size - 1);
  POZZOLAN_ACTIVE(fitting_loops)().orthogonalise(factor.values.data(), squares.size(), squares.data());
  return squares;
}

Vector bidiagonalise(Matrix matrix) {
  Vector scratch(2 * matrix.size), squares(2 * matrix.size - 1);
  POZZOLAN_ACTIVE(fitting_loops)().bidiagonalise(matrix.values.data(), matrix.size, scratch.data(),
                                                 squares.data());
  return squares;
}

}  // namespace pozzolan::fitting
