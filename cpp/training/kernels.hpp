// The trainers' inner loops, compiled once per instruction set.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"
#include "training/dataset.hpp"
#include "training/program.hpp"

namespace pozzolan::training {

/// A column, or one block of kPadding equal values that stands for a constant column.
struct Operand {
  Operand(const double* column = nullptr) : values(column) {}
  static Operand repeating(const double* block) {
    Operand operand(block);
    operand.mask = 0;
    return operand;
  }
  const double* from(std::size_t row) const { return values + (row & mask); }
  double operator[](std::size_t row) const { return *from(row); }

  const double* values;
  std::size_t mask = ~std::size_t{0};
};

/// Every pointer is into a `Columns`, and `length` is a multiple of kPadding. An output may be an input too.
struct Kernels {
  /// out = function(a, b), by the engine's own ops but for a quicker pow. A function of one argument ignores
  /// `b`.
  void (*apply)(Symbol function, Operand a, Operand b, double* out, std::size_t length);
  /// out = adjoint * the slope of function(a, b) in its argument number `which`, where `value` is that
  /// function. An infinite slope, as of a root at 0, is taken as 0.
  void (*chain)(Symbol function, std::size_t which, Operand a, Operand b, const double* value,
                const double* adjoint, double* out, std::size_t length);
  /// out = a + weight * b
  void (*add_scaled)(const double* a, double weight, const double* b, double* out, std::size_t length);
  /// out[i] = a . others[i], with the same bits for either order and any `count`.
  void (*dots)(const double* a, const double* const* others, std::size_t count, double* out,
               std::size_t length);
  /// Adds the product of each two of `count` columns to the symmetric matrix `sums`, with the bits of `dots`.
  void (*add_products)(const double* const* columns, std::size_t count, double* sums, std::size_t length);
  /// The sum of |a - b| where `ones` is 1.
  double (*distance)(const double* a, const double* b, const double* ones, std::size_t length);
  /// The sum of `ones` where `a` is further than `margin` times its span from both of its ends.
  double (*count_between)(const double* a, const double* ones, double margin, std::size_t length);
  /// Whether any |a| is below `limit`.
  bool (*comes_within)(const double* a, double limit, std::size_t length);

  double dot(const double* a, const double* b, std::size_t length) const {
    double product;
    dots(a, &b, 1, &product, length);
    return product;
  }
};

}  // namespace pozzolan::training

namespace pozzolan {

POZZOLAN_PER_ISA(const training::Kernels& training_kernels();)

inline const training::Kernels& active_training_kernels() { return POZZOLAN_ACTIVE(training_kernels)(); }

}  // namespace pozzolan
