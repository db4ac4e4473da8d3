#include "arrays.h"

#include <dlpack/dlpack.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <optional>

namespace cutaway::v1 {
namespace {

namespace nb = nanobind;

constexpr int kTypeCount = static_cast<int>(DataType::float64) + 1;

std::optional<DLDataTypeCode> dlpack_code(DataType type) {
  using enum DataType;
  if (type == boolean) return kDLBool;
  if (type == uint8 || type == uint16 || type == uint32 || type == uint64) return kDLUInt;
  if (type == int8 || type == int16 || type == int32 || type == int64) return kDLInt;
  if (type == float16 || type == float32 || type == float64) return kDLFloat;
  if (type == bfloat16) return kDLBfloat;
  if (type == float8_e4m3fn) return kDLFloat8_e4m3fn;
  if (type == float8_e4m3fnuz) return kDLFloat8_e4m3fnuz;
  if (type == float8_e5m2) return kDLFloat8_e5m2;
  if (type == float8_e5m2fnuz) return kDLFloat8_e5m2fnuz;
  if (type == float8_e8m0fnu) return kDLFloat8_e8m0fnu;
  return std::nullopt;  // DLPack packs the types that are narrower than a byte.
}

nb::dlpack::dtype dlpack_type(DataType type, DLDataTypeCode code) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * element_size(type)), 1};
}

template <class Predicate>
std::optional<DataType> find_type(const Predicate& is_it) {
  for (int index = kTypeCount; index-- > 0;) {  // The common ones come last.
    if (is_it(static_cast<DataType>(index))) return static_cast<DataType>(index);
  }
  return std::nullopt;
}

[[noreturn]] void refuse(const char* code, const std::string& message, const std::string& help) {
  const std::string text = "error[" + std::string(code) + "]: " + message + "\n   = help: " + help;
  throw Error(Fault::input, {{.code = code, .message = message, .help = {help}, .text = text}});
}

// Keeps the array's memory in place until it goes, which must be with the GIL.
template <class Array>
TensorView view_of(nb::handle key, nb::handle value, std::vector<Array>& held) {
  TensorView view;
  if (!nb::try_cast(key, view.name)) refuse("input-name", "a tensor's name is not a string", "key the dict by name");
  const bool is_retyped = nb::isinstance<nb::tuple>(value);
  Array& array = held.emplace_back();
  std::optional<DataType> type;
  if (nb::try_cast(is_retyped ? nb::object(value[0]) : nb::borrow(value), array, /*convert=*/false)) {
    type = find_type([&](DataType candidate) {
      if (is_retyped) return name_of(candidate) == nb::cast<std::string>(value[1]);
      return dlpack_code(candidate) && dlpack_type(candidate, *dlpack_code(candidate)) == array.dtype();
    });
  }
  if (!type) {
    refuse("input-type",
           "`" + view.name + "` is not " + (Array::ReadOnly ? "an" : "a writable") + " array of real numbers",
           "give a NumPy array or a DLPack tensor of the model's type");
  }
  const int device = array.device_type();
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLCUDA && device != kDLCUDAManaged) {
    refuse("input-type", "`" + view.name + "` is neither on the host nor on a CUDA device", "copy it to the host");
  }
  view.type = *type;
  view.shape.assign(array.shape_ptr(), array.shape_ptr() + array.ndim());
  view.strides.assign(array.stride_ptr(), array.stride_ptr() + array.ndim());
  view.data = array.data();
  view.gpu = device == kDLCUDA || device == kDLCUDAManaged ? array.device_id() : kHost;
  return view;
}

Tensor buffer_of(const TensorView& view) {
  int64_t expected = 1;
  for (size_t axis = view.shape.size(); axis-- > 0; expected *= view.shape[axis]) {
    if (view.shape[axis] > 1 && expected > 0 && view.strides[axis] != expected) {
      refuse("input-shape", "the buffer for output `" + view.name + "` is not contiguous",
             "give a dense array in C order");
    }
  }
  return {view.name, view.type, view.shape, const_cast<void*>(view.data), view.gpu};
}

template <class Framework>
nb::object array_of(Tensor& tensor, DLDataTypeCode code) {
  using Owner = std::shared_ptr<void>;
  const nb::capsule owner(new Owner(std::move(tensor.owner)),
                          [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return nb::ndarray<Framework>(tensor.data, shape.size(), shape.data(), owner, nullptr, dlpack_type(tensor.type, code),
                                tensor.gpu == kHost ? kDLCPU : kDLCUDA, std::max(tensor.gpu, 0))
      .cast();
}

nb::object to_python(Tensor& tensor, bool as_numpy) {
  const DLDataTypeCode code = dlpack_code(tensor.type).value_or(kDLUInt);
  if (!as_numpy || tensor.gpu != kHost) return array_of<nb::array_api>(tensor, code);
  return array_of<nb::numpy>(tensor, code == kDLBool || code == kDLInt || code == kDLFloat ? code : kDLUInt);
}

}  // namespace

nb::object to_numpy(Tensor tensor) { return to_python(tensor, /*as_numpy=*/true); }

template <class Runner>
nb::dict run_on_arrays(Runner& runner, const nb::dict& inputs, const nb::dict& buffers, uintptr_t stream, bool wait,
                       bool as_numpy) {
  std::vector<nb::ndarray<nb::ro>> held_inputs;
  std::vector<nb::ndarray<>> held_buffers;
  std::vector<TensorView> views;
  RunOptions options{.stream = reinterpret_cast<void*>(stream), .wait = wait};
  for (const auto [name, value] : inputs) views.push_back(view_of(name, value, held_inputs));
  for (const auto [name, value] : buffers) options.outputs.push_back(buffer_of(view_of(name, value, held_buffers)));

  std::vector<Tensor> outputs;
  {
    const nb::gil_scoped_release released;
    outputs = runner.run(views, options);
  }
  nb::dict result;
  for (Tensor& output : outputs) {
    const nb::str name(output.name.data(), output.name.size());
    result[name] = buffers.contains(name) ? nb::none() : to_python(output, as_numpy);
  }
  return result;
}

template nb::dict run_on_arrays(Engine&, const nb::dict&, const nb::dict&, uintptr_t, bool, bool);
template nb::dict run_on_arrays(Context&, const nb::dict&, const nb::dict&, uintptr_t, bool, bool);

}  // namespace cutaway::v1
