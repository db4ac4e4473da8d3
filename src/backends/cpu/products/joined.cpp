// Two layers depth-first: the wide tensor between them is made a few rows at a time, and never leaves the cache.
#include "backends/cpu/products/depthwise.h"
#include "backends/cpu/products/gemm.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

// The first of the two layers: a product with constant weights, which writes any run of its rows where it is told to.
class Producer {
 public:
  static bool suits(const Group& group) {
    if (!group.anchor || (!group.anchor->is<MatMul>() && !group.anchor->is<Conv>())) return false;
    const std::optional<SimpleEpilogue> epilogue = simple_epilogue_in(group, kernel_dtype(group.anchor_type.dtype));
    return epilogue && !epilogue->residual && constant_operand(group, 1) != nullptr && Products(group).count == 1;
  }

  // Its inputs follow the `skipped` ones of the second layer.
  Producer(const Group& group, size_t skipped, int64_t most_rows, CpuStep& step, WeightStore& weights)
      : skipped_(step.number_inputs_from(skipped)),
        left_(group.operands[0], Layout::unit_step, step, kernel_dtype(group.anchor_type.dtype)),
        rows_(group, left_.strides(), left_.element_bytes()),
        gemm_(group, rows_, step, weights),
        epilogue_(group, step, 0, gemm_.dtype()),
        zeros_(rows_.padding_elements()),
        table_(step.reserve_for_each_thread(rows_.scratch_bytes(most_rows))) {}

  const void* fetch(const Launch& launch) const { return left_.fetch<void>(own(launch)); }

  // With `halves` the rows go there, and `out` is scratch memory.
  void produce(const Launch& launch, int thread, const void* left, Span rows, float* out,
               Bf16* halves = nullptr) const {
    Target target = epilogue_.divert(own(launch), out);
    target.finish.halves.out = halves;
    target.finish.halves.stride = halves != nullptr ? target.stride : 0;
    const simd::RowTable table = rows_.find(left, zeros_.data(), rows.first, rows.count, table_.in(launch, thread));
    gemm_.multiply(launch, thread,
                   {table,
                    rows.count,
                    {0, gemm_.products().columns},
                    target,
                    /*weights_are_near=*/true,
                    gemm_.rows_after(table, rows.count)});
  }

 private:
  Launch own(const Launch& launch) const {
    return {launch.inputs.subspan(skipped_), {}, launch.workspace, launch.stream, launch.fault_code};
  }

  size_t skipped_;
  Operand left_;
  RowFinder rows_;
  Gemm gemm_;
  Epilogue epilogue_;
  std::vector<float> zeros_;
  Region table_;
};

// The latest few rows of a convolution's input, for one that is made on demand.
class RowRing {
 public:
  RowRing(const ImageConv& conv, CpuStep& step)
      : y_(conv.y),
        row_elements_(conv.x.in * conv.channels),
        memory_(step.reserve_for_each_thread(rows() * row_elements_ * sizeof(float))) {}

  int64_t rows() const { return (y_.taps - 1) * y_.dilation + 1; }

  // One thread's view of it. It does least work if the result's rows come in order.
  class Reader {
   public:
    Reader(const RowRing& ring, const Launch& launch, int thread)
        : ring_(ring), data_(ring.memory_.in(launch, thread)) {}

    float* operator()(int64_t row) const { return data_ + row % ring_.rows() * ring_.row_elements_; }

    // Calls `make(Span rows, float* to)` for the rows that row `y` of the result needs, and that are not there yet.
    template <class Make>
    void prepare(int64_t image, int64_t y, const Make& make) {
      const int64_t top = y * ring_.y_.stride - ring_.y_.pad;
      if (image != image_ || y < y_) made_ = 0;
      image_ = image;
      y_ = y;
      const int64_t end = std::min(top + ring_.rows(), ring_.y_.in);
      for (made_ = std::max(made_, top); made_ < end;) {
        const int64_t count = std::min(end - made_, ring_.rows() - made_ % ring_.rows());
        make(Span{made_, count}, (*this)(made_));
        made_ += count;
      }
    }

   private:
    const RowRing& ring_;
    float* data_;
    int64_t image_ = -1;
    int64_t y_ = 0;
    int64_t made_ = 0;  // The first row that is not there.
  };

 private:
  ImageConv::Axis y_;
  int64_t row_elements_;
  Region memory_;
};

class IntoDepthwiseStep final : public CpuStep {
 public:
  IntoDepthwiseStep(const Group& first, const Group& second, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        depthwise_(second, *this, weights),
        ring_(depthwise_.sizes(), *this),
        epilogue_(second, *this, depthwise_.sizes().x.out * depthwise_.sizes().channels,
                  kernel_dtype(second.anchor_type.dtype)),
        producer_(first, second.inputs.size(), ring_.rows() * depthwise_.sizes().x.in, *this, weights) {}

  void run(const Launch& launch) const override {
    const ImageConv& conv = depthwise_.sizes();
    const void* left = producer_.fetch(launch);
    machine().share(conv.batch * conv.y.out, [&](Items& lines, int thread) {
      RowRing::Reader reader(ring_, launch, thread);
      while (const auto line = lines.next()) {
        const int64_t image = *line / conv.y.out;
        reader.prepare(image, *line % conv.y.out, [&](Span rows, float* to) {
          producer_.produce(launch, thread, left,
                            {(image * conv.y.in + rows.first) * conv.x.in, rows.count * conv.x.in}, to);
        });
        const Block block{*line * conv.x.out, 0, conv.x.out, conv.channels};
        const Target target = epilogue_.open(launch, thread, block);
        depthwise_.run_row(*line % conv.y.out, reader, DType::f32, conv.channels, target);
        epilogue_.close(launch, thread, block, target);
      }
    });
  }

 private:
  Depthwise depthwise_;
  RowRing ring_;
  Epilogue epilogue_;
  Producer producer_;
};

class IntoProductStep final : public CpuStep {
 public:
  IntoProductStep(const Group& first, const Group& second, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        gemm_(second, RowFinder(second, second.operands[0].strides, sizeof(float)), *this, weights),
        epilogue_(second, *this, kRows * gemm_.products().columns, gemm_.dtype()),
        between_(reserve_for_each_thread(kRows * gemm_.products().depth * sizeof(float))),
        halves_(reserve_for_each_thread(gemm_.dtype() == DType::bf16 ? between_.stride / 2 : 0)),
        producer_(first, second.inputs.size(), kRows, *this, weights) {}

  void run(const Launch& launch) const override {
    const Products& sizes = gemm_.products();
    const void* left = producer_.fetch(launch);
    machine().share(divide_up(sizes.rows, kRows), [&](Items& items, int thread) {
      float* between = between_.in(launch, thread);
      Bf16* halves = gemm_.dtype() == DType::bf16 ? halves_.in<Bf16>(launch, thread) : nullptr;
      std::array<const void*, kRows> starts;
      for (int64_t row = 0; row < kRows; ++row) {
        starts[row] = halves != nullptr ? static_cast<void*>(halves + row * sizes.depth) : between + row * sizes.depth;
      }
      while (const auto item = items.next()) {
        const Block block{*item * kRows, 0, std::min(kRows, sizes.rows - *item * kRows), sizes.columns};
        producer_.produce(launch, thread, left, {block.row, block.rows}, between, halves);
        const Target target = epilogue_.open(launch, thread, block);
        gemm_.multiply(launch, thread,
                       {{.starts = starts.data(), .depth = sizes.depth}, block.rows, {0, sizes.columns}, target});
        epilogue_.close(launch, thread, block, target);
      }
    });
  }

 private:
  static constexpr int64_t kRows = 48;

  Gemm gemm_;
  Epilogue epilogue_;
  Region between_;
  Region halves_;
  Producer producer_;
};

// Whether the second group reads all of the first one's result, row for row, and only as its left operand.
bool feeds(const Group& first, const Group& second) {
  if (!second.anchor || second.operands.size() != 2 || second.anchor_type.dtype != first.anchor_type.dtype)
    return false;
  const View& view = second.operands[0];
  return second.inputs[view.buffer] == first.outputs[0] && is_read_once(second, 0) && view.is_dense() &&
         view.sizes.back() == first.kernel.extents[1] && product(view.sizes) == product(first.kernel.extents);
}

bool is_pointwise(const Group& group) {
  if (!group.anchor->is<MatMul>() && !group.anchor->is<Conv>()) return false;
  const Products products(group);
  const Ints& sizes = group.operands[0].sizes;
  const auto* conv = group.anchor->as<Conv>();
  const bool moves = conv != nullptr && conv->window.strides != Ints(conv->window.rank(), 1);
  return !moves && products.count == 1 && products.depth == sizes.back() &&
         products.rows * products.depth == product(sizes) && constant_operand(group, 1) != nullptr;
}

template <class S>
Tactic joint_tactic(std::string name, const Group& first, const Group& second, const SharedMachine& machine) {
  return {std::move(name), [&first, &second, machine](WeightStore& weights) {
            return std::make_unique<S>(first, second, machine, weights);
          }};
}

}  // namespace

Tactics joined_tactics(const Group& first, const Group& second, const SharedMachine& machine) {
  if (!Producer::suits(first) || !feeds(first, second)) return {};
  // It pays where the tensor between them would leave the cache, and the weights would not.
  const int64_t cache = machine->cache_bytes();
  const auto bytes = static_cast<int64_t>(byte_size(first.anchor_type.dtype));
  const auto weight_bytes = [&](const Group& group) { return product(group.operands[1].sizes) * bytes; };
  if (product(first.kernel.extents) * bytes < cache / 2 * machine->threads() ||
      weight_bytes(first) + weight_bytes(second) > cache / 2 || !winograd_tactics(first, machine).empty()) {
    return {};
  }
  if (Depthwise::suits(second)) return {joint_tactic<IntoDepthwiseStep>("gemm into depthwise", first, second, machine)};
  if (!is_pointwise(second) || second.kernel.extents[1] >= first.kernel.extents[1]) return {};
  return {joint_tactic<IntoProductStep>("gemm into gemm", first, second, machine)};
}

}  // namespace cutaway::cpu
