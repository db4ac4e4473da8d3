#include "engine/engine_file.h"

#include <cstring>

#include "base/hash.h"
#include "support/graphs.h"
#include "support/scratch.h"

namespace cutaway {
namespace {

// An engine as a later release could write it within the same format: one word of its manifest is another.
EngineFile read_with(std::string_view word, std::string_view other) {
  constexpr size_t kLengthAt = 32;
  constexpr size_t kManifestAt = 48;
  const Scratch folder;
  write_engine_file(folder / "engine", {{{"m.onnx", Bytes::copy_of("model")}}, {}, {.code = {{"kernel", "cubin"}}}});
  std::string content(read_file(folder / "engine").view());
  content.replace(content.find(word), word.size(), other);
  uint64_t length = 0;
  std::memcpy(&length, &content[kLengthAt], sizeof length);
  const uint64_t checksum = hash_bytes(content.substr(kManifestAt, length));
  std::memcpy(&content[kLengthAt + sizeof length], &checksum, sizeof checksum);
  write_file(folder / "engine", {content});
  return read_engine_file(folder / "engine");
}

TEST(EngineFile, SkipsSectionsAndFieldsThatItDoesNotKnow) {
  EXPECT_EQ(read_with("\"machine\"", "\"novelty\"").findings.code.at("kernel"), "cubin");
  const EngineFile file = read_with("\"code\"", "\"next\"");
  EXPECT_TRUE(file.findings.code.empty());
  EXPECT_EQ(file.model.at(0).bytes.view(), "model");
}

TEST(EngineFile, DoesNotGuessAtAPrecisionThatItDoesNotKnow) {
  EXPECT_EQ(fault_of([] { read_with("\"fp32\"", "\"fp12\""); }).code.name, "newer-format");
}

}  // namespace
}  // namespace cutaway
