// The catalogue's tapes as straight-line code, compiled per instruction set.
#include "engine/kernel.hpp"
#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

template <class Formula, int N>
POZZOLAN_INLINE Real<N> load(const double* from) {
  Real<N> rows = Real<N>::load(from);
#if defined(__AVX2__)
  // The compiler would read them again for each use, and numpy's vectors mostly straddle two cache lines.
  if constexpr (Formula::is_arithmetic) {
    POZZOLAN_UNROLL for (int i = 0; i < N; ++i) asm("" : "+v"(rows.v[i].data));
  }
#endif
  return rows;
}

/// Drives a generated `Formula`, which has one output, over rows that fill N vectors at a time. GCC heeds
/// __restrict only on parameters, and without it would read every constant again after each store.
template <class Formula, int N>
[[gnu::noinline]] bool run_vectors(const double* const* given, const double* __restrict scalars,
                                   double* __restrict output, std::size_t begin, std::size_t end) {
  const double* columns[Formula::columns];
  POZZOLAN_UNROLL for (int k = 0; k < Formula::columns; ++k) columns[k] = given[k];
  Real<1> probe = 0.0;  // a sum is NaN if any term is
  Watch watch;
  for (std::size_t row = begin; row < end; row += Real<N>::size) {
    // Constants that cannot all stay in registers are better read again than copied to the stack as vectors.
    if constexpr (!Formula::is_arithmetic || Formula::constants > kRegisters) asm("" : "+r"(scalars));
    const auto column = [&](int k)
                            __attribute__((always_inline)) { return load<Formula, N>(columns[k] + row); };
    const Real<N> result = Formula::template of<Real<N>>(column, scalars, watch);
    result.store(output + row);
    POZZOLAN_UNROLL for (int i = 0; !Formula::is_screened && i < N; ++i) probe.v[0] += result.v[i];
  }
  return Formula::is_screened ? watch.has_doubt() : any(probe != probe);
}

template <class Formula>
bool run_fused(const Code&, const Frame& frame, std::size_t rows) {
  const std::size_t most = rows - rows % Real<Formula::vectors>::size;
  bool found = most > 0 && run_vectors<Formula, Formula::vectors>(frame.columns, frame.scalars,
                                                                  frame.outputs[0], 0, most);
  found |= most < rows && run_vectors<Formula, 1>(frame.columns, frame.scalars, frame.outputs[0], most, rows);
  return found;
}

template <class Formula>
double run_fused_row(int count, const double* inputs, const void* scalars) {
  if (count != Formula::columns || scalars == nullptr) return kNaN;
  const auto column = [&](int k) { return Real<1>(inputs[k]); };
  Watch watch;
  return Formula::template of<Real<1>>(column, static_cast<const double*>(scalars), watch).v[0].first();
}

#include "fused_kernels.inc"

}  // namespace

const Fused& fused(int index) { return kFused[index]; }

}  // namespace pozzolan::POZZOLAN_ISA
