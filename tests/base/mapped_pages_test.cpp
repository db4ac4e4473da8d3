#include "base/mapped_pages.h"

#include <gmock/gmock.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>

#include "base/files.h"
#include "base/tensor.h"
#include "support/scratch.h"

namespace cutaway {
namespace {

// Whether the page is in this process's memory.
bool is_resident(const void* address) {
  std::ifstream pages;
  pages.rdbuf()->pubsetbuf(nullptr, 0);
  pages.open("/proc/self/pagemap", std::ios::binary);
  pages.seekg(reinterpret_cast<uintptr_t>(address) / 4096 * 8);
  uint64_t entry = 0;
  pages.read(reinterpret_cast<char*>(&entry), sizeof(entry));
  return entry >> 63 != 0;
}

Tensor counting(int64_t count) {
  const OwnPages own_pages;
  Tensor tensor(DType::i32, {count});
  std::iota(tensor.data<int32_t>(), tensor.data<int32_t>() + count, 0);
  return tensor;
}

bool counts(const Tensor& tensor) {
  const Tensor expected = counting(tensor.count());
  return std::equal(tensor.data(), tensor.data() + tensor.bytes(), expected.data());
}

class SetAside : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* old = std::getenv("TMPDIR")) old_ = old;
    struct statfs disk{};
    statfs(folder_.path().c_str(), &disk);
    if (disk.f_type == TMPFS_MAGIC || disk.f_bavail * disk.f_bsize < uint64_t{3} << 30 || !is_resident(&disk)) {
      GTEST_SKIP() << "this needs a temporary folder on a disk with room, and /proc/self/pagemap";
    }
    setenv("TMPDIR", folder_.path().c_str(), 1);
  }
  void TearDown() override { old_ ? setenv("TMPDIR", old_->c_str(), 1) : unsetenv("TMPDIR"); }

  Scratch folder_;
  std::optional<std::string> old_;
};

TEST_F(SetAside, FreesTheMemoryAndKeepsTheContent) {
  for (const int64_t count : {20'001, 1'300'003}) {
    const Tensor tensor = counting(count);
    for (int time = 0; time < 2; ++time) {
      EXPECT_TRUE(is_resident(tensor.data() + 5000));
      set_aside(tensor.data(), tensor.bytes());
      EXPECT_FALSE(is_resident(tensor.data() + 5000));
      EXPECT_TRUE(counts(tensor));
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  }
}

TEST_F(SetAside, LeavesInMemoryWhatHasNowhereToGo) {
  setenv("TMPDIR", (folder_ / "absent").c_str(), 1);
  const Tensor tensor = counting(100'000);
  set_aside(tensor.data(), tensor.bytes());
  release_mapped_pages(tensor.data(), tensor.bytes());
  EXPECT_TRUE(is_resident(tensor.data()));
  EXPECT_TRUE(counts(tensor));
}

TEST_F(SetAside, TakesTheCopyOfASmallFileWhichStillSurvivesARewrite) {
  const std::string text(300'000, 'a');
  write_file(folder_ / "a", {text});
  const Bytes bytes = read_file(folder_ / "a");
  set_aside(bytes.data.get() + 100, 4);
  EXPECT_FALSE(is_resident(bytes.data.get() + 200'000));
  std::ofstream(folder_ / "a") << "x";
  EXPECT_TRUE(bytes.view() == text);
}

}  // namespace
}  // namespace cutaway
