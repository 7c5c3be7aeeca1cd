#include "training/kernels.hpp"

#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using training::Symbol;
using Rows = Real<4>;
static_assert(training::kPadding % Rows::size == 0);

template <int N>
double fold(Real<N> values, auto combine) {
  POZZOLAN_UNROLL for (int i = 1; i < N; ++i) values.v[0] = combine(values.v[0], values.v[i]);
  return xsimd::reduce(combine, values.v[0]);
}

constexpr auto kAdd = [](Batch a, Batch b) { return a + b; };

void apply(Symbol function, const double* a, const double* b, double* out, std::size_t length) {
  const auto map = [=](auto op) {
    for (std::size_t row = 0; row < length; row += Rows::size)
      op(Rows::load(a + row), Rows::load(b + row)).store(out + row);
  };
  switch (function) {
    case Symbol::sqrt:
      return map([](Rows x, Rows) { return sqrt(x); });
    case Symbol::cbrt:
      return map([](Rows x, Rows) { return cbrt(x); });
    case Symbol::log:
      return map([](Rows x, Rows) { return log(x); });
    case Symbol::exp:
      return map([](Rows x, Rows) { return exp(x); });
    case Symbol::tanh:
      return map([](Rows x, Rows) { return tanh(x); });
    case Symbol::square:
      return map([](Rows x, Rows) { return square(x); });
    case Symbol::inverse:
      return map([](Rows x, Rows) { return div(Rows(1), x); });
    case Symbol::add:
      return map([](Rows x, Rows y) { return add(x, y); });
    case Symbol::sub:
      return map([](Rows x, Rows y) { return sub(x, y); });
    case Symbol::mul:
      return map([](Rows x, Rows y) { return mul(x, y); });
    case Symbol::div:
      return map([](Rows x, Rows y) { return div(x, y); });
    case Symbol::min:
      return map([](Rows x, Rows y) { return where(ordered(x, y), at_most(x, y), kNaN); });
    case Symbol::max:
      return map([](Rows x, Rows y) { return where(ordered(x, y), at_least(x, y), kNaN); });
    default:
      return;  // no step has another function
  }
}

void add_scaled(const double* a, double weight, const double* b, double* out, std::size_t length) {
  for (std::size_t row = 0; row < length; row += Rows::size)
    fma(Rows(weight), Rows::load(b + row), Rows::load(a + row)).store(out + row);
}

template <int Count>
void several_dots(const double* a, const double* const* others, double* out, std::size_t length) {
  using Pair = Real<2>;
  Pair sums[Count];
  POZZOLAN_UNROLL for (int i = 0; i < Count; ++i) sums[i] = 0.0;
  for (std::size_t row = 0; row < length; row += Pair::size) {
    const Pair x = Pair::load(a + row);
    POZZOLAN_UNROLL for (int i = 0; i < Count; ++i) sums[i] = fma(x, Pair::load(others[i] + row), sums[i]);
  }
  POZZOLAN_UNROLL for (int i = 0; i < Count; ++i) out[i] = fold(sums[i], kAdd);
}

void dots(const double* a, const double* const* others, std::size_t count, double* out, std::size_t length) {
  for (; count >= 4; count -= 4, others += 4, out += 4) several_dots<4>(a, others, out, length);
  if (count == 3) several_dots<3>(a, others, out, length);
  if (count == 2) several_dots<2>(a, others, out, length);
  if (count == 1) several_dots<1>(a, others, out, length);
}

double distance(const double* a, const double* b, const double* ones, std::size_t length) {
  Rows sum = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size)
    sum = fma(abs(Rows::load(a + row) - Rows::load(b + row)), Rows::load(ones + row), sum);
  return fold(sum, kAdd);
}

bool comes_within(const double* a, double limit, std::size_t length) {
  Rows least = kInfinity;
  for (std::size_t row = 0; row < length; row += Rows::size) least = at_most(least, abs(Rows::load(a + row)));
  return any(least < limit);
}

}  // namespace

const training::Kernels& training_kernels() {
  static constexpr training::Kernels kernels{apply, add_scaled, dots, distance, comes_within};
  return kernels;
}

}  // namespace pozzolan::POZZOLAN_ISA
