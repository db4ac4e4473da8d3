# The build of `./dev cross`: the CPU back end and its tests for aarch64, with none of Arm's libraries but Highway.
cmake_minimum_required(VERSION 3.28)
project(cutaway_cross VERSION 0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/processor.cmake)

file(GLOB cuda_includes ${CUTAWAY_CUDA_HEADERS}/targets/*/include)
include_directories(${root}/src ${root}/include ${root}/tests)
include_directories(SYSTEM ${GOOGLETEST}/googletest ${GOOGLETEST}/googletest/include ${GOOGLETEST}/googlemock
  ${GOOGLETEST}/googlemock/include ${TOOLCHAIN}/include ${cuda_includes} ${CUTAWAY_CUDA_HEADERS}/include)
add_compile_definitions(NDEBUG CUTAWAY_VERSION="cross" FMT_HEADER_ONLY XXH_INLINE_ALL)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)

file(GLOB_RECURSE linked CONFIGURE_DEPENDS ${root}/src/*.cpp)
list(FILTER linked INCLUDE REGEX "/src/(base|ir|ops|evaluate|kernel|runtime|backends/(reference|cpu))/")
list(FILTER linked EXCLUDE REGEX "/onednn\\.cpp$")

# Unoptimised loops would take hours under the emulator.
add_library(core STATIC ${linked} without_onednn.cpp)
target_compile_options(core PRIVATE -O1)

# The other code that comes close to the machine.
file(GLOB driver CONFIGURE_DEPENDS ${root}/src/backends/cuda/driver/*.cpp)
add_library(compiled_only OBJECT ${driver} ${root}/src/backends/cuda/tracing.cpp ${root}/src/backends/cpu/products/onednn.cpp)

file(GLOB tests CONFIGURE_DEPENDS ${root}/tests/backends/cpu/*.cpp ${root}/tests/support/*.cpp)
add_executable(test_cpu ${tests} ${root}/tests/main.cpp ${GOOGLETEST}/googletest/src/gtest-all.cc
  ${GOOGLETEST}/googlemock/src/gmock-all.cc)
target_link_libraries(test_cpu core ${LIBRARIES}/lib/libhwy.so pthread dl)
