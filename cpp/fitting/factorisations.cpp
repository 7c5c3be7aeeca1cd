#include "fitting/factorisations.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "fitting/loops.hpp"

namespace pozzolan::fitting {
namespace {

/// A block of a usual width fits the first cache. A task's rows are fixed, so that its sums are too.
constexpr std::size_t kBlockRows = 256, kTaskRows = 10 * kBlockRows;
constexpr double kNanosecondsPerProduct = 0.04;
/// Two rows are orthogonal once the square of their cosine is below this.
constexpr double kOrthogonal = 1e-29;
/// Jacobi's method converges quadratically, and takes under ten sweeps.
constexpr int kMostSweeps = 40;

/// Rotates two rows so that their first `count` values are orthogonal, and updates their squared norms.
bool rotate(double* a, double* b, double& a_square, double& b_square, std::size_t count) {
  if (std::min(a_square, b_square) < kLeastSquare) return false;
  const double product = dot(a, b, count);
  if (!(product / a_square * (product / b_square) > kOrthogonal)) return false;
  const double cotangent = (b_square - a_square) / (2 * product);  // of twice the angle
  const double size = std::abs(cotangent), hypotenuse = size < 1e8 ? std::sqrt(1 + size * size) : size;
  const double tangent = std::copysign(1 / (size + hypotenuse), cotangent);
  const double cosine = 1 / std::sqrt(1 + tangent * tangent), sine = cosine * tangent;
  for (std::size_t i = 0; i <= count; ++i) {
    const double first = a[i], second = b[i];
    a[i] = cosine * first - sine * second;
    b[i] = sine * first + cosine * second;
  }
  a_square -= tangent * product;
  b_square += tangent * product;
  return true;
}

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
  const std::size_t count = factor.size - 1;
  Vector squares(count);
  bool rotated = true;
  for (int sweep = 0;; ++sweep) {
    for (std::size_t row = 0; row < count; ++row) squares[row] = dot(factor[row], factor[row], count);
    if (!rotated || sweep == kMostSweeps) return squares;
    rotated = false;
    // Pairs with one sum share no row, so the processor overlaps their rotations.
    for (std::size_t sum = 1; sum + 2 < 2 * count; ++sum)
      for (std::size_t i = sum < count ? 0 : sum - count + 1, j = sum - i; i < j; ++i, --j)
        rotated |= rotate(factor[i], factor[j], squares[i], squares[j], count);
  }
}

}  // namespace pozzolan::fitting
