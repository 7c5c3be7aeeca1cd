#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "system/system.hpp"

namespace pozzolan::system {

int allowed_processors() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

void on_fork(void (*restart)()) { pthread_atfork(nullptr, nullptr, restart); }

char* map_code(std::string_view code) {
  void* const memory = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  char* const pages = static_cast<char*>(memory);
  std::ranges::copy(code, pages);
  if (mprotect(pages, code.size(), PROT_READ | PROT_EXEC) == 0) return pages;
  unmap_code(pages, code.size());
  return nullptr;
}

void unmap_code(char* pages, std::size_t size) { munmap(pages, size); }

const std::size_t kLeastSpareBytes = SIZE_MAX;
void* allocate_result(std::size_t bytes) { return std::malloc(bytes); }
void free_result(void* block) { std::free(block); }

}  // namespace pozzolan::system
