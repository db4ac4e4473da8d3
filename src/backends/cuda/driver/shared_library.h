#pragma once

#include <functional>
#include <string>
#include <vector>

// Finds and opens NVIDIA's libraries at run time, so that one program serves machines with and without them.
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

// An open library. It stays open until the process ends.
class SharedLibrary {
 public:
  // Says why an open library will not do, or returns an empty string.
  using Objection = std::function<std::string(const SharedLibrary&)>;

  // The first located file that loads and meets no objection. Throws missing-library, with what was tried.
  explicit SharedLibrary(const LibraryName& name, const Objection& objection = {});

  const std::string& path() const { return path_; }

  template <class Pointer>
  Pointer function(const char* symbol) const {
    return reinterpret_cast<Pointer>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;
  std::string try_open(const std::string& path, const Objection& objection);

  LibraryName name_;
  std::string path_;
  void* handle_ = nullptr;
};

[[noreturn]] void throw_not_found(const LibraryName& name, const std::vector<std::string>& failures = {});

// Declares a member that points to a function of the member `library`, with the type that NVIDIA's header gives it.
// The header may map the name to a versioned one, which is why the quoting takes a second macro.
#define CUTAWAY_QUOTED(name) #name
#define CUTAWAY_IMPORT(name) decltype(&::name) name = library.function<decltype(&::name)>(CUTAWAY_QUOTED(name))

}  // namespace cutaway::cuda
