// The catalogue's tapes as straight-line code, compiled per instruction set.
#include "engine/kernel.hpp"
#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

/// Drives a generated `Formula`, which has one output, over the rows.
template <class Formula>
bool run_fused(const Code&, const Frame& frame, std::size_t rows) {
  const double* columns[Formula::columns];
  POZZOLAN_UNROLL for (int k = 0; k < Formula::columns; ++k) columns[k] = frame.columns[k];
  const double* __restrict scalars = frame.scalars;
  double* __restrict const output = frame.outputs[0];
  Real<1> probe = 0.0;  // a sum is NaN if any term is
  Watch watch;
  std::size_t row = 0;
  const auto run = [&]<int Vectors>() __attribute__((always_inline)) {
    for (; row + Vectors * kLanes <= rows; row += Vectors * kLanes) {
      // Constants that cannot all stay in registers are better read again than copied to the stack as
      // vectors.
      if constexpr (Formula::constants > 32) asm("" : "+r"(scalars));
      const Real<Vectors> result = Formula::template of<Real<Vectors>>(
          [&](int k) __attribute__((always_inline)) { return Real<Vectors>::load(columns[k] + row); },
          scalars, watch);
      result.store(output + row);
      POZZOLAN_UNROLL for (int i = 0; !Formula::is_screened && i < Vectors; ++i) probe.v[0] += result.v[i];
    }
  };
  run.template operator()<Formula::vectors>();
  run.template operator()<1>();
  return Formula::is_screened ? watch.has_doubt() : any(probe != probe);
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
