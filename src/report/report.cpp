#include "report/report.h"

#include <algorithm>
#include <numeric>

#include "report/scan.h"

namespace cutaway::report {

std::string Port::type() const {
  return std::string(dtype ? to_string(*dtype) : "") + (shape ? "[" + joined(*shape, ",") + "]" : "");
}

std::optional<Ints> Port::sizes() const {
  if (!shape) return std::nullopt;
  Ints numbers;
  for (const std::string& size : *shape) {
    numbers.push_back(whole_integer(size).value_or(-1));
    if (numbers.back() < 0) return std::nullopt;
  }
  return numbers;
}

std::optional<double> Port::bytes() const {
  const std::optional<Ints> known = sizes();
  if (!known || !dtype) return std::nullopt;
  auto total = static_cast<double>(byte_size(*dtype));
  for (const int64_t size : *known) total *= static_cast<double>(size);
  return total;
}

Names shape_of(const Ints& sizes) {
  Names shape;
  for (const int64_t size : sizes) shape.push_back(std::to_string(size));
  return shape;
}

Statistics statistics_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const size_t count = samples.size();
  const auto percentile = [&](size_t percent) { return samples[(count * percent + 99) / 100 - 1]; };
  return {.min = samples.front(),
          .median = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
          .mean = std::reduce(samples.begin(), samples.end()) / static_cast<double>(count),
          .p90 = percentile(90),
          .p99 = percentile(99),
          .max = samples.back()};
}

void Report::set_samples(const std::vector<double>& compute_ms) {
  constexpr size_t kMostKept = 2000;
  iterations = std::ssize(compute_ms);
  latency = compute = statistics_of(compute_ms);
  samples.clear();
  const size_t kept = std::min(compute_ms.size(), kMostKept);
  for (size_t i = 0; i < kept; ++i) samples.push_back(compute_ms[i * compute_ms.size() / kept]);
}

void Report::add_finding(Severity severity, const Error& finding) {
  diagnostics.push_back(finding.primary());
  diagnostics.back().severity = severity;
}

std::optional<double> Report::layers_ms() const {
  std::optional<double> sum;
  for (const Layer& layer : layers) {
    if (layer.ms) sum = sum.value_or(0) + *layer.ms;
  }
  return sum;
}

std::optional<double> Report::total_ms() const { return compute.typical() ? compute.typical() : layers_ms(); }

std::optional<double> Report::remainder_ms() const {
  if (!compute.typical() || !layers_ms()) return std::nullopt;
  return *compute.typical() - *layers_ms();
}

}  // namespace cutaway::report
