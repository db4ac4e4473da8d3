#include "engine/counted_loop.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "evaluate/binding.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr size_t kMostCarriedBytes = 128 << 10;  // They are copied on each trip.
constexpr int kFirstCarried = 2;                 // Among the operands and the body's inputs.

// What each trip ends with.
struct Copy {
  std::byte* to;
  const std::byte* from;
  size_t bytes;
  size_t step;  // By which `to` moves on.
};

bool suits(const Loop& loop, const Program& body, const Arrays& operands) {
  if (body.stages().size() > 1 || body.stages().front().outputs.empty()) return false;
  const Graph& graph = body.graph();
  const Value goes_on = graph.outputs()[0].value;
  if (goes_on != graph.inputs()[1] && single_constant(goes_on) != Scalar(1)) return false;
  size_t bytes = 0;
  for (int i = 0; i < loop.carried; ++i) {
    // Values that change places would overwrite each other.
    const Value next = graph.outputs()[1 + i].value;
    if (next.as<Input>() && next != graph.inputs()[kFirstCarried + i]) return false;
    bytes += operands[kFirstCarried + i].bytes();
  }
  return bytes <= kMostCarriedBytes;
}

}  // namespace

std::optional<Arrays> run_counted_loop(const Loop& loop, const Program& body, const Arrays& operands, Bindings bindings,
                                       Compiler& compiler, Executor& executor, StagePlans& latest_plans) {
  if (!executor.device().is_host() || !suits(loop, body, operands)) return std::nullopt;
  const int64_t trips = executor.to_host(operands[0]).get(0).integer();
  if (trips < 1 || executor.to_host(operands[1]).get(0).integer() == 0) return std::nullopt;

  const Graph& graph = body.graph();
  std::map<Value, Array> places;
  Arrays inputs;
  for (const Value input : graph.inputs()) {
    const int at = static_cast<int>(inputs.size());
    const Array given =
        at < kFirstCarried ? Array(Tensor::filled(input.dtype(), Ints(input.rank(), 1), 1)) : operands[at];
    bind_sizes(input, given.dtype(), given.shape(), bindings);
    places[input] =
        inputs.emplace_back(at < kFirstCarried + loop.carried ? executor.copy_of(given) : executor.to_device(given));
  }

  const Stage& stage = body.stages().front();
  const std::shared_ptr<const CompiledPlan> plan = latest_plans[&stage] = stage.plan_for(bindings, compiler);
  const Arrays written = allocate_outputs(*plan, executor);
  for (size_t i = 0; i < written.size(); ++i) places[stage.outputs[i]] = written[i];
  const auto result = [&](size_t position) -> const Array& {
    const Value value = graph.outputs()[1 + position].value;
    if (!places.contains(value)) places[value] = executor.to_device(body.source(value, bindings));
    return places[value];
  };

  Arrays results(inputs.begin() + kFirstCarried, inputs.begin() + kFirstCarried + loop.carried);
  for (size_t i = 0; i < results.size(); ++i) {
    if (result(i).shape() != results[i].shape()) return std::nullopt;
  }
  std::vector<Copy> copies;  // Slices come first, as one may be what the trip began with.
  for (size_t i = loop.carried; i < loop.results.size(); ++i) {
    const Array& slice = result(i);
    Ints shape = slice.shape();
    shape.insert(shape.begin(), trips);
    results.push_back(executor.allocate(slice.dtype(), std::move(shape)));
    copies.push_back({results[i].memory().get(), slice.memory().get(), slice.bytes(), slice.bytes()});
  }
  for (int i = 0; i < loop.carried; ++i)
    copies.push_back({results[i].memory().get(), result(i).memory().get(), results[i].bytes(), 0});
  std::erase_if(copies, [](const Copy& copy) { return copy.bytes == 0 || copy.to == copy.from; });

  Arrays read;
  for (const Value input : stage.inputs) read.push_back(places[input]);
  const std::shared_ptr<BoundPlan> bound = executor.bind(plan, read, written);
  for (int64_t trip = 0; trip < trips; ++trip) {
    std::memcpy(inputs[0].memory().get(), &trip, sizeof trip);
    bound->run();
    for (const Copy& copy : copies) std::memcpy(copy.to + trip * copy.step, copy.from, copy.bytes);
  }
  return results;
}

}  // namespace cutaway
