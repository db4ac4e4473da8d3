#include "base/program.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "base/codes.h"

namespace cutaway {

std::string own_file() {
  Dl_info info;
  link_map* library = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP);
  const char* name = library != nullptr && *library->l_name != '\0' ? library->l_name : "/proc/self/exe";
  std::string path(PATH_MAX, '\0');
  return realpath(name, path.data()) != nullptr ? path.substr(0, path.find('\0')) : name;
}

std::string program_path() {
  static const std::string file = own_file();
  const std::string folder = file.substr(0, file.rfind('/'));
  for (const char* place : {"/cutaway", "/bin/cutaway", "/../bin/cutaway"}) {
    struct stat status{};
    if (stat((folder + place).c_str(), &status) == 0 && S_ISREG(status.st_mode)) return folder + place;
  }
  throw Error(codes::missing_library, "the program `cutaway` is not beside `{}`", file)
      .help("install Cutaway again, and keep the names of its files");
}

}  // namespace cutaway
