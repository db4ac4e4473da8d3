#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codes.h"
#include "onnx/target.h"
#include "ops/builder.h"

namespace cutaway {
struct OnnxAttribute;
struct OnnxGraph;
struct OnnxNode;
struct Schema;
}  // namespace cutaway

namespace cutaway::importer {

class Scope;
struct Entry;

// One ONNX node, as its formula sees it. Operands go by position, and attributes by name.
class Call {
 public:
  Call(Scope& scope, const OnnxNode& node, const Schema* schema, int64_t opset, std::vector<const Entry*> operands);

  const OnnxNode& node() const { return node_; }
  const std::string& op_type() const;
  int64_t opset() const { return opset_; }
  Scope& scope() const { return scope_; }
  Target& target() const;
  Graph& graph() const { return target().graph; }
  Knowledge& known() const { return target().known; }

  int count() const { return static_cast<int>(data_.size()); }
  bool has(int position) const { return datum(position).kind != Datum::Kind::none; }
  Value operator[](int position) const;  // It must be there.
  Value get(int position) const { return datum(position).value; }
  Value ranked(int position, int least, int most) const;
  Value single(int position) const;  // Its one element, as a scalar.
  Values operands() const;
  const Values& sequence(int position) const;
  const Datum& datum(int position) const;
  const Entry* entry(int position) const { return entries_.at(position); }

  // An operand's elements as sizes. Those that depend on data are read by the host when the model runs.
  Shape sizes(int position, Sign sign) const;
  Size size(int position, Sign sign) const;
  // An operand's elements as numbers. If they depend on inputs, the import is deferred.
  Tensor fixed(int position) const;
  Ints ints(int position) const { return fixed(position).to_ints(); }
  int64_t integer(int position) const;
  int64_t length(int position) const;  // Its number of elements, likewise.
  [[noreturn]] void defer(const Entry& needed, bool needs_elements) const;

  int result_count() const;
  bool wants(int result) const;

  // An attribute that is left out has the standard's default, or else `fallback`.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name) const;
  std::string choice(std::string_view name, std::initializer_list<std::string_view> options) const;  // Or the first.
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Ints ints(std::string_view name, const Ints& fallback = {}) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const OnnxGraph& subgraph(std::string_view name, size_t inputs, size_t outputs) const;

  // What was an attribute until some opset, and is an operand since.
  std::optional<Ints> ints(std::string_view name, int position) const;

  // Counts a negative axis from the end of the first operand, or of a tensor of that rank.
  int axis(int64_t axis, std::optional<int> rank = {}) const;
  Ints axes(Ints axes, std::optional<int> rank = {}) const;  // None may repeat.

  Label label(int position, std::string message = "") const;
  void warn(Error warning) const;
  Error unsupported(std::string_view what) const;

  Data expand() const;  // The standard's own function body.

 private:
  template <class Kind>
  const OnnxAttribute* attribute(std::string_view name, Kind kind, bool is_required) const;

  Scope& scope_;
  const OnnxNode& node_;
  const Schema* schema_;
  int64_t opset_;
  std::vector<const Entry*> entries_;
  Data data_;
};

}  // namespace cutaway::importer
