#include "backends/cuda/anchors/anchors.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/cuda/embedded_source.h"
#include "backends/cuda/kernel_step.h"
#include "backends/cuda/kernels/attention_problem.h"
#include "backends/cuda/libraries/route.h"
#include "backends/cuda/size_arguments.h"
#include "ops/builder.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kEnoughThreads = 16384;  // To keep a GPU busy, near enough.
constexpr int64_t kLongestFourier = 8192;  // Beyond it, a fast transform on the host wins.
constexpr int64_t kFewQueries = 4;         // Each reads all keys on its own.

std::string type_name(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (is_half(dtype)) return std::string(to_string(dtype));
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  if (!is_integer(dtype) || bit_width(dtype) < 8) return "";
  const size_t bytes = byte_size(dtype);
  return formatted("{} {}", is_signed(dtype) ? "signed" : "unsigned",
                   bytes == 1   ? "char"
                   : bytes == 2 ? "short"
                   : bytes == 4 ? "int"
                                : "long long");
}

// The constants that one of this folder's kernels expects before its text.
class Definitions {
 public:
  explicit Definitions(const Group& group) : group_(group), text_(preamble(buffer_counts(group))) {
    line(formatted("using Result = {};", type_name(group.anchor_type.dtype)));
    count("kThreads", kThreads).count("kOutput", std::ssize(group.inputs));
    text_ += embedded_source("anchor_common.cuh");
  }

  Definitions& line(const std::string& text) {
    text_ += text + "\n";
    return *this;
  }
  Definitions& count(std::string_view name, int64_t value) {
    return line(formatted("constexpr long long {} = {};", name, value));
  }
  // One that may be a launch argument, and so is no constant expression.
  Definitions& size(std::string_view name, int64_t value) {
    if (!group_.sizes_vary) return count(name, value);
    return line(formatted("#define {} {}", name, size_argument("long long", value)));
  }
  Definitions& flag(std::string_view name, bool value) {
    return line(formatted("constexpr bool {} = {};", name, value));
  }

  // One that is dense, and so needs no strides.
  Definitions& operand(std::string_view name, int position) {
    View view = group_.operands[position];
    view.strides.clear();
    return operand(name, view);
  }
  Definitions& operand(std::string_view name, const View& view) {
    std::string strides;
    for (size_t axis = 0; axis < view.strides.size(); ++axis)
      strides += formatted(", stride{} = {}", axis, view.strides[axis]);
    return line(formatted("struct {} {{ using Type = {}; static constexpr Int buffer = {}, offset = {}{}; }};", name,
                          type_name(view.dtype), view.buffer, view.offset, strides));
  }

  // The same with sizes in place of a struct: kQBuffer, kQOffset, kQStride0 and so on.
  Definitions& place(std::string_view name, const View& view) {
    count(formatted("k{}Buffer", name), view.buffer).size(formatted("k{}Offset", name), view.offset);
    for (size_t axis = 0; axis < view.strides.size(); ++axis)
      size(formatted("k{}Stride{}", name, axis), view.strides[axis]);
    return *this;
  }

  // The first operand as [outer, length, inner].
  Definitions& lines_along(int axis) {
    const std::span sizes(group_.operands[0].sizes);
    return size("kOuter", product(sizes.first(axis)))
        .size("kLength", sizes[axis])
        .size("kInner", product(sizes.subspan(axis + 1)));
  }

  KernelSource finish(std::string_view file, const std::string& entry, int64_t threads) const {
    const auto blocks = static_cast<uint32_t>(divide_up(threads, kThreads));
    return with_sizes_as_arguments({.text = text_ + std::string(embedded_source(file)),
                                    .entry = entry,
                                    .grid = {blocks, 1, 1},
                                    .threads = kThreads});
  }

 private:
  const Group& group_;
  std::string text_;
};

KernelSource source_of(const Attention& op, const Group& group) {
  const Ints& q = group.operands[0].sizes;
  const Ints& v = group.operands[2].sizes;
  const bool has_mask = group.operands.size() == 4;
  Definitions definitions(group);
  definitions.operand("Q", group.operands[0]).operand("K", group.operands[1]).operand("V", group.operands[2]);
  definitions.operand("Mask", has_mask ? broadcast_to(group.operands[3], {q[0], q[2], q[1], v[1]}) : group.operands[0]);
  definitions.count("kBatch", q[0]).count("kQueries", q[1]).count("kHeads", q[2]).count("kDepth", q[3]);
  definitions.count("kKeys", v[1]).count("kKeyHeads", v[2]).count("kValueDepth", v[3]);
  definitions.count("kMaskPeriod", has_mask && group.operands[3].period != 0 ? group.operands[3].period : q[0]);
  definitions.flag("kHasMask", has_mask).flag("kCausal", op.causal).flag("kZeroMaskedRows", op.zero_masked_rows);
  definitions.line(formatted("constexpr double kScale = {};", op.scale));
  return definitions.finish("plain_attention.cuh", "plain_attention", q[0] * q[1] * q[2] * 32);
}

KernelSource few_queries_source(const Group& group) {
  const Attention& op = *group.anchor->as<Attention>();
  const Ints& q = group.operands[0].sizes;
  const Ints& v = group.operands[2].sizes;
  const bool has_mask = group.operands.size() == 4;
  const View mask = has_mask ? broadcast_to(group.operands[3], {q[0], q[2], q[1], v[1]}) : group.operands[0];
  Definitions definitions(group);
  definitions.place("Q", group.operands[0]).place("K", group.operands[1]).place("V", group.operands[2]);
  definitions.place("Mask", mask).line(formatted("using MaskType = {};", type_name(mask.dtype)));
  definitions.size("kQueries", q[1]).size("kKeys", v[1]).size("kMaskPeriod", mask.period != 0 ? mask.period : q[0]);
  definitions.count("kHeads", q[2]).count("kDepth", q[3]).count("kKeyHeads", v[2]).count("kValueDepth", v[3]);
  definitions.flag("kHasMask", has_mask).flag("kCausal", op.causal).flag("kZeroMaskedRows", op.zero_masked_rows);
  definitions.line(formatted("constexpr double kScale = {};", op.scale));
  return definitions.finish("few_queries.cuh", "few_queries", q[0] * q[1] * q[2] * kThreads);
}

KernelSource source_of(const Scan& op, const Group& group) {
  const int64_t length = group.operands[0].sizes[op.axis];
  const int64_t lines = product(group.operands[0].sizes) / length;
  const int64_t workers = length >= kThreads && lines < kEnoughThreads ? kThreads : 1;
  Definitions definitions(group);
  definitions.operand("X", 0).lines_along(op.axis).count("kWorkers", workers);
  definitions.flag("kMultiplies", op.reduction == Reduction::product)
      .flag("kExclusive", op.exclusive)
      .flag("kReverse", op.reverse);
  return definitions.finish("scan.cuh", "scan", lines * workers);
}

std::string_view formula_of(Combine combine) {
  if (combine == Combine::add) return "old + update";
  if (combine == Combine::mul) return "old * update";
  if (combine == Combine::min) return "smaller(old, update)";
  return combine == Combine::max ? "larger(old, update)" : "update";
}

// The indices may be shorter than the data on any axis.
std::string print_first_update(const Ints& data, const Ints& indices, int axis, bool sizes_vary) {
  const auto number = [&](int64_t value) { return sizes_vary ? size_argument("Int", value) : std::to_string(value); };
  const Ints strides = dense_strides(indices);
  std::string text = "__device__ Int first_update(const Buffers& buffers, Int line) {\n  Int first = 0;\n";
  for (int other = static_cast<int>(data.size()); other-- > 0;) {
    if (other == axis) continue;
    text += formatted("  if (line % {0} >= {1}) return -1;\n  first += line % {0} * {2};\n  line /= {0};\n",
                      number(data[other]), number(indices[other]), number(strides[other]));
  }
  return text + "  return first;\n}";
}

KernelSource source_of(const Scatter& op, const Group& group) {
  const Ints& data = group.operands[0].sizes;
  const Ints& indices = group.operands[1].sizes;
  const int64_t lines = product(data) / data[op.axis];
  const auto workers =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(kEnoughThreads / lines, 1, data[op.axis])));
  Definitions definitions(group);
  definitions.operand("X", 0).operand("Indices", 1).operand("Updates", 2).lines_along(op.axis);
  definitions.count("kWorkers", workers)
      .size("kUpdates", indices[op.axis])
      .size("kUpdateStride", dense_strides(indices)[op.axis]);
  definitions.line(
      formatted("__device__ Number combined(Number old, Number update) {{ return {}; }}", formula_of(op.combine)));
  definitions.line(print_first_update(data, indices, op.axis, group.sizes_vary));
  return definitions.finish("scatter.cuh", "scatter", lines * workers);
}

KernelSource source_of(const Random& op, const Group& group) {
  const int64_t count = product(to_ints(op.type.shape));
  const DType dtype = op.type.dtype;
  Definitions definitions(group);
  definitions.size("kCount", count).flag("kNormal", op.normal).flag("kSeeded", op.seed.has_value());
  definitions.line(formatted("constexpr unsigned long long kSeed = {}ull;", op.seed.value_or(0)));
  // With more digits than its type holds, a fraction could round up to 1.
  definitions.count("kDigits", dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8);
  return definitions.finish("random.cuh", "random_numbers", count);
}

KernelSource source_of(const Fourier& op, const Group& group) {
  const Ints& sizes = group.operands[0].sizes;
  const int64_t length = sizes[sizes.size() - 2];
  Definitions definitions(group);
  definitions.operand("X", 0)
      .size("kSignals", product(sizes) / 2 / length)
      .count("kLength", length)
      .flag("kInverse", op.inverse);
  return definitions.finish("fourier.cuh", "fourier", product(sizes) / 2);
}

class SortStep final : public Step {
 public:
  SortStep(const Sort& op, const Group& group, Gpu& gpu) : elements_(product(group.operands[0].sizes)) {
    const int64_t length = group.operands[0].sizes[op.axis];
    const int64_t fan_in = length <= 32 ? 32 : 16;
    for (int64_t run = fan_in; run < length; run *= fan_in) runs_.push_back(run);
    Definitions definitions(group);
    definitions.operand("X", 0).lines_along(op.axis).flag("kDescending", op.descending);
    definitions.size("kCount", to_ints(group.anchor_type.shape)[op.axis]).count("kFanIn", fan_in);
    const KernelSource source = definitions.finish("sort.cuh", "sort", elements_);
    function_ = gpu.load(source);
    text_ = source.text;
  }

  void run(const Launch& launch) const override {
    for (int pass = 0; pass < kernel_count(); ++pass) {
      int64_t run = runs_[pass];
      function_->launch(launch, std::array<void*, 2>{&run, &pass});
    }
  }

  // Passes read one half and write the other.
  size_t workspace_bytes() const override {
    return std::min<size_t>(runs_.size() - 1, 2) * elements_ * sizeof(int32_t);
  }
  int kernel_count() const override { return static_cast<int>(runs_.size()); }
  std::string source() const override { return text_; }

 private:
  int64_t elements_;
  Ints runs_{1};
  std::shared_ptr<const Function> function_;
  std::string text_;
};

template <class T>
std::vector<Tactic> single_kernel(const T& op, const Group& group, Gpu& gpu) {
  return {{"plain", [&op, &group, &gpu](WeightStore& /*weights*/) { return kernel_step(gpu, source_of(op, group)); }}};
}

}  // namespace

std::optional<Tactic> decoding_tactic(const Group& group, Gpu& gpu) {
  const std::optional<AttentionProblem> problem = group.sizes_vary ? as_attention(group, gpu.target()) : std::nullopt;
  if (!problem || problem->queries > kFewQueries) return {};
  return Tactic{"few queries, any size",
                [&group, &gpu](WeightStore& /*weights*/) { return kernel_step(gpu, few_queries_source(group)); }};
}

std::vector<Tactic> anchor_tactics(const Group& group, Gpu& gpu) {
  const auto lacks_arithmetic = [](const View& view) { return type_name(view.dtype).empty(); };
  if (type_name(group.anchor_type.dtype).empty() || std::ranges::any_of(group.operands, lacks_arithmetic)) return {};

  const Op& anchor = *group.anchor;
  if (const auto* op = anchor.as<Attention>()) return single_kernel(*op, group, gpu);
  if (const auto* op = anchor.as<Scan>()) return single_kernel(*op, group, gpu);
  if (const auto* op = anchor.as<Scatter>()) return single_kernel(*op, group, gpu);
  if (const auto* op = anchor.as<Random>()) return single_kernel(*op, group, gpu);
  if (const auto* op = anchor.as<Fourier>(); op != nullptr && group.operands[0].sizes.end()[-2] <= kLongestFourier) {
    return single_kernel(*op, group, gpu);
  }
  if (const auto* op = anchor.as<Sort>();
      op != nullptr && group.operands[0].sizes[op->axis] <= std::numeric_limits<int32_t>::max()) {
    return {{"merge",
             [op, &group, &gpu](WeightStore& /*weights*/) { return std::make_unique<SortStep>(*op, group, gpu); }}};
  }
  return {};
}

}  // namespace cutaway::cuda
