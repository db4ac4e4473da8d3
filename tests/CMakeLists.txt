# One program for each folder in tests/ and in tests/backends/, named test_<folder>. The target `tests` builds them all.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# A folder's tests link the library of the same name, or else `analysis` and all below it, unless they are listed here.
set(uses_backends engine)
set(uses_cpu cpu reference)
set(uses_cuda cuda reference)
set(uses_runtime runtime reference)

# Optimising GoogleTest's macros takes longer than running the tests.
add_compile_options(-O0)

# Programs would get -fPIE and libraries -fPIC, and one precompiled header cannot serve both.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIC)

set(test_libraries GTest::gmock GTest::gtest rapidcheck rapidcheck_gtest)
cutaway_precompiled_headers(precompiled_for_tests ${standard_headers} filesystem fstream random thread gmock/gmock.h)
target_link_libraries(precompiled_for_tests PRIVATE ${test_libraries})

add_library(cutaway_test_main OBJECT EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(cutaway_test_main PUBLIC ${test_libraries})
target_precompile_headers(cutaway_test_main REUSE_FROM precompiled_for_tests)
target_include_directories(cutaway_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cpp)
if(support_sources)
  add_library(cutaway_test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
  target_link_libraries(cutaway_test_support PUBLIC cutaway_evaluate cutaway_kernel cutaway_test_main)
  target_precompile_headers(cutaway_test_support REUSE_FROM precompiled_for_tests)
endif()

add_custom_target(tests)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
foreach(source IN LISTS sources)
  if(NOT source MATCHES "^(backends/)?([^/]+)/" OR CMAKE_MATCH_2 STREQUAL "support")
    continue()
  endif()
  set(name ${CMAKE_MATCH_2})
  if(NOT TARGET test_${name})
    if(DEFINED uses_${name})
      set(uses ${uses_${name}})
    elseif(TARGET cutaway_${name})
      set(uses ${name})
    else()
      set(uses analysis)
    endif()
    if(support_sources AND NOT name MATCHES "^(base|io)$")
      list(APPEND uses test_support)
    endif()
    list(TRANSFORM uses PREPEND cutaway_)
    add_executable(test_${name} EXCLUDE_FROM_ALL)
    target_link_libraries(test_${name} PRIVATE ${uses} cutaway_test_main)
    target_precompile_headers(test_${name} REUSE_FROM precompiled_for_tests)
    add_dependencies(tests test_${name})
  endif()
  target_sources(test_${name} PRIVATE ${source})
endforeach()
