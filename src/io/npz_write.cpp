#include <zip.h>

#include "base/codes.h"
#include "base/process.h"
#include "io/npy.h"

namespace cutaway {

void write_npz(const std::string& path, const std::vector<std::pair<std::string, std::string>>& files) {
  // libzip writes no archive that is empty.
  if (files.empty()) return write_file(path, {"PK\x05\x06", std::string(18, '\0')});
  // libzip's own draft would outlive a kill, beside the result.
  const TemporaryFolder folder;
  const std::string packed = folder / "packed";
  const auto failed = [&](const std::string& reason) {
    return Error(codes::cannot_write, "cannot write `{}`, for `{}`: {}", packed, path, reason)
        .help("free some disk space, or set TMPDIR");
  };
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(packed.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                         zip_discard);
  if (!archive) throw failed("it cannot be opened");
  for (const auto& [name, file] : files) {
    zip_source_t* source = zip_source_file(archive.get(), file.c_str(), 0, -1);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_OVERWRITE);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0)
      throw failed(zip_strerror(archive.get()));
  }
  if (zip_close(archive.get()) != 0) throw failed(zip_strerror(archive.get()));
  std::ignore = archive.release();
  write_file(path, {read_file(packed).view()});
}

}  // namespace cutaway
