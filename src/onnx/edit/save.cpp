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

void hold_inline(const Payload& payload) {
  payload.proto->clear_external_data();
  payload.proto->clear_data_location();
  payload.proto->set_raw_data(payload.bytes.view());
}

std::string message_of(const onnx::ModelProto& proto) {
  if (proto.ByteSizeLong() <= kLargestMessage) return proto.SerializeAsString();
  throw Error(codes::too_large, "the model is over 2 GB even without its weights").help("extract a part of it");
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

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// A model and its data file, which cannot both be replaced at once.
class Pair {
 public:
  // `message_for` gives the model as it is when its data lies in a file of that name.
  Pair(std::string path, std::vector<std::string_view> data, std::function<std::string(const std::string&)> message_for)
      : path_(std::move(path)), data_(std::move(data)), message_for_(std::move(message_for)) {}

  // Returns where the data went. Whenever it is cut off, the model at the path finds its own weights.
  std::string write(const std::string& data_path) const {
    for (const std::string& target : {path_, data_path}) {
      if (!is_special(target)) continue;
      throw Error(codes::cannot_write, "cannot write `{}`: it is not a regular file", target)
          .help("this model needs two files, side by side: give an ordinary path");
    }
    // The old model may read `data_path`, so the new one takes its place by way of another name.
    std::string first_path = data_path;
    for (int count = 2; exists(first_path); ++count) first_path = formatted("{}.{}.data", path_, count);
    write_file(first_path, data_);
    try {
      write_model(first_path);
    } catch (...) {
      std::remove(first_path.c_str());
      throw;
    }
    return first_path != data_path && move_data(first_path, data_path) ? data_path : first_path;
  }

 private:
  void write_model(const std::string& data_path) const {
    write_file(path_, {message_for_(fs::path(data_path).filename())});
  }

  // The model is saved already, so a failure here only leaves its data under the other name.
  bool move_data(const std::string& from, const std::string& to) const {
    if (access(to.c_str(), W_OK) != 0 || std::remove(to.c_str()) != 0) return false;
    try {
      if (link(from.c_str(), to.c_str()) != 0) write_file(to, data_);
      write_model(to);
    } catch (const Error&) {
      std::remove(to.c_str());
      return false;
    }
    std::remove(from.c_str());
    return true;
  }

  std::string path_;
  std::vector<std::string_view> data_;
  std::function<std::string(const std::string&)> message_for_;
};

}  // namespace

Bytes file_of(const ModelSource& source) {
  onnx::ModelProto proto = *source.skeleton;
  for (const Payload& payload : payloads_of(proto, source)) {
    if (!to_syntax(*payload.proto, source).location) hold_inline(payload);
  }
  return Bytes::copy_of(message_of(proto));
}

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
  const std::string padding(kAlignment, '\0');
  std::vector<std::string_view> data;
  std::vector<std::pair<const Payload*, size_t>> offsets;
  size_t offset = 0;
  for (const Payload& payload : payloads) {
    if (!payload.is_external) {
      hold_inline(payload);
    } else if (!keeps_files) {
      data.emplace_back(padding.data(), -offset % kAlignment);
      offset += data.back().size();
      offsets.emplace_back(&payload, offset);
      data.push_back(payload.bytes.view());
      offset += payload.bytes.size;
    }
  }
  const auto message_for = [&](const std::string& data_name) {
    for (const auto& [payload, start] : offsets) refer_to_file(*payload->proto, data_name, start, payload->bytes.size);
    return message_of(proto);
  };
  if (!data.empty()) return {path, Pair(path, std::move(data), message_for).write(data_path_for(path, source))};
  write_file(path, {message_for("")});
  return {path};
}

}  // namespace cutaway::edit
