#pragma once

#include <cstddef>
#include <new>

namespace pozzolan {

/// Uninitialised, cache-aligned scratch: on the stack up to `Usual` items, and on the heap beyond.
/// Always inlined, so that per-ISA code may use it.
template <class T, std::size_t Usual>
class SmallBuffer {
 public:
  [[gnu::always_inline]] explicit SmallBuffer(std::size_t size)
      : data_(size <= Usual ? local_
                            : static_cast<T*>(::operator new(size * sizeof(T), std::align_val_t{64}))) {}
  [[gnu::always_inline]] ~SmallBuffer() {
    if (data_ != local_) ::operator delete(data_, std::align_val_t{64});
  }
  SmallBuffer(const SmallBuffer&) = delete;
  SmallBuffer& operator=(const SmallBuffer&) = delete;

  [[gnu::always_inline]] T* data() { return data_; }
  [[gnu::always_inline]] T& operator[](std::size_t index) { return data_[index]; }

 private:
  alignas(64) T local_[Usual];
  T* data_;
};

}  // namespace pozzolan
