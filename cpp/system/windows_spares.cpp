// Windows' heap gives every large block back when it is freed, and has huge pages only for privileged
// programs.
#include <malloc.h>
#include <windows.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include "system/system.hpp"

namespace pozzolan::system {
namespace {

constexpr std::size_t kMostSpares = 16, kMostSpareBytes = std::size_t{1} << 28;
/// One second from now, in ticks of 100 ns.
constexpr std::int64_t kExpiry = -10'000'000;

/// Freed blocks, oldest first. All go back to the system once none has been added for a second.
class Spares {
 public:
  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto fits = [bytes](Block block) {
      return bytes <= block.bytes && block.bytes <= bytes + bytes / 8;
    };
    Block* const found = std::find_if(blocks_, blocks_ + count_, fits);
    return found == blocks_ + count_ ? nullptr : remove(found);
  }

  void keep(void* memory, std::size_t bytes) {
    if (timer_ == nullptr || bytes > kMostSpareBytes) return std::free(memory);
    const std::lock_guard lock(mutex_);
    while (count_ == kMostSpares || bytes_ + bytes > kMostSpareBytes) std::free(remove(blocks_));
    blocks_[count_++] = {memory, bytes};
    bytes_ += bytes;
    auto expiry = std::bit_cast<FILETIME>(kExpiry);
    SetThreadpoolTimer(timer_, &expiry, 0, 0);
  }

  void release() {
    const std::lock_guard lock(mutex_);
    while (count_ > 0) std::free(remove(blocks_));
  }

 private:
  struct Block {
    void* memory;
    std::size_t bytes;
  };

  void* remove(Block* place) {
    const Block block = *place;
    std::copy(place + 1, blocks_ + count_--, place);
    bytes_ -= block.bytes;
    return block.memory;
  }

  static void CALLBACK expire(PTP_CALLBACK_INSTANCE, void* spares, PTP_TIMER) {
    static_cast<Spares*>(spares)->release();
  }

  std::mutex mutex_;
  Block blocks_[kMostSpares];
  std::size_t count_ = 0, bytes_ = 0;
  PTP_TIMER timer_ = CreateThreadpoolTimer(expire, this, nullptr);
};

/// It is never destroyed, since arrays may be freed and the timer may fire while the process ends.
Spares& spares() {
  static Spares& all = *new Spares;
  return all;
}

}  // namespace

const std::size_t kLeastSpareBytes = std::size_t{1} << 18;

void* allocate_result(std::size_t bytes) {
  if (bytes < kLeastSpareBytes) return std::malloc(bytes);
  if (void* const block = spares().take(bytes)) return block;
  if (void* const block = std::malloc(bytes)) return block;
  spares().release();
  return std::malloc(bytes);
}

void free_result(void* block) {
  const std::size_t bytes = block ? _msize(block) : 0;
  bytes < kLeastSpareBytes ? std::free(block) : spares().keep(block, bytes);
}

}  // namespace pozzolan::system
