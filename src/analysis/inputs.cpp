#include "analysis/inputs.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/codes.h"
#include "io/npy.h"
#include "onnx/model.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

NamedTensor parse_array(const Bytes& content, const std::string& path) {
  return is_npy(content) ? NamedTensor{.tensor = parse_npy(content, path)} : parse_tensor_file(content, path);
}

// The last kind of file that an input is tried as, so its refusal names them all.
NamedTensor parse_input_array(const Bytes& content, const std::string& path) {
  try {
    return parse_array(content, path);
  } catch (const Error& error) {
    if (error.primary().code.name != codes::wrong_file_kind.name) throw;
    throw Error(codes::wrong_file_kind, "`{}` is neither an array nor an image that Cutaway reads", path)
        .help("give a .npy, an .npz, an ONNX .pb, a PNG or a JPEG");
  }
}

// Only the width may change. Integers for floats could be pixels that need a scale, so those are left to be refused.
bool is_same_kind(DType given, DType wanted) {
  return given == numpy_dtype(wanted) || (is_integer(given) && is_integer(wanted)) ||
         (is_float(given) && is_float(wanted) && byte_size(wanted) > 1);
}

void require_fit(const Tensor& given, const Tensor& converted, const std::string& input, const std::string& path) {
  for (int64_t position = 0; position < given.count(); ++position) {
    const double before = given.get(position).real();
    const double after = converted.get(position).real();
    if (is_float(given.dtype()) ? std::isfinite(after) || !std::isfinite(before) : after == before) continue;
    throw Error(codes::input_type, "`{}` holds {}, which input `{}` cannot take as {}", path, before, input,
                long_name(converted.dtype()))
        .help("give values from {} to {}", lowest(converted.dtype()).real(), highest(converted.dtype()).real());
  }
}

class InputReader {
 public:
  InputReader(const std::vector<TensorInfo>& inputs, const ImageOptions& image, const NamedShapes& shapes,
              Diagnostics& notes)
      : inputs_(inputs), image_(image), shapes_(shapes), notes_(notes) {}

  void read_folder(const std::string& folder) {
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored)) return read(folder, nullptr);
    for (size_t index = 0; index < inputs_.size(); ++index) {
      if (const auto path = numbered_file(folder, index)) read(*path, &inputs_[index]);
    }
    if (const auto extra = numbered_file(folder, inputs_.size())) throw no_such_input("`{}` is one too many", *extra);
    if (given_.empty() && !inputs_.empty()) {
      throw Error(codes::cannot_read, "`{}` holds no input_0.npy or input_0.pb", folder)
          .help("number the files in the order of the model's inputs, or name each with --input NAME=FILE");
    }
  }

  // Both a name and a path may hold `=`.
  void read_assignment(const std::string& text) {
    for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
      if (const TensorInfo* input = find(text.substr(0, at))) return read(text.substr(at + 1), input);
    }
    if (text.find('=') == std::string::npos || exists(text)) return read(text, nullptr);
    throw no_such_input("the model has no input `{}`", text.substr(0, text.find('=')));
  }

  NamedTensors take() { return std::move(given_); }

 private:
  static std::optional<std::string> numbered_file(const std::string& folder, size_t index) {
    for (const char* extension : {".npy", ".pb", ".png", ".jpg", ".jpeg", ""}) {
      std::string path = fs::path(folder) / formatted("input_{}{}", index, extension);
      if (exists(path)) return path;
    }
    return std::nullopt;
  }

  // `input` is null where the user named none.
  void read(const std::string& path, const TensorInfo* input) {
    const Bytes content = read_file(path);
    if (is_zip(content)) return read_archive(parse_npz(content, path), path, input);
    if (is_image(content)) {
      const TensorInfo& target = input != nullptr ? *input : next_input(path);
      return give(target, image_as_input(decode_image(content, path), target.type.dtype, sizes_of(target), image_),
                  path);
    }
    const NamedTensor array = parse_input_array(content, path);
    if (input == nullptr) input = find(array.name);
    give(input != nullptr ? *input : next_input(path), array.tensor, path);
  }

  void read_archive(const NamedTensors& arrays, const std::string& path, const TensorInfo* input) {
    if (input != nullptr) {
      const auto named = std::ranges::find(arrays, input->name, &NamedTensors::value_type::first);
      if (named != arrays.end() || arrays.size() == 1)
        return give(*input, (named != arrays.end() ? *named : arrays[0]).second, path);
      throw Error(codes::input_name, "`{}` holds no array named `{}`", path, input->name)
          .help("save it under that name, or alone in a .npy file");
    }
    for (const auto& [name, tensor] : arrays) {
      const TensorInfo* target = find(name);
      for (size_t index = 0; target == nullptr && index < inputs_.size(); ++index) {
        if (name == formatted("arr_{}", index) || name == formatted("input_{}", index)) target = &inputs_[index];
      }
      if (target == nullptr) throw no_such_input("`{}` holds `{}`, but the model has no such input", path, name);
      give(*target, tensor, path);
    }
  }

  void give(const TensorInfo& input, const Tensor& tensor, const std::string& path) {
    if (is_given(input)) throw Error(codes::usage, "input `{}` is given twice", input.name).help("leave one out");
    given_.emplace_back(input.name, in_type_of(input, tensor.aligned(), path));
  }

  Tensor in_type_of(const TensorInfo& input, const Tensor& tensor, const std::string& path) {
    const DType wanted = input.type.dtype;
    if (tensor.dtype() == wanted || !is_same_kind(tensor.dtype(), wanted)) return tensor;
    Tensor converted = tensor.converted(wanted);
    require_fit(tensor, converted, input.name, path);
    // NumPy has no bf16 and no narrow types, so files hold those in a wider type, as --outputs writes them.
    if (tensor.dtype() == numpy_dtype(wanted)) return converted;
    const Error note(codes::input_type, "input `{}` was given as {}, and has been converted to {}", input.name,
                     long_name(tensor.dtype()), long_name(wanted));
    if (std::ranges::count(notes_, note.what(), &Diagnostic::message) == 0)
      notes_.emplace_back(note.primary()).severity = Severity::note;
    return converted;
  }

  bool is_given(const TensorInfo& input) const {
    return std::ranges::count(given_, input.name, &NamedTensors::value_type::first) > 0;
  }

  const TensorInfo* find(const std::string& name) const {
    const auto found = std::ranges::find(inputs_, name, &TensorInfo::name);
    return found == inputs_.end() ? nullptr : &*found;
  }

  const TensorInfo& next_input(const std::string& path) const {
    for (const TensorInfo& input : inputs_) {
      if (!is_given(input)) return input;
    }
    throw no_such_input("`{}` is one too many", path);
  }

  Ints sizes_of(const TensorInfo& input) const {
    const auto given = std::ranges::find(shapes_, input.name, &NamedShapes::value_type::first);
    if (given != shapes_.end()) return given->second;
    Ints sizes;
    for (const Size& size : input.type.shape) sizes.push_back(size.is_constant() ? size.value() : -1);
    return sizes;
  }

  template <class... Args>
  Error no_such_input(std::string_view pattern, const Args&... arguments) const {
    std::vector<std::string> names;
    for (const TensorInfo& input : inputs_) names.push_back(formatted("`{}` {}", input.name, input.type));
    return Error(codes::input_name, pattern, arguments...)
        .help(names.empty() ? "give no inputs: the model takes none" : "give the model's inputs: {}",
              joined(names, ", "));
  }

  const std::vector<TensorInfo>& inputs_;
  const ImageOptions& image_;
  const NamedShapes& shapes_;
  Diagnostics& notes_;
  NamedTensors given_;
};

}  // namespace

NamedTensors read_inputs(const InputFiles& files, const std::vector<TensorInfo>& inputs, const NamedShapes& shapes,
                         Diagnostics& notes) {
  InputReader reader(inputs, files.image, shapes, notes);
  if (!files.folder.empty()) reader.read_folder(files.folder);
  for (const std::string& assignment : files.assignments) reader.read_assignment(assignment);
  return reader.take();
}

Tensor read_tensor(const std::string& path) { return parse_array(read_file(path), path).tensor.aligned(); }

std::vector<std::string> write_outputs(const std::string& folder, const std::vector<Tensor>& outputs) {
  std::error_code fault;
  fs::create_directories(folder, fault);
  if (fault) {
    throw Error(codes::cannot_write, "cannot make the folder `{}`: {}", folder, fault.message())
        .help("choose a place that you may write to");
  }
  std::vector<std::string> paths;
  for (const Tensor& output : outputs) {
    paths.push_back(fs::path(folder) / formatted("output_{}.npy", paths.size()));
    write_npy(paths.back(), output);
  }
  return paths;
}

}  // namespace cutaway
