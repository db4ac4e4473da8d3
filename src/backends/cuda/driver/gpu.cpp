#include "backends/cuda/driver/gpu.h"

#include <mutex>
#include <unordered_map>

#include "backends/cuda/driver/allocator.h"
#include "backends/cuda/driver/compiler.h"
#include "backends/cuda/driver/function.h"
#include "backends/cuda/driver/stream.h"
#include "backends/cuda/driver/tensor_map.h"
#include "base/log.h"

namespace cutaway::cuda {
namespace {

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int index, std::shared_ptr<CodeCache> code_cache)
      : context_(Context::of(index)),
        allocator_(std::make_shared<Allocator>(context_)),
        code_cache_(std::move(code_cache)) {}

  int index() const override { return context_.index(); }
  std::string name() const override { return formatted("cuda:{}", index()); }
  std::string description() const override { return context_.facts().name; }
  bool is_host() const override { return false; }
  const Target& target() const override { return context_.facts().target; }

  Memory allocate(size_t bytes) override { return allocator_->allocate(bytes); }
  size_t peak_bytes() const override { return allocator_->peak_bytes(); }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<CudaStream>(context_); }

  std::shared_ptr<const Function> load(const KernelSource& source) override {
    const std::string key = code_key(source.text, target().architecture);
    const bool takes_sizes = !source.sizes.empty();
    const std::shared_ptr<Slot> slot =
        slot_for(formatted("{} {} {} {} {} {}", key, source.entry, takes_sizes ? "" : joined(source.grid, ","),
                           source.threads, joined(source.cluster, ","), source.shared_bytes));
    const std::lock_guard lock(slot->mutex);
    std::shared_ptr<const Function> function = slot->function.lock();
    // The cache is asked even if the kernel is loaded, since that is how it learns which code a plan uses.
    const auto make_image = [&] { return compile_and_log(source); };
    const std::string image = code_cache_ ? code_cache_->get(key, make_image) : function ? "" : make_image();
    if (!function) slot->function = function = load_function(context_, source, image);
    return takes_sizes ? with_other_sizes(function, source) : function;
  }

  TensorMap tensor_map(const TensorMapLayout& layout, void* address) const override {
    return encode_tensor_map(context_, layout, address);
  }

 private:
  // The layers of repeated blocks have equal sources, and share one loaded kernel.
  struct Slot {
    std::mutex mutex;
    std::weak_ptr<const Function> function;
  };

  std::shared_ptr<Slot> slot_for(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (slots_.size() >= sweep_at_) {
      std::erase_if(slots_, [](const auto& item) {
        if (item.second.use_count() > 1) return false;
        const std::lock_guard slot_lock(item.second->mutex);
        return item.second->function.expired();
      });
      sweep_at_ = 2 * slots_.size() + 256;
    }
    std::shared_ptr<Slot>& slot = slots_[key];
    if (!slot) slot = std::make_shared<Slot>();
    return slot;
  }

  std::string compile_and_log(const KernelSource& source) const {
    CompiledCode code = compile(source.text, target().architecture);
    if (code.spilled_bytes > 0) {
      log_detail("`{}` spills {} bytes from its {} registers", source.entry, code.spilled_bytes, code.registers);
    }
    return std::move(code.image);
  }

  Context& context_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<CodeCache> code_cache_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
  size_t sweep_at_ = 256;
};

}  // namespace

std::shared_ptr<Gpu> open_gpu(int index, std::shared_ptr<CodeCache> code_cache) {
  return std::make_shared<CudaGpu>(index, std::move(code_cache));
}

}  // namespace cutaway::cuda
