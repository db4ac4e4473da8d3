#include "tensorrt/rules/parser.h"

#include <algorithm>

#include "base/codes.h"
#include "tensorrt/rules/operators.h"
#include "tensorrt/rules/restriction.h"

namespace cutaway::tensorrt {
namespace {

constexpr Version kWithFunctions{9, 0};
constexpr Version kWithDynamicShapes{8, 0};

int64_t newest_opset(const Version& version) {
  return version < Version{8, 0}    ? 9
         : version < Version{8, 5}  ? 13
         : version < Version{10, 0} ? 17
         : version < Version{11, 0} ? 20
                                    : 24;
}

// From convertDtype() in each branch of onnx-tensorrt. int64 and float64 are narrowed where they are not native.
Version first_with(DType dtype) {
  switch (dtype) {
    case DType::f32:
    case DType::f16:
    case DType::i8:
    case DType::i32:
    case DType::i64:
      return {5, 1};
    case DType::boolean:
    case DType::f64:
      return {8, 0};
    case DType::u8:
      return {8, 5};
    case DType::bf16:
    case DType::f8e4m3fn:
    case DType::i4:
      return {10, 3};
    case DType::f4e2m1:
    case DType::f8e8m0:
      return {11, 0};
    default:
      return kNever;
  }
}

class Judge {
 public:
  Judge(const Network& network, const Target& target) : network_(network), target_(target) {}

  Diagnostics run() && {
    const OnnxModel& model = network_.model();
    judge_release();
    for (const OnnxValue& input : model.graph.inputs) {
      if (network_.is_input(input.name)) judge_input(input);
    }
    for (const OnnxGraph* graph : graphs_within(model.graph)) {
      for (const OnnxNode& node : graph->nodes) judge_node({network_, node});
    }
    for (const OnnxFunction& function : model.functions) {
      for (const OnnxGraph* graph : graphs_within(function.body)) {
        for (const OnnxNode& node : graph->nodes) has_importer({network_, node});
      }
    }
    return std::move(found_);
  }

 private:
  Diagnostic& report(Diagnostic diagnostic, std::string_view remedy, const Version& accepted, std::string_view source) {
    diagnostic.message = target_.name + ' ' + diagnostic.message;
    diagnostic.help.emplace_back(remedy);
    if (accepted == kNever) {
      diagnostic.notes.emplace_back("no release is known to differ");
    } else {
      diagnostic.help.push_back(formatted("or use {}, the first release known to accept it", with_jetpack(accepted)));
    }
    diagnostic.notes.push_back(formatted("this rule is from {}", source));
    return found_.emplace_back(std::move(diagnostic));
  }

  void judge_release() {
    if (target_.rules != target_.release) {
      found_.push_back(
          {Severity::note, codes::tensorrt_doubt,
           formatted("the rules of {} are not known, so these are those of {}", target_.name, target_.rules)});
    }
    const auto opset = network_.model().opsets.find("");
    const int64_t newest = newest_opset(target_.rules);
    if (opset == network_.model().opsets.end() || opset->second <= newest) return;
    found_.push_back({.severity = Severity::warning,
                      .code = codes::tensorrt_doubt,
                      .message = formatted("{} is documented up to opset {}, but the model has opset {}", target_.name,
                                           newest, opset->second),
                      .notes = {"the parser goes on, and reads each operator as it knew it"},
                      .help = {formatted("export with opset {} or lower", newest)}});
  }

  void judge_input(const OnnxValue& input) {
    const auto refuse = [&](const Code& code, std::string message, std::string_view remedy, const Version& accepted) {
      report({Severity::error, code, std::move(message)}, remedy, accepted, kModelImporter).origins = {input.name};
    };
    const std::optional<DType> dtype = dtype_from_onnx(input.type.element_type);
    const Version accepted = dtype && input.type.kind == OnnxType::Kind::tensor ? first_with(*dtype) : kNever;
    if (target_.rules < accepted) {
      refuse(codes::tensorrt_type, formatted("does not take the input `{}`, which is {}", input.name, input.type),
             "convert the data before the engine, and declare the input as float32 or int32", accepted);
    }
    if (target_.rules >= kWithDynamicShapes || !input.type.shape || input.type.shape->empty()) return;
    const std::vector<OnnxSize>& shape = *input.type.shape;
    if (shape.size() > 4 ||
        std::any_of(shape.begin() + 1, shape.end(), [](const OnnxSize& size) { return !size.value; })) {
      refuse(codes::tensorrt_restriction,
             formatted("takes only static inputs of at most 4 axes, but `{}` is {}", input.name, input.type),
             "export the model with fixed sizes after the batch axis", kWithDynamicShapes);
    }
  }

  bool has_importer(const Site& site) {
    const OnnxNode& node = site.node;
    const auto refuse = [&](Severity severity, std::string message, std::string_view remedy, const Version& accepted) {
      const Code& code = severity == Severity::error ? codes::tensorrt_operator : codes::tensorrt_doubt;
      report(site.diagnostic(severity, code, std::move(message)), remedy, accepted, kImporters);
    };
    const Support* support = node.domain.empty() ? find_support(node.op_type) : nullptr;
    if (support && support->imported <= target_.rules) return true;
    const auto is_called = [&](const OnnxFunction& each) {
      return each.name == node.op_type && each.domain == node.domain;
    };
    if (std::ranges::any_of(network_.model().functions, is_called)) {
      if (target_.rules >= kWithFunctions) return false;
      refuse(Severity::error, formatted("cannot call the model's own function {}", node.op_type),
             "inline the functions with `onnx.inliner.inline_local_functions`", kWithFunctions);
    } else if (node.op_type.ends_with("_TRT") || node.domain == "trt.plugins") {
      refuse(Severity::warning, formatted("needs a plugin for {}", node.op_type),
             "load the library that has it before parsing", kNever);
    } else {
      refuse(Severity::error,
             formatted("has no importer for {}{}", node.domain.empty() ? "" : node.domain + '.', node.op_type),
             node.domain == "com.microsoft" ? "export the model again, without ONNX Runtime's optimiser or quantiser"
                                            : substitute_for(node.domain.empty() ? node.op_type : ""),
             support ? support->imported : kNever);
    }
    return false;
  }

  // A type is blamed where it arises: on the node that makes it, or that reads it from an initializer.
  bool has_known_types(const Site& site) {
    const auto accepts = [&](const std::string& name, int operand) {
      const Type* type = network_.type(name);
      if (!type) return true;
      const bool is_inner_u8 = type->dtype == DType::u8 && !network_.is_output(name);
      const Version accepted = is_inner_u8 ? kNever : first_with(type->dtype);
      if (target_.rules >= accepted) return true;
      const std::string message = is_inner_u8 && target_.rules >= first_with(DType::u8)
                                      ? "takes uint8 only as an input or an output of the network"
                                      : formatted("has no type {}", long_name(type->dtype));
      const std::string_view remedy = site.is("QuantizeLinear DequantizeLinear") ? "quantise to int8, symmetrically"
                                      : is_float(type->dtype)
                                          ? "convert the model to float32 or float16"
                                          : "use int32 or float32 inside the network, with a Cast at its input";
      blame(report(site.diagnostic(Severity::error, codes::tensorrt_type, message), remedy, accepted, kModelImporter),
            operand);
      return false;
    };
    if (site.is("Constant")) return true;
    for (int position = 0; position < site.count(); ++position) {
      if (site.is_stored(position) && !accepts(site.input(position), position)) return false;
    }
    return std::ranges::all_of(site.node.outputs, [&](const std::string& name) {
      const Type* type = network_.type(name);
      const OnnxNode* earlier = network_.producer(site.input(0));
      const bool is_inherited = type && site.has_dtype(0, type->dtype) && (earlier || type->dtype != DType::u8);
      return is_inherited || accepts(name, kNoOperand);
    });
  }

  // Arithmetic on shapes and constants is folded by the builder, whatever the documentation lists.
  void doubt_undocumented_type(const Site& site) {
    const int data = site.is("Where") ? 1 : site.is("OneHot") ? 2 : 0;
    const Type* type = site.type(data);
    if (!site.is_at_run_time(data) || site.is("Cast CastLike ConstantOfShape DequantizeLinear If Loop Scan")) return;
    const Support& support = *find_support(site.node.op_type);
    const bool is_whole = type->dtype == DType::i32 || type->dtype == DType::i64;
    if (is_whole && type->rank() < 2) return;
    const Version listed = is_whole                        ? support.integers
                           : type->dtype == DType::boolean ? support.booleans
                           : type->dtype == DType::bf16    ? support.bfloat16
                                                           : Version{};
    if (target_.rules >= listed || target_.rules < first_with(type->dtype)) return;
    const std::string message =
        formatted("is not documented to take {} in {}", long_name(type->dtype), site.node.op_type);
    blame(report(site.diagnostic(Severity::warning, codes::tensorrt_doubt, message),
                 "if the parser refuses it, cast the operand to float32", listed, kOperatorDocs),
          data);
  }

  void judge_node(const Site& site) {
    if (!has_importer(site)) return;
    const size_t before = found_.size();
    has_known_types(site);
    for (const auto table : {implicit_batch_restrictions(), operand_restrictions(), attribute_restrictions()}) {
      for (const Restriction& rule : table) {
        if (target_.rules < rule.from || target_.rules >= rule.lifted_in || !site.is(rule.op_types)) continue;
        Objection objection = rule.test(site);
        if (objection.text.empty()) continue;
        const Diagnostic diagnostic =
            rule.is_certain ? site.diagnostic(Severity::error, codes::tensorrt_restriction, std::move(objection.text))
                            : site.diagnostic(Severity::warning, codes::tensorrt_doubt, std::move(objection.text));
        blame(report(diagnostic, rule.remedy, first_accepting(site, rule), rule.source), objection.operand);
      }
    }
    if (found_.size() == before) doubt_undocumented_type(site);
  }

  // Where one rule ends, another may take over: 8.6 ignores `antialias`, and 10.3 refuses it.
  static Version first_accepting(const Site& site, const Restriction& broken) {
    for (const auto table : {operand_restrictions(), attribute_restrictions()}) {
      for (const Restriction& next : table) {
        const bool takes_over = next.from == broken.lifted_in && next.op_types == broken.op_types;
        if (takes_over && !next.test(site).text.empty()) return first_accepting(site, next);
      }
    }
    return broken.lifted_in;
  }

  void blame(Diagnostic& diagnostic, int operand) const {
    const auto label = std::ranges::find(diagnostic.labels, operand, &Label::operand);
    if (label == diagnostic.labels.end()) return;
    const OnnxNode* producer = network_.producer(label->tensor);
    label->message = network_.is_stored(label->tensor) ? "is a constant"
                     : producer ? formatted("comes from `{}` ({})", producer->display_name(), producer->op_type)
                                : "is an input";
    diagnostic.origins.push_back(producer ? producer->display_name() : label->tensor);
  }

  const Network& network_;
  const Target& target_;
  Diagnostics found_;
};

}  // namespace

Diagnostics parser_verdict(const Network& network, const Target& target) { return Judge(network, target).run(); }

}  // namespace cutaway::tensorrt
