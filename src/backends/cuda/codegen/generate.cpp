#include "backends/cuda/codegen/generate.h"

#include <algorithm>

#include "backends/cuda/codegen/body.h"
#include "backends/cuda/codegen/mapping.h"
#include "backends/cuda/codegen/scalars.h"
#include "backends/cuda/embedded_source.h"
#include "backends/cuda/size_arguments.h"
#include "kernel/coordinates.h"

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

constexpr size_t kChain = 8;  // Values that are combined one after another. Separate chains run side by side.

Fn combiner(Reduction reduction) {
  if (reduction == Reduction::min || reduction == Reduction::max)
    return reduction == Reduction::min ? Fn::min : Fn::max;
  return reduction == Reduction::product ? Fn::mul : Fn::add;
}

DType accumulator_type(const Instruction& reduce) {
  if (is_float(reduce.dtype) || reduce.reduction != Reduction::mean) return reduce.dtype;
  return is_signed(reduce.dtype) ? DType::i64 : DType::u64;
}

// Each point followed by the others of its tile, on the axes from `first` up to `end`.
std::vector<Point> spread(std::vector<Point> points, const Ints& tile, int first, int end) {
  for (int axis = first; axis < end; ++axis) {
    std::vector<Point> wider;
    for (const Point& point : points) {
      for (int64_t lane = 0; lane < tile[axis]; ++lane) {
        wider.emplace_back(point).axes[axis] = point.axes[axis] * tile[axis] + lane;
      }
    }
    points = std::move(wider);
  }
  return points;
}

// Prints one kernel under one mapping. A kernel runs in phases: phase n can use the results of n rounds of reductions.
class KernelPrinter {
 public:
  KernelPrinter(const Kernel& kernel, const BufferCounts& buffers, const Mapping& mapping)
      : kernel_(kernel),
        buffers_(buffers),
        mapping_(mapping),
        code_(1, buffers.sizes_vary),
        body_(kernel, buffers, code_),
        over_domain_(varies_over_domain(kernel)),
        blocks_(divide_up(parallel_tiles(kernel, mapping), mapping.teams() * mapping.repeats)),
        trips_(divide_up(domain_tiles(kernel, mapping), mapping.partners * mapping.unroll)) {
    for (const Instruction& in : kernel.body) {
      int phase = 0;
      for (const int needed : dependencies(in)) phase = std::max(phase, phases_[needed]);
      phases_.push_back(phase + (in.kind == Kind::reduce ? 1 : 0));
    }
  }

  KernelSource print() && {
    code_.line("let_next_kernel_start();");
    declare_pointers(kernel_, buffers_, Kind::load, code_);
    declare_pointers(kernel_, buffers_, Kind::store, code_);
    locate_thread();
    const std::vector<int> results =
        select([](const Instruction& in, int /*id*/) { return in.kind == Kind::store || in.kind == Kind::position; });
    if (trips_ == 1) {
      body_.begin(batch(0));
      if (mapping_.is_one_wave) body_.load_constants_for(results);
    }
    code_.line("wait_for_inputs();");
    if (trips_ == 1) body_.load_for(results);
    for (int phase = 0; phase <= std::ranges::max(phases_); ++phase) print_phase(phase);

    if (trips_ > 1) body_.begin(rows_);
    std::vector<int> by_row = results;
    std::erase_if(by_row, [&](int id) { return over_domain_[id]; });
    body_.load_for(by_row);
    finish(by_row, {{partner_, 1}});

    const std::string entry = std::ranges::max(phases_) > 0 ? "fused_reduction" : "fused_map";
    // Told of no minimum of blocks, the compiler saves registers for the sake of occupancy.
    const bool has_registers = mapping_.is_one_wave || mapping_.threads >= 512;
    const std::string head =
        formatted("extern \"C\" __global__ void __launch_bounds__({}{}) {}(const __grid_constant__ Buffers buffers)",
                  mapping_.threads, has_registers ? ", 1" : "", entry);
    const std::string_view partners = mapping_.partners > 1 ? embedded_source("partners.cuh") : "";
    return {.text = formatted("{}{}{}\n{} {{\n{}}}\n", preamble(buffers_), support_for(kernel_), partners, head,
                              code_.take_text()),
            .entry = entry,
            .grid = {static_cast<uint32_t>(blocks_), 1, 1},
            .threads = static_cast<uint32_t>(mapping_.threads)};
  }

 private:
  template <class Predicate>
  std::vector<int> select(Predicate wanted) const {
    std::vector<int> found;
    for (int id = 0; id < std::ssize(kernel_.body); ++id) {
      if (wanted(kernel_.body[id], id)) found.push_back(id);
    }
    return found;
  }

  void locate_thread() {
    const Index block =
        code_.declare("block", formatted("in_turn(buffers, blockIdx.x, {})", code_.number(blocks_)),
                      blocks_ + (buffers_.sizes_vary ? 1 : 0));  // So that one block is no special case.
    const Index thread = code_.declare("thread", "threadIdx.x", mapping_.threads);
    const Index team = mapping_.partners_apart ? thread % mapping_.teams() : thread / mapping_.partners;
    partner_ = mapping_.partners_apart ? thread / mapping_.teams() : thread % mapping_.partners;

    Ints patches;
    for (int axis = 0; axis < kernel_.parallel_axes; ++axis) {
      patches.push_back(divide_up(kernel_.extents[axis] / mapping_.tile[axis], mapping_.patch[axis]));
    }
    for (int64_t repeat = 0; repeat < mapping_.repeats; ++repeat) {
      const Index slot = (block * mapping_.repeats + repeat) * mapping_.teams() + team;
      const auto [outer, exists] = code_.locate(slot / product(mapping_.patch), patches);
      const Coordinates inner = unflattened(slot % product(mapping_.patch), mapping_.patch);
      Point point{Coordinates(kernel_.extents.size()), 0, {{slot, parallel_tiles(kernel_, mapping_)}}};
      if (buffers_.sizes_vary) point.row_guards = {exists};
      for (int axis = 0; axis < kernel_.parallel_axes; ++axis) {
        point.axes[axis] = outer[axis] * mapping_.patch[axis] + inner[axis];
        const int64_t tiles = kernel_.extents[axis] / mapping_.tile[axis];
        if (tiles % mapping_.patch[axis] != 0) point.row_guards.push_back({point.axes[axis], tiles});
      }
      rows_.push_back(std::move(point));
    }
    rows_ = spread(std::move(rows_), mapping_.tile, 0, kernel_.parallel_axes);
    for (int row = 0; row < std::ssize(rows_); ++row) rows_[row].row = row;
  }

  // The points of one trip over the domain.
  std::vector<Point> batch(const Index& trip) {
    const int rank = static_cast<int>(kernel_.extents.size());
    Ints tiles;
    for (int axis = kernel_.parallel_axes; axis < rank; ++axis)
      tiles.push_back(kernel_.extents[axis] / mapping_.tile[axis]);
    std::vector<Point> points;
    for (int64_t step = 0; step < mapping_.unroll; ++step) {
      const Index slot = (trip * mapping_.unroll + step) * mapping_.partners + partner_;
      const auto [at, exists] = code_.locate(slot, tiles);
      for (Point point : rows_) {
        std::ranges::copy(at, point.axes.begin() + kernel_.parallel_axes);
        point.domain_guards = {exists};
        points.push_back(std::move(point));
      }
    }
    return spread(std::move(points), mapping_.tile, kernel_.parallel_axes, rank);
  }

  void finish(const std::vector<int>& results, const std::vector<Guard>& guards) {
    for (const int id : results) {
      if (kernel_.body[id].kind == Kind::store) {
        body_.store(id, guards);
      } else {
        body_.values(id);
      }
    }
  }

  void print_phase(int phase) {
    const std::vector<int> reductions =
        select([&](const Instruction& in, int id) { return in.kind == Kind::reduce && phases_[id] == phase + 1; });
    const std::vector<int> results = select([&](const Instruction& in, int id) {
      return (in.kind == Kind::store || in.kind == Kind::position) && over_domain_[id] && phases_[id] == phase;
    });
    if (reductions.empty() && results.empty()) return;
    for (const int id : reductions) {
      const Instruction& reduce = kernel_.body[id];
      const std::string neutral =
          literal_text(accumulator_type(reduce), neutral_element(reduce.reduction, reduce.dtype));
      code_.line(formatted("{} total{}[] = {{{}}};", held_type(accumulator_type(reduce)), id,
                           joined(Texts(rows_.size(), neutral), ", ")));
    }
    if (trips_ > 1) {
      code_.line("#pragma unroll 1");
      code_.open(formatted("for (int trip = 0; trip < {}; ++trip)", code_.number(trips_)));
      body_.begin(batch(code_.variable("trip", trips_)));
      body_.load_for(results);
      body_.load_for(reductions);
    }
    finish(results, {});
    for (const int id : reductions) accumulate(id);
    if (trips_ > 1) code_.close();
    for (const int id : reductions) conclude(id);
  }

  void accumulate(int id) {
    const Instruction& reduce = kernel_.body[id];
    const DType dtype = accumulator_type(reduce);
    const auto combined = [&](const std::string& a, const std::string& b) {
      return map_text(combiner(reduce.reduction), dtype, {a, b}, false);
    };
    const std::string neutral = literal_text(dtype, neutral_element(reduce.reduction, reduce.dtype));
    const Texts& values = body_.values(reduce.arguments[0]);
    for (int row = 0; row < std::ssize(rows_); ++row) {
      // A chain ends where the points' guards change, so that one test serves all of it.
      std::string chain;
      std::string test;
      size_t length = 0;
      const auto flush = [&] {
        const std::string total = formatted("total{}[{}]", id, row);
        if (!test.empty()) chain = code_.name(held_type(dtype), formatted("{} ? {} : {}", test, chain, neutral));
        code_.line(formatted("{} = {};", total, combined(total, chain)));
        length = 0;
      };
      for (size_t point = 0; point < values.size(); ++point) {
        if (body_.points()[point].row != row) continue;
        const std::string own_test = code_.condition(body_.points()[point].domain_guards);
        if (length == kChain || (length > 0 && own_test != test)) flush();
        test = own_test;
        chain = length++ == 0 ? values[point] : code_.name(held_type(dtype), combined(chain, values[point]));
      }
      flush();
    }
  }

  void conclude(int id) {
    const Instruction& reduce = kernel_.body[id];
    const DType dtype = accumulator_type(reduce);
    if (mapping_.partners > 1) {
      code_.line(formatted("fused::combine_partners<{0}, {1}, {2}, {3}>(total{0}, []({4} a, {4} b) {{ return {5}; }});",
                           id, mapping_.partners_apart ? mapping_.teams() : 1, mapping_.partners, mapping_.threads,
                           held_type(dtype), map_text(combiner(reduce.reduction), dtype, {"a", "b"}, false)));
    }
    const int64_t count = product(std::span(kernel_.extents).subspan(kernel_.parallel_axes));
    Texts results;
    for (size_t row = 0; row < rows_.size(); ++row) {
      std::string total = formatted("total{}[{}]", id, row);
      if (reduce.reduction == Reduction::mean) {
        total += is_float(dtype) ? " * " + code_.literal(dtype, 1.0 / static_cast<double>(count))
                                 : " / " + code_.number(count);
      }
      results.push_back(code_.name(held_type(reduce.dtype), total));
    }
    body_.provide(id, std::move(results));
  }

  const Kernel& kernel_;
  const BufferCounts& buffers_;
  const Mapping& mapping_;
  Code code_;
  BodyPrinter body_;
  std::vector<bool> over_domain_;  // By instruction, as are the phases.
  std::vector<int> phases_;
  int64_t blocks_;
  int64_t trips_;
  Index partner_;
  std::vector<Point> rows_;  // The thread's parallel points.
};

}  // namespace

BufferCounts buffer_counts(const Group& group) {
  BufferCounts buffers{static_cast<int>(group.inputs.size()), static_cast<int>(group.outputs.size())};
  for (const Value input : group.inputs) buffers.constants.push_back(input.as<Constant>() != nullptr);
  buffers.sizes_vary = group.sizes_vary;
  return buffers;
}

std::string preamble(const BufferCounts& buffers) {
  return formatted(
      "{}\n{}\n{}\nstruct Buffers {{\n  void* at[{}];\n  int* fault;\n  int fault_code;\n  int backwards;\n}};\n",
      embedded_source("prelude.cuh"), embedded_source("access.cuh"), embedded_source("functions.cuh"),
      buffers.inputs + buffers.outputs + 1);
}

std::vector<GeneratedKernel> generate(const Kernel& kernel, const BufferCounts& buffers, const Target& target) {
  const std::vector<Mapping> mappings =
      buffers.sizes_vary ? std::vector{mapping_for_similar_sizes(kernel, target)} : choose_mappings(kernel, target);
  std::vector<GeneratedKernel> kernels;
  for (const Mapping& mapping : mappings) {
    const std::string name = to_string(mapping) + (buffers.sizes_vary ? ", any size" : "");
    if (std::ranges::count(kernels, name, &GeneratedKernel::name) > 0) continue;
    kernels.push_back({name, [&kernel, buffers, mapping] {
                         return with_sizes_as_arguments(KernelPrinter(kernel, buffers, mapping).print());
                       }});
  }
  return kernels;
}

}  // namespace cutaway::cuda
