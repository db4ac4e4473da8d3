#include "backends/cuda/driver/allocator.h"

#include <algorithm>

#include "base/codes.h"

namespace cutaway::cuda {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kSlabBytes = size_t{32} << 20;
constexpr size_t kLargestShared = kSlabBytes / 4;  // A larger request gets a slab to itself.

double mebibytes(size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

[[noreturn]] void throw_out_of_memory(const Context& context, size_t bytes, size_t used) {
  size_t free = 0;
  size_t total = 0;
  check(context.enter().cuMemGetInfo(&free, &total), "query the GPU's memory");
  throw Error(codes::out_of_memory, "cannot allocate {:.0f} MiB on {}", mebibytes(bytes), context.facts().name)
      .note("{:.0f} MiB of {:.0f} are free, and this engine holds {:.0f}", mebibytes(free), mebibytes(total),
            mebibytes(used))
      .help("use a smaller batch or `--precision fp16`; `nvidia-smi` shows what else holds memory");
}

}  // namespace

Allocator::Allocator(Context& context) : context_(context), pooled_(!is_switched_on("CUTAWAY_NO_POOL")) {}

Allocator::~Allocator() { free_empty_slabs(0); }

Memory Allocator::allocate(size_t bytes) {
  CUdeviceptr address = 0;
  {
    const std::lock_guard lock(mutex_);
    if (bytes > context_.facts().memory_bytes) throw_out_of_memory(context_, bytes, used_);
    bytes = std::max<size_t>(bytes, 1);
    if (pooled_) bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    address = take(bytes);
    used_ += bytes;
    peak_ = std::max(peak_, used_);
  }
  return {reinterpret_cast<std::byte*>(address),
          [self = shared_from_this(), bytes](std::byte* memory) { self->release(device_pointer(memory), bytes); }};
}

size_t Allocator::peak_bytes() const {
  const std::lock_guard lock(mutex_);
  return peak_;
}

CUdeviceptr Allocator::take(size_t bytes) {
  const auto cut = [bytes](Slab& slab, CUdeviceptr address) {
    const size_t rest = slab.gaps.extract(address).mapped() - bytes;
    if (rest > 0) slab.gaps[address + bytes] = rest;
    slab.used += bytes;
    return address;
  };
  for (auto& [start, slab] : slabs_) {
    if (slab.bytes - slab.used < bytes) continue;
    const auto gap = std::ranges::find_if(slab.gaps, [&](const auto& each) { return each.second >= bytes; });
    if (gap != slab.gaps.end()) return cut(slab, gap->first);
  }
  const CUdeviceptr start = add_slab(bytes);
  return cut(slabs_.at(start), start);
}

CUdeviceptr Allocator::add_slab(size_t least_bytes) {
  const DriverApi& api = context_.enter();
  size_t bytes = pooled_ && least_bytes <= kLargestShared ? kSlabBytes : least_bytes;
  CUdeviceptr start = 0;
  CUresult result = api.cuMemAlloc(&start, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    free_empty_slabs(0);
    bytes = least_bytes;
    result = api.cuMemAlloc(&start, bytes);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw_out_of_memory(context_, bytes, used_);
  check(result, "allocate memory on the GPU");
  slabs_[start] = {bytes, 0, {{start, bytes}}};
  return start;
}

void Allocator::release(CUdeviceptr address, size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  used_ -= bytes;
  Slab& slab = std::prev(slabs_.upper_bound(address))->second;
  slab.used -= bytes;

  if (const auto after = slab.gaps.extract(address + bytes)) bytes += after.mapped();
  const auto gap = slab.gaps.emplace(address, bytes).first;
  if (gap != slab.gaps.begin()) {
    if (const auto before = std::prev(gap); before->first + before->second == address) {
      before->second += bytes;
      slab.gaps.erase(gap);
    }
  }
  // One is spared, or a loop that allocates and releases would call the driver each time.
  if (slab.used == 0) free_empty_slabs(pooled_ ? 1 : 0);
}

void Allocator::free_empty_slabs(int spared) noexcept {
  std::erase_if(slabs_, [&](const auto& entry) {
    const auto& [start, slab] = entry;
    if (slab.used > 0 || (slab.bytes == kSlabBytes && spared-- > 0)) return false;
    context_.enter_quietly().cuMemFree(start);
    return true;
  });
}

}  // namespace cutaway::cuda
