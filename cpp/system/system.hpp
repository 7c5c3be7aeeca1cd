// All that the core asks of the operating system. posix.cpp answers for Linux and macOS, and windows.cpp for
// Windows.
#pragma once

#include <cstddef>
#include <string_view>

namespace pozzolan::system {

/// How many processors this thread may run on, or 0 if the system does not tell.
int allowed_processors();

/// Has `restart` run in each child that this process forks, on the systems that fork.
void on_fork(void (*restart)());

/// Copies `code` into pages that can be run but not written. Returns null if the system forbids that.
char* map_code(std::string_view code);
void unmap_code(char* pages, std::size_t size);

/// From this size, each new block costs a fault for every small page, which takes longer than computing a
/// result. Linux and macOS have no such size: they use freed blocks again, or give huge pages.
extern const std::size_t kLeastSpareBytes;
/// As malloc and free, and they may be mixed with those. A block of kLeastSpareBytes or more is kept as a
/// spare for a moment, in which the next call of a loop can take it.
void* allocate_result(std::size_t bytes);
void free_result(void* block);

}  // namespace pozzolan::system
