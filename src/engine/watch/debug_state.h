#pragma once

#include "engine/variant.h"
#include "engine/watch/watcher.h"

namespace cutaway {

// The names of the tensors that `patterns` select. A glob takes in no constants: those go by their exact names.
std::vector<std::string> select_tensors(const Variant* variant, const std::vector<std::string>& patterns);

// A context's debug tensors: which there are, which are on, and who listens.
class DebugState {
 public:
  DebugState(const std::vector<std::string>& marked, Compiler& compiler);

  void add(const std::vector<std::string>& names);  // They start on.
  void set(const std::string& name, bool is_on);
  void set_all(bool is_on);
  void set_unfused(bool is_on) { on_.unfused = is_on; }
  bool is_on(const std::string& name) const { return on_.names.contains(name); }

  // Whether a run must be watched. It warns, once, where marks or a listener would otherwise do nothing.
  bool is_active() { return (listener || !all_.empty()) && explain_silence(); }

  Arrays run(Runner& runner, const std::shared_ptr<const Variant>& variant, const Arrays& inputs);

  DebugListener listener;

 private:
  bool explain_silence();

  Compiler& compiler_;
  std::set<std::string> all_;
  WatchList on_;
  bool has_warned_ = false;
  std::shared_ptr<const Variant> variant_;  // The one that `side_` has recipes for.
  std::optional<SideWork> side_;
};

}  // namespace cutaway
