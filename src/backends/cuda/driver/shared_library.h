#pragma once

#include <functional>
#include <string>

#include "backends/cuda/driver/library_search.h"

namespace cutaway::cuda {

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

// Declares a member that points to a function of the member `library`, with the type that NVIDIA's header gives it.
// The header may map the name to a versioned one, which is why the quoting takes a second macro.
#define CUTAWAY_QUOTED(name) #name
#define CUTAWAY_IMPORT(name) decltype(&::name) name = library.function<decltype(&::name)>(CUTAWAY_QUOTED(name))

}  // namespace cutaway::cuda
