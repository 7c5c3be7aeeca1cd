// What a chromosome means: a weighted sum of terms, over a list of steps.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace pozzolan::training {

// clang-format off
enum class Symbol : std::uint8_t {
  input, constant,
  sqrt, cbrt, log, exp, tanh, square, inverse,
  add, sub, mul, div, pow, min, max,
  add3, sub3, mul3,
};
inline constexpr std::array<std::string_view, 19> kSymbolNames{
  "input", "constant",
  "sqrt", "cbrt", "log", "exp", "tanh", "square", "inverse",
  "add", "sub", "mul", "div", "pow", "min", "max",
  "add3", "sub3", "mul3",
};
// clang-format on

constexpr std::size_t arity(Symbol symbol) {
  return symbol < Symbol::sqrt ? 0 : symbol < Symbol::add ? 1 : symbol < Symbol::add3 ? 2 : 3;
}

/// A square and an inverse are written x**2 and 1/x.
constexpr bool is_written_with_a_number(Symbol symbol) {
  return symbol == Symbol::square || symbol == Symbol::inverse;
}

/// The function that one of three arguments applies twice, or any other function itself.
constexpr Symbol binary_form(Symbol symbol) {
  return symbol == Symbol::add3   ? Symbol::add
         : symbol == Symbol::sub3 ? Symbol::sub
         : symbol == Symbol::mul3 ? Symbol::mul
                                  : symbol;
}

class SymbolSet {
 public:
  explicit SymbolSet(const std::vector<Symbol>& symbols) {
    for (const Symbol symbol : symbols) bits_ |= 1u << static_cast<unsigned>(binary_form(symbol));
  }

  bool has(Symbol symbol) const { return bits_ >> static_cast<unsigned>(symbol) & 1; }
  std::size_t size() const { return std::popcount(bits_); }
  Symbol nth(std::size_t index) const {
    std::uint32_t rest = bits_;
    for (; index > 0; --index) rest &= rest - 1;
    return static_cast<Symbol>(std::countr_zero(rest));
  }

 private:
  std::uint32_t bits_ = 0;
};

/// Input number `a`, constant number `a`, or a function of one or two earlier steps, `a` and `b`.
struct Step {
  Symbol symbol;
  std::uint32_t a = 0, b = 0;
};

struct Term {
  std::uint32_t step;
  double weight = 1;
};

inline constexpr double kWorstCost = std::numeric_limits<double>::infinity();

struct Program {
  std::vector<Step> steps;
  std::vector<double> constants;
  std::vector<Term> terms;
  double intercept = 0;
  double cost = kWorstCost;   ///< never NaN
  bool needs_floor = false;   ///< whether it is positive only if it is held at a floor
  bool is_preferred = false;  ///< whether it is a sum of power products that the tests favour
};

/// A step's identity, equal for equal expressions, and its size as a tree of plain nodes.
struct Signature {
  std::uint64_t hash;
  std::size_t nodes;
};

void find_signatures(const Program& program, std::vector<Signature>& signatures);

/// Marks the steps that the terms depend on.
std::vector<bool> live_steps(const Program& program);

}  // namespace pozzolan::training
