#include "cutaway/operators.h"

#include "api/access.h"
#include "onnx/plugins.h"

namespace cutaway::v1 {

void load_plugin(const std::string& path) {
  guarded([&] { cutaway::load_plugin(path); });
}

void add_plugin(const CutawayPlugin& plugin) {
  guarded([&] { cutaway::add_plugin(plugin); });
}

}  // namespace cutaway::v1
