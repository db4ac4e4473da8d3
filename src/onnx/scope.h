#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/import.h"
#include "onnx/source.h"
#include "onnx/target.h"

namespace cutaway::importer {

// A name of the model, and where its value came from.
struct Entry {
  enum class Source : uint8_t { node, input, initializer };

  std::string name;
  Datum datum;
  Source source = Source::node;
  const OnnxNode* producer = nullptr;
  std::vector<const Entry*>
      upstream;  // What the producer read. For an input of a subgraph: first, what is passed as it.
};

// Thrown for a node whose results cannot be told, when the cause has been dealt with already.
struct Unknown {};

// The state of one import.
struct Session {
  const ModelSource& source;
  const ImportOptions& options;
  Imported result;
  bool is_complete = true;     // No result has been unknown.
  bool has_all_shapes = true;  // Every input has a static shape.
  int64_t expansion = 0;
  int searches = 0;
  std::unordered_map<const OnnxNode*, int> origins;

  std::unordered_multimap<std::string_view, const OnnxFunction*> functions;  // The model's own, by name.
  std::unordered_map<const StoredTensor*, Tensor> expanded_tensors;
  int64_t nodes_in_file = 0;

  void report(Diagnostic diagnostic);

  // Counts nodes as they are imported. Functions and loops repeat theirs, and can multiply without end.
  void expand_by(int64_t nodes);

  // Whether a fault may still be explained by a search of the graph. A model can have as many faults as nodes.
  bool may_search() { return ++searches <= 100; }

  Tensor tensor(const StoredTensor& stored);  // A sparse one is made dense only once.
};

// The names of one ONNX graph or function body, and the import of its nodes.
class Scope {
 public:
  Scope(Session& session, Target& target, const Opsets& opsets);
  // For a subgraph, which sees the names of `outer`. It is inlined if both have one target.
  Scope(Scope& outer, Target& target);

  Entry& define(const std::string& name, Datum datum, std::vector<const Entry*> upstream = {});
  const Entry* find(const std::string& name) const;
  std::vector<std::string> visible_names() const;

  // Imports a graph whose inputs have been defined, and gives its outputs. Faults are reported, and give unknowns.
  Data run(const OnnxGraph& graph);

  // Inlines a function. A fault inside is thrown, since it is the calling node's.
  Data call(const OnnxFunction& function, const OnnxNode& caller, const std::vector<const Entry*>& arguments,
            bool is_standard);

  void hide_names() { shows_names_ = false; }  // For a graph that is inlined more than once.

  Session& session() const { return session_; }
  Target& target() const { return target_; }

 private:
  void define_initializers(const OnnxGraph& graph);
  void import_node(const OnnxGraph& graph, const OnnxNode& node);
  Data results_of(const OnnxGraph& graph, const OnnxNode& node, const std::vector<const Entry*>& operands);
  Data dispatch(const OnnxNode& node, const std::vector<const Entry*>& operands);
  Data annotated_results(const OnnxGraph& graph, const OnnxNode& node);
  OnnxNode with_callers_attributes(const OnnxNode& node) const;
  void publish(const Entry& entry);

  // The function call that this scope lies in.
  struct Frame {
    const OnnxFunction* function = nullptr;
    const OnnxNode* caller = nullptr;
    bool is_standard = false;
    int depth = 0;
  };

  Session& session_;
  Target& target_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  Frame frame_;
  bool shows_names_ = true;  // Its names become aliases.
  std::unordered_map<std::string, Entry> entries_;
  std::unordered_map<std::string_view, const OnnxType*> annotations_;  // Filled when first needed.
};

}  // namespace cutaway::importer
