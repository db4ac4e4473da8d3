#include "io/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/codes.h"

namespace cutaway {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kMostAxes = 64;

struct NumpyType {
  std::string_view code;
  DType dtype;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"b1", DType::boolean},
    {"u1", DType::u8},
    {"i1", DType::i8},
    {"u2", DType::u16},
    {"i2", DType::i16},
    {"u4", DType::u32},
    {"i4", DType::i32},
    {"u8", DType::u64},
    {"i8", DType::i64},
    {"f2", DType::f16},
    {"f4", DType::f32},
    {"f8", DType::f64},
});

Error damaged(const std::string& name, const std::string& reason) {
  return Error(codes::damaged_file, "`{}` is a damaged .npy file: {}", name, reason)
      .help("save or copy the array again");
}

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Header {
 public:
  Header(std::string_view text, const std::string& name) : text_(text), name_(name) {}

  bool is_big_endian() const { return description().starts_with('>'); }
  bool is_column_major() const { return value_of("fortran_order").starts_with("True"); }

  DType dtype() const {
    std::string_view code = description();
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(kNumpyTypes, code, &NumpyType::code);
    if (found != kNumpyTypes.end()) return found->dtype;
    throw Error(codes::input_type, "`{}` holds {}, not plain numbers", name_, content_of(code))
        .help("save one array of booleans, integers or floats, such as `np.asarray(x, dtype=np.float32)`");
  }

  Ints shape() const {
    std::string_view rest = value_of("shape");
    if (!rest.starts_with('(') || rest.find(')') == std::string_view::npos) throw damaged(name_, "it has no shape");
    Ints sizes;
    // Python 2 wrote long integers as "3L".
    while (rest.remove_prefix(rest.find_first_not_of("(, L")), rest.front() != ')') {
      int64_t size = -1;
      const char* end = std::from_chars(rest.begin(), rest.end(), size).ptr;
      if (size < 0) throw damaged(name_, "its shape is not a list of sizes");
      sizes.push_back(size);
      if (sizes.size() > kMostAxes) throw damaged(name_, "it has more axes than NumPy allows");
      rest.remove_prefix(end - rest.begin());
    }
    return sizes;
  }

 private:
  static std::string content_of(std::string_view code) {
    if (code.empty()) return "records";
    if (code.starts_with('O')) return "pickled Python objects";
    if (code.starts_with('U') || code.starts_with('S')) return "text";
    return code.starts_with('c') ? "complex numbers" : formatted("elements of type `{}`", code);
  }

  // Empty for an array of records, whose description is a list.
  std::string_view description() const {
    const std::string_view rest = value_of("descr");
    return rest.starts_with('[') ? "" : rest.substr(1, rest.find(rest.front(), 1) - 1);
  }

  // The text from the start of the key's value onwards. Never empty.
  std::string_view value_of(std::string_view key) const {
    const size_t start = text_.find_first_not_of(": ", text_.find(':', text_.find(key)));
    if (start == std::string_view::npos) throw damaged(name_, formatted("its header has no `{}`", key));
    return text_.substr(start);
  }

  std::string_view text_;
  const std::string& name_;
};

Tensor with_swapped_bytes(const Tensor& tensor) {
  Tensor result(tensor.dtype(), tensor.shape());
  const size_t width = byte_size(tensor.dtype());
  for (size_t offset = 0; offset < tensor.bytes(); offset += width) {
    std::reverse_copy(tensor.data() + offset, tensor.data() + offset + width, result.data() + offset);
  }
  return result;
}

Tensor from_column_major(const Tensor& tensor) {
  Ints strides = dense_strides({tensor.shape().rbegin(), tensor.shape().rend()});
  std::ranges::reverse(strides);
  return tensor.strided(0, tensor.shape(), strides);
}

}  // namespace

bool is_npy(const Bytes& content) { return content.view().starts_with(kMagic); }

Tensor parse_npy(const Bytes& content, const std::string& name) {
  if (!is_npy(content)) {
    throw Error(codes::wrong_file_kind, "`{}` is not a .npy file", name).help("save the array with `numpy.save`");
  }
  const std::string_view text = content.view();
  const size_t length_start = kMagic.size() + 2;  // After the major and minor version.
  if (text.size() < length_start + 4) throw damaged(name, "it ends inside its header");
  const size_t length_bytes = text[kMagic.size()] == 1 ? 2 : 4;
  uint32_t header_length = 0;
  std::memcpy(&header_length, text.data() + length_start, length_bytes);
  const size_t data_start = length_start + length_bytes + header_length;
  if (text.size() < data_start) throw damaged(name, "it ends inside its header");

  const Header header(text.substr(length_start + length_bytes, header_length), name);
  const Bytes data = content.slice(data_start, content.size - data_start);
  Tensor tensor(header.dtype(), header.shape(), data.data);
  if (data.size < tensor.bytes()) {
    throw damaged(name, formatted("it is truncated, with {} of the {} bytes that {}{} needs", data.size, tensor.bytes(),
                                  tensor.dtype(), tensor.shape()));
  }
  if (header.is_big_endian()) tensor = with_swapped_bytes(tensor);
  return header.is_column_major() ? from_column_major(tensor.aligned()) : tensor.aligned();
}

DType numpy_dtype(DType dtype) {
  if (std::ranges::count(kNumpyTypes, dtype, &NumpyType::dtype) > 0) return dtype;
  if (is_float(dtype)) return DType::f32;
  return is_signed(dtype) ? DType::i8 : DType::u8;
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const Tensor array = tensor.converted(numpy_dtype(tensor.dtype()));
  std::string header = formatted("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 byte_size(array.dtype()) == 1 ? '|' : '<',
                                 std::ranges::find(kNumpyTypes, array.dtype(), &NumpyType::dtype)->code,
                                 joined(array.shape(), ", "), array.rank() == 1 ? "," : "");
  const size_t before_header = kMagic.size() + 4;
  header.append(kHeaderAlignment - 1 - (before_header + header.size()) % kHeaderAlignment, ' ') += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  write_file(path, {kMagic, version_and_length, header, {array.data<char>(), array.bytes()}});
}

}  // namespace cutaway
