// A tape as machine code made at run time by formula/jit, with calls to the long functions in between.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/kernel.hpp"

// The generated code follows the System V calling convention, also on Windows.
#if defined(_WIN32)
#define POZZOLAN_SYSTEM_V __attribute__((sysv_abi))
#else
#define POZZOLAN_SYSTEM_V
#endif

namespace pozzolan {

class Native {
 public:
  /// Runs the rows that start at each of `slots`, `bytes` of them. Not 0 if it wrote a NaN to the first
  /// output.
  using Segment = POZZOLAN_SYSTEM_V int(double* const* slots, const double* scalars, std::size_t bytes);

  /// A piece is where a segment starts in `code`, or the complement of a call's place in the tape.
  /// Returns null if the system does not allow code to be made.
  static std::unique_ptr<Native> load(std::string_view code, std::vector<int> pieces);
  ~Native();
  Native(const Native&) = delete;

  /// See Kernel.
  bool run(const Code& code, const Frame& frame, std::size_t rows) const;
  /// For code that was translated as one row: a function in the system's own convention, and its data.
  std::pair<RowKernel*, const void*> as_row_kernel(const double* scalars);

 private:
  Native(std::size_t size, std::vector<int> pieces) : size_(size), pieces_(std::move(pieces)) {}

  char* memory_ = nullptr;
  std::size_t size_;
  std::vector<int> pieces_;
  const double* scalars_ = nullptr;
};

}  // namespace pozzolan
