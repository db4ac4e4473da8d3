#include <unistd.h>

#include <filesystem>

#include "base/codes.h"
#include "onnx/edit/graphs.h"
#include "onnx/proto.h"
#include "onnx/wire.h"

namespace cutaway::edit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestMessage = (size_t{1} << 31) - (size_t{1} << 24);
constexpr size_t kAlignment = 4096;  // So that runtimes can map each tensor.

// A tensor whose elements the skeleton does not hold.
struct Payload {
  onnx::TensorProto* proto;
  Bytes bytes;
  bool is_on_disk = false;  // In a data file that the model already names.
  bool is_external = false;
};

std::vector<onnx::TensorProto*> tensors_in(onnx::ModelProto& model) {
  std::vector<onnx::TensorProto*> tensors;
  const std::function<void(Nodes&)> add_nodes = [&](Nodes& nodes) {
    for (onnx::NodeProto& node : nodes) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
        if (!attribute.has_g()) continue;
        for (onnx::TensorProto& weight : *attribute.mutable_g()->mutable_initializer()) tensors.push_back(&weight);
        add_nodes(*attribute.mutable_g()->mutable_node());
      }
    }
  };
  for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) tensors.push_back(&weight);
  add_nodes(*model.mutable_graph()->mutable_node());
  for (onnx::FunctionProto& function : *model.mutable_functions()) add_nodes(*function.mutable_node());
  return tensors;
}

std::vector<Payload> payloads_of(onnx::ModelProto& model, const ModelSource& source) {
  std::vector<Payload> payloads;
  for (onnx::TensorProto* proto : tensors_in(model)) {
    if (proto->external_data().empty()) continue;
    const StoredTensor stored = to_syntax(*proto, source);
    if (!stored.location) {
      if (std::ranges::count(proto->external_data(), kInPlaceKey, &onnx::StringStringEntryProto::key) > 0) {
        payloads.push_back({proto, stored.bytes});
      }
      continue;
    }
    const Tensor tensor = source.tensor(stored);  // Throws if the file is missing or short.
    const int bits = tensor.dtype() == DType::boolean ? 8 : bit_width(tensor.dtype());
    const Bytes& file = source.external_files.at(*stored.location).bytes;
    const bool is_on_disk = !stored.location->starts_with(kInMemory);
    payloads.push_back({proto, file.slice(stored.offset, divide_up(tensor.count() * bits, 8)), is_on_disk,
                        is_on_disk || stored.location->starts_with(kInMemoryForDataFile)});
  }
  return payloads;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

// An earlier save may have rewritten them.
bool files_are_unchanged(const ModelSource& source) {
  return std::ranges::all_of(source.external_files, [&](const auto& file) {
    const fs::path path = fs::path(source.name).parent_path() / file.first;
    return file.first.starts_with(kInMemory) ||
           (fs::exists(path) && read_file(path).view() == file.second.bytes.view());
  });
}

// Never a file that the original model, if it lives on, still needs.
std::string data_path_for(const std::string& path, const ModelSource& source) {
  const auto is_needed = [&](const std::string& candidate) {
    return !is_same_file(path, source.name) && std::ranges::any_of(source.external_files, [&](const auto& file) {
      return is_same_file(fs::path(source.name).parent_path() / file.first, candidate);
    });
  };
  std::string candidate = path + ".data";
  for (int count = 2; is_needed(candidate); ++count) candidate = formatted("{}.{}.data", path, count);
  return candidate;
}

// A device, a pipe or a folder, which a rename must never replace.
bool is_special(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) && !fs::is_regular_file(path, ignored);
}

// Both are whole on disk before either takes its place.
void write_pair(const std::string& path, const std::string& message, const std::string& data_path,
                const std::vector<std::string_view>& data) {
  for (const std::string& target : {path, data_path}) {
    if (!is_special(target)) continue;
    throw Error(codes::cannot_write, "cannot write `{}`: it is not a regular file", target)
        .help("this model needs two files, side by side: give an ordinary path");
  }
  const std::string drafts[] = {formatted("{}.{}.new", data_path, getpid()), formatted("{}.{}.new", path, getpid())};
  try {
    write_file(drafts[0], data);
    write_file(drafts[1], {message});
    if (std::rename(drafts[0].c_str(), data_path.c_str()) != 0 || std::rename(drafts[1].c_str(), path.c_str()) != 0) {
      throw Error(codes::cannot_write, "cannot write `{}`: {}", path, std::generic_category().message(errno));
    }
  } catch (const Error&) {
    for (const std::string& draft : drafts) std::remove(draft.c_str());
    throw;
  }
}

}  // namespace

std::vector<std::string> save_model(const Model& model, const std::string& path) {
  const ModelSource& source = model.source();
  onnx::ModelProto proto = *source.skeleton;
  std::vector<Payload> payloads = payloads_of(proto, source);
  const bool has_neighbours = !is_special(path);  // Down a pipe, everything goes in one piece.
  for (Payload& payload : payloads) payload.is_external &= has_neighbours;
  size_t inline_bytes = proto.ByteSizeLong();
  for (const Payload& payload : payloads) inline_bytes += payload.is_external ? 0 : payload.bytes.size;
  for (Payload& payload : payloads) payload.is_external |= inline_bytes > kLargestMessage;

  // Saving in place leaves data files alone unless a tensor in them changed.
  const auto is_settled = [](const Payload& payload) { return payload.is_on_disk || !payload.is_external; };
  const bool keeps_files =
      is_same_file(path, source.name) && std::ranges::all_of(payloads, is_settled) && files_are_unchanged(source);
  const std::string data_path = data_path_for(path, source);
  const std::string padding(kAlignment, '\0');
  std::vector<std::string_view> data;
  size_t offset = 0;
  for (const auto& [tensor, bytes, is_on_disk, is_external] : payloads) {
    if (!is_external) {
      tensor->clear_external_data();
      tensor->clear_data_location();
      tensor->set_raw_data(bytes.view());
    } else if (!keeps_files) {
      data.emplace_back(padding.data(), -offset % kAlignment);
      offset += data.back().size();
      refer_to_file(*tensor, fs::path(data_path).filename(), offset, bytes.size);
      data.push_back(bytes.view());
      offset += bytes.size;
    }
  }
  if (proto.ByteSizeLong() > kLargestMessage) {
    throw Error(codes::too_large, "the model is over 2 GB even without its weights").help("extract a part of it");
  }
  const std::string message = proto.SerializeAsString();
  if (data.empty()) {
    write_file(path, {message});
    return {path};
  }
  write_pair(path, message, data_path, data);
  return {path, data_path};
}

}  // namespace cutaway::edit
