#include "backends/cuda/driver/library_search.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/codes.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/lists.h"
#include "base/program.h"

namespace cutaway::cuda {
namespace {

using Paths = std::vector<std::string>;

bool exists(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

Paths folders_in(const char* variable) {
  Paths folders;
  const std::string value = environment(variable);
  for (std::string_view rest = value; !rest.empty();) {
    const size_t length = std::min(rest.find(':'), rest.size());
    if (length > 0) folders.emplace_back(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return folders;
}

Paths files_in(const Paths& folders, const LibraryName& name) {
  Paths paths;
  for (const std::string& folder : folders) {
    for (const std::string& file : name.files) paths.push_back(folder + "/" + file);
  }
  return paths;
}

// A copy that the process holds already, as it does once PyTorch is imported. Two copies of cuDNN do not mix.
Paths already_loaded(const std::string& file) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  link_map* map = nullptr;
  Paths paths;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) paths.emplace_back(map->l_name);
  dlclose(handle);
  return paths;
}

// Every format of the loader's cache holds each full path as a string that ends in NUL.
Paths in_loader_cache(const std::string& file) {
  const std::string cache_path = "/etc/ld.so.cache";
  if (!exists(cache_path)) return {};
  const Bytes bytes = read_file(cache_path);
  const std::string_view cache = bytes.view();
  const std::string ending = "/" + file + '\0';
  Paths paths;
  for (size_t at = cache.find(ending); at != std::string_view::npos; at = cache.find(ending, at + 1)) {
    paths.emplace_back(cache.data() + cache.find('/', cache.rfind('\0', at) + 1));
  }
  return paths;
}

// What dlopen would find. Asking it would load the library, and cuBLASLt takes most of a second.
Paths on_the_system(const LibraryName& name) {
  Paths paths;
  for (const std::string& file : name.files) append(paths, already_loaded(file));
  append(paths, files_in(folders_in("LD_LIBRARY_PATH"), name));
  for (const std::string& file : name.files) append(paths, in_loader_cache(file));
  append(paths, files_in({"/usr/lib64", "/usr/lib", "/usr/local/nvidia/lib64", "/run/opengl-driver/lib"}, name));
  append(paths, files_in(files_matching("/usr/lib/*-linux-gnu"), name));
  // Where WSL2 and a Jetson keep the driver.
  append(paths, files_in({"/usr/lib/wsl/lib", "/usr/lib/aarch64-linux-gnu/nvidia"}, name));
  return paths;
}

Paths toolkit_folders() {
  Paths roots = folders_in("CUDA_HOME");
  append(roots, folders_in("CUDA_PATH"));
  append(roots, folders_in("CONDA_PREFIX"));
  roots.emplace_back("/usr/local/cuda");
  Paths folders;
  for (const std::string& root : roots) append(folders, {root + "/lib64", root + "/lib", root + "/extras/CUPTI/lib64"});
  return folders;
}

Paths wheel_folders() {
  Paths folders;
  for (const std::string& packages : package_folders()) append(folders, files_matching(packages + "/nvidia/*/lib"));
  return folders;
}

}  // namespace

Paths files_matching(const std::string& pattern) {
  glob_t found{};
  Paths paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

Paths package_folders() {
  Paths folders;
  // Installed as a Python package, this very code lies among the wheels.
  const std::string path = own_file();
  const std::string_view marker = "-packages/";
  if (const size_t at = path.rfind(marker); at != std::string::npos)
    folders.push_back(path.substr(0, at + marker.size() - 1));
  append(folders, folders_in("PYTHONPATH"));

  Paths prefixes;
  for (const std::string& python : folders_in("CUTAWAY_PYTHON"))
    prefixes.push_back(python.substr(0, python.rfind('/')) + "/..");
  append(prefixes, folders_in("VIRTUAL_ENV"));
  append(prefixes, folders_in("CONDA_PREFIX"));
  for (const std::string& folder : folders_in("PATH")) {
    if (exists(folder + "/python3")) append(prefixes, {folder + "/..", folder + "/../local"});
  }
  for (const std::string& home : folders_in("HOME")) prefixes.push_back(home + "/.local");
  for (const std::string& prefix : prefixes) append(folders, files_matching(prefix + "/lib*/python3*/*-packages"));
  return folders;
}

std::vector<std::string> locate(const LibraryName& name) {
  Paths candidates = files_in(folders_in("CUTAWAY_CUDA_PATH"), name);
  append(candidates, on_the_system(name));
  append(candidates, files_in(toolkit_folders(), name));
  append(candidates, files_in(wheel_folders(), name));

  Paths found;
  Paths identities;
  for (const std::string& path : candidates) {
    const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
    if (real == nullptr || std::ranges::count(identities, real.get()) > 0) continue;
    identities.emplace_back(real.get());
    found.push_back(path);
  }
  return found;
}

void throw_not_found(const LibraryName& name, const std::vector<std::string>& failures) {
  Error error(codes::missing_library, "cannot {} {} ({})", failures.empty() ? "find" : "use", name.title,
              joined(name.files, " or "));
  error.primary().notes = failures;
  throw std::move(error)
      .note("looked in CUTAWAY_CUDA_PATH, the system's library path, CUDA_HOME, /usr/local/cuda and Python's packages")
      .help("{}", name.remedy)
      .help("if it is installed elsewhere, add its folder to CUTAWAY_CUDA_PATH");
}

}  // namespace cutaway::cuda
