#include "tensorrt/files/run_log.h"

#include <algorithm>

#include "base/codes.h"
#include "tensorrt/files/files.h"
#include "tensorrt/files/join.h"
#include "tensorrt/files/layers.h"

namespace cutaway::tensorrt {

using namespace report;

namespace {

// "min = 1 ms, max = 2 ms, ...". A verbose log repeats each heading with prose, which changes nothing.
bool read_statistics(Text text, Statistics& statistics) {
  if (!contains(text, "min = ")) return false;
  const auto value = [&](Text name) { return leading_number(after(text, formatted("{} = ", name))); };
  statistics = {value("min"), value("median"), value("mean"), value("percentile(90%)"), value("percentile(99%)"),
                value("max")};
  return true;
}

// 1,234 is a thousand or about one, by the locale.
bool has_figure_with_comma(Text message) {
  for (const Text heading : {"Latency:", "GPU Compute Time:", "Throughput:", "Engine built in"}) {
    if (!message.starts_with(heading)) continue;
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    for (size_t at = 1; at + 1 < message.size(); ++at) {
      if (message[at] == ',' && is_digit(message[at - 1]) && is_digit(message[at + 1])) return true;
    }
  }
  return false;
}

template <class T>
bool read_number(Text message, Text heading, std::optional<T>& field, double unit = 1) {
  const std::optional<double> number = skip(message, heading) ? leading_number(message) : std::nullopt;
  if (!number || std::abs(*number * unit) > 1e18) return false;
  field = static_cast<T>(*number * unit);
  return true;
}

}  // namespace

std::string version_in_banner(std::string_view banner) {
  const Text digits = between(banner, "[TensorRT v", "]");
  const int64_t number = whole_integer(digits).value_or(0);
  if (number <= 0) return "";
  return digits.size() <= 4 ? formatted("{}.{}.{}", number / 1000, number / 100 % 10, number % 100)
                            : formatted("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

void RunLog::take_banner(Text banner) {
  is_recognised_ = true;
  section_ = Section::none;
  if (banner.starts_with("PASSED")) report_.status = "passed";
  if (banner.starts_with("FAILED")) report_.status = "failed";
  if (report_.runtime_version.empty()) report_.runtime_version = version_in_banner(banner);
  if (const Text version = between(banner, "[Cutaway v", "]"); !version.empty()) {
    report_.runtime = "cutaway";
    report_.runtime_version = version;
  }
  command_ = trimmed(after(banner, "# "));
  if (report_.model.empty()) report_.model = between(command_, "--onnx=", " ");
}

void RunLog::take(char level, Text message) {
  const bool is_complaint = level == 'W' || level == 'E' || level == 'F';
  // Nearly all of a large log is verbose lines of no interest.
  if (level == 'V' && !message.starts_with("Layer") && !message.starts_with("Total") &&
      !message.starts_with("Skipping") && !message.starts_with("Engine") && !message.starts_with('[') &&
      !message.starts_with('-') && section_ == Section::none) {
    return;
  }
  const Text text = trimmed(message);
  const bool is_known = !is_complaint && (enter_section(text) || take_in_section(level, text) || take_result(text) ||
                                          take_tensor(text) || take_layer(text));
  is_recognised_ |= is_known || failures_.add(level, message) || level != 0;
}

bool RunLog::enter_section(Text message) {
  if (skip(message, "=== ")) {
    section_ = message.ends_with("Options ===") || message.starts_with("Device Information") ? Section::settings
                                                                                             : Section::none;
    if (!read_number(message, "Profile (", report_.profile_iterations)) return section_ != Section::none;
    section_ = Section::profile;
    number_columns_ = 0;
    profiled_.clear();
    return true;
  }
  if (message == "Layers:") inspected_.clear();
  if (message == "Bindings:") report_.bindings.clear();
  if (message == "Engine Layer Information:") built_.clear();
  if (contains(message, "Layers Running on DLA") || contains(message, "Layers running on DLA")) placed_.clear();
  const std::pair<bool, Section> headings[] = {
      {message == "Layers:", Section::layers},
      {message == "Bindings:", Section::bindings},
      {message == "Host Latency" || message == "Host latency", Section::old_latency},
      {message == "GPU Compute", Section::old_compute},
      {message == "Enqueue Time", Section::none},
      {contains(message, "Layers running on DLA"), Section::old_dla},
      {contains(message, "Layers running on GPU"), Section::old_gpu},
  };
  const auto* heading = std::ranges::find(headings, true, &std::pair<bool, Section>::first);
  if (heading != std::end(headings)) section_ = heading->second;
  return heading != std::end(headings);
}

bool RunLog::take_in_section(char level, Text message) {
  const Section section = std::exchange(section_, Section::none);
  bool goes_on = false;
  if (section == Section::settings) goes_on = take_setting(message);
  if (section == Section::profile) goes_on = take_profile_row(message);
  if (section == Section::old_latency || section == Section::old_compute) {
    section_ = section;
    goes_on = take_old_statistic(message);
  }
  if ((section == Section::layers || section == Section::bindings) && level == 0 && !message.empty()) {
    if (section == Section::layers) inspected_.push_back(layer_from_inspector_line(message));
    if (section == Section::bindings) report_.bindings.push_back({std::string(message)});
    goes_on = true;
  }
  if ((section == Section::old_dla || section == Section::old_gpu) && !contains(message, "Layer] ")) {
    for (const Text name : split_outside_brackets(message, ","))
      place(name, "", section == Section::old_dla ? "DLA" : "GPU");
    return true;
  }
  section_ = goes_on ? section : Section::none;
  return goes_on;
}

bool RunLog::take_setting(Text message) {
  if (message.empty() || message.starts_with("TensorRT version") || report_.properties.size() > 500) return false;
  if (!contains(message, ":") || message.starts_with('[')) return false;
  const Text key = before(message, ":");
  const Text value = trimmed(after(message, ":"));
  if (value.empty()) return true;
  if (key == "Model") report_.model = value;
  if (key == "Precision") report_.precision = value;
  report_.properties.emplace_back(key, value);
  take_result(message);
  return true;
}

// Names hold spaces and digits, so a row is split from the side of its numbers.
bool RunLog::take_profile_row(Text row) {
  if (number_columns_ == 0) {
    name_comes_last_ = row.ends_with("Layer");
    number_columns_ = contains(row, "Median") ? 4 : 3;
    return true;
  }
  std::vector<std::optional<double>> numbers;
  for (int column = 0; column < number_columns_; ++column) {
    const size_t gap = name_comes_last_ ? row.find(' ') : row.rfind(' ');
    if (gap == Text::npos) return false;
    numbers.push_back(whole_number(name_comes_last_ ? row.substr(0, gap) : row.substr(gap)));
    row = trimmed(name_comes_last_ ? row.substr(gap) : row.substr(0, gap));
  }
  if (!name_comes_last_) std::ranges::reverse(numbers);
  if (!numbers[0] || !numbers[1] || row == "Total") return false;
  // The total has more digits than the average.
  const auto iterations = static_cast<double>(report_.profile_iterations.value_or(0));
  profiled_.push_back({.name = std::string(row), .ms = iterations > 100 ? *numbers[0] / iterations : *numbers[1]});
  report_.timed_by = "TensorRT's profiler";
  return true;
}

bool RunLog::take_old_statistic(Text message) {
  Statistics& s = section_ == Section::old_latency ? report_.latency : report_.compute;
  return read_number(message, "min:", s.min) || read_number(message, "max:", s.max) ||
         read_number(message, "mean:", s.mean) || read_number(message, "median:", s.median) ||
         (contains(message, "at 99%") && read_number(message, "percentile:", s.p99));
}

bool RunLog::take_result(Text message) {
  if (skip(message, "Selected Device: ")) {
    report_.device = message;
    return true;
  }
  if (skip(message, "TensorRT version: ")) {
    if (report_.runtime.empty()) report_.runtime_version = message;
    return true;
  }
  if (has_figure_with_comma(message)) {
    report_.add_finding(Severity::warning,
                        Error(codes::partial_report, "`{}` is left out: a comma in a number is ambiguous", message)
                            .help("write the numbers as 1234.5, or run the program with LC_ALL=C"));
    return true;
  }
  if (skip(message, "Latency: ")) return read_statistics(message, report_.latency);
  if (skip(message, "GPU Compute Time: ")) return read_statistics(message, report_.compute);
  if (message.ends_with(" qps")) {
    return read_number(message, "Throughput:", report_.throughput_qps) ||
           read_number(message, "throughput:", report_.throughput_qps);
  }
  if (!message.starts_with("Timing trace has 0 ") && read_number(message, "Timing trace has", report_.iterations))
    return true;
  return read_number(message, "Engine built in", report_.build_s) ||
         read_number(message, "Total Activation Memory:", report_.activation_bytes) ||
         read_number(message, "Total Weights Memory:", report_.weight_bytes) ||
         (!report_.activation_bytes && read_number(message, "Created execution context with device memory size:",
                                                   report_.activation_bytes, 1 << 20));
}

bool RunLog::take_tensor(Text message) {
  const bool is_input = skip(message, "Input binding for ") || skip(message, "Created input binding for ");
  if (!is_input && !skip(message, "Output binding for ") && !skip(message, "Created output binding for ")) return false;
  Port port{std::string(before(message, " with dimensions "))};
  if (contains(message, " with dimensions ")) port.shape.emplace();
  for (const Text size : split_outside_brackets(between(message, " with dimensions ", " "), "x")) {
    if (whole_integer(size)) port.shape->emplace_back(size);
  }
  read_format(between(message, " and type ", " "), port);
  std::vector<Port>& ports = is_input ? report_.inputs : report_.outputs;
  if (std::ranges::count(ports, port.name, &Port::name) == 0) ports.push_back(port);
  return true;
}

void RunLog::place(Text name, Text type, const char* device) {
  placed_.push_back({.name = std::string(name), .type = std::string(type), .device = device});
}

bool RunLog::take_layer(Text message) {
  if (message.starts_with("Layer(") && contains(message, "): ")) {
    built_.push_back(layer_from_builder_line(message));
  } else if (message.starts_with("Name: ") && contains(message, ", LayerType: ")) {
    inspected_.push_back(layer_from_inspector_line(message));
  } else if (skip(message, "[DlaLayer] ")) {
    place(message, "", "DLA");
  } else if (skip(message, "[GpuLayer] ")) {
    const Text type = before(message, ": ");
    const bool has_type =
        type.size() < message.size() && type.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == Text::npos;
    place(has_type ? after(message, ": ") : message, has_type ? type : "", "GPU");
  } else {
    return false;
  }
  return true;
}

RunSummary RunLog::summary() const {
  return {report_.status, command_, report_.throughput_qps, report_.compute.mean, report_.build_s};
}

Report RunLog::finish() && {
  // The placement lists come before the last fusions, so beside a real list they only tell devices.
  report_.layers = std::move(inspected_);
  for (const std::vector<Layer>* more : {&built_, &profiled_}) join_layers(report_, *more);
  if (report_.layers.empty()) report_.layers = placed_;
  for (Layer& layer : report_.layers) {
    const auto found = std::ranges::find(placed_, layer.name, &Layer::name);
    if (!placed_.empty()) layer.device = found == placed_.end() ? "GPU" : found->device;
  }
  if (!command_.empty()) report_.properties.insert(report_.properties.begin(), {"command", command_});
  const Diagnostics explained = failures_.explain(report_.status);
  report_.diagnostics.insert(report_.diagnostics.begin(), explained.begin(), explained.end());
  return std::move(report_);
}

}  // namespace cutaway::tensorrt
