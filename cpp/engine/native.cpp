#include "engine/native.hpp"

#include <algorithm>
#include <limits>

#include "engine/slots.hpp"
#include "system/system.hpp"

namespace pozzolan {

std::unique_ptr<Native> Native::load(std::string_view code, std::vector<int> pieces) {
  if (code.empty()) code = "\xcc";  // a tape of calls alone has no code, and no system maps 0 bytes
  std::unique_ptr<Native> native(new Native(code.size(), std::move(pieces)));
  native->memory_ = system::map_code(code);
  return native->memory_ ? std::move(native) : nullptr;
}

Native::~Native() {
  if (memory_) system::unmap_code(memory_, size_);
}

std::pair<RowKernel*, const void*> Native::as_row_kernel(const double* scalars) {
  using Row = POZZOLAN_SYSTEM_V double(int count, const double* inputs, const void* data);
  if constexpr (std::is_same_v<Row, RowKernel>) return {reinterpret_cast<RowKernel*>(memory_), scalars};
  scalars_ = scalars;
  RowKernel* const across_conventions = [](int count, const double* inputs, const void* data) {
    const auto* native = static_cast<const Native*>(data);
    if (native == nullptr) return std::numeric_limits<double>::quiet_NaN();
    return reinterpret_cast<Row*>(native->memory_)(count, inputs, native->scalars_);
  };
  return {across_conventions, this};
}

bool Native::run(const Code& code, const Frame& frame, std::size_t rows) const {
  // Values pass between pieces through slots, which strips keep in the first cache. One piece needs none.
  const bool whole = pieces_.size() == 1;
  const std::size_t strip = whole ? rows : code.slots <= 16 ? 256 : 128;
  Slots slots(code, frame, whole ? 0 : strip);
  bool nan = pieces_.back() < 0;
  for (std::size_t row = 0; row < rows; row += strip) {
    const std::size_t count = std::min(strip, rows - row);
    for (std::size_t k = 0; k < pieces_.size(); ++k) {
      if (!whole) slots.read_ahead(count, k, pieces_.size());
      if (const int piece = pieces_[k]; piece < 0) {
        POZZOLAN_ACTIVE(call)(code.begin[~piece], slots.data(), frame, count);
      } else {
        nan |= reinterpret_cast<Segment*>(memory_ + piece)(slots.data(), frame.scalars,
                                                           count * sizeof(double)) != 0;
      }
    }
    slots.advance(count);
  }
  return nan;
}

}  // namespace pozzolan
