#include "onnx/not_onnx.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/codes.h"
#include "onnx/proto.h"

namespace cutaway {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view kind;
  std::string_view remedy;
};

constexpr std::string_view kExportFromTorch = "load it in PyTorch, and export it with `torch.onnx.export`";
constexpr std::string_view kUnpack = "unpack it, and give the .onnx file inside";
constexpr std::string_view kGiveOriginal = "give the ONNX model that it was built from";
constexpr std::string_view kGiveModel = "give the path of the .onnx file";

constexpr std::array kSignatures{
    Signature{0, "version https://git-lfs", "a Git LFS pointer",
              "install Git LFS and run `git lfs pull` in its repository, to fetch the model itself"},
    Signature{0, "PK\3\4", "a zip archive", kUnpack},
    Signature{0, "\x1f\x8b", "a gzip archive", kUnpack},
    Signature{257, "ustar", "a tar archive", kUnpack},
    Signature{0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint", kExportFromTorch},
    Signature{0, "\x80\4\x95", "a Python pickle, such as a PyTorch checkpoint", kExportFromTorch},
    Signature{5, "\0\0\0{\""sv, "a safetensors file, which holds only weights", kExportFromTorch},
    Signature{0, "ptrt", "a TensorRT engine", kGiveOriginal},
    Signature{0, "ftrt", "a TensorRT engine", kGiveOriginal},
    Signature{0,
              "\x89"
              "CUTAWAY ENGINE\n",
              "a Cutaway engine", "use `cutaway inspect`, `run` or `bench` on it"},
    Signature{4, "ORTM", "a model in ONNX Runtime's own format", kGiveOriginal},
    Signature{4, "TFL3", "a TensorFlow Lite model", "convert it with `python -m tf2onnx.convert --tflite`"},
    Signature{0, "\x89HDF", "an HDF5 file, such as a Keras model", "load it in Keras, and export it as ONNX"},
    Signature{0, "GGUF", "a GGUF file", "export the original model as ONNX"},
    Signature{0, "\x93NUMPY", "a NumPy array", kGiveModel},
    Signature{0, "\x89PNG", "a PNG image", kGiveModel},
    Signature{0, "\xff\xd8\xff", "a JPEG image", kGiveModel},
    Signature{0, "\177ELF", "a program or a shared library", kGiveModel},
};

Signature identify(std::string_view content) {
  if (content.empty()) return {.kind = "empty", .remedy = "download or export the model again"};
  const std::string_view head = content.substr(0, 512);
  if (head.starts_with("PK\3\4") && head.find("data.pkl") != std::string_view::npos) {
    return {.kind = "a PyTorch checkpoint", .remedy = kExportFromTorch};
  }
  // Ultralytics puts a length and that many bytes of JSON before an engine.
  if (head.size() > 4 && head[3] == '\0' && head[4] == '{') {
    uint32_t length = 0;
    std::memcpy(&length, head.data(), sizeof(length));
    const std::string_view engine = content.substr(std::min<size_t>(length + 4, content.size()));
    if (engine.starts_with("ptrt") || engine.starts_with("ftrt")) return identify(engine);
  }
  for (const Signature& signature : kSignatures) {
    if (head.substr(std::min(signature.offset, head.size())).starts_with(signature.magic)) return signature;
  }
  if (std::ranges::any_of(head, [](unsigned char byte) { return byte < '\t'; })) return {};
  const size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  const char first = start == std::string_view::npos ? ' ' : head[start];
  if (first == '<') {
    return {.kind = "an HTML page", .remedy = "download it again from the link to the raw file, signed in if need be"};
  }
  return {.kind = first == '{' || first == '[' ? "a JSON file" : "a text file", .remedy = kGiveModel};
}

}  // namespace

Error not_onnx_error(const std::string& name, std::string_view content, const Skeleton& skeleton) {
  // A model opens with its IR version: field 1, and a small number.
  if (content.size() < 2 || content[0] != '\x08' || content[1] < 1 || content[1] > 32) {
    const Signature found = identify(content);
    if (found.kind.empty()) return Error(codes::wrong_file_kind, "`{}` is not an ONNX model", name).help(kGiveModel);
    return Error(codes::wrong_file_kind, "`{}` is {}, not an ONNX model", name, found.kind).help(found.remedy);
  }
  if (skeleton.state == Skeleton::State::cut_short) {
    return Error(codes::damaged_file, "`{}` is truncated: it has {} bytes of at least {}", name, content.size(),
                 content.size() + skeleton.missing_bytes)
        .help("download or copy the model again, and check that the disk has room for it");
  }
  if (has_deeper_subgraphs(content)) {
    return Error(codes::too_large, "`{}` has subgraphs that are nested more than {} deep", name, kDeepestSubgraph)
        .help("move the inner ones into functions");
  }
  if (parse_tensor(content)) {
    return Error(codes::wrong_file_kind, "`{}` is an ONNX tensor, not an ONNX model", name).help(kGiveModel);
  }
  return Error(codes::damaged_file, "`{}` begins like an ONNX model, but holds no graph that can be read", name)
      .help("download or export the model again, and copy it as a binary file");
}

}  // namespace cutaway
