#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <random>
#include <system_error>

#include "base/codes.h"
#include "base/descriptor.h"
#include "base/mapped_pages.h"
#include "base/tensor.h"

namespace cutaway {
namespace {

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
  return std::ranges::all_of(pieces, [&](std::string_view piece) { return file.write_all(piece); });
}

Error write_error(const std::string& path, int error) {
  const char* remedy = "check that its folder exists and that you may write to it";
  if (error == ENOSPC || error == EDQUOT) remedy = "free some disk space, or write elsewhere";
  if (error == EFBIG) remedy = "raise the limit on a file's size (`ulimit -f`), or write to another file system";
  if (error == EISDIR) remedy = "give the path of a file, not of a folder";
  return Error(codes::cannot_write, "cannot write `{}`: {}", path, reason(error)).help("{}", remedy);
}

// Standard output or error, if the path is a link to what that is redirected to. Else -1.
int standard_stream_behind(const std::string& path, const struct stat& target) {
  if (struct stat link{}; lstat(path.c_str(), &link) != 0 || !S_ISLNK(link.st_mode)) return -1;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (fstat(stream, &status) == 0 && status.st_dev == target.st_dev && status.st_ino == target.st_ino) return stream;
  }
  return -1;
}

// A file that takes another's place once it is whole. Where the file system allows, it has no name until then, so
// that a process that is killed leaves nothing behind.
class Draft {
 public:
  explicit Draft(const std::string& path)
      : path_(path), folder_(path.substr(0, path.rfind('/') + 1)), file_(create()) {}
  ~Draft() {
    if (!name_.empty()) unlink(name_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Descriptor& file() const { return file_; }

  bool publish() {
    if (name_.empty()) {
      const std::string unnamed = formatted("{}/{}", kDescriptors, file_.get());
      const std::string name = fresh_name();
      if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) return false;
      name_ = name;
    }
    if (rename(name_.c_str(), path_.c_str()) != 0) return false;
    name_.clear();
    return true;
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd";

  // Process ids do not tell writers apart: containers that share a folder may each have the same.
  std::string fresh_name() const {
    std::random_device random;
    return formatted("{}.cutaway-{:08x}{:08x}.part", folder_, random(), random());
  }

  int create() {
    if (access(kDescriptors, X_OK) == 0) {
      const int unnamed = open((folder_ + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
      if (unnamed >= 0) return unnamed;
    }
    const std::string name = fresh_name();
    const int named = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (named < 0) throw write_error(path_, errno);
    name_ = name;
    return named;
  }

  std::string path_;
  std::string folder_;  // Empty, or with its last slash.
  std::string name_;
  Descriptor file_;
};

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
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe must be written to, never replaced.
  if (const int stream = exists ? standard_stream_behind(path, old) : -1;
      stream >= 0 || (exists && !S_ISREG(old.st_mode))) {
    const Descriptor file(stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0 || !write_all(file, pieces)) throw write_error(path, errno);
    return;
  }
  if (exists && durable && access(path.c_str(), W_OK) != 0) throw write_error(path, errno);

  Draft draft(path);
  if (exists) fchmod(draft.file().get(), old.st_mode & 0777);  // Some file systems keep no permissions.
  if (!write_all(draft.file(), pieces) || (durable && fsync(draft.file().get()) != 0) || !draft.publish())
    throw write_error(path, errno);
}

}  // namespace cutaway
