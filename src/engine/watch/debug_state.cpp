#include "engine/watch/debug_state.h"

#include <algorithm>

#include "base/codes.h"
#include "engine/names.h"

namespace cutaway {

std::vector<std::string> select_tensors(const Variant* variant, const std::vector<std::string>& patterns) {
  if (patterns.empty() || !variant) return patterns;
  std::vector<std::string> names;
  std::vector<std::string> constants;
  variant->source().collect_names(names, constants);
  std::ranges::sort(constants);
  for (const std::string& pattern : patterns) {
    if (std::ranges::binary_search(constants, pattern)) names.push_back(pattern);
  }
  std::vector<std::string> selected;
  for (const size_t position : select_names(names, patterns, "tensor")) selected.push_back(names[position]);
  return selected;
}

DebugState::DebugState(const std::vector<std::string>& marked, Compiler& compiler) : compiler_(compiler) {
  add(marked);
}

void DebugState::add(const std::vector<std::string>& names) {
  all_.insert(names.begin(), names.end());
  on_.names.insert(names.begin(), names.end());
}

void DebugState::set(const std::string& name, bool is_on) {
  if (is_on) return add({name});
  on_.names.erase(name);
}

void DebugState::set_all(bool is_on) { on_ = is_on ? WatchList{all_, on_.unfused} : WatchList(); }

bool DebugState::explain_silence() {
  const bool is_any_on = !on_.names.empty() || on_.unfused;
  if (static_cast<bool>(listener) == is_any_on) return is_any_on;
  if (std::exchange(has_warned_, true)) return false;
  Journal& journal = compiler_.journal();
  if (!listener) {
    journal.warn(Error(codes::debug_silent, "`{}` is a debug tensor, but the context has no listener", *all_.begin())
                     .help("set a debug listener on the context, or switch the tensors' debug states off"));
  } else if (all_.empty()) {
    journal.warn(Error(codes::debug_silent, "the debug listener will receive nothing, as no tensor is marked")
                     .help("watch tensors on the context, by name or glob, or mark them before the build"));
  } else {
    journal.warn(Error(codes::debug_silent, "the debug listener will receive nothing, as every debug state is off")
                     .help("switch some on, or remove the listener"));
  }
  return false;
}

Arrays DebugState::run(Runner& runner, const std::shared_ptr<const Variant>& variant, const Arrays& inputs) {
  if (variant != variant_) side_.emplace(compiler_);
  variant_ = variant;
  // Copies, since the listener may change both.
  const DebugListener receiver = listener;
  const WatchList list = on_;
  Watcher watcher(variant->source(), list, receiver, *side_, runner.executor().stream());
  Arrays outputs = runner.run(variant->program, inputs, {}, &watcher);

  std::vector<std::string> missing;
  std::ranges::set_difference(list.names, watcher.delivered(), std::back_inserter(missing));
  if (!missing.empty()) {
    compiler_.journal().warn(
        Error(codes::debug_silent, "the debug listener did not receive `{}`{}", missing[0],
              missing.size() > 1 ? formatted(" and {} more", missing.size() - 1) : "")
            .note("a tensor has no value in a branch that is not taken, or in a loop with no trips")
            .note("one that was fused away cannot be computed again if it is random"));
  }
  return outputs;
}

}  // namespace cutaway
