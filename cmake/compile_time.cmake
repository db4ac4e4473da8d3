# What keeps builds short. docs/development.md has the habits that go with it.

# GCC would otherwise stop to collect garbage several times in each file.
add_compile_options(--param=ggc-min-heapsize=786432)

# Defines a target that precompiles other people's `headers`, for `target_precompile_headers(... REUSE_FROM name)`.
# None of our own may be among them: an edit to it would rebuild everything, and its path would tie the compiler cache
# to one checkout. tools/tidy.py precompiles the same lists for clang-tidy.
function(cutaway_precompiled_headers name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>" OUTPUT_VARIABLE headers)
  target_precompile_headers(${name} PRIVATE ${headers})
endfunction()

set(standard_headers
  algorithm array atomic bit cmath cstdint cstring functional limits map memory mutex numeric optional set span string
  string_view tuple unordered_map unordered_set utility variant vector)
