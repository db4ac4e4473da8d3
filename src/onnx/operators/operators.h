#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/call.h"

// ONNX's operators as formulas over the core ones. An operator that is not listed runs as its standard function body.
namespace cutaway::importer {

class Operator {
 public:
  // Outside the default domain, a name is "domain:Name".
  constexpr Operator(std::string_view title, Value (*formula)(Call&)) : name(title), one_(formula) {}
  constexpr Operator(std::string_view title, Values (*formula)(Call&)) : name(title), several_(formula) {}
  constexpr Operator(std::string_view title, Data (*formula)(Call&)) : name(title), any_(formula) {}

  Data import(Call& call) const;

  std::string_view name;

 private:
  Value (*one_)(Call&) = nullptr;
  Values (*several_)(Call&) = nullptr;
  Data (*any_)(Call&) = nullptr;
};

using Family = std::span<const Operator>;

const Operator* find_operator(const std::string& domain, const std::string& op_type);
std::vector<const Operator*> all_operators();

// One for each file of this folder.
Family activation_operators();
Family arithmetic_operators();
Family attention_operators();
Family branch_operators();
Family detection_operators();
Family fused_operators();
Family generator_operators();
Family host_operators();
Family indexing_operators();
Family loop_operators();
Family normalisation_operators();
Family product_operators();
Family quantisation_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family sampling_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family slicing_operators();
Family window_operators();

}  // namespace cutaway::importer
