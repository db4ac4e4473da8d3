#include "tensorrt/rules/dla.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace cutaway::tensorrt {
namespace {

constexpr size_t kMostSubgraphs = 16;  // On one core.
constexpr size_t kMostChangesTried = 64;

using Groups = std::vector<std::vector<size_t>>;

class Partitioner {
 public:
  Partitioner(const Network& network, const Dla& dla) : network_(network), dla_(dla) {}

  DlaVerdict run() && {
    for (const OnnxNode& node : network_.model().graph.nodes) place(node);
    absorb_flattening();
    Groups subgraphs = groups_on(Device::dla, devices());
    const size_t unlimited = subgraphs.size();
    DlaVerdict verdict{.changes = changes(unlimited)};
    leave_lone_products(subgraphs);
    for (; subgraphs.size() > kMostSubgraphs; subgraphs.pop_back()) {
      evict(subgraphs.back(),
            {formatted("a DLA core takes {} subgraphs, and the network has {}", kMostSubgraphs, unlimited),
             "merge the subgraphs before it"});
    }
    for (const std::vector<size_t>& members : subgraphs) verdict.subgraphs.push_back(measured(members));
    verdict.placements = std::move(placements_);
    return verdict;
  }

 private:
  Site site(size_t position) const { return {network_, *placements_[position].node}; }

  void place(const OnnxNode& node) {
    const Site s{network_, node};
    std::vector<size_t> feeders;
    for (const auto* names : {&node.inputs, &node.captures}) {
      for (const std::string& name : *names) {
        if (const auto found = makers_.find(name); found != makers_.end()) feeders.push_back(found->second);
      }
    }
    Placement placement{&node};
    const auto is_foldable = [&](const std::string& name) { return name.empty() || network_.is_foldable(name); };
    if (s.is("Identity Dropout") && s.has_output(0)) {
      if (const auto found = makers_.find(s.input(0)); found != makers_.end())
        makers_.emplace(node.outputs[0], found->second);
    } else if (!std::ranges::all_of(node.outputs, is_foldable)) {
      const std::optional<Breach> breach = breach_of(s, feeders);
      placement = {&node, breach ? Device::gpu : Device::dla, breach.value_or(Breach{})};
      for (const std::string& name : node.outputs) makers_[name] = placements_.size();
      makers_.erase("");
    }
    placements_.push_back(std::move(placement));
    feeders_.push_back(std::move(feeders));
  }

  std::optional<Breach> breach_of(const Site& s, const std::vector<size_t>& feeders) const {
    const auto has_type = [&](const std::string& name) { return name.empty() || network_.type(name); };
    if (!s.type(0) || !s.result() || !std::ranges::all_of(s.node.inputs, has_type)) {
      return Breach{formatted("the shapes around this {} are not known", s.node.op_type)};
    }
    if (std::optional<Breach> breach = dla_breach(s, dla_)) return breach;
    // Inferred from the logs of NVIDIA's jetson_dla_tutorial, where a group norm's Mul and Add stay with its reshape.
    const int constant = s.is_at_run_time(0) ? 1 : 0;
    const bool scales = s.is("Mul Add") && !s.is_at_run_time(constant) && s.type(constant)->rank() < s.result()->rank();
    if (!scales || feeders.size() != 1 || placements_[feeders[0]].device != Device::gpu) return {};
    return Breach{"its constant needs a reshape, so it stays on the GPU with the layer before it"};
  }

  // A fully connected layer is a convolution over its whole input, which therefore need not be flattened.
  void absorb_flattening() {
    for (size_t position = 0; position < placements_.size(); ++position) {
      const Site product = site(position);
      if (!product.is("Gemm MatMul") || placements_[position].device != Device::dla || feeders_[position].size() != 1)
        continue;
      Placement& before = placements_[feeders_[position][0]];
      const Site flatten = site(feeders_[position][0]);
      if (!flatten.is("Flatten Reshape") || !flatten.result() || flatten.result()->rank() != 2 || flatten.is_dynamic(0))
        continue;
      const std::string& flat = flatten.node.outputs[0];
      if (network_.readers(flat).size() == 1 && !network_.is_output(flat)) before = {before.node, Device::dla};
    }
  }

  // Also inferred from those logs: a lone Gemm is a second subgraph there, but not a sixth.
  void leave_lone_products(Groups& subgraphs) {
    constexpr size_t kFirstLeftOut = 5;
    const auto is_part_of_product = [&](size_t position) { return site(position).is("Gemm Flatten Reshape"); };
    for (size_t index = subgraphs.size(); index-- > kFirstLeftOut;) {
      const std::vector<size_t>& members = subgraphs[index];
      if (members.size() > 2 || !site(members.back()).is("Gemm") || !is_part_of_product(members.front())) continue;
      evict(members, {"a Gemm on its own has been seen to stay on the GPU after five subgraphs",
                      "merge the subgraphs before it"});
      subgraphs.erase(subgraphs.begin() + static_cast<ptrdiff_t>(index));
    }
  }

  void evict(const std::vector<size_t>& members, const Breach& breach) {
    for (const size_t position : members) placements_[position] = {placements_[position].node, Device::gpu, breach};
  }

  std::vector<Device> devices() const {
    std::vector<Device> all;
    for (const Placement& placement : placements_) all.push_back(placement.device);
    return all;
  }

  // Neighbours on one device run as one piece, unless a path between them leads over the other device.
  Groups groups_on(Device device, const std::vector<Device>& devices) const {
    std::vector<int> round(devices.size());
    std::vector<size_t> leader(devices.size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto find = [&](size_t position) {
      while (leader[position] != position) position = leader[position] = leader[leader[position]];
      return position;
    };
    for (size_t position = 0; position < devices.size(); ++position) {
      for (const size_t feeder : feeders_[position]) {
        const bool leaves = devices[feeder] == device && devices[position] != device;
        round[position] = std::max(round[position], round[feeder] + (leaves ? 1 : 0));
      }
      for (const size_t feeder : feeders_[position]) {
        if (devices[position] != device || devices[feeder] != device || round[feeder] != round[position]) continue;
        const size_t a = find(feeder);
        const size_t b = find(position);
        leader[std::max(a, b)] = std::min(a, b);
      }
    }
    std::map<size_t, std::vector<size_t>> by_leader;
    for (size_t position = 0; position < devices.size(); ++position) {
      if (devices[position] == device) by_leader[find(position)].push_back(position);
    }
    Groups groups;
    for (auto& [first, members] : by_leader) groups.push_back(std::move(members));
    return groups;
  }

  std::vector<Change> changes(size_t subgraphs) const {
    Groups regions = groups_on(Device::gpu, devices());
    regions.resize(std::min(regions.size(), kMostChangesTried));
    std::vector<Change> found;
    for (const std::vector<size_t>& region : regions) {
      std::vector<Device> moved = devices();
      Change change;
      for (const size_t position : region) {
        moved[position] = Device::dla;
        change.nodes.push_back(placements_[position].node);
        // What is done about a region's operators also removes the reshapes around them.
        const bool is_glue = region.size() > 1 && site(position).is("Reshape Transpose");
        const std::string& remedy = placements_[position].breach.remedy;
        if (!is_glue && !remedy.empty() && std::ranges::count(change.remedies, remedy) == 0)
          change.remedies.push_back(remedy);
      }
      change.subgraphs_after = groups_on(Device::dla, moved).size();
      if (change.subgraphs_after < subgraphs) found.push_back(std::move(change));
    }
    std::ranges::stable_sort(found, {}, &Change::subgraphs_after);
    return found;
  }

  int64_t bytes_of(const std::string& tensor) const { return network_.type(tensor)->count().value() * 2; }

  Subgraph measured(const std::vector<size_t>& members) const {
    Subgraph subgraph;
    std::set<std::string> in;
    std::set<std::string> out;
    for (const size_t position : members) subgraph.nodes.push_back(placements_[position].node);
    for (size_t position = 0; position < placements_.size(); ++position) {
      for (const std::string& name : placements_[position].node->inputs) {
        const auto maker = makers_.find(name);
        if (maker == makers_.end() || !network_.type(name) || !is_static(network_.type(name)->shape)) continue;
        if (placements_[maker->second].device == Device::gpu && std::ranges::binary_search(members, position))
          in.insert(name);
        if (placements_[position].device == Device::gpu && std::ranges::binary_search(members, maker->second))
          out.insert(name);
      }
    }
    for (const std::string& name : in) subgraph.bytes_in += bytes_of(name);
    for (const std::string& name : out) subgraph.bytes_out += bytes_of(name);
    return subgraph;
  }

  const Network& network_;
  const Dla& dla_;
  std::vector<Placement> placements_;
  Groups feeders_;                                  // For each node, the layers whose results it reads.
  std::unordered_map<std::string, size_t> makers_;  // The layer that computes each tensor.
};

}  // namespace

DlaVerdict dla_verdict(const Network& network, const Dla& dla) { return Partitioner(network, dla).run(); }

}  // namespace cutaway::tensorrt
