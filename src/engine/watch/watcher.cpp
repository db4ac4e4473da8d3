#include "engine/watch/watcher.h"

#include <algorithm>

#include "base/lists.h"

namespace cutaway {

// The tensors to fetch or to compute during one stage.
struct Watcher::Agenda {
  std::vector<std::pair<int, int>> order;  // The layer that each must wait for, and the tensor.
  std::map<int, int> readers;              // How many of them are computed from each.
};

void Watcher::enter(const Program& program, const Arrays& inputs, const Bindings& /*bindings*/) {
  const SourceGraph* source = &source_;
  if (!frames_.empty()) {
    const Frame& outer = frames_.back();
    const size_t branch = outer.driving->subprograms[0].get() == &program ? 0 : 1;
    source = outer.source ? outer.source->nested(outer.driving->driven->origins(), branch) : nullptr;
  }
  frames_.push_back({&program, source});
  if (source) frames_.back().timetable.emplace(program, *source);
  add_roots(program.graph().inputs(), inputs);
}

void Watcher::leave(const Bindings& bindings) {
  work_through(nullptr, nullptr, nullptr, bindings);
  frames_.pop_back();
}

void Watcher::run(const Stage& stage, const CompiledPlan& plan, BoundPlan& bound, const Bindings& bindings) {
  work_through(&stage, &plan, &bound, bindings);
}

void Watcher::before_driven(const Stage& stage) { frames_.back().driving = &stage; }

void Watcher::after_driven(const Stage& stage, const Arrays& results, const Bindings& /*bindings*/) {
  add_roots(stage.driven->results(), results);
}

void Watcher::add_roots(const Values& values, const Arrays& arrays) {
  Frame& frame = frames_.back();
  if (!frame.source) return;
  for (size_t i = 0; i < values.size(); ++i) {
    const Node& node = values[i].node();
    const auto add = [&](int tensor) {
      if (tensor >= 0 && frame.source->tensors()[tensor].value.dtype() == arrays[i].dtype())
        frame.roots[tensor] = arrays[i];
    };
    for (const Alias& alias : node.aliases()) {
      if (alias.result == values[i].index() && alias.views.empty()) add(frame.source->find(alias.tensor));
    }
  }
}

std::vector<std::string> Watcher::wanted_names(int tensor, const Tap* tap) const {
  const Frame& frame = frames_.back();
  if (frame.done.contains(tensor)) return {};
  std::vector<std::string> names = frame.source->tensors()[tensor].names;
  if (list_.unfused && tap && tap->layer >= 0) return names;
  std::erase_if(names, [&](const std::string& name) { return !list_.names.contains(name); });
  return names;
}

// The tensors that are wanted and may be ready, and those that they would be computed from.
std::set<int> Watcher::take_those_that_matter(const Stage* stage, const std::map<int, Tap>& taps) {
  Frame& frame = frames_.back();
  for (const int tensor : frame.timetable->take_due(stage)) frame.due.insert(tensor);
  std::erase_if(frame.due, [&](int tensor) { return wanted_names(tensor, nullptr).empty(); });
  std::vector<int> pending(frame.due.begin(), frame.due.end());
  for (const auto& [tensor, tap] : taps) pending.push_back(tensor);
  std::set<int> found;
  while (!pending.empty()) {
    const int tensor = pending.back();
    pending.pop_back();
    if (!found.insert(tensor).second || taps.contains(tensor) || frame.roots.contains(tensor)) continue;
    append(pending, frame.source->tensors()[tensor].operands);
  }
  return found;
}

Watcher::Agenda Watcher::draw_up(const Stage* stage, const std::map<int, Tap>& taps, const Bindings& bindings) {
  constexpr int kNotNow = std::numeric_limits<int>::max();
  const Frame& frame = frames_.back();
  const std::vector<SourceGraph::Tensor>& tensors = frame.source->tensors();
  const auto is_at_hand = [&](int tensor) { return taps.contains(tensor) || frame.roots.contains(tensor); };
  const auto wanted = [&](int tensor) {
    return !wanted_names(tensor, taps.contains(tensor) ? &taps.at(tensor) : nullptr).empty();
  };

  std::map<int, int> ready_after;  // Operands come before their readers.
  for (const int tensor : take_those_that_matter(stage, taps)) {
    int& layer = ready_after[tensor] = kNotNow;
    if (is_at_hand(tensor)) {
      layer = frame.roots.contains(tensor) ? -1 : taps.at(tensor).layer;
    } else if (!frame.timetable->is_held_after(tensor, stage) && side_.can_recompute(*frame.source, tensor, bindings)) {
      layer = -1;
      for (const int operand : tensors[tensor].operands) layer = std::max(layer, ready_after.at(operand));
    }
  }

  Agenda agenda;
  for (auto next = ready_after.rbegin(); next != ready_after.rend(); ++next) {
    const auto [tensor, layer] = *next;
    if (layer == kNotNow || !(wanted(tensor) || agenda.readers.contains(tensor))) continue;
    agenda.order.emplace_back(layer, tensor);
    if (is_at_hand(tensor)) continue;
    for (const int operand : tensors[tensor].operands) ++agenda.readers[operand];
  }
  std::ranges::sort(agenda.order);
  return agenda;
}

// With no stage, it delivers what is left when the graph has run.
void Watcher::work_through(const Stage* stage, const CompiledPlan* plan, BoundPlan* bound, const Bindings& bindings) {
  Frame& frame = frames_.back();
  if (!frame.source) return bound ? bound->run() : void();
  const std::map<int, Tap> taps = plan ? find_taps(*plan, *frame.source) : std::map<int, Tap>();
  Agenda agenda = draw_up(stage, taps, bindings);
  std::map<int, Array> known;
  int layers_run = 0;
  for (const auto& [layer, tensor] : agenda.order) {
    if (layer >= layers_run) bound->run_layers(std::exchange(layers_run, layer + 1), layer + 1);
    stream_.wait();
    const SourceGraph::Tensor& source = frame.source->tensors()[tensor];
    const Tap* tap = taps.contains(tensor) && !frame.roots.contains(tensor) ? &taps.at(tensor) : nullptr;
    DebugTensor details{.stored_as = tap ? tap->stored.dtype : source.value.dtype()};
    Array array;
    Array stored;
    if (tap) {
      stored = {tap->stored.dtype,
                to_ints(tap->stored.shape),
                {Memory(), static_cast<std::byte*>(bound->address(tap->buffer))}};
      array = side_.in_model_form(stored, *tap, source.value.dtype(), bindings);
    } else if (frame.roots.contains(tensor)) {
      array = frame.roots[tensor];
    } else {
      array = side_.recompute(*frame.source, tensor, known, bindings);
      details.is_exposed = !source.value.as<Constant>();
      for (const int operand : source.operands) {
        if (--agenda.readers[operand] == 0) known.erase(operand);
      }
    }
    if (agenda.readers.contains(tensor)) {
      // Later layers reuse the plan's memory.
      known[tensor] = tap && array.memory() == stored.memory() ? side_.executor().copy_of(array) : array;
      side_.executor().stream().wait();
    }
    if (tap && tap->layer >= 0) {
      const Work& work = plan->work[tap->layer];
      details.layer = work.title;
      details.tactic = work.choice.tactic;
      details.layer_nodes = plan->graph.provenance().names(work.group.origins);
      details.overwrite = [&](const Tensor& values) {
        Tensor whole = duplicate(side_.executor().to_host(stored));
        write_through(*tap, values, whole, bindings);
        stream_.upload(stored.memory().get(), whole.data(), whole.bytes());
      };
    }
    deliver(tensor, wanted_names(tensor, tap), array, std::move(details));
  }
  if (bound) bound->run_layers(layers_run, bound->layer_count());
}

void Watcher::deliver(int tensor, const std::vector<std::string>& names, const Array& array, DebugTensor details) {
  if (names.empty()) return;
  Frame& frame = frames_.back();
  const Node& producer = frame.source->tensors()[tensor].value.node();
  if (!producer.origins().empty() && !producer.op().is<Input>()) {
    details.node = producer.graph().provenance().nodes()[producer.origins().back()];
  }
  details.dtype = array.dtype();
  details.shape = array.shape();
  details.address = array.memory() ? array.memory().get() : array.host()->data();
  details.is_on_host = !array.memory() || side_.executor().device().is_host();
  details.stream = stream_.handle();
  details.read = [&] {
    const Tensor values = side_.executor().to_host(array);
    return details.is_on_host || array.host() ? duplicate(values) : values;
  };
  details.statistics = [&] { return side_.statistics(array); };
  frame.done.insert(tensor);
  for (const std::string& name : names) {
    details.name = name;
    delivered_.insert(name);
    listener_(details);
  }
}

}  // namespace cutaway
