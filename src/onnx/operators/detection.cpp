// The suppression of overlapping boxes.
#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value suppression(Call& n) {
  const auto operand = [&](int position, DType dtype, Scalar fallback) {
    return n.has(position) && n[position].type().count() != 0 ? n.single(position) : scalar(n.graph(), dtype, fallback);
  };
  return n.graph().emit(
      NonMaxSuppression{n.flag("center_point_box"), n.graph().fresh_symbol("kept")},
      {n[0], n[1], operand(2, DType::i64, 0), operand(3, DType::f32, 0), operand(4, DType::f32, -kInfinity)});
}

// As corners, in [batch, boxes, 1 or classes, 4]. With anchors, the boxes are offsets from those.
Value decoded_boxes(Call& n) {
  const Value boxes = at_least_f32(n.ranked(0, 3, 4).rank() == 3 ? unsqueeze(n[0], 2) : n[0]);
  const bool is_centred = n.flag("box_coding");
  Value first = slice(boxes, 3, 0, 2);
  Value second = slice(boxes, 3, 2, 2);
  if (n.has(2)) {
    const Value anchors = unsqueeze(at_least_f32(n.ranked(2, 3, 3)), 2);
    const Value place = slice(anchors, 3, 0, 2);
    const Value extent = slice(anchors, 3, 2, 2);
    first = is_centred ? first * extent + place : first + place;
    second = is_centred ? map(Fn::exp, second) * extent : second + extent;
  }
  return is_centred ? concat({first - second * 0.5, first + second * 0.5}, 3) : concat({first, second}, 3);
}

// TensorRT's plug-in: the best boxes of each image over all classes, in outputs of a fixed size.
Values efficient_suppression(Call& n) {
  Graph& graph = n.graph();
  Value scores = at_least_f32(reshape(n[1], sizes_between(n.ranked(1, 3, 4), 0, 3)));
  if (n.flag("score_activation")) scores = map(Fn::sigmoid, scores);
  const Size batch = scores.dim(0);
  const Size classes = scores.dim(2);
  const Size candidates = scores.dim(1) * classes;
  const int64_t most = n.integer("max_output_boxes");
  const Value wanted = both(less_equal(n.real("score_threshold"), scores),
                            map(Fn::bit_not, equal(positions_along(scores, 2), n.integer("background_class", -1))));
  scores = select(wanted, scores, -kInfinity);
  const Value boxes = broadcast(decoded_boxes(n), {batch, scores.dim(1), classes, 4});

  // Boxes suppress each other within one row of these.
  const bool is_agnostic = n.flag("class_agnostic");
  const auto in_rows = [&](Value x) {
    const Value ordered = is_agnostic ? x : transpose(x, {0, 2, 1, 3});
    return reshape(ordered, {is_agnostic ? batch : batch * classes, is_agnostic ? candidates : x.dim(1), x.dim(3)});
  };
  const Value row_scores = transpose(in_rows(unsqueeze(scores, 3)), {0, 2, 1});
  const Value kept =
      graph.emit(NonMaxSuppression{false, graph.fresh_symbol("kept")},
                 {in_rows(boxes), row_scores, scalar(graph, DType::i64, most),
                  scalar(graph, DType::f32, n.real("iou_threshold")), scalar(graph, DType::f32, -kInfinity)});
  const Value places = squeeze(slice(kept, 1, 0, 1) * number(kept, row_scores.dim(2)) + slice(kept, 1, 2, 1), 1);
  const Value flat = reshape(row_scores, {batch * candidates});
  const Value survivors =
      graph.emit(Scatter{0}, {filled(graph, flat.type(), -kInfinity), places, gather(flat, places, 0)});

  const Size room = max(most - candidates, 0);
  const Value ranked = padded(reshape(survivors, {batch, candidates}), 1, 0, room, -kInfinity);
  const Value best = graph.emit(Sort{1, true, most}, {ranked});
  const Value best_scores = graph.emit(GatherElements{1}, {ranked, best});
  const Value found = less(-kInfinity, best_scores);
  const Value all_boxes = padded(reshape(in_rows(boxes), {batch, candidates, 4}), 1, 0, room);
  const Value best_boxes = graph.emit(GatherElements{1}, {all_boxes, broadcast(unsqueeze(best, 2), {batch, most, 4})});
  const Value best_classes =
      is_agnostic ? map(Fn::mod, best, number(best, classes)) : best / number(best, scores.dim(1));
  return {reduce(Reduction::sum, cast(found, DType::i32), {1}),
          cast(select(unsqueeze(found, 2), best_boxes, 0), n[0].dtype()),
          cast(select(found, best_scores, 0), n[1].dtype()), cast(select(found, best_classes, 0), DType::i32)};
}

constexpr Operator kOperators[] = {
    {"EfficientNMS_TRT", efficient_suppression},
    {"NonMaxSuppression", suppression},
    {"TRT:EfficientNMS_TRT", efficient_suppression},
    {"trt.plugins:EfficientNMS_TRT", efficient_suppression},
};

}  // namespace

Family detection_operators() { return kOperators; }

}  // namespace cutaway::importer
