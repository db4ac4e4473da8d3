#include "backends/cuda/trial.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "evaluate/evaluate.h"
#include "support/graphs.h"

namespace cutaway::cuda {
namespace {

constexpr size_t kGuardBytes = 16384;
constexpr std::byte kNotANumber{0xff};  // In every float type.
constexpr std::byte kHuge{0x7b};

class Guarded {
 public:
  Guarded(Device& device, Stream& stream, size_t bytes)
      : memory_(device.allocate(bytes + 2 * kGuardBytes)), stream_(&stream), bytes_(bytes) {
    stream.fill(memory_.get(), kNotANumber, bytes + 2 * kGuardBytes);
  }

  std::byte* data() const { return memory_.get() + kGuardBytes; }
  void poison(std::byte value) const { stream_->fill(data(), value, bytes_); }

  Tensor read(const Tensor& like) const {
    Tensor tensor(like.dtype(), like.shape());
    stream_->download(tensor.data(), data(), bytes_);
    return tensor;
  }

  std::string trespass(const std::string& name) const {
    std::vector<std::byte> band(kGuardBytes);
    const std::vector<std::byte> intact(kGuardBytes, kNotANumber);
    for (const std::byte* start : {memory_.get(), data() + bytes_}) {
      stream_->download(band.data(), start, kGuardBytes);
      if (std::memcmp(band.data(), intact.data(), kGuardBytes) == 0) continue;
      const auto at = std::ranges::mismatch(band, intact).in1 - band.begin() + (start - data());
      return formatted("it wrote byte {} of {}, which has {} bytes\n", at, name, bytes_);
    }
    return "";
  }

 private:
  Memory memory_;
  Stream* stream_;
  size_t bytes_;
};

// "0-63, 128"
std::string print_ranges(const std::vector<bool>& marked) {
  std::vector<std::string> ranges;
  for (size_t first = 0, end = 0; first < marked.size() && ranges.size() < 10; first = end + 1) {
    for (end = first; end < marked.size() && marked[end];) ++end;
    if (end > first) ranges.push_back(end == first + 1 ? formatted("{}", first) : formatted("{}-{}", first, end - 1));
  }
  return joined(ranges, ", ") + (ranges.size() == 10 ? ", ..." : "");
}

// Besides the error over all, each element counts: one bad tail must not drown in a large tensor.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Tensor got_floats = actual.converted(DType::f32);
  const Tensor wanted_floats = expected.converted(DType::f32);
  const auto* got = got_floats.data<float>();
  const auto* wanted = wanted_floats.data<float>();
  const int64_t count = expected.count();
  const int64_t columns = expected.rank() > 0 ? expected.shape().back() : 1;
  double power = 0;
  for (int64_t i = 0; i < count; ++i) power += double{wanted[i]} * wanted[i];
  const double typical = std::sqrt(power / static_cast<double>(count));

  std::vector<bool> bad_rows(count / columns), bad_columns(columns);
  std::string examples;
  int64_t wrong = 0;
  int64_t not_numbers = 0;
  double error_power = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double error = __builtin_fabs(got[i] - wanted[i]);
    error_power += error * error;
    if (error <= 8 * tolerance * (__builtin_fabs(wanted[i]) + typical)) continue;
    bad_rows[i / columns] = bad_columns[i % columns] = true;
    not_numbers += std::isnan(got[i]) ? 1 : 0;
    if (wrong++ < 4)
      examples += formatted(" [{},{}] is {:.4g}, not {:.4g};", i / columns, i % columns, got[i], wanted[i]);
  }
  if (wrong == 0 && error_power <= tolerance * tolerance * power) return "";
  return formatted(
      "relative error {:.2g} (limit {:.2g}); {} of {}x{} are wrong, {} of them NaN or unwritten;{}\n"
      "    rows {}\n    columns {}\n",
      std::sqrt(error_power / power), tolerance, wrong, count / columns, columns, not_numbers, examples,
      print_ranges(bad_rows), print_ranges(bad_columns));
}

// A wide output of narrow inputs is only as good as they are.
double tolerance_for(const Group& group, DType output) {
  double tolerance = default_tolerance(output);
  for (const Type& type : group.operand_types) {
    if (is_float(output)) tolerance = std::max(tolerance, default_tolerance(type.dtype));
  }
  return tolerance;
}

}  // namespace

Answers reference_answers(const Graph& graph) {
  Answers answers;
  const std::vector<Tensor> inputs = random_inputs(graph);
  for (size_t i = 0; i < inputs.size(); ++i) answers[graph.inputs()[i]] = inputs[i];
  for (const Node* node : graph.nodes()) {
    if (node->op().is<Input>()) continue;
    std::vector<Tensor> operands;
    for (const Value operand : node->operands()) operands.push_back(answers.at(operand));
    const Tensor* constant = constant_of(node->result());
    answers[node->result()] = constant != nullptr ? *constant : evaluate(node->op(), operands).at(0);
  }
  return answers;
}

std::string find_fault(const Step& step, const Group& group, const Answers& answers, Device& device, double tolerance) {
  const std::unique_ptr<Stream> stream = device.create_stream();
  std::vector<Guarded> inputs, outputs;
  std::vector<void*> input_addresses, output_addresses;
  for (const Value value : group.inputs) {
    const Tensor& tensor = answers.at(value);
    std::byte* address = inputs.emplace_back(device, *stream, tensor.bytes()).data();
    stream->upload(address, tensor.data(), tensor.bytes());
    input_addresses.push_back(step.reads_input(static_cast<int>(input_addresses.size())) ? address : nullptr);
  }
  for (const Value value : group.outputs) {
    output_addresses.push_back(outputs.emplace_back(device, *stream, value.type().bytes()).data());
  }
  const Guarded workspace(device, *stream, step.workspace_bytes());
  Launch launch{input_addresses, output_addresses, workspace.data(), *stream, 1};

  step.run(launch);
  std::string fault;
  std::vector<Tensor> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& expected = answers.at(group.outputs[i]);
    results.push_back(outputs[i].read(expected));
    fault += difference(results[i], expected, std::max(tolerance, tolerance_for(group, expected.dtype())));
    outputs[i].poison(kHuge);
  }

  workspace.poison(kHuge);
  launch.backwards = true;
  const std::unique_ptr<Recording> twice = stream->record([&] {
    step.run(launch);
    step.run(launch);
  });
  twice->replay();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor again = outputs[i].read(results[i]);
    if (fault.empty() && std::memcmp(again.data(), results[i].data(), again.bytes()) != 0) {
      fault += "a replay gave other bits: " + difference(again, results[i], 0);
    }
    fault += outputs[i].trespass(formatted("output {}", i));
  }
  for (size_t i = 0; i < inputs.size(); ++i) fault += inputs[i].trespass(formatted("input {}", i));
  if (*stream->fault_word() != 0) fault += "it reported an index out of range\n";
  return fault + workspace.trespass("the workspace");
}

}  // namespace cutaway::cuda
