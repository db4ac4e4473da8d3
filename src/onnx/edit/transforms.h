#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "onnx/edit/draft.h"

// Edits of a whole model. Each adds a line to Draft::changes if it did anything, and throws if it cannot be done.
namespace cutaway::edit {

void sort_nodes(Draft& draft);
void prune(Draft& draft);  // Removes the nodes, weights and inputs that no output needs.

void add_outputs(Draft& draft, const std::vector<std::string>& tensors);
void remove_outputs(Draft& draft, const std::vector<std::string>& tensors);

// Keeps what computes `outputs` from `inputs` and from the model's own inputs. No outputs means the model's own.
void extract(Draft& draft, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

// A symbol takes its size in every input that has it.
void fix_sizes(Draft& draft, const std::vector<std::pair<std::string, Ints>>& shapes);

// Names axis 0 of the inputs `symbol`, and repairs the Reshapes and Concats that had its size baked in.
void make_batch_dynamic(Draft& draft, const std::string& symbol);

// Replaces what no input affects by weights, and an If on a constant by its branch. Quantised weights stay so.
void fold_constants(Draft& draft);

void change_opset(Draft& draft, int64_t opset);

// Computes and stores in f16 what was f32, with explicit Casts. Inputs, outputs, subgraphs, arithmetic on shapes and
// the nodes named in `kept` stay as they are.
void convert_to_fp16(Draft& draft, const std::set<std::string>& kept = {});
void convert_to_half(Draft& draft, DType half, const std::set<std::string>& kept);  // The same, to f16 or bf16.

// Replaces those of these nodes that have a definition in simpler operators by it, and returns their number.
int expand_nodes(Draft& draft, const std::set<std::string>& nodes);

// Turns pooling over a whole image into AveragePool or MaxPool, in as many steps as `largest_window` takes.
void pool_in_windows(Draft& draft, int64_t largest_window);

}  // namespace cutaway::edit
