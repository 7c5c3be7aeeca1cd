#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace pozzolan::fitting {

using Vector = std::vector<double>;
/// The columns of a tall matrix, which belong to the caller and are equally long.
using Columns = std::vector<std::span<const double>>;

/// A small square matrix, row after row.
struct Matrix {
  explicit Matrix(std::size_t order = 0) : size(order), values(order * order) {}

  double* operator[](std::size_t row) { return values.data() + row * size; }
  const double* operator[](std::size_t row) const { return values.data() + row * size; }

  std::size_t size;
  Vector values;
};

}  // namespace pozzolan::fitting
