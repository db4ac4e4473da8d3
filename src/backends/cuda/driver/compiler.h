#pragma once

#include <string>

// NVRTC. It needs no GPU and no driver, and any number of threads may compile at once.
// Each function loads it if need be, and throws missing-library if it cannot.
namespace cutaway::cuda {

struct CompiledCode {
  std::string image;  // A cubin; or PTX for the driver to finish, if the GPU is newer than NVRTC.
  std::string log;    // Warnings, and the assembler's report.

  // From that report, the most over the source's functions. Zero for PTX.
  int registers = 0;
  int spilled_bytes = 0;
  int stack_bytes = 0;
};

// `architecture` is 10 * major + minor, and 90 means sm_90a. The source is C++20, and functions are `__device__` unless
// they say otherwise. A source that does not compile is an internal error, which quotes the log.
CompiledCode compile(const std::string& source, int architecture);

// Covers all that the image depends on: the source, the options and the compiler's version.
std::string code_key(const std::string& source, int architecture);

std::string compiler_path();
std::string compiler_version();  // "13.0"
bool has_compiler();             // Never throws.

}  // namespace cutaway::cuda
