#include "backends/cuda/driver/function.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "backends/cuda/driver/stream.h"
#include "base/codes.h"
#include "base/environment.h"

namespace cutaway::cuda {
namespace {

constexpr uint32_t kLargestPortableCluster = 8;
constexpr size_t kMostWords = 512;  // Parameters may take 4 KiB.
constexpr size_t kMostParameters = 16;

uint64_t volume(const std::array<uint32_t, 3>& shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }

// A multiprocessor must drain before it can divide its memory anew between the L1 cache and shared memory, so kernels
// overlap only if they divide it alike. A short kernel gains more from overlap; a long one, from the cache.
bool prefers_shared_memory(const KernelSource& source, const Target& target) {
  if (target.architecture < 90) return false;
  if (const std::string forced = environment("CUTAWAY_CARVE_OUT"); !forced.empty()) return forced == "all";
  return volume(source.grid) * source.threads <= uint64_t{1024} * target.multiprocessors;
}

std::string action_of(const KernelSource& source) {
  return formatted("launch `{}` with {} blocks of {} threads and {} bytes of shared memory", source.entry,
                   volume(source.grid), source.threads, source.shared_bytes);
}

class Module {
 public:
  Module(const Context& context, const std::string& image, const std::string& entry) : context_(context) {
    check(context.enter().cuModuleLoadData(&handle_, image.c_str()), formatted("load the kernel `{}`", entry));
  }
  ~Module() { context_.enter_quietly().cuModuleUnload(handle_); }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  CUmodule handle() const { return handle_; }

 private:
  const Context& context_;
  CUmodule handle_ = nullptr;
};

class LoadedFunction final : public Function {
 public:
  LoadedFunction(const Context& context, const KernelSource& source, const std::string& image)
      : module_(std::make_shared<Module>(context, image, source.entry)),
        action_(action_of(source)),
        shape_{source.grid[0],
               source.grid[1],
               source.grid[2],
               source.threads,
               1,
               1,
               static_cast<unsigned>(source.shared_bytes),
               nullptr,
               nullptr,
               0},
        cluster_(source.cluster),
        sizes_(source.sizes) {
    check(driver().cuModuleGetFunction(&handle_, module_->handle(), source.entry.c_str()), action_);
    const Target& target = context.facts().target;
    if (source.shared_bytes > 0) set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape_.sharedMemBytes);
    if (volume(cluster_) > kLargestPortableCluster) set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    if (prefers_shared_memory(source, target)) {
      set(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    }
    if (!fits()) throw Error(codes::device_failure, "cannot {}: the GPU has no room for one", action_);
  }

  // It keeps `loaded` alive, which is how later sizes find the code.
  LoadedFunction(const std::shared_ptr<const LoadedFunction>& loaded, const KernelSource& source)
      : LoadedFunction(*loaded) {
    module_ = {loaded, loaded->module_.get()};
    action_ = action_of(source);
    std::tie(shape_.gridDimX, shape_.gridDimY, shape_.gridDimZ) = std::tuple_cat(source.grid);
    sizes_ = source.sizes;
  }

  void launch(const Launch& launch, std::span<void* const> extra) const override {
    ensure(launch.inputs.size() + launch.outputs.size() + 3 + sizes_.size() <= kMostWords &&
               extra.size() < kMostParameters,
           "cannot {}: it has too many parameters", action_);
    CudaStream& stream = CudaStream::from(launch.stream);

    // `struct Buffers`, word by word. The fault code and the direction share one.
    std::array<void*, kMostWords> buffers;
    void** next = std::ranges::copy(launch.outputs, std::ranges::copy(launch.inputs, buffers.data()).out).out;
    *next++ = launch.workspace;
    *next++ = stream.fault_word();
    *next = reinterpret_cast<void*>(uintptr_t{static_cast<uint32_t>(launch.fault_code)} | uintptr_t{launch.backwards}
                                                                                              << 32);
    if (!sizes_.empty()) std::memcpy(static_cast<void*>(next + 1), sizes_.data(), sizes_.size() * sizeof(int64_t));
    std::array<void*, kMostParameters> parameters{static_cast<void*>(buffers.data())};
    std::ranges::copy(extra, parameters.begin() + 1);

    Attributes attributes{};
    CUlaunchConfig config = configuration(attributes);
    config.hStream = stream.enter();
    if (stream.allows_overlap()) {
      CUlaunchAttribute& overlap = attributes[config.numAttrs++];
      overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      overlap.value.programmaticStreamSerializationAllowed = 1;
    }
    check(driver().cuLaunchKernelEx(&config, handle_, parameters.data(), nullptr), action_);
  }

 private:
  using Attributes = std::array<CUlaunchAttribute, 2>;

  void set(CUfunction_attribute attribute, unsigned value) const {
    check(driver().cuFuncSetAttribute(handle_, attribute, static_cast<int>(value)), action_);
  }

  CUlaunchConfig configuration(Attributes& attributes) const {
    CUlaunchConfig config = shape_;
    config.attrs = attributes.data();
    if (volume(cluster_) > 1) {
      CUlaunchAttribute& cluster = attributes[config.numAttrs++];
      cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      cluster.value.clusterDim = {cluster_[0], cluster_[1], cluster_[2]};
    }
    return config;
  }

  bool fits() const {
    int count = 0;
    if (volume(cluster_) > 1) {
      Attributes attributes{};
      const CUlaunchConfig config = configuration(attributes);
      check(driver().cuOccupancyMaxActiveClusters(&count, handle_, &config), action_);
      return count > 0;
    }
    check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, handle_, static_cast<int>(shape_.blockDimX),
                                                               shape_.sharedMemBytes),
          action_);
    return count > 0;
  }

  std::shared_ptr<const Module> module_;
  std::string action_;  // For errors.
  CUlaunchConfig shape_;
  std::array<uint32_t, 3> cluster_;
  std::vector<int64_t> sizes_;
  CUfunction handle_ = nullptr;
};

}  // namespace

std::shared_ptr<const Function> load_function(const Context& context, const KernelSource& source,
                                              const std::string& image) {
  return std::make_shared<LoadedFunction>(context, source, image);
}

std::shared_ptr<const Function> with_other_sizes(const std::shared_ptr<const Function>& loaded,
                                                 const KernelSource& source) {
  return std::make_shared<LoadedFunction>(std::static_pointer_cast<const LoadedFunction>(loaded), source);
}

}  // namespace cutaway::cuda
