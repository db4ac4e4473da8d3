#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "onnx/import.h"
#include "onnx/syntax.h"

namespace cutaway::tensorrt {

// A model, with what its import (with `keep_types`) found out. Both must outlive this.
class Network {
 public:
  Network(const Model& model, const Imported& imported);

  const OnnxModel& model() const { return model_; }
  const Type* type(const std::string& tensor) const;  // Null where it is not known, here and in the next two.
  const Tensor* elements(const std::string& tensor) const;
  const OnnxNode* producer(const std::string& tensor) const;
  const std::vector<const OnnxNode*>& readers(const std::string& tensor) const;

  const auto& constants() const { return imported_.constants; }
  bool is_stored(const std::string& tensor) const {
    return links().stored.contains(tensor);
  }  // Or given by a Constant.
  bool is_foldable(const std::string& tensor) const { return imported_.constants.contains(tensor); }
  bool is_input(const std::string& tensor) const { return inputs_.contains(tensor) && !is_stored(tensor); }
  bool is_output(const std::string& tensor) const { return outputs_.contains(tensor); }

 private:
  struct Links {
    std::unordered_map<std::string_view, const OnnxNode*> producers;
    std::unordered_map<std::string_view, std::vector<const OnnxNode*>> readers;
    std::unordered_set<std::string_view> stored;
  };
  const Links& links() const;  // Made when first needed, which for a clean model is never.

  const OnnxModel& model_;
  const Imported& imported_;
  std::unordered_set<std::string_view> inputs_;
  std::unordered_set<std::string_view> outputs_;
  mutable std::optional<Links> links_;
};

// One node, as a rule sees it. The node may be malformed and types may be unknown: then a question gets the answer
// that raises no objection.
struct Site {
  const Network& network;
  const OnnxNode& node;

  bool is(
      std::string_view op_types) const;  // One of a list with spaces between. "Reduce*" is a prefix, and "*" is any.
  int64_t opset() const;

  int count() const { return static_cast<int>(node.inputs.size()); }
  const std::string& input(int position) const;  // Empty if it is left out.
  bool has(int position) const { return !input(position).empty(); }
  bool has_output(size_t position) const { return position < node.outputs.size() && !node.outputs[position].empty(); }
  bool is_stored(int position) const { return network.is_stored(input(position)); }
  bool is_computed(int position) const { return has(position) && !is_stored(position); }
  bool is_at_run_time(int position) const { return type(position) && !network.is_foldable(input(position)); }

  const Type* type(int position) const { return network.type(input(position)); }
  const Type* result() const { return has_output(0) ? network.type(node.outputs[0]) : nullptr; }
  bool has_dtype(int position, DType dtype) const { return type(position) && type(position)->dtype == dtype; }
  bool has_integers(int position) const { return type(position) && is_integer(type(position)->dtype); }
  bool has_rank_outside(int position, int least, int most) const;
  bool is_dynamic(int position) const { return type(position) && !is_static(type(position)->shape); }
  std::vector<double> values(int position) const;  // Empty unless they are known.

  int64_t integer(std::string_view name, int64_t fallback = 0) const;
  Ints integers(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  Ints axes(std::string_view name, int position) const;  // An attribute or an operand, counted from the front.
  int64_t axis(int64_t fallback) const;

  Ints kernel() const;        // Of a convolution or a pool.
  Ints pads() const;          // All that go before, then all that go after, with `auto_pad` worked out.
  Ints resized_axes() const;  // Those whose size a Resize or an Upsample changes.

  std::vector<Label> labels() const;  // One for each operand, with its type.
  Diagnostic diagnostic(Severity severity, const Code& code, std::string message) const;
};

}  // namespace cutaway::tensorrt
