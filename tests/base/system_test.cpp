#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "base/codes.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/thread_pool.h"
#include "support/scratch.h"

namespace cutaway {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ThreadPool, RunsEachTaskOnceEvenForSeveralCallersAndNestedJobs) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> calls(100);
  const auto caller = [&] {
    for (int round = 0; round < 20; ++round) {
      pool.for_each(
          10, [&](int64_t outer, int) { pool.for_each(10, [&](int64_t inner, int) { ++calls[10 * outer + inner]; }); });
    }
  };
  std::thread other(caller);
  caller();
  other.join();
  for (const std::atomic<int>& count : calls) EXPECT_EQ(count, 40);
}

TEST(ThreadPool, PassesAnExceptionOnAndStaysUsable) {
  ThreadPool pool(2);
  const auto fail = [](int64_t index, int) {
    if (index == 1) throw Error(codes::usage, "task {}", index);
  };
  EXPECT_THAT([&] { pool.for_each(8, fail); }, ThrowsMessage<Error>("task 1"));
  std::atomic<int64_t> sum = 0;
  pool.for_each(5, [&](int64_t index, int) { sum += index; });
  EXPECT_EQ(sum, 10);
}

TEST(Files, AWriteReplacesTheWholeFileAndLeavesNoDraft) {
  const Scratch folder;
  write_file(folder / "a", {"a long first text"});
  write_file(folder / "a", {"two ", "pieces"});
  EXPECT_EQ(read_file(folder / "a").view(), "two pieces");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, WhatWasReadSurvivesARewriteInPlace) {
  const Scratch folder;
  write_file(folder / "a", {"before"});
  const Bytes bytes = read_file(folder / "a");
  std::ofstream(folder / "a") << "x";
  EXPECT_EQ(bytes.view(), "before");
}

TEST(Files, FailuresNameThePathAndTheReason) {
  const Scratch folder;
  EXPECT_THAT([&] { read_file(folder / "absent"); }, ThrowsMessage<Error>(HasSubstr("absent`: No such file")));
  EXPECT_THAT([&] { read_file(folder.path()); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { write_file(folder / "absent/a", {"x"}); }, ThrowsMessage<Error>(HasSubstr("cannot write")));
}

// Engine files hold these. The values are XXH3's published ones for no input.
TEST(Hash, NeverChanges) {
  EXPECT_EQ(hash_bytes(""), 0x2d06800538d394c2U);
  EXPECT_EQ(digest(""), "99aa06d3014798d86001c324468d497f");
}

TEST(Codes, HaveDistinctNames) {
  std::set<std::string_view> names;
  for (const Code* code : codes::all()) EXPECT_TRUE(names.insert(code->name).second) << code->name;
}

}  // namespace
}  // namespace cutaway
