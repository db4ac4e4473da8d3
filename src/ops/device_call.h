#pragma once

#include <functional>
#include <vector>

#include "ops/dynamic.h"

namespace cutaway {

// As the function of a HostCall, this also offers a CUDA kernel, which runs without leaving the device.
struct DeviceCall {
  struct Buffer {
    Type type;
    void* data = nullptr;
  };
  using Buffers = std::vector<Buffer>;

  std::function<Types(const Types&)> infer;  // For static shapes.
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> on_host;
  std::function<void(const Buffers& inputs, const Buffers& outputs, void* stream)> on_cuda;

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const { return on_host(inputs); }
};

inline const DeviceCall* device_call_of(const Op& op) {
  const auto* call = op.as<HostCall>();
  return call ? call->function.target<DeviceCall>() : nullptr;
}

}  // namespace cutaway
