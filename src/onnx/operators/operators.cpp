#include "onnx/operators/operators.h"

#include <unordered_map>

namespace cutaway::importer {

Data Operator::import(Call& call) const {
  if (any_) return any_(call);
  if (one_) return {one_(call)};
  const Values results = several_(call);
  return {results.begin(), results.end()};
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const Family family : {
           activation_operators(),   arithmetic_operators(), attention_operators(),     branch_operators(),
           detection_operators(),    fused_operators(),      generator_operators(),     host_operators(),
           indexing_operators(),     loop_operators(),       normalisation_operators(), product_operators(),
           quantisation_operators(), recurrent_operators(),  reduction_operators(),     resize_operators(),
           sampling_operators(),     sequence_operators(),   shape_operators(),         signal_operators(),
           slicing_operators(),      window_operators(),
       }) {
    for (const Operator& each : family) all.push_back(&each);
  }
  return all;
}

const Operator* find_operator(const std::string& domain, const std::string& op_type) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Operator*> by_name;
    for (const Operator* each : all_operators()) by_name[each->name] = each;
    return by_name;
  }();
  const auto found = kByName.find(domain.empty() ? op_type : domain + ":" + op_type);
  return found == kByName.end() ? nullptr : found->second;
}

}  // namespace cutaway::importer
