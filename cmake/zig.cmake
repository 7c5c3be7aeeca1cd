# A toolchain file for the Clang, libc++ and linker in PyPI's `ziglang`, which need no other tools.
#
# On Windows, `pip install .` uses it as it is. With -DZIG_TARGET=aarch64-macos.13.3, x86_64-windows-gnu or
# another of Zig's targets, it builds for that system from any other. Zig is sought in CMAKE_PREFIX_PATH.
find_program(ZIG zig PATH_SUFFIXES ziglang REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

if(NOT ZIG_TARGET AND CMAKE_HOST_WIN32)
  set(ZIG_TARGET x86_64-windows-gnu)
elseif(NOT ZIG_TARGET MATCHES "^(x86_64|aarch64)-(linux|macos|windows)")
  message(FATAL_ERROR "Set ZIG_TARGET to a processor and a system, as in aarch64-linux-gnu.")
elseif(NOT (CMAKE_HOST_WIN32 AND ZIG_TARGET MATCHES "^x86_64-windows"))
  string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
  if(ZIG_TARGET MATCHES windows)
    set(CMAKE_SYSTEM_NAME Windows)
  elseif(ZIG_TARGET MATCHES macos)
    set(CMAKE_SYSTEM_NAME Darwin)
  else()
    set(CMAKE_SYSTEM_NAME Linux)
  endif()
endif()

# Without a target, Zig would use every instruction of the machine that builds. It compiles libc++ for each level
# of optimisation that it meets, which takes a minute, so CMake's trial programs get the level of the real build.
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET} -O3 -g0 -fomit-frame-pointer)
set(CMAKE_CXX_FLAGS_RELEASE_INIT "-Xclang -O3") # Zig would hand Clang -O2
