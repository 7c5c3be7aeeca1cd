// The catalogue's tapes as straight-line code, compiled per instruction set.
//
// A processor overlaps the turns of a loop only if each turn's chain of operations is short. So a formula has
// a stage for each long function, and each stage is a loop of its own over a strip of rows.
#include "engine/slots.hpp"
#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

constexpr std::size_t kStagedRows = 256;
/// For one row, nothing is gained by stages.
constexpr int kAllStages = -1;

template <class Formula, int N>
POZZOLAN_INLINE Real<N> load(const double* from) {
  Real<N> rows = Real<N>::load(from);
#if defined(__AVX2__)
  // The compiler would read them again for each use, and numpy's vectors mostly straddle two cache lines.
  if constexpr (Formula::is_arithmetic) {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) {
      Batch::register_type held = rows.v[i];
      asm("" : "+v"(held));
      rows.v[i] = held;
    }
  }
#endif
  return rows;
}

/// Runs one stage over rows that fill N vectors at a time. GCC heeds __restrict only on parameters, and
/// without it would read every constant again after each store.
template <class Formula, int Stage, int N>
[[gnu::noinline]] bool run_vectors(double* const* given, const double* __restrict scalars,
                                   double* __restrict output, std::size_t begin, std::size_t end) {
  double* slots[Formula::slots];
  POZZOLAN_UNROLL for (int k = 0; k < Formula::slots; ++k) slots[k] = given[k];
  Real<1> probe = 0.0;  // a sum is NaN if any term is
  Watch watch;
  for (std::size_t row = begin; row < end; row += Real<N>::size) {
    // Constants that cannot all stay in registers are better read again than copied to the stack as vectors.
    if constexpr (Formula::constants > kRegisters) asm("" : "+r"(scalars));
    const auto read = [&](int k) __attribute__((always_inline)) { return load<Formula, N>(slots[k] + row); };
    const auto write = [&](int k, Real<N> value) __attribute__((always_inline)) {
      value.store((k == Formula::columns ? output : slots[k]) + row);
      if (Formula::is_screened || k != Formula::columns) return;
      POZZOLAN_UNROLL for (int i = 0; i < N; ++i) probe.v[0] += value.v[i];
    };
    Formula::template run<Stage, Real<N>>(read, write, scalars, watch);
  }
  return Formula::is_screened ? watch.has_doubt() : any(probe != probe);
}

/// Runs the stages from this one on.
template <class Formula, int Stage = 0>
POZZOLAN_INLINE bool run_stages(Slots& strip, const double* scalars, std::size_t rows) {
  if constexpr (Formula::stages > 1) strip.read_ahead(rows, Stage, Formula::stages);
  double* const* const slots = strip.data();
  const std::size_t most = rows - rows % Real<Formula::vectors>::size;
  double* const output = slots[Formula::columns];
  bool found = most > 0 && run_vectors<Formula, Stage, Formula::vectors>(slots, scalars, output, 0, most);
  found |= most < rows && run_vectors<Formula, Stage, 1>(slots, scalars, output, most, rows);
  if constexpr (Stage + 1 < Formula::stages) found |= run_stages<Formula, Stage + 1>(strip, scalars, rows);
  return found;
}

template <class Formula>
bool run_fused(const Code&, const Frame& frame, std::size_t rows) {
  const std::size_t strip = Formula::stages == 1 ? rows : kStagedRows;
  const Code layout{nullptr, nullptr, Formula::columns, 1, Formula::slots};
  Slots slots(layout, frame, strip);
  bool found = false;
  for (std::size_t row = 0; row < rows; row += strip, slots.advance(strip))
    found |= run_stages<Formula>(slots, frame.scalars, rows - row < strip ? rows - row : strip);
  return found;
}

template <class Formula>
double run_fused_row(int count, const double* inputs, const void* scalars) {
  if (count != Formula::columns || scalars == nullptr) return kNaN;
  Real<1> slots[Formula::slots];
  const auto read = [&](int k) { return k < Formula::columns ? Real<1>(inputs[k]) : slots[k]; };
  const auto write = [&](int k, Real<1> value) { slots[k] = value; };
  Watch watch;
  Formula::template run<kAllStages, Real<1>>(read, write, static_cast<const double*>(scalars), watch);
  return slots[Formula::columns].v[0].first();
}

#include "fused_kernels.inc"

}  // namespace

const Fused& fused(int index) { return kFused[index]; }

}  // namespace pozzolan::POZZOLAN_ISA
