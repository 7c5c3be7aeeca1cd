// The tests that a trainer learns from, and the padded columns that its kernels work on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

#include "training/random.hpp"

namespace pozzolan::training {

/// A view of finite data with at least one row: `x` holds one column after another.
struct Dataset {
  std::span<const double> x, y;

  std::size_t rows() const { return y.size(); }
  std::size_t inputs() const { return x.size() / y.size(); }
  std::span<const double> input(std::size_t index) const { return x.subspan(index * rows(), rows()); }
};

/// The most rows that a kernel takes at once.
inline constexpr std::size_t kPadding = 32;

/// Uninitialised columns that start on a cache line, and whose length is a multiple of kPadding.
class Columns {
 public:
  Columns(std::size_t count, std::size_t rows)
      : length_((rows + kPadding - 1) / kPadding * kPadding),
        stride_(length_ + kLine),  // an odd number of lines, so that columns do not share cache sets
        values_(static_cast<double*>(::operator new(count * stride_ * sizeof(double), kAlignment))) {}

  std::size_t length() const { return length_; }
  double* operator[](std::size_t column) { return values_.get() + column * stride_; }
  const double* operator[](std::size_t column) const { return values_.get() + column * stride_; }

 private:
  static constexpr std::size_t kLine = 8;
  static constexpr std::align_val_t kAlignment{kLine * sizeof(double)};
  struct Free {
    void operator()(double* values) const { ::operator delete(values, kAlignment); }
  };
  std::size_t length_, stride_;
  std::unique_ptr<double, Free> values_;
};

/// At most `most_rows` rows from all over the data, as columns. The padding repeats the first row, so
/// it is as well defined as the data, and is 0 in any column less its first value.
class Sample {
 public:
  /// `weights` are the factors on the residuals of all the data's rows. By default they are 1.
  Sample(const Dataset& data, std::size_t most_rows, std::span<const double> weights = {})
      : rows(std::min(data.rows(), most_rows)), inputs(data.inputs()), columns_(inputs + 3, rows) {
    for (std::size_t row = 0; row < length(); ++row) {
      // Any row of its stretch: an even stride could meet the same age in every mix.
      const std::size_t stretch = row < rows ? row : 0, first = stretch * data.rows() / rows;
      const std::size_t source = first + hash_mix(0, stretch) % ((stretch + 1) * data.rows() / rows - first);
      for (std::size_t index = 0; index < inputs; ++index) columns_[index][row] = data.input(index)[source];
      columns_[inputs][row] = data.y[source];
      columns_[inputs + 1][row] = row < rows;
      columns_[inputs + 2][row] = row >= rows ? 0 : weights.empty() ? 1 : weights[source];
    }
  }

  const std::size_t rows, inputs;
  std::size_t length() const { return columns_.length(); }
  const double* input(std::size_t index) const { return columns_[index]; }
  const double* target() const { return columns_[inputs]; }
  /// 1 in the rows, and 0 in the padding.
  const double* ones() const { return columns_[inputs + 1]; }
  /// The factors on the residuals, and 0 in the padding.
  const double* weights() const { return columns_[inputs + 2]; }

 private:
  Columns columns_;
};

}  // namespace pozzolan::training
