// The long functions, from slot to slot, compiled per instruction set.
#include "engine/operands.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

struct Table {
  const double* numbers;
  template <int N>
  POZZOLAN_INLINE const double* at(std::size_t) const {
    return numbers;
  }
};

template <int N, class Function, class... Operands>
[[gnu::noinline]] void over_rows(Function function, double* result, std::size_t rows, Operands... operands) {
  std::size_t row = 0;
  for (; row + Real<N>::size <= rows; row += Real<N>::size)
    function(operands.template at<N>(row)...).store(result + row);
  for (; row < rows; row += kLanes) function(operands.template at<1>(row)...).store(result + row);
}

}  // namespace

void call(const Instruction& step, double* const* slots, const Frame& frame, std::size_t rows) {
#define TABLE(k) Table{frame.tables[static_cast<int>(SCALAR(k).value)]}
#define CALL(vectors, function, ...)                                                          \
  over_rows<vectors>([](auto... x) __attribute__((always_inline)) { return function(x...); }, \
                     slots[step.target], rows, __VA_ARGS__)
  switch (step.opcode) {
#include "calls.inc"
  }
}

OnNumbers* on_numbers(int opcode) {
#define ON_NUMBERS(expression)          \
  [](double x0, double x1, double x2) { \
    const Real<1> x[] = {x0, x1, x2};   \
    return expression.v[0].first();     \
  }
  switch (opcode) {
#include "on_numbers.inc"
  }
  return nullptr;
}

}  // namespace pozzolan::POZZOLAN_ISA
