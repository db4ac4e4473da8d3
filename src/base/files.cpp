#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "base/codes.h"
#include "base/mapped_pages.h"
#include "base/tensor.h"

namespace cutaway {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  int get() const { return number_; }

 private:
  int number_;
};

std::string reason(int error) { return std::generic_category().message(error); }

Error read_error(const std::string& path, int error) {
  if (error == ENOMEM) {
    return Error(codes::out_of_memory, "there is not enough memory to read `{}`", path)
        .help("raise the memory limit, or close other programs");
  }
  return Error(codes::cannot_read, "cannot read `{}`: {}", path, reason(error))
      .help(error == EACCES ? "check the file's permissions" : "check that the path names an existing file");
}

Bytes read_stream(const Descriptor& file, const std::string& path) {
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t length = read(file.get(), chunk.data(), chunk.size())) {
    if (length < 0 && errno != EINTR) throw read_error(path, errno);
    if (length > 0) text.append(chunk.data(), length);
  }
  return Bytes::copy_of(text);
}

// A copy stays right when another program rewrites the file in place, which a mapping does not.
constexpr size_t kLargestCopied = size_t{32} << 20;

Bytes read_whole(const Descriptor& file, size_t size, const std::string& path) {
  const OwnPages own_pages;  // So that the copy can be set aside.
  Bytes bytes{allocate_host(size), 0};
  while (const ssize_t length = read(file.get(), bytes.data.get() + bytes.size, size - bytes.size)) {
    if (length < 0 && errno != EINTR) throw read_error(path, errno);
    if (length > 0) bytes.size += length;
  }
  return bytes;
}

bool write_all(const Descriptor& file, const std::vector<std::string_view>& pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(file.get(), piece.data(), piece.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) piece.remove_prefix(written);
    }
  }
  return true;
}

Error write_error(const std::string& path, int error) {
  return Error(codes::cannot_write, "cannot write `{}`: {}", path, reason(error))
      .help(error == ENOSPC || error == EDQUOT ? "free some disk space, or write elsewhere"
                                               : "check that its folder exists and that you may write to it");
}

}  // namespace

Bytes Bytes::copy_of(std::string_view text) {
  Bytes bytes{allocate_host(text.size()), text.size()};
  text.copy(reinterpret_cast<char*>(bytes.data.get()), text.size());
  return bytes;
}

Bytes read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw read_error(path, errno);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(file, path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size <= kLargestCopied) return read_whole(file, size, path);
  const Bytes bytes{map_file(file.get(), size), size};
  if (!bytes.data) throw read_error(path, errno);
  return bytes;
}

void write_file(const std::string& path, const std::vector<std::string_view>& pieces, bool durable) {
  // A device or a pipe must be written to, never replaced.
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0 || !write_all(file, pieces)) throw write_error(path, errno);
    return;
  }
  static std::atomic<int> serial = 0;
  const std::string draft = formatted("{}.{}-{}.part", path, getpid(), serial++);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.get() < 0 || !write_all(file, pieces) || (durable && fsync(file.get()) != 0) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    throw write_error(path, error);
  }
}

std::string cache_folder() {
  const auto variable = [](const char* name) { return std::string(std::getenv(name) ? std::getenv(name) : ""); };
  if (std::string folder = variable("CUTAWAY_CACHE_DIR"); !folder.empty()) return folder;
  if (const std::string folder = variable("XDG_CACHE_HOME"); !folder.empty()) return folder + "/cutaway";
  return variable("HOME") + "/.cache/cutaway";
}

}  // namespace cutaway
