#include "backends/cuda/survivor.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>

#include "base/files.h"
#include "base/json.h"

namespace cutaway::cuda {
namespace {

class FolderCache final : public CodeCache {
 public:
  explicit FolderCache(std::string folder) : folder_(std::move(folder)) {}

  std::string get(const std::string& key, const std::function<std::string()>& compile) override {
    const std::string path = folder_ + "/" + key;
    if (std::filesystem::exists(path)) return std::string(read_file(path).view());
    std::string code = compile();
    write_file(path, {code});
    return code;
  }

 private:
  std::string folder_;
};

// compute-sanitizer slows kernels a hundredfold.
std::chrono::seconds patience() {
  return std::chrono::seconds(std::getenv("NV_SANITIZER_INJECTION_PORT_BASE") != nullptr ? 600 : 15);
}

bool is_fatal(const Error& error) {
  const std::string_view message = error.what();
  return std::ranges::any_of(
      std::array{"ILLEGAL", "MISALIGNED", "LAUNCH_FAILED", "INVALID_ADDRESS_SPACE", "INVALID_PC"},
      [&](const char* word) { return message.find(word) != std::string_view::npos; });
}

}  // namespace

// The process keeps its id through a restart.
Survivor::Survivor() : folder_(formatted("{}/cutaway-sweep-{}", testing::TempDir(), getpid())) {
  if (std::filesystem::create_directory(folder_)) return;
  const Json state = Json::parse(read_file(folder_ + "/state").view(), "state");
  first_index_ = state["next"].integer().value();
  for (const Json& family : state["families"].items()) fatal_families_.push_back(family.string().value());
  for (const Json& each : state["faults"].items()) faults_.push_back(each.string().value());
}

Survivor::~Survivor() { std::filesystem::remove_all(folder_); }

bool Survivor::has_given_up_on(const std::string& family) const {
  return std::ranges::count(fatal_families_, family) >= 3;
}

std::shared_ptr<CodeCache> Survivor::code_cache() const {
  const char* shared = std::getenv("CUTAWAY_TEST_KERNELS");
  if (shared != nullptr) std::filesystem::create_directories(shared);
  return std::make_shared<FolderCache>(shared != nullptr ? shared : folder_);
}

void Survivor::attempt(size_t index, const std::string& family, const std::string& title,
                       const std::function<std::string()>& find_fault) {
  std::future<std::string> outcome = std::async(std::launch::async, find_fault);
  if (outcome.wait_for(patience()) == std::future_status::timeout) restart(index, family, title + ": it hangs\n");
  try {
    if (const std::string fault = outcome.get(); !fault.empty()) keep(title + ": " + fault);
  } catch (const Error& error) {
    const std::string report = formatted("{}: {}\n", title, error.what());
    if (is_fatal(error)) restart(index, family, report);
    keep(report);
  }
}

void Survivor::keep(const std::string& report) {
  faults_.push_back(report);
  std::printf("FAULT %s", report.c_str());
  std::fflush(stdout);
}

void Survivor::restart(size_t index, const std::string& family, const std::string& report) {
  keep(report);
  fatal_families_.push_back(family);
  const Json state = Json::object({{"next", index + 1}, {"families", fatal_families_}, {"faults", faults_}});
  write_file(folder_ + "/state", {state.dump()});

  std::vector<std::string> words;
  std::ifstream command("/proc/self/cmdline");
  for (std::string word; std::getline(command, word, '\0');) words.push_back(word);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), arguments.data());
  std::abort();
}

}  // namespace cutaway::cuda
