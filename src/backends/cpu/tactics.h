#pragma once

#include "backends/backend.h"
#include "backends/cpu/machine.h"

// Each family of tactics lists those that suit a group, which may be none.
namespace cutaway::cpu {

using Tactics = std::vector<Tactic>;

Tactics winograd_tactics(const Group& group, const SharedMachine& machine);
Tactics depthwise_tactics(const Group& group, const SharedMachine& machine);
Tactics narrow_group_tactics(const Group& group, const SharedMachine& machine);
Tactics gemm_tactics(const Group& group, const SharedMachine& machine);
Tactics onednn_tactics(const Group& group, const SharedMachine& machine, DType dtype);  // In f32 or bf16.
// Those with VNNI run on any processor, slowly, so that they can be tested there.
Tactics integer_tactics(const Group& group, const SharedMachine& machine, bool with_vnni);
Tactic byte_pairs_tactic(const Group& group, const SharedMachine& machine);  // One of those without.
Tactic integer_depthwise_tactic(const Group& group, const SharedMachine& machine, bool with_vnni);
Tactics joined_tactics(const Group& first, const Group& second, const SharedMachine& machine);
Tactics attention_tactics(const Group& group, const SharedMachine& machine);
Tactics norm_tactics(const Group& group, const SharedMachine& machine);

bool has_norm_kernel(const Node& composite);

// Whether our own kernels, which compute in f32, can stand for a product of this type.
constexpr bool fits_f32(DType dtype) { return dtype == DType::f32 || is_half(dtype); }

// A tactic that builds `S(group, machine, weights, settings...)`.
template <class S, class... Settings>
Tactic tactic_of(std::string name, const Group& group, const SharedMachine& machine, Settings... settings) {
  return {std::move(name), [&group, machine, settings...](WeightStore& weights) {
            return std::make_unique<S>(group, machine, weights, settings...);
          }};
}

}  // namespace cutaway::cpu
