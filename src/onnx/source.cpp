#include "onnx/source.h"

#include <algorithm>
#include <cstring>

#include "base/codes.h"

namespace cutaway {
namespace {

Bytes external_bytes(const ModelSource& source, const StoredTensor& stored, int64_t needed) {
  const std::string& location = *stored.location;
  const auto file = source.external_files.find(location);
  if (file == source.external_files.end() || !file->second.fault.empty()) {
    throw Error(codes::external_data, "the weights in `{}` cannot be used", location)
        .note("{}", file == source.external_files.end() ? "the file was not provided" : file->second.fault)
        .help("put `{}` in the model's folder: the two belong together", location);
  }
  const Bytes& bytes = file->second.bytes;
  const int64_t length = stored.length.value_or(needed);
  const auto size = static_cast<int64_t>(bytes.size);
  if (stored.offset < 0 || length < 0 || stored.offset > size || length > size - stored.offset) {
    throw Error(codes::external_data, "`{}` is too short for the weights that it should hold", location)
        .note("`{}` takes {} bytes from position {}, but the file has {}", stored.name, length, stored.offset, size)
        .help("copy or download `{}` again, from the same export as the model", location);
  }
  return bytes.slice(stored.offset, length);
}

Tensor unpacked(DType dtype, const Ints& shape, const Bytes& bytes) {
  Tensor tensor(dtype, shape);
  const int bits = bit_width(dtype);
  const int sign = is_integer(dtype) && is_signed(dtype) ? 1 << (bits - 1) : 0;
  const auto* from = reinterpret_cast<const uint8_t*>(bytes.data.get());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const int field = (from[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    tensor.data<int8_t>()[i] = static_cast<int8_t>((field ^ sign) - sign);
  }
  return tensor;
}

Tensor densified(const ModelSource& source, const StoredTensor& stored) {
  const Tensor indices = source.tensor(*stored.sparse_indices);
  StoredTensor listed = stored;
  listed.sparse_indices = nullptr;
  listed.shape = {indices.rank() > 0 ? indices.shape()[0] : 0};
  const Tensor values = source.tensor(listed);
  Tensor dense = Tensor::filled(values.dtype(), stored.shape, 0);
  const Ints sizes = indices.rank() == 2 ? stored.shape : Ints{dense.count()};
  const auto refuse = [&] { return Error(codes::invalid_model, "the sparse `{}` has invalid indices", stored.name); };
  if (indices.count() != values.count() * std::ssize(sizes)) throw refuse();
  for (int64_t i = 0, next = 0; i < values.count(); ++i) {
    int64_t position = 0;
    for (const int64_t size : sizes) {
      const int64_t index = indices.get(next++).integer();
      if (index < 0 || index >= size) throw refuse();
      position = position * size + index;
    }
    dense.set(position, values.get(i));
  }
  return dense;
}

}  // namespace

Tensor ModelSource::tensor(const StoredTensor& stored) const {
  const std::optional<DType> dtype = dtype_from_onnx(stored.element_type);
  if (!dtype) {
    throw Error(codes::unsupported_operator, "`{}` holds elements of the type {}, which Cutaway does not compute with",
                stored.name, element_type_name(stored.element_type))
        .help("move the work on such values out of the model");
  }
  if (std::ranges::any_of(stored.shape, [](int64_t size) { return size < 0; })) {
    throw Error(codes::invalid_model, "the tensor `{}` has a negative size in its shape {}", stored.name, stored.shape)
        .help("export the model again");
  }
  if (stored.sparse_indices) return densified(*this, stored);
  const int bits = *dtype == DType::boolean ? 8 : bit_width(*dtype);
  const int64_t needed = divide_up(product(stored.shape) * bits, 8);
  const Bytes data = stored.location ? external_bytes(*this, stored, needed) : stored.bytes;
  if (static_cast<int64_t>(data.size) != needed) {
    throw Error(codes::invalid_model, "the tensor `{}` is {}{}, which takes {} bytes, but it holds {}", stored.name,
                *dtype, stored.shape, needed, data.size)
        .help("correct its type or shape, or export the model again");
  }
  if (needed == 0) return {*dtype, stored.shape};
  return bits < 8 ? unpacked(*dtype, stored.shape, data) : Tensor(*dtype, stored.shape, data.data);
}

}  // namespace cutaway
