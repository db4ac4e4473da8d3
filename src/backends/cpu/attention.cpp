// Attention, a few queries at a time, so that their scores never leave the cache.
#include <array>

#include "backends/cpu/operand.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/simd/norms.h"
#include "backends/cpu/simd/tiles.h"
#include "backends/cpu/tactics.h"
#include "ops/builder.h"

namespace cutaway::cpu {
namespace {

constexpr int64_t kQueriesAtOnce = 24;  // A multiple of every height of tile.

// The mask as [batch, heads, queries, keys].
View broadcast_mask(View mask, const Ints& sizes) {
  mask.strides.insert(mask.strides.begin(), 4 - mask.sizes.size(), 0);
  mask.sizes.insert(mask.sizes.begin(), 4 - mask.sizes.size(), 1);
  for (int axis = 0; axis < 4; ++axis) {
    if (mask.sizes[axis] == 1) mask.strides[axis] = 0;
  }
  mask.sizes = sizes;
  return mask;
}

class AttentionStep final : public CpuStep {
 public:
  AttentionStep(const Group& group, const SharedMachine& machine, WeightStore& /*weights*/, DType dtype)
      : CpuStep(machine),
        dtype_(dtype),
        op_(*group.anchor->as<Attention>()),
        q_(group.operands[0], Layout::unit_step, *this, dtype),
        k_(group.operands[1], Layout::any, *this, dtype),
        v_(group.operands[2], Layout::any, *this, dtype),
        result_(group.anchor_type, *this, dtype),
        queries_(q_.sizes()[1]),
        heads_(q_.sizes()[2]),
        depth_(q_.sizes()[3]),
        keys_(k_.sizes()[1]),
        value_depth_(v_.sizes()[3]),
        lanes_(simd::vector_unit().lanes),
        key_width_(best_panel_width(keys_)),
        value_width_(best_panel_width(value_depth_)),
        score_stride_(round_up(keys_, 32) + 16),  // An odd number of cache lines.
        key_panels_(reserve_for_each_thread(round_up(keys_, lanes_) * panel_rows(dtype, depth_) * sizeof(float))),
        value_panels_(
            reserve_for_each_thread(round_up(value_depth_, lanes_) * panel_rows(dtype, keys_) * sizeof(float))),
        scores_(reserve_for_each_thread(kQueriesAtOnce * score_stride_ * sizeof(float))),
        sums_(reserve_for_each_thread(kQueriesAtOnce * value_depth_ * sizeof(float))),
        scale_rows_(simd::find_map(Fn::mul, DType::f32)),
        round_rows_(simd::find_conversion(DType::f32, DType::bf16)) {
    if (group.operands.size() < 4) return;
    mask_.emplace(broadcast_mask(group.operands[3], {q_.sizes()[0], heads_, queries_, keys_}), Layout::unit_step,
                  *this);
  }

  void run(const Launch& launch) const override {
    const Data data{q_.fetch<void>(launch), k_.fetch<void>(launch), v_.fetch<void>(launch),
                    mask_ ? mask_->fetch(launch) : nullptr, result_.target(launch)};
    const int64_t blocks = divide_up(queries_, kQueriesAtOnce);
    const int64_t heads_for_each_key = heads_ / k_.sizes()[2];
    machine().share(q_.sizes()[0] * heads_ * blocks, [&](Items& items, int thread) {
      int64_t packed = -1;
      while (const auto item = items.next()) {
        const int64_t batch = *item / blocks / heads_;
        const int64_t head = *item / blocks % heads_;
        const int64_t key_head = *item / blocks / heads_for_each_key;
        if (std::exchange(packed, key_head) != key_head) pack(launch, thread, data, batch, head / heads_for_each_key);
        attend(launch, thread, data, batch, head, part_of(queries_, blocks, *item % blocks, kQueriesAtOnce / 4));
      }
    });
    result_.deliver(launch);
  }

 private:
  struct Data {
    const void* q;
    const void* k;
    const void* v;
    const float* mask;
    void* out;
  };

  std::byte* element(const void* data, int64_t index) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + index * (dtype_ == DType::bf16 ? 2 : 4);
  }
  float* key_panel(const Launch& launch, int thread, int64_t key) const {
    return key_panels_.in(launch, thread) + key * panel_rows(dtype_, depth_);
  }
  float* value_panel(const Launch& launch, int thread, int64_t column) const {
    return value_panels_.in(launch, thread) + column * panel_rows(dtype_, keys_);
  }

  void pack(const Launch& launch, int thread, const Data& data, int64_t batch, int64_t head) const {
    const Ints& k = k_.strides();
    for (int64_t key = 0; key < keys_; key += key_width_) {
      const int64_t columns = std::min(key_width_, keys_ - key);
      pack_panel({element(data.k, batch * k[0] + key * k[1] + head * k[2]), k[3], k[1], dtype_}, depth_, columns,
                 key_panel(launch, thread, key), round_up(columns, lanes_));
    }
    const Ints& v = v_.strides();
    for (int64_t column = 0; column < value_depth_; column += value_width_) {
      const int64_t columns = std::min(value_width_, value_depth_ - column);
      pack_panel({element(data.v, batch * v[0] + head * v[2] + column * v[3]), v[1], v[3], dtype_}, keys_, columns,
                 value_panel(launch, thread, column), round_up(columns, lanes_));
    }
  }

  void attend(const Launch& launch, int thread, const Data& data, int64_t batch, int64_t head, Span queries) const {
    float* scores = scores_.in(launch, thread);
    const int64_t seen = op_.causal ? std::min(keys_, queries.first + queries.count) : keys_;
    std::array<const void*, kQueriesAtOnce> rows;
    const Ints& q = q_.strides();
    for (int64_t i = 0; i < queries.count; ++i)
      rows[i] = element(data.q, batch * q[0] + (queries.first + i) * q[1] + head * q[2]);
    for (int64_t key = 0; key < seen; key += key_width_) {
      simd::multiply({.dtype = dtype_,
                      .left = {.starts = rows.data(), .depth = depth_},
                      .panel = key_panel(launch, thread, key),
                      .rows = queries.count,
                      .columns = round_up(std::min(key_width_, keys_ - key), lanes_),
                      .out = scores + key,
                      .out_stride = score_stride_});
    }

    std::array<float, kQueriesAtOnce> factors;
    for (int64_t i = 0; i < queries.count; ++i) {
      const int64_t query = queries.first + i;
      const int64_t count = op_.causal ? std::min(keys_, query + 1) : keys_;
      const float* mask = data.mask;
      if (mask_) mask += batch * mask_->strides()[0] + head * mask_->strides()[1] + query * mask_->strides()[2];
      float* row = scores + i * score_stride_;
      const float total = simd::attention_weights(dtype_, row, mask, static_cast<float>(op_.scale), count, row);
      std::fill(element(row, count), element(row, seen), std::byte{});
      factors[i] = total == 0 && op_.zero_masked_rows ? 0 : 1 / total;
      rows[i] = row;
    }

    const Tile result{element(data.out, ((batch * queries_ + queries.first) * heads_ + head) * value_depth_),
                      heads_ * value_depth_};
    const Tile out = dtype_ == DType::bf16 ? Tile{sums_.in(launch, thread), value_depth_} : result;
    for (int64_t column = 0; column < value_depth_; column += value_width_) {
      simd::multiply({.dtype = dtype_,
                      .left = {.starts = rows.data(), .depth = seen},
                      .panel = value_panel(launch, thread, column),
                      .rows = queries.count,
                      .columns = std::min(value_width_, value_depth_ - column),
                      .out = out.row<float>(0) + column,
                      .out_stride = out.row_stride});
    }
    scale_rows_({out, {out, Tile{factors.data(), 1, 0}}, queries.count, value_depth_});
    if (dtype_ == DType::bf16) round_rows_({result, {out}, queries.count, value_depth_});
  }

  DType dtype_;  // Of the operands of both products, and of the result.
  Attention op_;
  Operand q_;
  Operand k_;
  Operand v_;
  std::optional<Operand> mask_;
  Result result_;
  int64_t queries_;
  int64_t heads_;
  int64_t depth_;
  int64_t keys_;
  int64_t value_depth_;
  int64_t lanes_;
  int64_t key_width_;
  int64_t value_width_;
  int64_t score_stride_;
  Region key_panels_;
  Region value_panels_;
  Region scores_;
  Region sums_;
  TileFunction scale_rows_;
  TileFunction round_rows_;
};

}  // namespace

Tactics attention_tactics(const Group& group, const SharedMachine& machine) {
  if (!group.anchor->is<Attention>()) return {};
  const Tactic in_f32 = tactic_of<AttentionStep>("tiled attention", group, machine, DType::f32);
  if (kernel_dtype(group.anchor_type.dtype) != DType::bf16) return {in_f32};
  // Intel's vectors multiply bf16 no faster than f32.
  return {tactic_of<AttentionStep>("bf16 attention", group, machine, DType::bf16), in_f32};
}

}  // namespace cutaway::cpu
