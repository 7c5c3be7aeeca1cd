// What the core asks of the processor itself.
#pragma once

namespace pozzolan::system {

/// Whether both the processor and the system support AVX2 and FMA.
bool has_avx2();
/// The same, and also AVX-512 F, CD, DQ, BW and VL.
bool has_avx512();

/// Tells the processor that this thread spins while it waits.
inline void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace pozzolan::system
