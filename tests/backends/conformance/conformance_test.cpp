// ONNX's own node cases, at their own tolerances, on every device.
// CUTAWAY_CASES=resize,conv runs only the cases whose names contain one of these words.
#include <fnmatch.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "engine/devices.h"
#include "engine/engine.h"
#include "onnx/model.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

constexpr size_t kCases = 1765;  // In onnx 1.22.

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_chosen(const std::string& name) {
  std::istringstream words(variable("CUTAWAY_CASES"));
  bool is_narrowed = false;
  for (std::string word; std::getline(words, word, ','); is_narrowed = true) {
    if (name.find(word) != std::string::npos) return true;
  }
  return !is_narrowed;
}

std::vector<std::string> known_failures() {
  std::ifstream file(fs::path(variable("CUTAWAY_SOURCE_DIR")) / "tests/backends/conformance/known_failures.tsv");
  std::vector<std::string> patterns;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line.starts_with('#') ? "" : line.substr(0, line.find('\t')));
    for (std::string word; words >> word;) patterns.push_back("test_" + word);
  }
  return patterns;
}

// For each input or output, its tensor, or the items of its sequence.
std::vector<std::vector<Tensor>> read_all(const fs::path& folder, std::string_view prefix) {
  std::vector<std::vector<Tensor>> all;
  for (fs::path path; fs::exists(path = folder / formatted("{}_{}.pb", prefix, all.size()));) {
    all.emplace_back();
    for (const NamedTensor& each : parse_tensors_file(read_file(path), path)) all.back().push_back(each.tensor);
  }
  return all;
}

std::string difference(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return formatted("got {}, expected {}", actual, expected);
  }
  const double relative = expected.dtype() == DType::bf16 ? 0x1p-6 : 1e-3;
  for (int64_t i = 0; i < actual.count(); ++i) {
    const double a = actual.get(i).real();
    const double e = expected.get(i).real();
    const bool is_near = std::isfinite(e) && std::abs(a - e) <= 1e-7 + relative * std::abs(e);
    const bool agrees = is_float(actual.dtype()) ? is_near || a == e || (std::isnan(a) && std::isnan(e))
                                                 : actual.get(i).integer() == expected.get(i).integer();
    if (!agrees) return formatted("element {} is {}, expected {}", i, a, e);
  }
  return "";
}

struct Verdict {
  std::string fault;  // Empty if the case passed.
  bool used_host = false;
};

Verdict run_case(const fs::path& folder, const std::string& device) try {
  const Model model = Model::load(folder / "model.onnx");
  BuildOptions options{.device = device, .threads = 1, .tuning_seconds = 0, .use_cache = false};
  std::vector<Tensor> inputs;
  const std::vector<TensorFacts> ports = model.facts().inputs;
  const auto given = read_all(folder / "test_data_set_0", "input");
  for (size_t i = 0; i < given.size(); ++i) {
    std::ranges::copy(given[i], std::back_inserter(inputs));
    for (size_t item = 0; item < given[i].size() && ports[i].type.find("sequence<") != std::string::npos; ++item) {
      options.shapes.emplace_back(formatted("{}.{}", ports[i].name, item), given[i][item].shape());
    }
  }
  Context context = Engine::build(model, options).create_context();
  const std::vector<Tensor> outputs = context.run(inputs);

  std::vector<Tensor> expected;
  for (const auto& each : read_all(folder / "test_data_set_0", "output"))
    std::ranges::copy(each, std::back_inserter(expected));
  if (outputs.size() != expected.size()) return {formatted("{} outputs, expected {}", outputs.size(), expected.size())};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string fault = difference(outputs[i], expected[i]);
    if (!fault.empty()) return {formatted("output {}: {}", i, fault)};
  }
  return {.used_host = std::ranges::any_of(context.describe().layers, &LayerInfo::runs_on_host)};
} catch (const std::exception& error) {
  return {error.what()};
}

std::vector<Verdict> run_cases(const std::vector<fs::path>& cases, const std::string& device) {
  std::vector<Verdict> verdicts(cases.size());
  std::atomic<size_t> next = 0;
  // Most of the time goes into compiling, which one engine does on one thread.
  std::vector<std::jthread> threads(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = 0; (i = next++) < cases.size();) verdicts[i] = run_case(cases[i], device);
    });
  }
  threads.clear();
  return verdicts;
}

class Conformance : public testing::TestWithParam<std::string> {};

TEST_P(Conformance, EveryCasePassesOrIsListedWithItsReason) {
  if (!is_available(GetParam())) GTEST_SKIP() << "this machine has no such device";
  std::vector<fs::path> cases(fs::directory_iterator(fs::path(variable("CUTAWAY_ONNX_TEST_DATA")) / "node"), {});
  ASSERT_EQ(cases.size(), kCases);
  std::ranges::sort(cases);
  std::erase_if(cases, [](const fs::path& folder) { return !is_chosen(folder.filename()); });

  const std::vector<Verdict> verdicts = run_cases(cases, GetParam());
  const std::vector<std::string> patterns = known_failures();
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::string name = cases[i].filename();
    const bool is_listed = std::ranges::any_of(
        patterns, [&](const std::string& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
    if (!is_listed && !verdicts[i].fault.empty()) ADD_FAILURE() << name << ": " << verdicts[i].fault;
    // A case that draws random numbers can pass by chance.
    const bool is_random = name.find("bernoulli") != std::string::npos;
    if (is_listed && verdicts[i].fault.empty() && !is_random)
      ADD_FAILURE() << name << " passes, but is listed as failing";
  }
  std::cout << formatted("{}: {} of {} cases pass, {} of them with a step on the host\n", GetParam(),
                         std::ranges::count(verdicts, "", &Verdict::fault), cases.size(),
                         std::ranges::count(verdicts, true, &Verdict::used_host));
}

INSTANTIATE_TEST_SUITE_P(Devices, Conformance, testing::Values("reference", "cpu", "cuda"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cutaway
