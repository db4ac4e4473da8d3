#include "analysis/quantise/calibrate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cutaway {
namespace {

constexpr int64_t kBins = 4096;
constexpr int64_t kSteps = 256;

std::span<const float> floats_of(const Tensor& values) {
  return {values.data<float>(), static_cast<size_t>(values.count())};
}

}  // namespace

void widen(edit::ValueSpan& span, const Tensor& values) {
  for (const float value : floats_of(values)) {
    if (std::isfinite(value)) span = {std::min(span.low, value), std::max(span.high, value)};
  }
}

Histogram::Histogram(edit::ValueSpan span) : span_(span), counts_(kBins) {}

int64_t Histogram::bin_of(double value) const {
  const double width = std::max(double{span_.high} - span_.low, 1e-300);
  return static_cast<int64_t>(std::clamp((value - span_.low) / width * kBins, 0.0, kBins - 1.0));
}

float Histogram::edge(int64_t bin) const { return std::lerp(span_.low, span_.high, static_cast<float>(bin) / kBins); }

void Histogram::add(const Tensor& values) {
  for (const float value : floats_of(values)) {
    if (value != 0 && std::isfinite(value)) ++counts_[bin_of(value)];
  }
}

edit::ValueSpan Histogram::by_percentile(double percent) const {
  const double spare = std::reduce(counts_.begin(), counts_.end()) * (1 - percent / 100);
  int64_t first = 0;
  int64_t last = kBins - 1;
  for (double passed = counts_[first]; passed < spare && first < last;) passed += counts_[++first];
  for (double passed = counts_[last]; passed < spare && first < last;) passed += counts_[--last];
  return {edge(first), edge(last + 1)};
}

// Between the values clipped to these bins, and what the steps keep of those inside: an even share of each step's
// count.
double Histogram::divergence(int64_t first, int64_t end) const {
  const auto sum = [&](int64_t from, int64_t to) { return std::reduce(counts_.begin() + from, counts_.begin() + to); };
  std::vector<double> clipped(counts_.begin() + first, counts_.begin() + end);
  clipped.front() += sum(0, first);
  clipped.back() += sum(end, kBins);
  const double total = sum(0, kBins);
  const double inside = sum(first, end);
  if (inside == 0) return HUGE_VAL;

  constexpr double kLeastCount = 1e-4;  // For a step that holds only what was clipped.
  double result = 0;
  for (int64_t step = 0; step < kSteps; ++step) {
    const int64_t from = step * (end - first) / kSteps;
    const auto bins = std::span(clipped).subspan(from, (step + 1) * (end - first) / kSteps - from);
    const auto used = static_cast<double>(std::ssize(bins) - std::ranges::count(bins, 0.0));
    const double share =
        std::max(sum(first + from, first + from + std::ssize(bins)), kLeastCount) / std::max(used, 1.0);
    for (const double count : bins) result += count > 0 ? count * std::log(count / total / (share / inside)) : 0;
  }
  return result;
}

edit::ValueSpan Histogram::by_entropy() const {
  constexpr int kCandidates = 128;
  const double largest = std::max(-span_.low, span_.high);
  edit::ValueSpan best = span_;
  double least = HUGE_VAL;
  for (int candidate = kCandidates; candidate > 0; --candidate) {
    const double limit = largest * candidate / kCandidates;
    const int64_t first = bin_of(-limit);
    const int64_t end = bin_of(limit) + 1;
    if (end - first < 2 * kSteps) break;  // With a bin for each step, rounding would seem to lose nothing.
    if (const double loss = divergence(first, end); loss < least) {
      least = loss;
      best = {edge(first), edge(end)};
    }
  }
  return best;
}

}  // namespace cutaway
