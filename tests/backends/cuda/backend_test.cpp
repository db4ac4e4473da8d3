// What can be known of the back end with no GPU.
#include "backends/cuda/backend.h"

#include "backends/cuda/backend_on.h"
#include "backends/cuda/cases.h"
#include "backends/cuda/compiling_gpu.h"
#include "backends/cuda/libraries/matrices.h"
#include "support/graphs.h"

namespace cutaway::cuda {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

constexpr Target kTuring{75, 40, 65536};

std::unique_ptr<Backend> backend_for(const Target& target, Libraries libraries, const BackendOptions& options = {}) {
  return make_backend_on(std::make_shared<CompilingGpu>(target), libraries, options);
}

std::vector<std::string> tactic_names(std::string_view case_name, Libraries libraries) {
  const auto found =
      std::ranges::find_if(all_cases(), [&](const Case& each) { return each.name.starts_with(case_name); });
  const std::unique_ptr<Backend> backend = backend_for({}, libraries);
  const FusedCase fused = fuse_case(*found, *backend);
  std::vector<std::string> names;
  for (const Tactic& tactic : backend->tactics(fused.groups.back())) names.push_back(tactic.name);
  return names;
}

TEST(CudaBackend, ListsLibrariesThenDetachedEpiloguesThenThePlainKernel) {
  EXPECT_THAT(tactic_names("conv f32[3,9,9,20]", {true, true}),
              ElementsAre("cudnn 1", "cudnn 2", "cudnn 3", "cudnn 1 + epilogue", "plain"));
  EXPECT_THAT(tactic_names("linear f32[65,33]", {true, true}),
              ElementsAre("cublaslt 1 + epilogue", "cublaslt 2 + epilogue", "cublaslt 3 + epilogue",
                          "cublaslt 4 + epilogue", "plain"));
  EXPECT_THAT(tactic_names("conv f32[3,9,9,20]", {}), ElementsAre("plain"));
}

TEST(CudaBackend, LeavesOutTheKernelsThatTheUserSkips) {
  using testing::Contains;
  using testing::StartsWith;
  EXPECT_THAT(tactic_names("linear f16[128,64]", {}), Contains(StartsWith("wgmma")));
  setenv("CUTAWAY_SKIP_TACTICS", "planes*,wgmma*", /*replace=*/1);
  const std::vector<std::string> names = tactic_names("linear f16[128,64]", {});
  unsetenv("CUTAWAY_SKIP_TACTICS");
  EXPECT_THAT(names, testing::AllOf(Contains(StartsWith("mma")), Not(Contains(StartsWith("wgmma")))));
}

TEST(CudaBackend, KeepsEveryCaseOnTheDevice) {
  for (const Target& target : {Target{}, kTuring}) {
    const std::unique_ptr<Backend> backend = backend_for(target, {true, true});
    for (const Case& each : all_cases()) {
      const FusedCase fused = fuse_case(each, *backend);
      for (const Group& group : fused.groups) EXPECT_THAT(backend->tactics(group), Not(IsEmpty())) << each.name;
    }
  }
}

TEST(CudaBackend, CompilesThePlainKernelOfEveryAnchor) {
  if (!has_compiler()) GTEST_SKIP() << "NVRTC is absent";
  const std::unique_ptr<Backend> backend = backend_for({}, {});
  WeightStore weights(backend->device());
  for (const Case& each : all_cases()) {
    const FusedCase fused = fuse_case(each, *backend);
    const Group& group = fused.groups.back();
    if (!group.anchor || !group.kernel.body.empty()) continue;
    EXPECT_NE(backend->tactics(group).back().build(weights), nullptr) << each.name;
  }
}

TEST(CudaBackend, RefusesBf16BeforeAmpere) {
  const Diagnostic fault = fault_of([] { backend_for(kTuring, {}, {.precision = Precision::bf16}); });
  EXPECT_EQ(fault.code.name, "unsupported-precision");
}

TEST(CudaBackend, SaysWhyAGpuCannotBeUsed) {
  const Diagnostic fault = fault_of([] { make_cuda_backend({.device_index = 1000}); });
  EXPECT_EQ(fault.code.name, "no-device");
  EXPECT_THAT(fault.help, Not(IsEmpty()));
}

TEST(CudaSurvey, GivesEachLibraryAPathOrAFault) {
  const Survey found = survey();
  ASSERT_EQ(found.libraries.size(), 4);
  for (const LibraryReport& library : found.libraries)
    EXPECT_EQ(library.path.empty(), library.fault.has_value()) << library.name;
}

TEST(CudaMatrices, AreWhatBlasCanAddress) {
  const auto of = [](const Ints& sizes, const Ints& strides) {
    return as_matrices({0, DType::f32, 0, sizes, strides});
  };
  EXPECT_EQ(stacked(*of({2, 3, 4, 5}, {60, 20, 5, 1}))->rows, 24);
  EXPECT_EQ(stacked(*of({3, 1, 5}, {45, 5, 1}))->leading, 45);  // One token of each sequence.
  EXPECT_TRUE(of({2, 4, 5}, {20, 1, 4})->by_columns);
  EXPECT_FALSE(stacked(*of({2, 4, 5}, {20, 1, 4})));
  EXPECT_FALSE(of({2, 3, 4, 5}, {60, 5, 15, 1}));  // Heads between the rows.
  EXPECT_FALSE(of({4, 5}, {0, 1}));
  EXPECT_FALSE(of({4, 5}, {10, 2}));
}

}  // namespace
}  // namespace cutaway::cuda
