#include "engine/test_bench.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/thread_pool.h"
#include "evaluate/evaluate.h"
#include "ops/generate.h"

namespace cutaway {
namespace {

// Near a pole or the edge of a domain, two right answers can be far apart.
bool needs_positive_data(const Group& group) {
  return std::ranges::any_of(group.kernel.body, [](const Instruction& one) {
    return one.kind == Instruction::Kind::map &&
           (one.fn == Fn::div || one.fn == Fn::log || one.fn == Fn::sqrt || one.fn == Fn::rsqrt || one.fn == Fn::pow);
  });
}

// Integers may be indices.
Tensor random_block(DType dtype, int64_t count, bool positive, uint64_t seed) {
  Tensor block = evaluate(Random{.type = {DType::f32, {count}}, .seed = seed}, {})[0];
  for (float& value : std::span(block.data<float>(), count)) {
    value = !is_float(dtype) ? std::floor(2 * value) : positive ? value + 0.25F : 2 * value - 1;
  }
  return block.converted(dtype);
}

struct Sums {
  double difference = 0;
  double norm = 0;
  int64_t not_finite = 0;  // Among the expected elements.
  int64_t mismatched = 0;
};

Tensor piece_as_f32(const Tensor& tensor, int64_t first, int64_t count) {
  return tensor.strided(first, {count}, {1}).converted(DType::f32);
}

}  // namespace

// One block, repeated. Its length is a prime, so that no two rows of the tensor are alike.
void fill_randomly(Stream& stream, std::byte* address, const Type& type, bool positive, uint64_t seed) {
  const size_t bytes = type.bytes();
  if (bytes == 0) return;
  const Tensor block = random_block(type.dtype, std::min<int64_t>(type.count().value(), 65521), positive, seed);
  stream.upload(address, block.data(), block.bytes());
  for (size_t filled = block.bytes(); filled < bytes; filled *= 2) {
    stream.copy(address + filled, address, std::min(filled, bytes - filled));
  }
}

TestBench::TestBench(const Group& group, Device& device, Stream& stream, WeightStore& weights)
    : group_(group), device_(device), stream_(stream), weights_(weights) {
  const bool positive = needs_positive_data(group);
  for (const Value input : group.inputs) {
    if (input.as<Constant>()) {
      memory_.emplace_back();
    } else {
      memory_.push_back(device.allocate(input.type().bytes()));
      fill_randomly(stream, memory_.back().get(), input.type(), positive, memory_.size());
    }
  }
  for (const Value output : group.outputs) memory_.push_back(device.allocate(output.type().bytes()));
}

Launch TestBench::prepare(const Step& step) {
  const int inputs = static_cast<int>(group_.inputs.size());
  for (int i = 0; i < inputs; ++i) {
    if (!memory_[i] && step.reads_input(i)) memory_[i] = weights_.plain(group_.inputs[i].as<Constant>()->tensor);
  }
  addresses_.clear();
  for (const Memory& memory : memory_) addresses_.push_back(memory.get());
  if (step.workspace_bytes() > workspace_bytes_) {
    workspace_.reset();
    workspace_bytes_ = 0;  // It stays so if the allocation fails.
    workspace_ = device_.allocate(step.workspace_bytes());
    workspace_bytes_ = step.workspace_bytes();
  }
  const std::span<void* const> all = addresses_;
  return {all.first(inputs), all.subspan(inputs), workspace_.get(), stream_, /*fault_code=*/1};
}

double TestBench::time_once(const Step& step) {
  const Launch launch = prepare(step);
  return 1e3 * stream_.time([&] { step.run(launch); });
}

double TestBench::time_in_series(const Step& step, double estimate, int samples) {
  Launch launch = prepare(step);
  const double series_microseconds = device_.is_host() ? 50 : 300;
  const int launches = static_cast<int>(std::clamp(series_microseconds / std::max(estimate, 1.0), 1.0, 24.0));
  const auto series = [&] {
    for (int i = 0; i < launches; ++i) {
      launch.backwards = !launch.backwards;
      step.run(launch);
    }
  };
  const std::unique_ptr<Recording> recording = step.runs_on_host() ? nullptr : stream_.record(series);
  const std::vector<double> times =
      stream_.time_each(samples, [&](int) { recording ? recording->replay() : series(); });
  return 1e3 * std::ranges::min(times) / launches;
}

void TestBench::poison_outputs() {
  size_t position = group_.inputs.size();
  for (const Value output : group_.outputs)
    stream_.fill(memory_[position++].get(), std::byte{0x7b}, output.type().bytes());
}

std::vector<Tensor> TestBench::latest_results() {
  std::vector<Tensor> results;
  size_t position = group_.inputs.size();
  for (const Value output : group_.outputs) {
    Tensor& result = results.emplace_back(output.dtype(), to_ints(output.shape()));
    stream_.download(result.data(), memory_[position++].get(), result.bytes());
  }
  return results;
}

std::vector<Tensor> TestBench::results(const Step& step) {
  poison_outputs();
  step.run(prepare(step));
  return latest_results();
}

double disagreement(const Tensor& actual, const Tensor& expected) {
  constexpr int64_t kPiece = 1 << 14;
  std::vector<Sums> pieces(divide_up(expected.count(), kPiece));
  ThreadPool::shared().for_each(std::ssize(pieces), [&](int64_t piece, int /*thread*/) {
    const int64_t count = std::min(kPiece, expected.count() - piece * kPiece);
    const Tensor actuals = piece_as_f32(actual, piece * kPiece, count);
    const Tensor expecteds = piece_as_f32(expected, piece * kPiece, count);
    const float* a = actuals.data<float>();
    const float* e = expecteds.data<float>();
    Sums sums;
    for (int64_t i = 0; i < count; ++i) {
      if (std::isfinite(a[i]) && std::isfinite(e[i])) {
        sums.difference += (double{a[i]} - e[i]) * (double{a[i]} - e[i]);
        sums.norm += double{e[i]} * e[i];
      } else {
        sums.not_finite += !std::isfinite(e[i]);
        sums.mismatched += a[i] != e[i] && !(std::isnan(a[i]) && std::isnan(e[i]));
      }
    }
    pieces[piece] = sums;
  });
  Sums total;
  for (const Sums& sums : pieces) {
    total = {total.difference + sums.difference, total.norm + sums.norm, total.not_finite + sums.not_finite,
             total.mismatched + sums.mismatched};
  }
  if (total.mismatched > total.not_finite / 20) return std::numeric_limits<double>::infinity();
  return std::sqrt(total.norm > 0 ? total.difference / total.norm : total.difference);
}

double tactic_tolerance(const Group& group) {
  double tolerance = 3e-3;  // It allows for tf32.
  const auto allow_for = [&](DType dtype) {
    if (is_half(dtype)) tolerance = std::max(tolerance, dtype == DType::f16 ? 5e-3 : 3e-2);
  };
  for (const Type& operand : group.operand_types) allow_for(operand.dtype);
  for (const Value output : group.outputs) {
    allow_for(output.dtype());
    if (byte_size(output.dtype()) == 1) tolerance = 5e-2;  // A value on a threshold may go either way.
  }
  return tolerance;
}

}  // namespace cutaway
