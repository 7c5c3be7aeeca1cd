#include <windows.h>

#include <algorithm>
#include <bit>

#include "system/system.hpp"

namespace pozzolan::system {

int allowed_processors() {
  // The mask covers one group of up to 64 processors. It is empty once the process has threads in several.
  DWORD_PTR allowed = 0, present = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != 0)
    return std::popcount(allowed);
  return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

void on_fork(void (*)()) {}

char* map_code(std::string_view code) {
  void* const memory = VirtualAlloc(nullptr, code.size(), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (memory == nullptr) return nullptr;
  char* const pages = static_cast<char*>(memory);
  std::ranges::copy(code, pages);
  DWORD before;
  if (VirtualProtect(pages, code.size(), PAGE_EXECUTE_READ, &before) &&
      FlushInstructionCache(GetCurrentProcess(), pages, code.size())) {
    return pages;
  }
  unmap_code(pages, code.size());
  return nullptr;
}

void unmap_code(char* pages, std::size_t) { VirtualFree(pages, 0, MEM_RELEASE); }

}  // namespace pozzolan::system
