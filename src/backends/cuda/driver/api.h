#pragma once

#include <cuda.h>

#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/driver/shared_library.h"

namespace cutaway::cuda {

// The driver's functions. All of them are in CUDA 12.0.
struct DriverApi {
  SharedLibrary library;
  int version = 0;  // Of the newest CUDA that it runs: 1000 * major + 10 * minor.

  CUTAWAY_IMPORT(cuInit);
  CUTAWAY_IMPORT(cuGetErrorName);
  CUTAWAY_IMPORT(cuGetErrorString);
  CUTAWAY_IMPORT(cuDeviceGet);
  CUTAWAY_IMPORT(cuDeviceGetCount);
  CUTAWAY_IMPORT(cuDeviceGetName);
  CUTAWAY_IMPORT(cuDeviceGetAttribute);
  CUTAWAY_IMPORT(cuDeviceTotalMem);
  CUTAWAY_IMPORT(cuDevicePrimaryCtxRetain);
  CUTAWAY_IMPORT(cuCtxGetCurrent);
  CUTAWAY_IMPORT(cuCtxSetCurrent);

  CUTAWAY_IMPORT(cuMemAlloc);
  CUTAWAY_IMPORT(cuMemFree);
  CUTAWAY_IMPORT(cuMemGetInfo);
  CUTAWAY_IMPORT(cuMemHostAlloc);
  CUTAWAY_IMPORT(cuMemcpyHtoDAsync);
  CUTAWAY_IMPORT(cuMemcpyDtoHAsync);
  CUTAWAY_IMPORT(cuMemcpyDtoDAsync);
  CUTAWAY_IMPORT(cuMemsetD8Async);

  CUTAWAY_IMPORT(cuStreamCreate);
  CUTAWAY_IMPORT(cuStreamDestroy);
  CUTAWAY_IMPORT(cuStreamSynchronize);
  CUTAWAY_IMPORT(cuStreamWaitEvent);
  CUTAWAY_IMPORT(cuStreamBeginCapture);
  CUTAWAY_IMPORT(cuStreamEndCapture);
  CUTAWAY_IMPORT(cuEventCreate);
  CUTAWAY_IMPORT(cuEventDestroy);
  CUTAWAY_IMPORT(cuEventRecord);
  CUTAWAY_IMPORT(cuEventQuery);
  CUTAWAY_IMPORT(cuEventSynchronize);
  CUTAWAY_IMPORT(cuGraphInstantiateWithFlags);
  CUTAWAY_IMPORT(cuGraphNodeGetType);
  CUTAWAY_IMPORT(cuGraphUpload);
  CUTAWAY_IMPORT(cuGraphLaunch);
  CUTAWAY_IMPORT(cuGraphDestroy);
  CUTAWAY_IMPORT(cuGraphExecDestroy);

  CUTAWAY_IMPORT(cuModuleLoadData);
  CUTAWAY_IMPORT(cuModuleUnload);
  CUTAWAY_IMPORT(cuModuleGetFunction);
  CUTAWAY_IMPORT(cuFuncSetAttribute);
  CUTAWAY_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  CUTAWAY_IMPORT(cuOccupancyMaxActiveClusters);
  CUTAWAY_IMPORT(cuLaunchKernelEx);
  CUTAWAY_IMPORT(cuTensorMapEncodeTiled);
  CUTAWAY_IMPORT(cuTensorMapEncodeIm2col);

  // The header maps these names to versions that the earlier CUDA 12 drivers lack.
  using ElapsedTime = CUresult (*)(float* milliseconds, CUevent start, CUevent end);
  using CaptureInfo = CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t* id, CUgraph*,
                                   const CUgraphNode** dependencies, size_t* count);
  using SetDependencies = CUresult (*)(CUstream, CUgraphNode* dependencies, size_t count, unsigned flags);
  ElapsedTime elapsed_time = library.function<ElapsedTime>("cuEventElapsedTime");
  CaptureInfo capture_info = library.function<CaptureInfo>("cuStreamGetCaptureInfo_v2");
  SetDependencies set_dependencies = library.function<SetDependencies>("cuStreamUpdateCaptureDependencies");
};

// Loads and starts the driver on first use. Throws no-device.
const DriverApi& driver();

// Throws out-of-memory or device-failure unless `result` is success. `action` completes "cannot ...".
void check(CUresult result, std::string_view action);

// The major versions of CUDA whose libraries this driver runs, newest first. Both, where there is no driver.
const std::vector<int>& usable_cuda_versions();

// `stem` followed by each of those: "libnvrtc.so.13", "libnvrtc.so.12".
std::vector<std::string> usable_sonames(std::string_view stem);

std::string cuda_version_text(int version);  // "13.0"

// Whether the environment variable is set to anything but nothing or 0.
bool is_switched_on(const char* variable);

inline CUdeviceptr device_pointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

}  // namespace cutaway::cuda
