// Takes oneDNN's place in `./dev cross`, which tests our own kernels only.
#include "backends/cpu/products/onednn.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {

std::string onednn_version() { return "none"; }
bool onednn_has_amx() { return false; }
void limit_onednn(std::string_view /*instruction_set*/) {}
Tactics onednn_tactics(const Group& /*group*/, const SharedMachine& /*machine*/, DType /*dtype*/) { return {}; }

}  // namespace cutaway::cpu
