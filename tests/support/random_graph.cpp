#include "support/random_graph.h"

#include <algorithm>
#include <random>

#include "support/graphs.h"

namespace cutaway {
namespace {

constexpr int64_t kMostElements = 6000;

class GraphGenerator {
 public:
  GraphGenerator(uint64_t seed, DType dtype) : random_(seed), dtype_(dtype) {}

  Graph generate(int steps) && {
    Ints sizes(between(1, 4));
    do {
      for (int64_t& size : sizes) size = one_of<int64_t>({1, 2, 3, 4, 5, 6, 8, 16, 24});
    } while (product(sizes) > kMostElements / 4);
    values_.push_back(fresh(sizes));
    for (int step = 0; step < steps; ++step) {
      begin_node(graph_, formatted("step{}", step));
      const Value next = apply(recent());
      if (next.type().count().value() <= kMostElements) values_.push_back(next);
    }
    graph_.add_output("last", values_.back());
    for (int64_t more = between(0, 2); more > 0; --more) graph_.add_output(formatted("more{}", more), one_of(values_));
    return std::move(graph_);
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  int axis_of(Value x) { return static_cast<int>(between(0, x.rank() - 1)); }
  Value recent() { return between(0, 3) == 0 ? one_of(values_) : values_.back(); }

  template <class T>
  T one_of(const std::vector<T>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  Value fresh(const Ints& sizes) {
    if (!values_.empty() && between(0, 1) == 0) return random_constant(graph_, sizes, dtype_);
    return graph_.add_input(formatted("x{}", graph_.inputs().size()), {dtype_, to_shape(sizes)});
  }

  // An earlier value that broadcasts to x, or else a new one.
  Value partner(Value x) {
    Values fitting = values_;
    std::erase_if(fitting, [&](Value other) { return broadcast_shapes(other.shape(), x.shape()) != x.shape(); });
    if (between(0, 3) > 0) return one_of(fitting);
    Ints sizes = to_ints(x.shape());
    for (int64_t& size : sizes) size = between(0, 1) == 0 ? 1 : size;
    return fresh(sizes);
  }

  Value apply(Value x) {
    const int64_t choice = between(0, 19);
    if (choice < 2) return map(one_of<Fn>({Fn::neg, Fn::tanh, Fn::relu, Fn::gelu, Fn::silu, Fn::sigmoid}), x);
    if (choice < 6) {
      const Fn fn = one_of<Fn>({Fn::add, Fn::add, Fn::mul, Fn::max});
      return map(fn, x, partner(x)) + 0.25;
    }
    if (choice < 8) return reshaped(x);
    if (choice < 10) return transposed(x);
    if (choice < 14) return moved(x);
    if (choice < 17) return reduced(x);
    return x.rank() >= 3 && choice < 19 ? windowed(x) : multiplied(x);
  }

  Value reshaped(Value x) {
    Ints sizes(between(1, 4), 1);
    int64_t rest = x.type().count().value();
    for (int64_t factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) sizes[between(0, std::ssize(sizes) - 1)] *= factor;
    }
    return reshape(x, to_shape(sizes));
  }

  Value transposed(Value x) {
    Ints permutation = identity_permutation(x.rank());
    for (int axis = 1; axis < x.rank(); ++axis) std::swap(permutation[axis], permutation[between(0, axis)]);
    return transpose(x, permutation);
  }

  Value moved(Value x) {
    const int axis = axis_of(x);
    const int64_t length = x.dim(axis).value();
    const int64_t cut = between(0, length - 1);
    Ints sizes = to_ints(x.shape());
    sizes[axis] = between(1, 8);
    switch (between(0, 8)) {
      case 0:
        return slice(x, axis, cut, divide_up(length - cut, 2), 2);
      case 1:
        return slice(x, axis, cut, cut + 1, -1);
      case 2:
        return concat({slice(x, axis, cut, length - cut), slice(x, axis, 0, cut)}, axis);
      case 3:
        return concat({x, fresh(sizes), -x}, axis);
      case 4: {
        Pad pad{Shape(x.rank()), Shape(x.rank())};
        pad.before[axis] = between(0, 2);
        pad.after[axis_of(x)] = between(0, 4);
        return graph_.emit(pad, {x, scalar(graph_, dtype_, 0.5)});
      }
      case 5:
        return gather(x, positions({sizes[axis]}, length), axis);
      case 6:
        return graph_.emit(GatherElements{axis}, {x, positions(sizes, length)});
      case 7:
        return broadcast(x, broadcast_shapes(x.shape(), to_shape(sizes)).value_or(x.shape()));
      default:
        return slice(x, axis, cut, length - cut);
    }
  }

  Value positions(const Ints& sizes, int64_t length) {
    const auto limit = static_cast<double>(length);
    return constant(graph_, random_tensor(DType::i64, sizes, random_(), -limit, limit));
  }

  Value reduced(Value x) {
    const int axis = axis_of(x);
    const int64_t choice = between(0, 4);
    if (choice == 0) return graph_.emit(Softmax{axis}, {x}) + 0.5;
    if (choice == 1) return graph_.emit(LayerNorm{axis, 0.1}, {x, partner(x), partner(x)});
    const Value result = reduce(one_of<Reduction>({Reduction::mean, Reduction::max}), x, {axis, axis_of(x)});
    return choice == 2 ? result : x + result;
  }

  Value windowed(Value x) {
    Window window = Window::unit(x.rank() - 2);
    Ints taps;
    for (int axis = 0; axis < window.rank(); ++axis) {
      taps.push_back(between(1, std::min<int64_t>(3, x.dim(axis + 1).value())));
      window.strides[axis] = between(1, 2);
      window.pad_before[axis] = between(0, taps.back() - 1);
      window.pad_after[axis] = between(0, taps.back() - 1 - window.pad_before[axis].value());
    }
    const int64_t choice = between(0, 3);
    if (choice < 2) return graph_.emit(Pool{choice == 0 ? Reduction::max : Reduction::sum, taps, window}, {x});
    const int64_t groups = x.dim(-1).value() % 2 == 0 ? between(1, 2) : 1;
    taps.insert(taps.begin(), groups * between(1, 4));
    taps.push_back(x.dim(-1).value() / groups);
    const Op convolution = choice == 2 ? Op(Conv{window, groups}) : Op(ConvTranspose{window, groups});
    return graph_.emit(convolution, {x, fresh(taps)}) * 0.25;
  }

  Value multiplied(Value x) {
    if (x.rank() == 1) return graph_.emit(Scan{Reduction::sum, 0}, {x}) * 0.125;
    return matmul(x, fresh({x.dim(-1).value(), one_of<int64_t>({1, 3, 8, 16})})) * 0.25;
  }

  std::mt19937_64 random_;
  DType dtype_;
  Graph graph_;
  Values values_;
};

}  // namespace

Graph random_graph(uint64_t seed, int steps, DType dtype) { return GraphGenerator(seed, dtype).generate(steps); }

}  // namespace cutaway
