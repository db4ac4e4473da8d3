#include "backends/cuda/driver/shared_library.h"

#include <dlfcn.h>

#include "base/codes.h"
#include "base/log.h"

namespace cutaway::cuda {

SharedLibrary::SharedLibrary(const LibraryName& name, const Objection& objection) : name_(name) {
  std::vector<std::string> failures;
  for (const std::string& path : locate(name)) {
    const Stopwatch stopwatch;
    const std::string failure = try_open(path, objection);
    if (failure.empty()) {
      log_detail("loaded {} from {} in {:.2f} s", name.title, path, stopwatch.seconds());
      return;
    }
    log_detail("passed over {}", failure);
    failures.push_back(failure);
  }
  throw_not_found(name, failures);
}

std::string SharedLibrary::try_open(const std::string& path, const Objection& objection) {
  if (!name_.companion.empty()) {
    for (const std::string& companion : files_matching(path.substr(0, path.rfind('/') + 1) + name_.companion)) {
      if (dlopen(companion.c_str(), RTLD_LAZY) == nullptr) log_detail("passed over {}", dlerror());
    }
  }
  path_ = path;
  handle_ = dlopen(path.c_str(), RTLD_LAZY);
  if (handle_ == nullptr) return dlerror();
  const std::string reason = objection ? objection(*this) : "";
  if (reason.empty()) return "";
  dlclose(handle_);
  return formatted("{}: {}", path, reason);
}

void* SharedLibrary::address_of(const char* symbol) const {
  if (void* address = dlsym(handle_, symbol)) return address;
  throw Error(codes::missing_library, "{} is too old: it lacks `{}`", name_.title, symbol)
      .note("it was loaded from {}", path_)
      .help("{}", name_.remedy);
}

}  // namespace cutaway::cuda
