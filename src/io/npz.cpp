#include <zip.h>

#include "base/codes.h"
#include "io/npy.h"

namespace cutaway {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Error damaged(const std::string& name, const std::string& reason) {
  return Error(codes::damaged_file, "`{}` is a truncated or damaged .npz file", name)
      .note("{}", reason)
      .help("save or copy the arrays again");
}

Archive open_archive(const Bytes& content, const std::string& name) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(content.data.get(), content.size, /*freep=*/0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive == nullptr) {
    zip_source_free(source);
    throw damaged(name, reason);
  }
  return {archive, zip_discard};
}

Bytes read_entry(zip_t* archive, const zip_stat_t& entry, const std::string& name) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!file) throw damaged(name, zip_strerror(archive));
  Bytes bytes{allocate_host(entry.size + 1), entry.size};
  // The checksum is compared only once a read meets the end.
  if (zip_fread(file.get(), bytes.data.get(), entry.size) != static_cast<zip_int64_t>(entry.size) ||
      zip_fread(file.get(), bytes.data.get() + entry.size, 1) != 0) {
    throw damaged(name, formatted("`{}`: {}", entry.name, zip_file_strerror(file.get())));
  }
  return bytes;
}

}  // namespace

bool is_zip(const Bytes& content) {
  return content.view().starts_with("PK\x03\x04") || content.view().starts_with("PK\x05\x06");
}

std::vector<std::pair<std::string, Tensor>> parse_npz(const Bytes& content, const std::string& name) {
  constexpr std::string_view kSuffix = ".npy";
  const Archive archive = open_archive(content, name);
  std::vector<std::pair<std::string, Tensor>> arrays;
  double unpacked_bytes = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) throw damaged(name, zip_strerror(archive.get()));
    const std::string member = entry.name;
    // macOS adds a file of attributes beside each one that it zips.
    if (!member.ends_with(kSuffix) || member.starts_with("__MACOSX/")) continue;
    // Deflating, which is all that NumPy does, shrinks at most 1,032 times. Entries may also share their bytes.
    constexpr double kMostExpansion = 1100;
    if ((unpacked_bytes += static_cast<double>(entry.size)) > kMostExpansion * static_cast<double>(content.size)) {
      throw Error(codes::too_large, "`{}` has {} bytes, and claims to unpack to {:.0f}", name, content.size,
                  unpacked_bytes)
          .help("save the arrays again, with `numpy.savez`");
    }
    arrays.emplace_back(member.substr(0, member.size() - kSuffix.size()),
                        parse_npy(read_entry(archive.get(), entry, name), formatted("{}:{}", name, member)));
  }
  if (arrays.empty()) {
    throw Error(codes::wrong_file_kind, "`{}` is a zip archive with no NumPy arrays in it", name)
        .help("save the inputs with `numpy.savez`; for PyTorch tensors, call `.numpy()` first");
  }
  return arrays;
}

}  // namespace cutaway
