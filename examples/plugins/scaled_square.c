/* The operator acme.ScaledSquare, y = factor * x * x, as a shared library.
 *
 *   cc -shared -fPIC -I include examples/plugins/scaled_square.c -o scaled_square.so -ldl -pthread
 *   cutaway run model.onnx --plugin scaled_square.so
 *
 * With nvcc, `run_cuda` is one line: kernel<<<blocks, 256, 0, (cudaStream_t)call->stream>>>(...). Here the kernel is
 * PTX that the driver compiles, so that any C compiler can build the example. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#include "cutaway/plugin.h"

static int64_t count_of(const CutawayTensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

static float factor_of(const CutawayCall* call) {
  for (int i = 0; i < call->attribute_count; ++i) {
    const CutawayAttribute* attribute = &call->attributes[i];
    if (strcmp(attribute->name, "factor") == 0 && attribute->reals) return (float)attribute->reals[0];
  }
  return 1;
}

static const char* infer(const CutawayCall* call) {
  if (call->input_count != 1 || call->output_count != 1) return "it takes one input and gives one output";
  if (call->inputs[0].type != 1) return "it takes float32";
  call->outputs[0] = call->inputs[0];
  return NULL;
}

static const char* run_cpu(const CutawayCall* call) {
  const float* x = (const float*)call->inputs[0].data;
  float* y = (float*)call->outputs[0].data;
  const float factor = factor_of(call);
  const int64_t count = count_of(&call->inputs[0]);
  for (int64_t i = 0; i < count; ++i) y[i] = factor * x[i] * x[i];
  return NULL;
}

static const char kPtx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry scaled_square(.param .u64 x, .param .u64 y, .param .s64 count, .param .f32 factor) {\n"
    "  .reg .u32 %block, %thread;  .reg .b64 %i, %n, %at;  .reg .f32 %value, %scaled;  .reg .pred %beyond;\n"
    "  mov.u32 %block, %ctaid.x;  mov.u32 %thread, %tid.x;  cvt.u64.u32 %i, %thread;\n"
    "  mad.wide.u32 %i, %block, 256, %i;\n"
    "  ld.param.s64 %n, [count];  setp.ge.s64 %beyond, %i, %n;  @%beyond ret;\n"
    "  ld.param.u64 %at, [x];  mad.lo.u64 %at, %i, 4, %at;  ld.f32 %value, [%at];\n"
    "  ld.param.f32 %scaled, [factor];  mul.f32 %scaled, %scaled, %value;  mul.f32 %scaled, %scaled, %value;\n"
    "  ld.param.u64 %at, [y];  mad.lo.u64 %at, %i, 4, %at;  st.f32 [%at], %scaled;\n"
    "  ret;\n}\n";

typedef int (*LoadModule)(void** module, const void* image);
typedef int (*GetFunction)(void** function, void* module, const char* name);
typedef int (*Launch)(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned shared_bytes,
                      void* stream, void** arguments, void** extra);

/* For the first GPU that asks. A plug-in for several keeps one kernel for each context. */
static void* kernel;
static Launch launch;

static void load_kernel(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* module = NULL;
  if (!driver || ((LoadModule)dlsym(driver, "cuModuleLoadData"))(&module, kPtx) != 0) return;
  ((GetFunction)dlsym(driver, "cuModuleGetFunction"))(&kernel, module, "scaled_square");
  launch = (Launch)dlsym(driver, "cuLaunchKernel");
}

static const char* run_cuda(const CutawayCall* call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_kernel);
  if (!kernel) return "its kernel cannot be loaded";
  void* x = call->inputs[0].data;
  void* y = call->outputs[0].data;
  int64_t count = count_of(&call->inputs[0]);
  float factor = factor_of(call);
  void* arguments[] = {&x, &y, &count, &factor};
  const unsigned blocks = (unsigned)(count / 256 + 1);
  return launch(kernel, blocks, 1, 1, 256, 1, 1, 0, call->stream, arguments, NULL) == 0 ? NULL : "its launch failed";
}

const CutawayPlugin* cutaway_plugin(void) {
  static const CutawayOperator operators[] = {{"acme", "ScaledSquare", infer, run_cpu, run_cuda}};
  static const CutawayPlugin plugin = {CUTAWAY_PLUGIN_VERSION, 1, operators};
  return &plugin;
}
