// One thread's means of running an Integrand: the tapes' columns, and the normal draws that fill them.
#pragma once

#include "estimator/integrand.hpp"
#include "sampling/driver.hpp"

namespace pozzolan {

class Evaluator {
 public:
  /// The most points that one call takes.
  static constexpr std::size_t kRoom = 64 * kGroup;
  /// The first pass takes this many points of each row at a time, so that its columns stay in the first
  /// cache.
  static constexpr std::size_t kStrip = 16;

  Evaluator(const Integrand& integrand, const double* const* tables, std::uint64_t seed);

  /// One like this, for another thread.
  Evaluator another() const { return {integrand_, tables_, seed_}; }
  const Integrand& integrand() const { return integrand_; }
  std::uint64_t seed() const { return seed_; }
  /// A column for each dimension, which the next run reads.
  double* const* scores() { return columns_.data(); }
  /// Gives a strip the row columns of eight rows' variant, each row in its own lane.
  void set_rows(const double* const* fields);
  /// Runs `count` points of those rows, from point `from` of `scores` to point `to` of `outputs`.
  void run_strip(const Tape& tape, Columns& scores, std::size_t from, std::size_t count, Columns& outputs,
                 std::size_t to);
  /// Gives the first `count` points the row columns of one row's variant.
  void set_row(const double* fields, std::size_t count);
  /// Puts the first `count` points on a line through the origin, `step` apart.
  void set_line(const Lanes* axis, double start, double step, std::size_t count);
  /// Runs `count` points from point `first` on. Each output needs room for a whole number of groups.
  void run(const Tape& tape, std::size_t count, double* const* outputs, std::size_t first = 0);

  /// Returns a column of `count` standard normal draws for each dimension, from draw `first` on; `first` is a
  /// multiple of `kRoom`. Each `stream` is another set of eight randomised Sobol sequences.
  const double* const* normals(std::uint32_t stream, std::size_t first, std::size_t count);

 private:
  void generate(std::uint32_t stream, std::size_t first, std::size_t count, double* const* columns);

  const Integrand& integrand_;
  const double* const* tables_;
  std::uint64_t seed_;
  Columns columns_, fresh_;
  std::uint32_t keyed_stream_ = 0;
  std::vector<Words> keys_;
  /// The first draws of stream 0, which every row uses: a block of `kRoom` at a time, with its filled length.
  std::vector<std::pair<std::unique_ptr<Columns>, std::size_t>> kept_;
};

}  // namespace pozzolan
