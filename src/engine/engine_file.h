#pragma once

#include <string>
#include <vector>

#include "engine/compiler.h"
#include "onnx/model.h"

// The engine file. docs/engines.md gives its layout.
namespace cutaway {

struct EngineFile {
  std::vector<ModelFile> model;
  BuildOptions options;  // Its device is a kind: "cpu", "cuda" or "reference".
  Findings findings;
};

bool has_engine_magic(std::string_view content);

void write_engine_file(const std::string& path, const EngineFile& file);

// Checks every byte against its checksum. The model's files stay in the mapped file.
EngineFile read_engine_file(const std::string& path);

}  // namespace cutaway
