#include "backends/cpu/trial.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/tactics.h"
#include "backends/reference/backend.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace cutaway::cpu {
namespace {

using Tensors = std::vector<Tensor>;

// Memory full of NaN that ends where an unreadable page begins, so that no access may pass its end.
Tensor fenced(DType dtype, const Ints& shape) {
  const int64_t bytes = product(shape) * byte_size(dtype);
  const int64_t open = round_up(bytes, 4096);
  auto* start = static_cast<std::byte*>(mmap(nullptr, open + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start, open, PROT_READ | PROT_WRITE);
  std::memset(start, 0xff, open);
  return {dtype, shape, Memory(start + open - bytes, [=](std::byte* /*data*/) { munmap(start, open + 4096); })};
}

class Trial {
 public:
  Trial(const Graph& graph, const Tensors& inputs, int threads)
      : backend_(make_cpu_backend({.threads = threads})),
        stream_(backend_->device().create_stream()),
        weights_(backend_->device()),
        graph_(specialise(graph, {})),
        schedule_(fuse(graph_, *backend_)) {
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph_.inputs()[i]] = inputs[i];
  }

  Names check(double tolerance) {
    Names names;
    const auto compare = [&](const std::vector<Tactic>& tactics, const Values& inputs, const Group& group) {
      Tensors expected;
      for (const Value output : group.outputs) expected.push_back(values_.at(output));
      for (const Tactic& tactic : tactics) {
        const std::unique_ptr<Step> step = tactic.build(weights_);
        if (!step) continue;
        names.insert(tactic.name);
        EXPECT_THAT(run(*step, inputs, group.outputs), AreCloseTo(expected, tolerance)) << tactic.name << " for\n"
                                                                                        << signature(group);
        const bool is_ours = !tactic.name.starts_with("onednn") && tactic.name != "evaluator";
        EXPECT_FALSE(is_ours && allocated_) << tactic.name << " allocates while it runs";
      }
    };
    const Group* previous = nullptr;
    for (const Group& group : schedule_.groups) {
      keep(group, run(*reference::make_host_step(group, backend_->device()), group.inputs, group.outputs));
      compare(backend_->tactics(group), group.inputs, group);
      // Only some processors are offered this tactic, but oneDNN can emulate them.
      if (group.anchor && !group.kernel.body.empty() && group.anchor_type.dtype == DType::bf16) {
        compare(onednn_tactics(group, std::make_shared<Machine>(2), DType::bf16), group.inputs, group);
      }
      if (group.operand_types.size() == 2 && group.operand_types[1].dtype == DType::i8 &&
          group.anchor_type.dtype == DType::i32) {  // The kernels that another processor would take.
        compare(integer_tactics(group, std::make_shared<Machine>(2), !simd::has_vnni()), group.inputs, group);
      }
      if (previous != nullptr && previous->outputs.size() == 1 &&
          std::ranges::count(group.inputs, previous->outputs[0]) == 1) {
        Values inputs = group.inputs;
        std::ranges::replace(inputs, previous->outputs[0], Value());
        inputs.insert(inputs.end(), previous->inputs.begin(), previous->inputs.end());
        compare(backend_->joint_tactics(*previous, group), inputs, group);
      }
      previous = &group;
    }
    return names;
  }

  int32_t fault() {
    for (const Group& group : schedule_.groups) {
      keep(group, run(*backend_->tactics(group)[0].build(weights_), group.inputs, group.outputs));
    }
    return *stream_->fault_word();
  }

 private:
  void keep(const Group& group, const Tensors& results) {
    for (size_t i = 0; i < results.size(); ++i) values_[group.outputs[i]] = results[i];
  }

  Tensors run(const Step& step, const Values& inputs, const Values& outputs) {
    Tensors copies;
    std::vector<void*> from(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || !step.reads_input(static_cast<int>(i))) continue;
      const Tensor& source = constant_of(inputs[i]) != nullptr ? *constant_of(inputs[i]) : values_.at(inputs[i]);
      from[i] = copies.emplace_back(fenced(source.dtype(), source.shape())).data();
      std::memcpy(from[i], source.data(), source.bytes());
    }
    Tensors results;
    std::vector<void*> to;
    for (const Value output : outputs)
      to.push_back(results.emplace_back(fenced(output.dtype(), to_ints(output.shape()))).data());
    Tensor workspace = fenced(DType::u8, {static_cast<int64_t>(step.workspace_bytes())});
    const int64_t before = allocations;
    step.run({from, to, workspace.data(), *stream_, 7});
    allocated_ = allocations != before;
    return results;
  }

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Stream> stream_;
  WeightStore weights_;
  Graph graph_;
  Schedule schedule_;
  bool allocated_ = false;  // In the latest run.
  std::map<Value, Tensor> values_;
};

}  // namespace

Names check_tactics(const Graph& graph, Tensors inputs, double tolerance) {
  if (inputs.empty()) inputs = random_inputs(graph);
  Names names;
  for (const auto& [instruction_set, threads] : {std::pair{"baseline", 1}, {"avx2", 3}, {"avx512", 2}}) {
    SCOPED_TRACE(instruction_set);
    limit_instruction_set(instruction_set);
    names = Trial(graph, inputs, threads).check(tolerance);
  }
  return names;
}

Names check_tactics(const std::function<Value(Graph&)>& build, double tolerance) {
  Graph graph;
  begin_node(graph, "node");
  graph.add_output("y", build(graph));
  return check_tactics(graph, {}, tolerance);
}

Value input(Graph& graph, const Ints& shape, DType dtype) {
  return graph.add_input(formatted("x{}", graph.inputs().size()), {dtype, to_shape(shape)});
}

Window window(int rank, int64_t stride, int64_t pad, int64_t dilation) {
  return {Ints(rank, stride), Ints(rank, dilation), Shape(rank, pad), Shape(rank, pad)};
}

int32_t fault_after(const Graph& graph, const Tensors& inputs) { return Trial(graph, inputs, 2).fault(); }

}  // namespace cutaway::cpu
