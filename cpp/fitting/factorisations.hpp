// The factorisations of a least-squares problem: many rows to a few, and those to one or two diagonals.
#pragma once

#include "engine/pool.hpp"
#include "fitting/matrix.hpp"

namespace pozzolan::fitting {

/// Adds the rows of `columns`, each times its weight if there are `weights`, to the triangular `factor`.
void absorb(const Columns& columns, const double* weights, Matrix& factor);

/// Returns R of the QR factorisation: its columns have the inner products of the weighted `columns`.
/// It is not finite unless they are. The bits are the same on any number of threads.
Matrix triangular_factor(const Columns& columns, const double* weights, const ThreadOptions& options);

/// Takes the triangular factor of [A b], and rotates its rows until those of A are orthogonal (Hestenes,
/// 1958). A row of A is then a singular value times its right vector, and b is in the basis of the left ones.
/// Returns the squares of the singular values, in the order of the rows.
Vector orthogonalise(Matrix& factor);

/// Reflects the rows of `matrix`, and its columns but the first, until it is upper bidiagonal (Golub and
/// Kahan, 1965). Returns the squares of the entries that are left, row after row. It must not be empty.
Vector bidiagonalise(Matrix matrix);

}  // namespace pozzolan::fitting
