// The long functions, from slot to slot, compiled per instruction set.
#include "engine/operands.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

template <class Function, class... Operands>
[[gnu::noinline]] void over_rows(Function function, double* result, std::size_t rows, Operands... operands) {
  constexpr int N = 4;
  std::size_t row = 0;
  for (; row + Real<N>::size <= rows; row += Real<N>::size)
    function(operands.template at<N>(row)...).store(result + row);
  for (; row < rows; row += kLanes) function(operands.template at<1>(row)...).store(result + row);
}

}  // namespace

void call(const Instruction& step, double* const* slots, const Frame& frame, std::size_t rows) {
#define CALL(function, ...)                                                                              \
  over_rows([](auto... x) __attribute__((always_inline)) { return function(x...); }, slots[step.target], \
            rows, __VA_ARGS__)
#define READ_TABLE(function, argument, number) \
  CALL(copy, argument), function(frame.tables[static_cast<int>(number.value)], slots[step.target], rows)
  switch (step.opcode) {
#include "calls.inc"
  }
}

}  // namespace pozzolan::POZZOLAN_ISA
