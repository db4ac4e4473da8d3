#include "onnx/edit/text.h"

#include <algorithm>

#include "base/codes.h"
#include "base/render.h"
#include "base/strings.h"

namespace cutaway::edit {
namespace {

constexpr int64_t kFewElements = 8;

template <class T>
std::vector<T> parse_numbers(std::string_view text, std::string_view noun) {
  std::vector<T> numbers;
  for (const std::string& word : split_list(text)) {
    const std::optional<T> number = number_in<T>(word);
    if (!number) throw Error(codes::usage, "`{}` is not {}", word, noun).help("part several with commas: 3, 3");
    numbers.push_back(*number);
  }
  return numbers;
}

std::string real_text(double value, bool is_double = false) {
  return is_double ? formatted("{}", value) : formatted("{}", static_cast<float>(value));
}

}  // namespace

std::string type_text(const StoredTensor& tensor) {
  return element_type_name(tensor.element_type) + to_string(tensor.shape);
}

std::vector<std::string> element_texts(const StoredTensor& stored, const ModelSource& source) {
  double count = 1;
  for (const int64_t size : stored.shape) count *= static_cast<double>(size);
  std::vector<std::string> texts;
  if (count > kFewElements) return texts;
  try {
    const Tensor tensor = source.tensor(stored).aligned();
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const Scalar value = tensor.get(i);
      texts.push_back(value.is_real() ? real_text(value.real(), tensor.dtype() == DType::f64)
                                      : std::to_string(value.integer()));
    }
  } catch (const Error&) {
    texts.clear();  // The checker says what is wrong with it.
  }
  return texts;
}

std::string attribute_text(const OnnxAttribute& attribute, const ModelSource& source) {
  if (attribute.graph) return counted(std::ssize(attribute.graph->nodes), "node");
  if (attribute.kind == OnnxAttribute::Kind::type) return to_string(attribute.type);
  std::vector<std::string> items = attribute.tensor ? element_texts(*attribute.tensor, source) : attribute.texts;
  if (attribute.tensor && items.empty()) return type_text(*attribute.tensor);
  for (const int64_t value : attribute.integers) items.push_back(std::to_string(value));
  for (const double value : attribute.reals) items.push_back(real_text(value));
  return joined(items, ", ");
}

std::vector<std::string> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string> items;
  for (text = trimmed(text, " \t[]()"); !text.empty();) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const std::string_view item = trimmed(text.substr(0, end)); !item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

OnnxType parse_type(std::string_view text) {
  const auto malformed = [&] {
    return Error(codes::usage, "`{}` is not a type", text).help("write it as in f32[batch,3,224,224] or i64[2]");
  };
  const size_t bracket = text.find('[');
  if (bracket == std::string_view::npos || !trimmed(text).ends_with(']')) throw malformed();
  const std::string_view name = trimmed(text.substr(0, bracket));
  OnnxType type{.kind = OnnxType::Kind::tensor, .shape = std::vector<OnnxSize>()};
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (name == to_string(dtype) || name == long_name(dtype)) type.element_type = dtype_to_onnx(dtype);
  }
  if (type.element_type == 0) throw malformed();
  for (const std::string& size : split_list(text.substr(bracket), ",")) {
    const std::optional<int64_t> value = number_in<int64_t>(size);
    if (value && *value < -1) throw malformed();
    type.shape->push_back(value && *value >= 0 ? OnnxSize{value} : OnnxSize{.name = value || size == "?" ? "" : size});
  }
  return type;
}

Ints parse_integers(std::string_view text) { return parse_numbers<int64_t>(text, "a whole number"); }

std::vector<double> parse_reals(std::string_view text) { return parse_numbers<double>(text, "a number"); }

}  // namespace cutaway::edit
