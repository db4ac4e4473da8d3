#include <algorithm>
#include <cmath>
#include <ctime>

#include "analysis/profiling/profile.h"
#include "base/environment.h"
#include "engine/devices.h"
#include "engine/disk_cache.h"
#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr int kChainLength = 32;

// The best of several runs, in seconds.
double best_time(const BuildOptions& options, const Type& input, const std::function<Value(Value)>& formula) {
  Graph graph;
  graph.add_output("y", formula(graph.add_input("x", input)));
  const Engine engine = Engine::build(std::move(graph), options);
  Context context = engine.create_context();
  context.set_inputs(engine.random_inputs());
  return std::ranges::min(benchmark(context, {.warmup_seconds = 0.03, .seconds = 0.1, .iterations = 5}).milliseconds) /
         1e3;
}

// Zeros would let a GPU run faster than it does on real data.
Value random_matrix(Graph& graph, DType dtype, int64_t size) {
  return constant(graph, evaluate(Random{{dtype, {size, size}}, true, graph.id_limit()}, {})[0]);
}

report::Ceilings measure(const BuildOptions& options, bool is_gpu) {
  DType dtype = DType::f32;
  if (is_gpu && options.precision == Precision::fp16) dtype = DType::f16;
  if (is_gpu && options.precision == Precision::bf16) dtype = DType::bf16;
  const int64_t side = is_gpu ? 4096 : 512;
  const int64_t elements = int64_t{1} << (is_gpu ? 25 : 24);

  const double product = best_time(options, {dtype, {side, side}},
                                   [&](Value x) { return matmul(x, random_matrix(x.graph(), dtype, side)); });
  const double copy = best_time(options, {DType::f32, {elements}}, [](Value x) { return -x; });
  const double chain = best_time(options, {dtype, {16, 16}}, [&](Value x) {
    for (int link = 0; link < kChainLength; ++link) x = map(Fn::tanh, matmul(x, random_matrix(x.graph(), dtype, 16)));
    return x;
  });
  return {2 * std::pow(side, 3) / product, 2 * sizeof(float) * static_cast<double>(elements) / copy,
          1e3 * chain / kChainLength};
}

}  // namespace

std::optional<report::Ceilings> ceilings_of(BuildOptions options) {
  if (options.device == "reference") return std::nullopt;
  options = {.device = options.device,
             .precision = options.precision,
             .threads = options.threads,
             .tuning_seconds = 1,
             .use_cache = options.use_cache};
  Journal unheard;
  std::string reason;
  const std::string device = open_backend(options, nullptr, unheard, reason)->fingerprint();
  DiskCache cache(options.use_cache ? cache_folder() : "", unheard);
  // A figure that was measured on a busy machine must not last.
  const std::string key = formatted("ceilings of {} in {} in hour {}, by {}", device, options.precision,
                                    std::time(nullptr) / 3600, CUTAWAY_VERSION);
  if (const std::optional<std::string> text = cache.find(key)) {
    const Json json = Json::parse(*text, "the cache");
    return report::Ceilings{json["flops"].number().value(), json["bytes"].number().value(),
                            json["launch"].number().value()};
  }
  const report::Ceilings found = measure(options, options.device.starts_with("cuda"));
  cache.store(
      key,
      Json::object({{"flops", found.flops_per_s}, {"bytes", found.bytes_per_s}, {"launch", found.launch_ms}}).dump());
  return found;
}

}  // namespace cutaway
