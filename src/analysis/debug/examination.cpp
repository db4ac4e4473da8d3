#include "analysis/debug/examination.h"

#include <algorithm>

namespace cutaway::debug {

void Examination::record(TensorError error) {
  const auto [entry, is_new] = positions_.try_emplace(error.tensor, tensors.size());
  if (is_new) return tensors.push_back(std::move(error));
  TensorError& known = tensors[entry->second];
  if (!known.is_bad && (error.is_bad || error.total.error > known.total.error)) known = std::move(error);
}

const TensorError* Examination::find(const std::string& tensor) const {
  const auto found = positions_.find(tensor);
  return found == positions_.end() ? nullptr : &tensors[found->second];
}

bool Examination::outputs_are_right() const {
  return std::ranges::all_of(outputs, [&](const auto& output) { return output.second.error <= tolerance; });
}

Json first_bad_json(const Examination& examination) {
  if (!examination.first_bad) return {};
  const auto& [tensor, kind, is_own, diagnostic] = *examination.first_bad;
  return Json::object({{"node", diagnostic.node ? Json(diagnostic.node->name) : Json()},
                       {"tensor", tensor},
                       {"reason", diagnostic.message},
                       {"kind", kind},
                       {"is_own", is_own},
                       {"origins", diagnostic.origins}});
}

Json errors_json(const Examination& examination) {
  return Json::array(examination.tensors, [](const TensorError& one) {
    return Json::object({{"node", one.node ? Json(one.node->name) : Json()},
                         {"tensor", one.tensor},
                         {"error", one.total.error},
                         {"own_error", one.own},
                         {"is_bad", one.is_bad},
                         {"exposed", one.is_exposed}});
  });
}

}  // namespace cutaway::debug
