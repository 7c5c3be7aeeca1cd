#include "training/kernels.hpp"

#include "simd/ops.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using training::Operand;
using training::Symbol;
using Rows = Real<4>;
static_assert(training::kPadding % Rows::size == 0);

template <int N>
double fold(Real<N> values, auto combine) {
  POZZOLAN_UNROLL for (int i = 1; i < N; ++i) values.v[0] = combine(values.v[0], values.v[i]);
  return xsimd::reduce(combine, values.v[0]);
}

constexpr auto kAdd = [](Batch a, Batch b) { return a + b; };

void apply(Symbol function, Operand a, Operand b, double* out, std::size_t length) {
  const auto map = [=](auto op) {
    for (std::size_t row = 0; row < length; row += Rows::size)
      op(Rows::load(a.from(row)), Rows::load(b.from(row))).store(out + row);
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
    case Symbol::pow:
      return map([](Rows x, Rows y) { return exp(y * log(x)); });
    case Symbol::min:
      return map([](Rows x, Rows y) { return where(ordered(x, y), at_most(x, y), kNaN); });
    case Symbol::max:
      return map([](Rows x, Rows y) { return where(ordered(x, y), at_least(x, y), kNaN); });
    default:
      return;  // no step has another function
  }
}

void chain(Symbol function, std::size_t which, Operand a, Operand b, const double* value,
           const double* adjoint, double* out, std::size_t length) {
  const auto map = [=](auto slope) {
    for (std::size_t row = 0; row < length; row += Rows::size) {
      const Rows local = slope(Rows::load(a.from(row)), Rows::load(b.from(row)), Rows::load(value + row));
      (Rows::load(adjoint + row) * local).store(out + row);
    }
  };
  const auto unless_zero = [](Rows x, Rows slope) { return where(x == 0.0, 0.0, slope); };
  switch (function) {
    case Symbol::sqrt:
      return map([=](Rows, Rows, Rows f) { return unless_zero(f, 0.5 / f); });
    case Symbol::cbrt:
      return map([=](Rows x, Rows, Rows f) { return unless_zero(x, f / (3.0 * x)); });
    case Symbol::log:
      return map([](Rows x, Rows, Rows) { return 1.0 / x; });
    case Symbol::exp:
      return map([](Rows, Rows, Rows f) { return f; });
    case Symbol::tanh:
      return map([](Rows, Rows, Rows f) { return 1.0 - f * f; });
    case Symbol::square:
      return map([](Rows x, Rows, Rows) { return x + x; });
    case Symbol::inverse:
      return map([](Rows, Rows, Rows f) { return -(f * f); });
    case Symbol::add:
    case Symbol::sub:
      return map([=](Rows, Rows, Rows) { return Rows(function == Symbol::sub && which ? -1 : 1); });
    case Symbol::mul:
      return map([=](Rows x, Rows y, Rows) { return which ? x : y; });
    case Symbol::div:
      return map([=](Rows, Rows y, Rows f) { return (which ? -f : Rows(1)) / y; });
    case Symbol::pow:
      if (which) return map([=](Rows x, Rows, Rows f) { return unless_zero(x, f * log(x)); });
      return map([=](Rows x, Rows y, Rows f) { return unless_zero(x, y * f / x); });
    default:  // min and max follow the first argument unless their value differs from it
      return map([=](Rows x, Rows, Rows f) { return where(which ? f != x : f == x, Rows(1), 0.0); });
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

/// The products of so many columns with as many others stay in registers, so each value is loaded less often.
constexpr std::size_t kTile = kRegisters > 16 ? 4 : 3;

/// Sums every second vector of each product, from row `first` on. `several_dots` has two such sums too.
POZZOLAN_INLINE void tile_products(const double* const* left, const double* const* right, std::size_t first,
                                   std::size_t length, Real<1> (&sums)[kTile * kTile]) {
  POZZOLAN_UNROLL for (Real<1>& sum : sums) sum = 0.0;
  for (std::size_t row = first; row < length; row += 2 * kLanes) {
    POZZOLAN_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      POZZOLAN_UNROLL for (std::size_t j = 0; j < kTile; ++j) {
        Real<1>& sum = sums[i * kTile + j];
        sum = fma(Real<1>::load(left[i] + row), Real<1>::load(right[j] + row), sum);
      }
    }
  }
}

void add_products(const double* const* columns, std::size_t count, double* sums, std::size_t length) {
  const auto column = [=](std::size_t i) { return columns[i < count ? i : 0]; };  // any will do past the end
  for (std::size_t top = 0; top < count; top += kTile) {
    for (std::size_t side = 0; side <= top; side += kTile) {
      const double *left[kTile], *right[kTile];
      for (std::size_t i = 0; i < kTile; ++i) left[i] = column(top + i), right[i] = column(side + i);
      Real<1> even[kTile * kTile], odd[kTile * kTile];
      tile_products(left, right, 0, length, even);
      tile_products(left, right, kLanes, length, odd);
      POZZOLAN_UNROLL for (std::size_t at = 0; at < kTile * kTile; ++at) {
        const std::size_t i = top + at / kTile, j = side + at % kTile;
        if (j <= i && i < count) sums[j * count + i] = sums[i * count + j] += fold(even[at] + odd[at], kAdd);
      }
    }
  }
}

double distance(const double* a, const double* b, const double* ones, std::size_t length) {
  Rows sum = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size)
    sum = fma(abs(Rows::load(a + row) - Rows::load(b + row)), Rows::load(ones + row), sum);
  return fold(sum, kAdd);
}

double count_between(const double* a, const double* ones, double margin, std::size_t length) {
  Rows least = kInfinity, most = -kInfinity, count = 0.0;
  for (std::size_t row = 0; row < length; row += Rows::size)
    least = at_most(least, Rows::load(a + row)), most = at_least(most, Rows::load(a + row));
  const double low = fold(least, [](Batch x, Batch y) { return xsimd::min(x, y); });
  const double high = fold(most, [](Batch x, Batch y) { return xsimd::max(x, y); });
  const double gap = margin * (high - low);
  for (std::size_t row = 0; row < length; row += Rows::size)
    count = count + (Rows::load(ones + row) & within(Rows::load(a + row), low + gap, high - gap));
  return fold(count, kAdd);
}

bool comes_within(const double* a, double limit, std::size_t length) {
  Rows least = kInfinity;
  for (std::size_t row = 0; row < length; row += Rows::size) least = at_most(least, abs(Rows::load(a + row)));
  return any(least < limit);
}

}  // namespace

const training::Kernels& training_kernels() {
  static constexpr training::Kernels kernels{apply,        chain,    add_scaled,    dots,
                                             add_products, distance, count_between, comes_within};
  return kernels;
}

}  // namespace pozzolan::POZZOLAN_ISA
