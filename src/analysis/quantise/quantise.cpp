#include "analysis/quantise/quantise.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "analysis/inputs.h"
#include "analysis/quantise/calibrate.h"
#include "base/codes.h"
#include "engine/names.h"
#include "onnx/edit/transforms.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using TensorsByName = std::map<std::string, Tensor>;

constexpr int64_t kSamplesForErrors = 16;

Names evenly_spread(const Names& all, int64_t most) {
  Names some;
  const int64_t count = std::min(most, std::ssize(all));
  for (int64_t i = 0; i < count; ++i) some.push_back(all[i * std::ssize(all) / count]);
  return some;
}

// A folder with an input_0 is one sample, unless the model has one input and the folder a second.
void find_samples(const fs::path& folder, size_t model_inputs, Names& samples) {
  std::error_code fault;
  std::vector<fs::path> entries(fs::directory_iterator(folder, fault), {});
  if (fault) {
    throw Error(codes::cannot_read, "cannot list the folder `{}`: {}", folder.string(), fault.message())
        .help("give a folder of inputs or images like those that the model will meet");
  }
  const auto holds = [&](const char* stem) {
    return std::ranges::any_of(entries, [&](const fs::path& entry) { return entry.stem() == stem; });
  };
  if (holds("input_0") && (model_inputs > 1 || !holds("input_1"))) return samples.push_back(folder);
  std::ranges::sort(entries);
  for (const fs::path& entry : entries) {
    if (entry.filename().string().starts_with(".")) continue;
    fs::is_directory(entry, fault) ? find_samples(entry, model_inputs, samples) : samples.push_back(entry);
  }
}

// Runs a model with more of its tensors as outputs.
class Probe {
 public:
  Probe(edit::Draft draft, const Names& tensors, const QuantiseRequest& request)
      : engine_(engine_for(std::move(draft), tensors)), request_(request) {}

  const Diagnostics& notes() const { return notes_; }  // On how the samples were read.

  TensorsByName run(const std::string& sample) {
    try {
      const NamedTensors inputs =
          read_inputs({.folder = sample, .image = request_.image}, engine_.inputs(), {}, notes_);
      const std::vector<Tensor> outputs = engine_.run(engine_.in_order(inputs));
      TensorsByName named;
      for (size_t i = 0; i < outputs.size(); ++i) named[engine_.outputs().at(i).name] = outputs[i];
      return named;
    } catch (Error& error) {
      throw std::move(error).note("the sample is `{}`", sample);
    }
  }

 private:
  static Engine engine_for(edit::Draft draft, const Names& tensors) {
    edit::add_outputs(draft, tensors);
    return Engine::build(draft.model(), {.device = "cpu", .tuning_seconds = 0});
  }

  Engine engine_;
  const QuantiseRequest& request_;
  Diagnostics notes_;
};

template <class Visit>
void for_each_sample(const Names& samples, std::string_view phase, const QuantiseRequest& request, const Visit& visit) {
  for (size_t i = 0; i < samples.size(); ++i) {
    if (request.progress) request.progress({phase, static_cast<int>(i), static_cast<int>(samples.size())});
    visit(samples[i]);
  }
}

edit::Spans calibrate(const Model& model, const Names& tensors, const Names& samples, const QuantiseRequest& request,
                      Diagnostics& notes) {
  Probe probe(edit::Draft(model), tensors, request);
  edit::Spans spans;
  for_each_sample(samples, "calibrating", request, [&](const std::string& sample) {
    const TensorsByName values = probe.run(sample);
    for (const std::string& name : tensors) widen(spans[name], values.at(name));
  });
  notes = probe.notes();
  if (request.method == Calibration::min_max) return spans;

  std::map<std::string, Histogram> histograms(spans.begin(), spans.end());
  for_each_sample(samples, "taking histograms", request, [&](const std::string& sample) {
    const TensorsByName values = probe.run(sample);
    for (auto& [name, histogram] : histograms) histogram.add(values.at(name));
  });
  for (const auto& [name, histogram] : histograms) {
    spans[name] =
        request.method == Calibration::entropy ? histogram.by_entropy() : histogram.by_percentile(request.percentile);
  }
  return spans;
}

// The root of the mean square of the samples' relative errors.
class MeanError {
 public:
  void add(const Tensor& actual, const Tensor& expected) {
    sum_ += std::pow(relative_error(actual, expected), 2);
    ++count_;
  }
  double value() const { return std::sqrt(sum_ / count_); }

 private:
  double sum_ = 0;
  double count_ = 0;
};

Names outputs_of(const std::vector<edit::WeightedLayer>& layers) {
  Names names;
  for (const edit::WeightedLayer& layer : layers) names.push_back(layer.output);
  return names;
}

std::vector<LayerError> own_errors(const Model& model, const std::vector<edit::WeightedLayer>& layers,
                                   const edit::Spans& spans, const Names& samples, const QuantiseRequest& request) {
  edit::Draft draft(model);
  const Names twins = edit::add_quantised_twins(draft, layers, spans);
  Names tensors = outputs_of(layers);
  tensors.insert(tensors.end(), twins.begin(), twins.end());
  Probe probe(std::move(draft), tensors, request);
  std::vector<MeanError> errors(layers.size());
  for_each_sample(samples, "judging layers", request, [&](const std::string& sample) {
    const TensorsByName values = probe.run(sample);
    for (size_t i = 0; i < layers.size(); ++i) errors[i].add(values.at(twins[i]), values.at(layers[i].output));
  });
  std::vector<LayerError> result;
  for (size_t i = 0; i < layers.size(); ++i)
    result.push_back({layers[i].node, layers[i].op_type, true, errors[i].value()});
  return result;
}

void leave_worst_in_float(std::vector<LayerError>& layers, int64_t count) {
  for (int64_t left = std::min(count, std::ssize(layers)); left > 0; --left) {
    const auto badness = [](const LayerError& layer) { return layer.is_quantised ? layer.own : -1; };
    std::ranges::max_element(layers, {}, badness)->is_quantised = false;
  }
}

void measure(Quantisation& result, const Model& original, const Names& tensors, const Names& samples,
             const QuantiseRequest& request) {
  Probe floats(edit::Draft(original), tensors, request);
  Probe bytes(edit::Draft(result.model), tensors, request);
  std::map<std::string, MeanError> errors;
  for_each_sample(samples, "judging the model", request, [&](const std::string& sample) {
    const TensorsByName actual = bytes.run(sample);
    for (const auto& [name, expected] : floats.run(sample)) {
      if (is_float(expected.dtype())) errors[name].add(actual.at(name), expected);
    }
  });
  for (size_t i = 0; i < tensors.size(); ++i) result.layers[i].accumulated = errors.at(tensors[i]).value();
  for (const TensorFacts& output : original.facts().outputs) {
    if (errors.contains(output.name)) result.outputs.emplace_back(output.name, errors[output.name].value());
  }
}

}  // namespace

Quantisation quantise_model(const Model& model, const QuantiseRequest& request) {
  Names samples;
  find_samples(request.folder, model.facts().inputs.size(), samples);
  if (samples.empty()) {
    throw Error(codes::cannot_read, "`{}` holds no samples", request.folder)
        .help("put in it .npy, .npz, .pb, PNG or JPEG files, or folders with input_0, input_1, ...");
  }
  samples = evenly_spread(samples, request.most_samples);

  edit::Draft draft(model);
  if (Imported analysis = draft.analyse(); has_errors(analysis.diagnostics))
    throw Error(std::move(analysis.diagnostics));
  const std::vector<edit::WeightedLayer> layers = edit::prepare_for_quantisation(draft);
  if (layers.empty()) {
    throw Error(codes::unsupported_operator, "`{}` has no Conv, Gemm or MatMul with constant f32 weights", model.name())
        .note("layers in subgraphs and functions do not count, nor do those that are in fp16 or quantised already")
        .help("quantise the model's fp32 original");
  }
  Names nodes;
  for (const edit::WeightedLayer& layer : layers) nodes.push_back(layer.node);
  const auto named = select_names(nodes, request.float_nodes, "layer");

  const Model original = draft.model();
  Diagnostics notes;
  const edit::Spans spans = calibrate(original, edit::tensors_to_calibrate(draft, layers), samples, request, notes);
  const Names judged = evenly_spread(samples, kSamplesForErrors);
  std::vector<LayerError> errors = own_errors(original, layers, spans, judged, request);
  for (const size_t layer : named) errors[layer].is_quantised = false;
  leave_worst_in_float(errors, request.worst_in_float);

  std::vector<edit::WeightedLayer> chosen;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (errors[i].is_quantised) chosen.push_back(layers[i]);
  }
  edit::quantise_layers(draft, chosen, spans);
  Quantisation result{draft.model(), std::ssize(samples), std::move(errors), {}, std::move(notes)};
  measure(result, original, outputs_of(layers), judged, request);
  return result;
}

}  // namespace cutaway
