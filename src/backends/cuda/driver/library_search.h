#pragma once

#include <string>
#include <vector>

// Finds NVIDIA's libraries at run time, so that one program serves machines with and without them.
namespace cutaway::cuda {

struct LibraryName {
  std::string title;               // For people: "cuDNN".
  std::vector<std::string> files;  // The sonames that will do, the best first.
  std::string remedy;              // What to do if there is none.
  std::string companion = {};      // A pattern for files beside it, which it opens by name but would not find.
};

// The files that might be this library, in the order to try them. It opens none, so it is quick.
std::vector<std::string> locate(const LibraryName& name);

// Where Python packages may be: beside this program, on PYTHONPATH, and in the environments on PATH.
std::vector<std::string> package_folders();

std::vector<std::string> files_matching(const std::string& pattern);

[[noreturn]] void throw_not_found(const LibraryName& name, const std::vector<std::string>& failures = {});

}  // namespace cutaway::cuda
