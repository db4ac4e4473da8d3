#include <cstring>

#include "report/scan.h"
#include "tensorrt/files/files.h"

// The format is undocumented. These fields were inferred from engines of TensorRT 7.0 to 10.0.
namespace cutaway::tensorrt {
namespace {

using namespace report;

uint32_t word_at(Text bytes, size_t offset) {
  uint32_t word = 0;
  if (offset + sizeof word <= bytes.size()) std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

std::string version_at(Text bytes, size_t offset, size_t step) {
  Ints numbers;
  for (size_t at = offset; numbers.size() < 4 && at < bytes.size(); at += step)
    numbers.push_back(static_cast<unsigned char>(bytes[at]));
  return numbers.size() == 4 && numbers[0] >= 4 && numbers[0] < 30 ? joined(numbers, ".") : "";
}

}  // namespace

std::optional<Report> read_engine_header(std::string_view head) {
  Report report{.kind = "tensorrt-engine"};
  // Ultralytics puts a length and that much JSON in front.
  if (head.size() > 4 && head[3] == '\0' && head[4] == '{' && word_at(head, 0) < head.size() - 4) {
    const Text metadata = head.substr(4, word_at(head, 0));
    report.properties.emplace_back("Ultralytics metadata", formatted("{} bytes", metadata.size()));
    head.remove_prefix(4 + metadata.size());
  }
  if (head.starts_with("ftrt")) {
    report.runtime_version = version_at(head, 24, 1);
  } else if (head.starts_with("ptrt")) {
    report.runtime_version = version_at(head, 28, 5);
    report.properties.emplace_back("serialization version",
                                   std::to_string(word_at(head, word_at(head, 4) != 0 ? 4 : 8)));
  } else {
    return std::nullopt;
  }
  return report;
}

}  // namespace cutaway::tensorrt
