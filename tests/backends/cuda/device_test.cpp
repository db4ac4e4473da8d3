#include "backends/cuda/backend.h"
#include "backends/cuda/cases.h"
#include "backends/cuda/trial.h"
#include "support/graphs.h"

namespace cutaway::cuda {
namespace {

class MemoryCache final : public CodeCache {
 public:
  std::string get(const std::string& key, const std::function<std::string()>& compile) override {
    if (!entries.contains(key)) entries[key] = compile();
    return entries[key];
  }

  std::map<std::string, std::string> entries;
};

class CudaDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = why_no_gpu()) GTEST_SKIP() << reason->message;
  }

  // The fault of the first tactic of that family in the case's last group.
  static std::string try_tactic(const BackendOptions& options, std::string_view name, std::string_view family,
                                double tolerance) {
    const std::unique_ptr<Backend> backend = make_cuda_backend(options);
    const auto found = std::ranges::find_if(all_cases(), [&](const Case& each) { return each.name.starts_with(name); });
    const FusedCase fused = fuse_case(*found, *backend);
    WeightStore weights(backend->device());
    for (const Tactic& tactic : backend->tactics(fused.groups.back())) {
      const std::unique_ptr<Step> step = tactic.name.starts_with(family) ? tactic.build(weights) : nullptr;
      if (step)
        return find_fault(*step, fused.groups.back(), reference_answers(*fused.graph), backend->device(), tolerance);
    }
    return formatted("there is no {} tactic", family);
  }

  static bool lacks_a_library() {
    return std::ranges::any_of(survey().libraries,
                               [](const LibraryReport& library) { return library.fault.has_value(); });
  }
};

TEST_F(CudaDevice, CopiesMoreThanItsPinnedMemoryHolds) {
  const std::unique_ptr<Backend> backend = make_cuda_backend({});
  const Tensor sent = random_tensor(DType::f32, {1700001});
  Tensor received(sent.dtype(), sent.shape());
  const Memory memory = backend->device().allocate(sent.bytes());
  const std::unique_ptr<Stream> stream = backend->device().create_stream();
  stream->upload(memory.get(), sent.data(), sent.bytes());
  stream->download(received.data(), memory.get(), sent.bytes());
  EXPECT_THAT(received, IsCloseTo(sent, 0));
}

TEST_F(CudaDevice, OutlivesARequestForTooMuchMemory) {
  const std::unique_ptr<Backend> backend = make_cuda_backend({});
  EXPECT_EQ(fault_of([&] { backend->device().allocate(size_t{1} << 50); }).code.name, "out-of-memory");
  EXPECT_NE(backend->device().allocate(1), nullptr);
}

TEST_F(CudaDevice, RunsCudnnPlansFromTheCache) {
  if (lacks_a_library()) GTEST_SKIP() << "cuBLASLt or cuDNN is absent";
  const auto cache = std::make_shared<MemoryCache>();
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(try_tactic({.code_cache = cache}, "conv f16[3,14,14,64]", "cudnn", 0), "") << "pass " << pass;
  }
  ASSERT_EQ(cache->entries.size(), 1);
  EXPECT_THAT(cache->entries.begin()->second, testing::StartsWith("{"));
}

TEST_F(CudaDevice, ComputesInTf32) {
  if (lacks_a_library() || survey().gpus[0].architecture < 80) GTEST_SKIP() << "tf32 takes Ampere and both libraries";
  EXPECT_EQ(try_tactic({.precision = Precision::tf32}, "linear f32[3,21,100]", "cublaslt", 2e-3), "");
  EXPECT_EQ(try_tactic({.precision = Precision::tf32}, "conv f32[3,9,9,20]", "cudnn", 2e-3), "");
}

}  // namespace
}  // namespace cutaway::cuda
