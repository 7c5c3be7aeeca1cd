#include "engine/native.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "engine/slots.hpp"

namespace pozzolan {

std::unique_ptr<Native> Native::load(std::string_view code, std::vector<int> pieces) {
  const std::size_t size = code.size() + 1;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  std::unique_ptr<Native> native(new Native(static_cast<char*>(memory), size, std::move(pieces)));
  std::ranges::copy(code, native->memory_);
  return mprotect(memory, size, PROT_READ | PROT_EXEC) == 0 ? std::move(native) : nullptr;
}

Native::~Native() { munmap(memory_, size_); }

bool Native::run(const Code& code, const Frame& frame, std::size_t rows) const {
  // Values pass between pieces through slots, which strips keep in the first cache. One piece needs none.
  const bool whole = pieces_.size() == 1;
  const std::size_t strip = whole ? rows : 128;
  Slots slots(code, frame, whole ? 0 : strip);
  bool nan = pieces_.back() < 0;
  for (std::size_t row = 0; row < rows; row += strip) {
    const std::size_t count = std::min(strip, rows - row);
    for (const int piece : pieces_) {
      if (piece < 0) {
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
