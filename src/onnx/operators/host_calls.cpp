// Rare operators that no formula serves well. They run on the host, on every device.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

using Tensors = std::vector<Tensor>;

Value bit_cast(Call& n) {
  const DType to = n.dtype("to");
  const DType from = n[0].dtype();
  if (byte_size(to) != byte_size(from) ||
      (from != DType::boolean && to != DType::boolean && bit_width(to) != bit_width(from))) {
    throw Error(codes::type_mismatch, "{} and {} differ in width", long_name(from), long_name(to)).label(n.label(0));
  }
  const auto reinterpret = [to](const Tensors& in) {
    Tensor result(to, in[0].shape());
    std::memcpy(result.data(), in[0].data(), result.bytes());
    // A type narrower than a byte has its sign extended, or not, to fill the byte.
    const int mask = (1 << std::min(bit_width(to), 8)) - 1;
    const int sign = is_integer(to) && is_signed(to) ? (mask + 1) / 2 : 0;
    for (int8_t& byte : std::span(result.data<int8_t>(), mask < 255 ? result.count() : 0)) {
      byte = static_cast<int8_t>(((byte & mask) ^ sign) - sign);
    }
    return Tensors{result};
  };
  return n.graph().emit(HostCall{"bit_cast", reinterpret, {{to, n[0].shape()}}}, {n[0]});
}

// Gaussian elimination with partial pivoting.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  double result = 1;
  for (int64_t step = 0; step < size && result != 0; ++step) {
    int64_t pivot = step;
    for (int64_t i = step; i < size; ++i) pivot = std::abs(row(i)[step]) > std::abs(row(pivot)[step]) ? i : pivot;
    if (pivot != step) std::swap_ranges(row(step), row(step + 1), row(pivot));
    result *= pivot == step ? row(step)[step] : -row(step)[step];
    for (int64_t i = step + 1; i < size; ++i) {
      const double factor = row(i)[step] / row(step)[step];
      for (int64_t j = step; j < size; ++j) row(i)[j] -= factor * row(step)[j];
    }
  }
  return result;
}

Value determinants(Call& n) {
  const Value x = n.ranked(0, 2, kAnyNumber);
  if (provably_differ(x.dim(-1), x.dim(-2)))
    throw Error(codes::shape_mismatch, "{} is not square", x.type()).label(n.label(0));
  const auto compute = [](const Tensors& in) {
    const int64_t size = in[0].shape().back();
    if (in[0].shape()[in[0].rank() - 2] != size) throw Error(codes::shape_mismatch, "{} is not square", in[0].shape());
    std::vector<double> matrices = in[0].to_reals();
    Tensor result(in[0].dtype(), Ints(in[0].shape().begin(), in[0].shape().end() - 2));
    for (int64_t i = 0; i < result.count(); ++i) result.set(i, determinant(matrices.data() + i * size * size, size));
    return Tensors{result};
  };
  return n.graph().emit(HostCall{"determinant", compute, {{x.dtype(), sizes_between(x, 0, x.rank() - 2)}}}, {x});
}

// For the rows of a matrix: where each distinct one first occurs, which distinct one each is, and how often each
// occurs.
Tensors distinct_rows(const Tensor& x, bool sorted) {
  const int64_t width = x.shape()[1];
  const auto precedes = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < width; ++i) {
      const Scalar p = x.get(a * width + i);
      const Scalar q = x.get(b * width + i);
      if (std::isnan(p.real()) != std::isnan(q.real())) return std::isnan(q.real());
      if (p.real() < q.real() || q.real() < p.real()) return p.real() < q.real();
      if (!p.is_real() && p.integer() != q.integer()) return p.integer() < q.integer();
    }
    return false;
  };
  std::map<int64_t, Ints, decltype(precedes)> members(precedes);
  for (int64_t row = 0; row < x.shape()[0]; ++row) members[row].push_back(row);
  Ints firsts;
  for (const auto& [first, rows] : members) firsts.push_back(first);
  if (!sorted) std::ranges::sort(firsts);
  Ints which(x.shape()[0]);
  Ints counts;
  for (const int64_t first : firsts) {
    for (const int64_t row : members[first]) which[row] = std::ssize(counts);
    counts.push_back(std::ssize(members[first]));
  }
  const auto vector = [](const Ints& values) { return Tensor::from_ints(DType::i64, {std::ssize(values)}, values); };
  return {vector(firsts), vector(which), vector(counts)};
}

Values unique(Call& n) {
  const Value x = n.has("axis") ? n[0] : reshape(n[0], {n[0].type().count()});
  const int axis = n.has("axis") ? n.axis(n.integer("axis")) : 0;
  const Type distinct{DType::i64, {n.graph().fresh_symbol("distinct")}};
  const auto compute = [sorted = n.flag("sorted")](const Tensors& in) { return distinct_rows(in[0], sorted); };
  const HostCall call{"unique", compute, {distinct, {DType::i64, {x.dim(axis)}}, distinct}};
  Values results = n.graph().add(call, {flattened(move_axis(x, axis, 0), 1)}).results();
  results.insert(results.begin(), gather(x, results[0], axis));
  return results;
}

struct Grams {
  std::map<Ints, int64_t> columns;
  int64_t width = 0;
  int64_t shortest = 0;
  int64_t longest = 0;
  int64_t most_skipped = 0;

  Tensors operator()(const Tensors& in) const {
    const Ints words = in[0].to_ints();
    const int64_t length = in[0].shape()[1];
    Tensor counts = Tensor::filled(DType::f32, {in[0].shape()[0], width}, 0);
    for (int64_t start = 0; start < std::ssize(words); ++start) {
      for (int64_t step = 1; step - 1 <= std::min(most_skipped, length); ++step) {
        Ints gram;
        for (int64_t at = start; at / length == start / length && std::ssize(gram) < longest; at += step) {
          gram.push_back(words[at]);
          const auto found = columns.find(gram);
          if (found == columns.end() || std::ssize(gram) < shortest || (gram.size() == 1 && step > 1)) continue;
          counts.data<float>()[start / length * width + found->second] += 1;
        }
      }
    }
    return {counts};
  }
};

Value term_frequencies(Call& n) {
  const Ints pool = n.ints("pool_int64s");
  const Ints indices = n.ints("ngram_indexes");
  Ints starts = n.ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  const auto refuse = [] {
    return Error(codes::invalid_attribute, "`ngram_counts` and `ngram_indexes` do not fit the pool");
  };
  if (indices.empty() || std::ranges::min(indices) < 0 || starts[0] < 0 || !std::ranges::is_sorted(starts))
    throw refuse();
  constexpr int64_t kMostUnusedColumns = 1 << 16;
  if (std::ranges::max(indices) > std::ssize(indices) + kMostUnusedColumns) throw refuse();
  Grams grams{{},
              std::ranges::max(indices) + 1,
              n.integer("min_gram_length"),
              n.integer("max_gram_length"),
              n.integer("max_skip_count")};
  const std::vector<double> given = n.reals("weights");
  Tensor weights = Tensor::filled(DType::f32, {grams.width}, 1);
  size_t next = 0;
  for (int64_t size = 1; size < std::ssize(starts); ++size) {
    for (int64_t at = starts[size - 1]; at + size <= starts[size]; at += size, ++next) {
      if (next == indices.size()) throw refuse();
      grams.columns[Ints(pool.begin() + at, pool.begin() + at + size)] = indices[next];
      if (next < given.size()) weights.set(indices[next], given[next]);
    }
  }
  const Value rows = flattened(n[0], n.ranked(0, 1, 2).rank() - 1);
  Value counts = n.graph().emit(HostCall{"count_grams", grams, {{DType::f32, {rows.dim(0), grams.width}}}}, {rows});
  const std::string mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = map(Fn::min, counts, 1);
  if (mode != "TF") counts = counts * constant(n.graph(), weights);
  return n[0].rank() == 1 ? squeeze(counts, 0) : counts;
}

constexpr Operator kOperators[] = {
    {"BitCast", bit_cast}, {"Det", determinants}, {"TfIdfVectorizer", term_frequencies}, {"Unique", unique}};

}  // namespace

Family host_operators() { return kOperators; }

}  // namespace cutaway::importer
