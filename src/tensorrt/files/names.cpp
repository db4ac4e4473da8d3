#include "tensorrt/files/names.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "report/scan.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

constexpr int kDeepest = 64;

// Releases of 2024 cut each word to three letters, and later ones to four. NVIDIA does not document them.
struct Abbreviation {
  Text stem;
  Text word;
  Text op_types;
};

constexpr Abbreviation kAbbreviations[] = {
    {"Add", "add", "Add Sum"},
    {"Sub", "subtract", "Sub Softmax LayerNormalization"},
    {"Mul", "multiply", "Mul"},
    {"Div", "divide", "Div"},
    {"Exp", "exp", "Exp Softmax"},
    {"Sum", "sum", "ReduceSum"},
    {"Min", "min", "Min Clip"},
    {"Max", "max", "Max Clip Relu"},
    {"Maxr", "max reduction", "ReduceMax Softmax LogSoftmax"},
    {"Mean", "mean", "ReduceMean LayerNormalization GlobalAveragePool"},
    {"Sqrt", "sqrt", "Sqrt"},
    {"Cast", "cast", "Cast"},
    {"Resh", "reshape", "Reshape Flatten Squeeze Unsqueeze"},
    {"Slic", "slice", "Slice Split"},
    {"Move", "move", ""},
    {"Topk", "top k", "TopK ArgMax ArgMin"},
    {"Conc", "concat", "Concat"},
    {"Tran", "transpose", "Transpose"},
    {"Gath", "gather", "Gather GatherElements GatherND"},
    {"Repl", "replicate", "Expand Tile"},
    {"Neg", "negate", "Neg"},
    {"Floo", "floor", "Floor"},
    {"Roun", "round", "Round QuantizeLinear"},
    {"Sigm", "sigmoid", "Sigmoid"},
    {"Silu", "SiLU", "Mul"},
    {"Tanh", "tanh", "Tanh"},
    {"Erf", "erf", "Erf Gelu"},
    {"Sin", "sin", "Sin"},
    {"Cos", "cos", "Cos"},
    {"Sele", "select", "Where"},
    {"Fc", "matrix product", "MatMul Gemm"},
    {"Gno", "group norm", "InstanceNormalization GroupNormalization"},
    {"Relu", "ReLU", "Relu"},
};

KernelOp kernel_op(Text letters) {
  const auto* found = std::ranges::find(kAbbreviations, letters, &Abbreviation::stem);
  if (found == std::end(kAbbreviations) && letters.size() >= 3) {
    found = std::ranges::find_if(kAbbreviations, [&](const Abbreviation& each) {
      return each.stem.starts_with(letters) || letters.starts_with(each.stem);
    });
  }
  if (found == std::end(kAbbreviations)) return {std::string(letters), {}};
  return {std::string(found->word), split_outside_brackets(found->op_types, " ")};
}

std::vector<KernelOp> kernel_ops(Text stem) {
  std::vector<KernelOp> ops;
  for (size_t start = 0, end = 1; start < stem.size(); ++end) {
    if (end < stem.size() && !std::isupper(static_cast<unsigned char>(stem[end]))) continue;
    ops.push_back(kernel_op(stem.substr(start, end - start)));
    start = end;
  }
  return ops;
}

std::string without_profile(Text name) {
  std::string text(name);
  for (size_t at = 0; (at = text.find(" [profile ", at)) != std::string::npos;) {
    const size_t end = text.find(']', at);
    if (end == std::string::npos) break;
    text.erase(at, end + 1 - at);
  }
  return text;
}

// Removes `mark` and the digits and underscores after it, if the text ends so.
bool cut_numbered(Text& text, Text mark) {
  const size_t at = text.rfind(mark);
  if (at == Text::npos || at + mark.size() == text.size()) return false;
  if (text.find_first_not_of("0123456789_", at + mark.size()) != Text::npos) return false;
  text = text.substr(0, at);
  return true;
}

bool unwrap(Text& text, Text open, Text close) {
  if (!text.starts_with(open) || !text.ends_with(close) || text.size() < open.size() + close.size()) return false;
  text = text.substr(open.size(), text.size() - open.size() - close.size());
  return true;
}

bool is_helper(Text part) {
  return std::ranges::any_of(
      std::array{"(Unnamed Layer*", "ONNXTRT_", "reshape_before_", "reshape_after_", "copied_squeeze_after_",
                 "unsqueeze_node_after_", "squeeze_after_", "shuffle_between_", "shuffle_after_"},
      [&](Text prefix) { return part.starts_with(prefix); });
}

void collect(Text text, DecodedName& name, int depth) {
  if (depth > kDeepest) return;
  for (const Text separator : {" || ", " + ", ","}) {
    if (separator == "," && depth == 0) continue;
    const std::vector<Text> pieces = split_outside_brackets(text, separator);
    if (pieces.size() < 2) continue;
    for (const Text piece : pieces) collect(piece, name, depth + 1);
    return;
  }
  if (unwrap(text, "{ForeignNode[", "]}")) {
    DecodedName first;
    DecodedName last;
    collect(before(text, "..."), first, depth + 1);
    collect(contains(text, "...") ? after(text, "...") : text, last, depth + 1);
    name.ranges.push_back({first.parts, last.parts});
  } else if (unwrap(text, "PWN(", ")") || unwrap(text, "{", "}")) {
    collect(text, name, depth + 1);
  } else if (!text.empty() && !is_helper(text)) {
    cut_numbered(text, "_clone_");
    name.parts.emplace_back(text);
  }
}

std::optional<DecodedName> decode_inserted(Text text) {
  DecodedName name{.type = "Reformat", .is_inserted = true};
  if (skip(text, "Reformatting CopyNode for ")) {
    if (!skip(text, "Input Tensor ")) return name;
    name.serves = after(text, " to ");
    name.served_input = static_cast<int>(std::clamp(leading_number(text).value_or(0), 0.0, 1e6));
    return name;
  }
  if (cut_numbered(text, " input reformatter ")) {
    name.serves = text;
    return name;
  }
  if (cut_numbered(text, " output reformatter ") || text.ends_with(" copy")) return name;
  if (text.ends_with(" to nvm") || text.ends_with(" from nvm") || text.ends_with(" finish")) {
    name.type = "Reformat (DLA transfer)";
    return name;
  }
  if (!text.starts_with("__mye") && !text.starts_with("dummy_shape_call")) return std::nullopt;
  name.type = "shape_call";
  return name;
}

}  // namespace

DecodedName decode_name(std::string_view full_name) {
  const std::string plain = without_profile(full_name);
  Text text = plain;
  if (std::optional<DecodedName> inserted = decode_inserted(text)) return *inserted;

  DecodedName name{.is_mangled = cut_numbered(text, "_myl")};
  if (skip(text, "__myl_")) {
    name.type = "kgen";
    name.kernel_ops = kernel_ops(before(text, "_"));
    return name;
  }
  // Myelin joins names with a bare plus.
  for (const Text piece : name.is_mangled ? split_outside_brackets(text, "+") : std::vector{text})
    collect(piece, name, 0);
  if (text.starts_with('{')) name.type = "ForeignNode";
  if (text.starts_with("PWN(")) name.type = "PointWise";
  if (name.parts.empty() && name.ranges.empty() && is_helper(text)) {
    name.is_inserted = true;
    name.type = text.starts_with("(Unnamed") ? between(text, "[", "]") : "Shuffle";
    if (skip(text, "reshape_before_")) name.serves = text;
  }
  return name;
}

bool looks_like_tensor(std::string_view part) {
  return whole_integer(part) || part.starts_with("onnx::") || part.ends_with(".weight") || part.ends_with(".bias") ||
         cut_numbered(part, "_output_") || cut_numbered(part, ":");
}

}  // namespace cutaway::tensorrt
