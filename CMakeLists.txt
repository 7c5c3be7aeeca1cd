cmake_minimum_required(VERSION 3.20...4.1)
project(pozzolan LANGUAGES CXX)

option(POZZOLAN_WERROR "Treat compiler warnings as errors" OFF)
option(POZZOLAN_PYTHON "Build the Python module, rather than the core alone as a shared library" ON)
set(POZZOLAN_PER_ISA_FLAGS "" CACHE STRING "More compiler flags for the vector code")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(MSVC)
  message(FATAL_ERROR "Pozzolan needs GCC's language extensions, which Visual C++ lacks. "
                      "On Windows, `pip install .` brings a compiler that has them.")
elseif(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  message(FATAL_ERROR "On Windows, GCC misaligns AVX vectors on the stack. Use Clang, as `pip install .` does.")
elseif(CMAKE_OSX_ARCHITECTURES MATCHES ";")
  message(FATAL_ERROR "Build for one processor at a time: set CMAKE_OSX_ARCHITECTURES to arm64 or x86_64.")
endif()
# Ask the compiler, since CMAKE_SYSTEM_PROCESSOR may name the processor of the machine that builds.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_IS_X86)

find_package(Threads REQUIRED)
# A cross build runs this machine's Python, which must be of the target's version. Give it the target's
# Python_INCLUDE_DIR, Python_NumPy_INCLUDE_DIR and PYTHON_MODULE_EXTENSION, and for Windows its Python_LIBRARY.
if(POLICY CMP0190)
  cmake_policy(SET CMP0190 OLD)
endif()
if(POZZOLAN_PYTHON)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  find_package(pybind11 CONFIG REQUIRED)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp PATH_SUFFIXES pythran NO_CMAKE_FIND_ROOT_PATH REQUIRED)

set(GENERATED_DIR ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(GENERATED instructions.inc calls.inc fused_kernels.inc fused_code.inc on_numbers.inc normal_quantiles.inc
              sobol_directions.inc)
list(TRANSFORM GENERATED PREPEND ${GENERATED_DIR}/)
file(GLOB GENERATOR_INPUTS CONFIGURE_DEPENDS
     python/pozzolan/formula/*.py python/pozzolan/model/*.py python/pozzolan/catalogue/*.json)
add_custom_command(
  OUTPUT ${GENERATED}
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/tools/generate.py ${GENERATED_DIR}
  DEPENDS tools/generate.py ${GENERATOR_INPUTS})
add_custom_target(generated DEPENDS ${GENERATED})

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp ${GENERATED_DIR})
target_include_directories(settings SYSTEM INTERFACE ${XSIMD_INCLUDE_DIR})
# The formula compiler decides what is fused, so that every path rounds alike.
target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi
                                          $<$<BOOL:${POZZOLAN_WERROR}>:-Werror>)
target_link_libraries(settings INTERFACE Threads::Threads)
add_dependencies(settings generated)

# Plainest first: of the copies of a shared inline function, the linker keeps the first.
set(ISAS baseline)
if(TARGET_IS_X86)
  list(APPEND ISAS avx2 avx512)
  set(avx2_FLAGS -mavx2 -mfma)
  set(avx512_FLAGS ${avx2_FLAGS} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
endif()
add_library(portable OBJECT)
target_link_libraries(portable PRIVATE settings)
add_library(core INTERFACE)
target_link_libraries(core INTERFACE settings)
foreach(isa IN LISTS ISAS)
  add_library(${isa} OBJECT)
  target_compile_definitions(${isa} PRIVATE POZZOLAN_ISA=${isa})
  target_compile_options(${isa} PRIVATE ${${isa}_FLAGS} ${POZZOLAN_PER_ISA_FLAGS})
  target_link_libraries(${isa} PRIVATE settings)
  target_link_libraries(core INTERFACE ${isa} $<TARGET_OBJECTS:${isa}>)
endforeach()

# Each folder lists its sources: those that are compiled once, and those compiled for each instruction set.
function(portable_sources)
  target_sources(portable PRIVATE ${ARGN})
endfunction()
function(per_isa_sources)
  foreach(isa IN LISTS ISAS)
    target_sources(${isa} PRIVATE ${ARGN})
  endforeach()
endfunction()
foreach(folder system simd engine sampling summary estimator joint fitting training)
  add_subdirectory(cpp/${folder})
endforeach()

if(POZZOLAN_PYTHON)
  # pybind11 costs seconds in each file that uses it, so the bindings are compiled as two.
  set(ON_ARRAYS module.cpp arrays.cpp callable.cpp engine.cpp spare_memory.cpp)
  set(OTHERS estimator.cpp fitting.cpp joint.cpp sampling.cpp training.cpp)
  foreach(group ON_ARRAYS OTHERS)
    list(TRANSFORM ${group} PREPEND cpp/bindings/)
    set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  pybind11_add_module(_core NO_EXTRAS ${ON_ARRAYS} ${OTHERS})
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_link_libraries(_core PRIVATE portable core Python::NumPy)
  install(TARGETS _core DESTINATION pozzolan)
else()
  add_library(pozzolan SHARED)
  target_link_libraries(pozzolan PRIVATE portable core)
  target_link_options(pozzolan PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--no-undefined>)
endif()
