#include "base/process.h"

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "base/diagnostic.h"
#include "base/files.h"

namespace cutaway {
namespace {

TEST(Process, TellsHowItEndedAndLeavesNothingBehind) {
  std::string output;
  {
    const TemporaryFolder folder;
    output = folder / "output";
    Process process({"sh", "-c", "echo one; echo two >&2; exit 3"}, {.output = output, .log = output});
    EXPECT_EQ(to_string(*process.wait()), "exit status 3");
    EXPECT_EQ(read_file(output).view(), "one\ntwo\n");
  }
  EXPECT_FALSE(std::filesystem::exists(std::filesystem::path(output).parent_path()));
}

TEST(Process, CanBeWaitedForAWhileAndThenKilled) {
  Process process({"sleep", "600"}, {});
  EXPECT_FALSE(process.wait(0.01));
  process.kill();
  EXPECT_EQ(process.wait()->signal, SIGKILL);
  EXPECT_THROW(Process({"/no/such/program"}, {}), Error);
}

}  // namespace
}  // namespace cutaway
