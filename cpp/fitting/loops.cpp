#include "fitting/loops.hpp"

#include "fitting/rows.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using fitting::Block;

/// Two rows are orthogonal once the square of their cosine is below this.
constexpr double kOrthogonal = 1e-29;
/// Jacobi's method converges quadratically, and takes about ten sweeps.
constexpr int kMostSweeps = 40;

/// Keeps the largest value that it is shown, with the first row that has it.
class Largest {
 public:
  POZZOLAN_INLINE void show(Rows values, std::size_t first_row) {
    firsts_ = where(values > values_, Rows(static_cast<double>(first_row)), firsts_);
    values_ = at_least(values_, values);
  }
  POZZOLAN_INLINE bool reaches(double value) const { return any(values_ >= value); }

  POZZOLAN_INLINE std::size_t row() const {
    double lanes[Rows::size];
    for (std::size_t lane = 0; lane < Rows::size; ++lane) lanes[lane] = static_cast<double>(lane);
    const Rows rows = firsts_ + Rows::load(lanes);
    const double largest = -least(-values_);
    return static_cast<std::size_t>(least(where(values_ < largest, kInfinity, rows)));
  }

 private:
  Rows values_ = -kInfinity, firsts_ = 0.0;
};

POZZOLAN_INLINE double dot(const double* a, const double* b, std::size_t length) {
  Rows sums = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size)
    sums = fma(Rows::load(a + row), Rows::load(b + row), sums);
  return sum(sums);
}

void absorb(Block block, double* factor) {
  const auto [values, width, length] = block;
  for (std::size_t pivot = 0; pivot < width; ++pivot) {
    const double* const below = values + pivot * length;
    double* const top = factor + pivot * width;
    const double square = dot(below, below, length);
    if (square < fitting::kLeastSquare) continue;
    // The reflection is along `head` followed by `below`. The sign of `norm` avoids cancellation.
    const double norm = __builtin_copysign(__builtin_sqrt(top[pivot] * top[pivot] + square), top[pivot]);
    const double head = top[pivot] + norm, scale = 1 / (norm * head);
    top[pivot] = -norm;
    for (std::size_t other = pivot + 1; other < width; ++other) {
      double* const column = values + other * length;
      const double amount = (head * top[other] + dot(below, column, length)) * scale;
      top[other] -= amount * head;
      for (std::size_t row = 0; row < length; row += Rows::size)
        fnma(Rows(amount), Rows::load(below + row), Rows::load(column + row)).store(column + row);
    }
  }
}

/// The inner product of two rows of a factor, which have no padding.
POZZOLAN_INLINE double row_dot(const double* a, const double* b, std::size_t count) {
  const std::size_t whole = count / Rows::size * Rows::size;
  double total = whole ? dot(a, b, whole) : 0;
  for (std::size_t i = whole; i < count; ++i) total += a[i] * b[i];
  return total;
}

/// Rotates two rows so that their first `count` values are orthogonal, and updates their squared norms.
bool rotate(double* __restrict a, double* __restrict b, double& a_square, double& b_square,
            std::size_t count) {
  if (a_square < fitting::kLeastSquare || b_square < fitting::kLeastSquare) return false;
  const double product = row_dot(a, b, count);
  if (!(product / a_square * (product / b_square) > kOrthogonal)) return false;
  const double cotangent = (b_square - a_square) / (2 * product);  // of twice the angle
  const double size = __builtin_fabs(cotangent),
               hypotenuse = size < 1e8 ? __builtin_sqrt(1 + size * size) : size;
  const double tangent = __builtin_copysign(1 / (size + hypotenuse), cotangent);
  const double cosine = 1 / __builtin_sqrt(1 + tangent * tangent), sine = cosine * tangent;
  for (std::size_t i = 0; i <= count; ++i) {
    const double first = a[i], second = b[i];
    a[i] = cosine * first - sine * second;
    b[i] = sine * first + cosine * second;
  }
  a_square -= tangent * product;
  b_square += tangent * product;
  return true;
}

void orthogonalise(double* factor, std::size_t count, double* squares) {
  const auto row = [=](std::size_t i) { return factor + i * (count + 1); };
  bool rotated = true;
  for (int sweep = 0;; ++sweep) {
    for (std::size_t i = 0; i < count; ++i) squares[i] = row_dot(row(i), row(i), count);
    if (!rotated || sweep == kMostSweeps) return;
    rotated = false;
    // Pairs whose numbers have one total share no row, so the processor overlaps their rotations.
    for (std::size_t total = 1; total + 2 < 2 * count; ++total)
      for (std::size_t i = total < count ? 0 : total - count + 1, j = total - i; i < j; ++i, --j)
        rotated |= rotate(row(i), row(j), squares[i], squares[j], count);
  }
}

POZZOLAN_INLINE void add_multiple(double* __restrict to, double amount, const double* __restrict row,
                                  std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i] += amount * row[i];
}

/// Turns `x`, which has this squared norm, into the `u` for which I - u u' reflects it onto the first axis.
void make_reflector(double* x, std::size_t count, double square) {
  const double norm = __builtin_copysign(__builtin_sqrt(square), x[0]);
  x[0] += norm;
  const double scale = square < fitting::kLeastSquare ? 0 : 1 / __builtin_sqrt(norm * x[0]);
  for (std::size_t i = 0; i < count; ++i) x[i] *= scale;
}

void bidiagonalise(double* matrix, std::size_t order, double* scratch, double* squares) {
  double *const left = scratch, *const combined = scratch + order;
  for (std::size_t pivot = 0; pivot < order; ++pivot) {
    // What is still to be reduced has `rest` columns beside the pivot's, and as many rows under it.
    const std::size_t rest = order - pivot - 1;
    const auto row = [=](std::size_t i) { return matrix + (pivot + i) * order + pivot + 1; };
    for (std::size_t i = 0; i <= rest; ++i) left[i] = row(i)[-1];
    make_reflector(left, rest + 1, squares[2 * pivot] = row_dot(left, left, rest + 1));
    if (rest == 0) return;
    for (std::size_t i = 0; i < rest; ++i) combined[i] = 0;
    for (std::size_t i = 0; i <= rest; ++i) add_multiple(combined, left[i], row(i), rest);

    double* const right = row(0);
    add_multiple(right, -left[0], combined, rest);
    make_reflector(right, rest, squares[2 * pivot + 1] = row_dot(right, right, rest));
    for (std::size_t i = 1; i <= rest; ++i) {
      add_multiple(row(i), -left[i], combined, rest);
      add_multiple(row(i), -row_dot(row(i), right, rest), right, rest);
    }
  }
}

fitting::Covering cover(Block points, std::size_t centre, double number, double* nearest, double* owners) {
  Largest farthest;
  Rows gap = kInfinity;
  for (std::size_t row = 0; row < points.length; row += Rows::size) {
    Rows square = 0.0;
    for (std::size_t axis = 0; axis < points.width; ++axis) {
      const double* const column = points.values + axis * points.length;
      const Rows offset = Rows::load(column + row) - column[centre];
      square = square + offset * offset;  // not fused, so that every instruction set breaks ties alike
    }
    const Rows before = Rows::load(nearest + row), now = at_most(before, square);
    now.store(nearest + row);
    where(square < before, Rows(number), Rows::load(owners + row)).store(owners + row);
    gap = at_most(gap, where(square == 0.0, kInfinity, square));
    farthest.show(now, row);
  }
  return {least(gap), farthest.row()};
}

std::size_t farthest(Block points, const double* radii, const double* direction) {
  Largest reach;
  // No point reaches farther than its radius, so most directions are settled early.
  for (std::size_t row = 0; row < points.length && !reach.reaches(radii[row]); row += Rows::size) {
    Rows along = 0.0;
    for (std::size_t axis = 0; axis < points.width; ++axis)
      along = fma(Rows(direction[axis]), Rows::load(points.values + axis * points.length + row), along);
    reach.show(along, row);
  }
  return reach.row();
}

}  // namespace

const fitting::Loops& fitting_loops() {
  static constexpr fitting::Loops loops{absorb, orthogonalise, bidiagonalise, cover, farthest};
  return loops;
}

}  // namespace pozzolan::POZZOLAN_ISA
