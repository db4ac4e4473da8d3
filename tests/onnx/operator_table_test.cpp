// docs/operators.md ends in tables that are made here. CUTAWAY_UPDATE=1 writes them.
#include <gmock/gmock.h>

#include <map>

#include "onnx/operators/operators.h"
#include "onnx/schema.h"

namespace cutaway {
namespace {

constexpr std::string_view kMarker = "<!-- The rest is made by tests/onnx/operator_table_test.cpp. -->\n";

std::string how_it_runs(const Schema& schema) {
  const importer::Operator* known = importer::find_operator(schema.domain, schema.name);
  if (!known) return schema.has_body ? "its function body" : "**no**";
  const auto is_known = [&](const importer::Operator& each) { return &each == known; };
  return std::ranges::any_of(importer::host_operators(), is_known) ? "on the host" : "yes";
}

std::string standard_table() {
  std::string text = "\n## The default domain\n\n| operator | since opset | runs |\n| --- | --- | --- |\n";
  for (const Schema* schema : newest_schemas()) {
    if (!schema->domain.empty()) continue;
    int64_t since = kOldestOpset;
    while (!find_schema("", schema->name, since)) ++since;
    text += formatted("| {} | {} | {} |\n", schema->name, since, how_it_runs(*schema));
  }
  return text;
}

std::string other_table() {
  std::map<std::string, std::set<std::string>> by_domain;
  for (const importer::Operator* each : importer::all_operators()) {
    const std::string name(each->name);
    const size_t colon = name.find(':');
    if (colon != std::string::npos) by_domain[name.substr(0, colon)].insert(name.substr(colon + 1));
    if (colon == std::string::npos && !find_schema("", name, kNewestOpset)) by_domain["(default)"].insert(name);
  }
  for (const Schema* schema : newest_schemas()) {
    if (!schema->domain.empty() && schema->has_body) by_domain[schema->domain].insert(schema->name);
  }
  std::string text = "\n## Other operators\n\n| domain | operators |\n| --- | --- |\n";
  for (const auto& [domain, names] : by_domain) text += formatted("| {} | {} |\n", domain, joined(names, ", "));
  return text;
}

std::string failure_table(const std::string& list) {
  std::string text = "\n## Conformance cases that fail\n\n| cases | reason |\n| --- | --- |\n";
  std::ifstream file(list);
  for (std::string line; std::getline(file, line);) {
    const size_t tab = line.find('\t');
    if (!line.starts_with('#')) text += formatted("| `{}` | {} |\n", line.substr(0, tab), line.substr(tab + 1));
  }
  return text;
}

TEST(OperatorTable, InTheManualIsUpToDate) {
  const std::string root = std::getenv("CUTAWAY_SOURCE_DIR");
  const std::string path = root + "/docs/operators.md";
  if (!std::filesystem::exists(root + "/docs")) GTEST_SKIP() << "the manual is not here";
  const std::string page(read_file(path).view());
  const std::string expected = page.substr(0, page.find(kMarker)) + std::string(kMarker) +
                               failure_table(root + "/tests/backends/conformance/known_failures.tsv") + other_table() +
                               standard_table();
  if (std::getenv("CUTAWAY_UPDATE")) return write_file(path, {expected});
  EXPECT_TRUE(page == expected) << "run CUTAWAY_UPDATE=1 build/bin/test_onnx --gtest_filter='OperatorTable.*'";
}

}  // namespace
}  // namespace cutaway
