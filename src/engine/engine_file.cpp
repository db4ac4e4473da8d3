#include "engine/engine_file.h"

#include <bit>
#include <cstring>

#include "base/codes.h"
#include "base/hash.h"
#include "base/thread_pool.h"

namespace cutaway {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic =
    "\x89"
    "CUTAWAY ENGINE\n";
constexpr uint64_t kFormatVersion = 1;
constexpr int64_t kAlignment = 64;

struct Header {
  char magic[16];
  uint64_t version;
  uint64_t version_check;  // Its complement, which tells a newer format from a damaged file.
  uint64_t manifest_bytes;
  uint64_t manifest_checksum;
};

// The hash of the hashes of 4 MiB pieces, so that all cores can take part.
std::string checksum(std::string_view bytes) {
  constexpr int64_t kPiece = 4 << 20;
  std::vector<uint64_t> hashes(divide_up(std::ssize(bytes), kPiece));
  ThreadPool::shared().for_each(std::ssize(hashes), [&](int64_t piece, int /*thread*/) {
    hashes[piece] = hash_bytes(bytes.substr(piece * kPiece, kPiece));
  });
  return digest({reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(uint64_t)});
}

std::string text_of(const Json& json) { return json.string().value_or(""); }

Json json_of(const NamedShapes& shapes) {
  Json json = Json::object();
  for (const auto& [name, shape] : shapes) json.set(name, shape);
  return json;
}

NamedShapes shapes_from(const Json& json) {
  NamedShapes shapes;
  for (const auto& [name, sizes] : json.members()) {
    Ints& shape = shapes.emplace_back(name, Ints()).second;
    for (const Json& size : sizes.items()) shape.push_back(size.integer().value_or(0));
  }
  return shapes;
}

Json to_json(const BuildOptions& options) {
  return Json::object({{"device", options.device},
                       {"precision", to_string(options.precision)},
                       {"threads", options.threads},
                       {"shapes", json_of(options.shapes)},
                       {"min_shapes", json_of(options.min_shapes)},
                       {"max_shapes", json_of(options.max_shapes)},
                       {"tuning_seconds", options.tuning_seconds},
                       {"fp32_nodes", options.fp32_nodes},
                       {"debug_tensors", options.debug_tensors}});
}

Precision precision_named(const std::string& name, const std::string& path) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    if (name == to_string(precision)) return precision;
  }
  throw Error(codes::newer_format, "the engine `{}` has the precision `{}`, which this release does not know", path,
              name)
      .help("upgrade Cutaway, or build the engine again from the model");
}

BuildOptions options_from_json(const Json& json, const std::string& path) {
  BuildOptions options{.device = text_of(json["device"]),
                       .threads = static_cast<int>(json["threads"].integer().value_or(0)),
                       .tuning_seconds = json["tuning_seconds"].number().value_or(BuildOptions().tuning_seconds)};
  for (const Json& name : json["fp32_nodes"].items()) options.fp32_nodes.push_back(text_of(name));
  for (const Json& name : json["debug_tensors"].items()) options.debug_tensors.push_back(text_of(name));
  options.precision = precision_named(text_of(json["precision"]), path);
  options.shapes = shapes_from(json["shapes"]);
  options.min_shapes = shapes_from(json["min_shapes"]);
  options.max_shapes = shapes_from(json["max_shapes"]);
  return options;
}

Error damaged(const std::string& path, std::string_view how) {
  return Error(codes::damaged_file, "the engine `{}` is {}", path, how)
      .help("copy it again, or build it again from the model");
}

Json read_manifest(const Bytes& bytes, const std::string& path) {
  if (!has_engine_magic(bytes.view())) {
    throw Error(codes::wrong_file_kind, "`{}` is not a Cutaway engine", path)
        .help("make one from an ONNX model with `cutaway build MODEL -o ENGINE`");
  }
  Header header{};
  if (bytes.size < sizeof header) throw damaged(path, "cut short");
  std::memcpy(&header, bytes.data.get(), sizeof header);
  if (header.version_check != ~header.version) throw damaged(path, "damaged in its header");
  if (header.version > kFormatVersion) {
    throw Error(codes::newer_format, "the engine `{}` has format {}, and this release reads up to {}", path,
                header.version, kFormatVersion)
        .help("upgrade Cutaway, or build the engine again from the model");
  }
  if (header.manifest_bytes > bytes.size - sizeof header) throw damaged(path, "cut short");
  const std::string_view manifest = bytes.view().substr(sizeof header, header.manifest_bytes);
  if (hash_bytes(manifest) != header.manifest_checksum) throw damaged(path, "damaged in its table of contents");
  return Json::parse(manifest, path);
}

}  // namespace

bool has_engine_magic(std::string_view content) { return content.starts_with(kMagic); }

void write_engine_file(const std::string& path, const EngineFile& file) {
  std::vector<std::string_view> bodies;
  Json sections = Json::array();
  const auto add = [&](const char* kind, const std::string& name, std::string_view body) {
    bodies.push_back(body);
    sections.push_back(
        Json::object({{"kind", kind}, {"name", name}, {"bytes", body.size()}, {"checksum", checksum(body)}}));
  };
  for (const ModelFile& part : file.model) add("model", part.name, part.bytes.view());
  for (const auto& [name, code] : file.findings.code) add("code", name, code);
  const std::string manifest = Json::object({{"written_by", CUTAWAY_VERSION},
                                             {"options", to_json(file.options)},
                                             {"fingerprint", file.findings.fingerprint},
                                             {"machine", file.findings.machine},
                                             {"choices", Json::array(file.findings.choices, to_json)},
                                             {"sections", sections}})
                                   .dump();

  Header header{{}, kFormatVersion, ~kFormatVersion, manifest.size(), hash_bytes(manifest)};
  kMagic.copy(header.magic, sizeof header.magic);
  const std::string zeros(kAlignment, '\0');
  std::vector<std::string_view> pieces{{reinterpret_cast<const char*>(&header), sizeof header}, manifest};
  int64_t end = sizeof header + manifest.size();
  for (const std::string_view body : bodies) {
    pieces.insert(pieces.end(), {std::string_view(zeros).substr(0, round_up(end, kAlignment) - end), body});
    end = round_up(end, kAlignment) + std::ssize(body);
  }
  write_file(path, pieces);
}

EngineFile read_engine_file(const std::string& path) {
  const Bytes bytes = read_file(path);
  const Json manifest = read_manifest(bytes, path);
  EngineFile file{.options = options_from_json(manifest["options"], path),
                  .findings = {text_of(manifest["fingerprint"]), text_of(manifest["machine"])}};
  for (const Json& choice : manifest["choices"].items()) file.findings.choices.push_back(choice_from_json(choice));

  Header header{};
  std::memcpy(&header, bytes.data.get(), sizeof header);
  size_t end = sizeof header + header.manifest_bytes;
  for (const Json& section : manifest["sections"].items()) {
    const size_t start = round_up(end, kAlignment);
    const size_t length = section["bytes"].integer().value_or(0);
    if (start > bytes.size || length > bytes.size - start) throw damaged(path, "cut short");
    const Bytes body = bytes.slice(start, length);
    if (bytes.view().substr(end, start - end).find_first_not_of('\0') != std::string_view::npos ||
        checksum(body.view()) != text_of(section["checksum"])) {
      throw damaged(path, "damaged: its content does not match its checksum");
    }
    const std::string kind = text_of(section["kind"]);
    if (kind == "model") file.model.push_back({text_of(section["name"]), body});
    if (kind == "code") file.findings.code.emplace(text_of(section["name"]), body.view());
    end = start + length;
  }
  if (end != bytes.size || file.model.empty()) throw damaged(path, "damaged: it is not as long as it should be");
  return file;
}

}  // namespace cutaway
