#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/render.h"
#include "report/scan.h"
#include "report/verdicts.h"

namespace cutaway::report {
namespace {

constexpr size_t kMostAdvice = 5;
constexpr double kLeastShare = 0.02;

struct Selection {
  Names layers;
  double ms = 0;

  void add(const Layer& layer) {
    if (!layer.ms) return;
    layers.push_back(layer.name);
    ms += *layer.ms;
  }
};

class Adviser {
 public:
  Adviser(const Report& report, double total) : report_(report), total_(total) {}

  std::vector<Advice> advise() && {
    on_precision();
    on_launches();
    on_host_layers();
    on_reformats();
    on_missed_fusions();
    on_untuned_layers();
    on_slow_layers();
    on_transfers();
    std::ranges::stable_sort(advice_, std::greater(), &Advice::gain_ms);
    advice_.resize(std::min(advice_.size(), kMostAdvice));
    return std::move(advice_);
  }

 private:
  Selection select(const std::function<bool(const Layer&)>& holds) const {
    Selection selection;
    for (const Layer& layer : report_.layers) {
      if (holds(layer)) selection.add(layer);
    }
    return selection;
  }

  // "12% of the time goes to 3 layers" + rest
  void add(const Selection& selection, double gain_share, const std::string& rest) {
    if (selection.ms * gain_share < kLeastShare * total_) return;
    advice_.push_back({formatted("{:.0f}% of the time goes to {} {}", 100 * selection.ms / total_,
                                 counted(std::ssize(selection.layers), "layer"), rest),
                       selection.layers, selection.ms * gain_share});
  }

  bool is_bound_by(const Layer& layer, Text ceiling) const {
    const std::optional<Rates> rates = rates_of(layer, report_);
    return rates && rates->bound == ceiling;
  }

  bool is_on_gpu() const { return report_.runtime == "tensorrt" || report_.device.starts_with("cuda"); }

  void on_precision() {
    if (!is_on_gpu() || report_.runtime == "onnxruntime") return;
    const Selection wide =
        select([](const Layer& layer) { return layer.precision == "f32" && layer.flops.value_or(0) > 0; });
    if (wide.ms < total_ / 4) return;
    add(wide, 0.5,
        formatted(
            "computing in f32; {} would use the tensor cores and half the memory, and `cutaway debug --simulate fp16` "
            "shows whether the model bears it",
            report_.runtime == "tensorrt" ? "fp16" : "`--precision fp16`"));
  }

  void on_launches() {
    const Selection small = select([&](const Layer& layer) { return is_bound_by(layer, "launch"); });
    if (is_on_gpu() && small.ms > total_ / 4)
      add(small, 0.5, "too small to fill the GPU; a larger batch would cost little more");
  }

  void on_host_layers() {
    if (!is_on_gpu()) return;
    add(select([](const Layer& layer) { return layer.tactic == "host" || layer.device == "CPU"; }), 1,
        "on the host, which the GPU waits for; move such operators out of the model, or to its end");
  }

  void on_reformats() {
    add(select(
            [](const Layer& layer) { return contains(layer.type, "Reformat") || layer.type.starts_with("Reorder"); }),
        1,
        "that only change a tensor's layout or type; they stand where neighbours differ in precision or device, or at "
        "the model's inputs and outputs");
  }

  void on_missed_fusions() {
    std::multimap<Text, const Layer*> holders;
    for (const Layer& layer : report_.layers) {
      for (const std::string& node : layer.onnx_nodes) holders.emplace(node, &layer);
    }
    for (const Miss& miss : report_.misses) {
      std::set<const Layer*> layers;
      for (const std::string& node : miss.nodes) {
        for (auto [holder, end] = holders.equal_range(node); holder != end; ++holder) layers.insert(holder->second);
      }
      Selection apart;
      for (const Layer* layer : layers) apart.add(*layer);
      if (apart.layers.size() > 1)
        add(apart, 0.25, formatted("that `{}` left apart, since {}", miss.rule, miss.reason));
    }
  }

  void on_untuned_layers() {
    const auto is_untimed = [](const Trial& trial) { return !trial.ms && contains(trial.remark, "time"); };
    add(select([&](const Layer& layer) { return std::ranges::any_of(layer.trials, is_untimed); }), 0.1,
        "whose tactics were not all timed; raise `--tune`");
    add(select([](const Layer& layer) { return layer.tactic == "plain" && layer.flops.value_or(0) > 1e6; }), 0.9,
        "on the plain fallback kernel; `cutaway doctor` shows whether cuDNN and cuBLASLt are found");
  }

  void on_slow_layers() {
    constexpr double kPoor = 0.3;
    for (const Text ceiling : {"compute", "memory"}) {
      const auto is_poor = [&](const Layer& layer) {
        return is_bound_by(layer, ceiling) && rates_of(layer, report_)->efficiency < kPoor &&
               *layer.ms > 8 * report_.ceilings->launch_ms;
      };
      add(select(is_poor), 0.5,
          formatted(
              "below {:.0f}% of the {} ceiling; a larger batch, and channels in multiples of 8, usually raise that",
              100 * kPoor, ceiling));
    }
  }

  void on_transfers() {
    const double copies = report_.latency.typical().value_or(0) - report_.compute.typical().value_or(0);
    if (copies < total_ / 10) return;
    advice_.push_back(
        {formatted("copies between host and GPU add {} to each run; keep the data on the GPU, or send it in a "
                   "narrower type",
                   readable_milliseconds(copies)),
         {},
         copies});
  }

  const Report& report_;
  double total_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advice_for(const Report& report) {
  const double total = report.layers_ms().value_or(report.total_ms().value_or(0));
  return total > 0 ? Adviser(report, total).advise() : std::vector<Advice>();
}

}  // namespace cutaway::report
