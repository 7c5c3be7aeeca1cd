#include "estimator/evaluator.hpp"

namespace pozzolan {
namespace {

/// Columns a power of two apart would share the sets of the first cache.
constexpr std::size_t kStride = Evaluator::kRoom + kGroup;
constexpr std::size_t kMostKeptNumbers = 1 << 16;
/// Plain Monte Carlo uses Philox's streams 0 and 1.
constexpr std::uint32_t kKeyStream = 2;

}  // namespace

Evaluator::Evaluator(const Integrand& integrand, const double* const* tables, std::uint64_t seed)
    : integrand_(integrand),
      tables_(tables),
      seed_(seed),
      columns_(integrand.body.columns(), kStride),
      fresh_(integrand.dimensions, kStride) {}

void Evaluator::set_rows(const double* const* fields) {
  POZZOLAN_ACTIVE(repeat)(fields + integrand_.first_column(), integrand_.row_columns(), kStrip,
                          columns_.data() + integrand_.dimensions);
}

void Evaluator::run_strip(const Tape& tape, Columns& scores, std::size_t from, std::size_t count,
                          Columns& outputs, std::size_t to) {
  SmallBuffer<const double*, 64> sources(tape.columns());
  SmallBuffer<double*, 32> targets(tape.outputs());
  for (int k = 0; k < tape.columns(); ++k)
    sources[k] = k < integrand_.dimensions ? scores[k] + from * kGroup : columns_[k];
  for (int k = 0; k < tape.outputs(); ++k) targets[k] = outputs[k] + to * kGroup;
  tape.run({sources.data(), targets.data(), tape.scalars().data(), tables_}, count * kGroup);
}

void Evaluator::set_row(const double* fields, std::size_t count) {
  for (int k = 0; k < integrand_.row_columns(); ++k) {
    Lanes same;
    std::ranges::fill(same.of, fields[integrand_.first_column() + k]);
    const double* const lanes = same.of;
    POZZOLAN_ACTIVE(repeat)(&lanes, 1, count / kGroup, &columns_[integrand_.dimensions + k]);
  }
}

void Evaluator::run(const Tape& tape, std::size_t count, double* const* outputs, std::size_t first) {
  SmallBuffer<const double*, 64> sources(tape.columns());
  for (int k = 0; k < tape.columns(); ++k) sources[k] = columns_[k] + first;
  tape.run({sources.data(), outputs, tape.scalars().data(), tables_}, rounded_up(count, kGroup));
}

void Evaluator::set_line(const Lanes* axis, double start, double step, std::size_t count) {
  for (int k = 0; k < integrand_.dimensions; ++k) {
    for (int i = 0; i < static_cast<int>(count); ++i) columns_[k][i] = (start + step * i) * axis[k].of[0];
  }
}

const double* const* Evaluator::normals(std::uint32_t stream, std::size_t first, std::size_t count) {
  if (stream != 0 || first * integrand_.dimensions >= kMostKeptNumbers) {
    generate(stream, first, count, fresh_.data());
    return fresh_.data();
  }
  if (kept_.size() <= first / kRoom) kept_.resize(first / kRoom + 1);
  auto& [columns, filled] = kept_[first / kRoom];
  if (!columns) columns = std::make_unique<Columns>(integrand_.dimensions, kStride);
  if (filled < count) generate(0, first, filled = count, columns->data());
  return columns->data();
}

void Evaluator::generate(std::uint32_t stream, std::size_t first, std::size_t count, double* const* columns) {
  if (keys_.empty() || stream != keyed_stream_) {
    keys_.resize(integrand_.dimensions);
    for (int k = 0; k < integrand_.dimensions; ++k)
      POZZOLAN_ACTIVE(philox)(seed_, stream, k, kKeyStream, keys_[k]);
    keyed_stream_ = stream;
  }
  for (int k = 0; k < integrand_.dimensions; ++k) {
    POZZOLAN_ACTIVE(shifted_sobol)(k, keys_[k], static_cast<std::uint32_t>(first / kGroup), count / kGroup,
                                   columns[k]);
    POZZOLAN_ACTIVE(to_scores)(columns[k], count);
  }
}

}  // namespace pozzolan
