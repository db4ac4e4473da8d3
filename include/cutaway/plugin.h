/* The C interface for operators of your own. A shared library exports cutaway_plugin(), and links nothing of Cutaway.
 * A later release may append fields to these structs under a higher version, and will still load version 1. */
#ifndef CUTAWAY_PLUGIN_H
#define CUTAWAY_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CUTAWAY_PLUGIN_VERSION 1
#define CUTAWAY_PLUGIN_MAX_RANK 16

/* Dense and row-major. An element of a type narrower than a byte takes a whole byte. */
typedef struct CutawayTensor {
  int32_t type; /* A number of ONNX's TensorProto.DataType: 1 is float32, 7 is int64. 0 is an input that is left out. */
  int32_t rank;
  int64_t shape[CUTAWAY_PLUGIN_MAX_RANK];
  void* data; /* Null in `infer`. An input's must not be written to. */
} CutawayTensor;

/* At most one of the three lists is not null. A single value is a list of one. */
typedef struct CutawayAttribute {
  const char* name;
  int32_t is_list;
  int32_t count;
  const int64_t* integers;
  const double* reals;
  const char* const* texts;
} CutawayAttribute;

/* One node. Nothing here stays valid after the call. */
typedef struct CutawayCall {
  const CutawayTensor* inputs;
  CutawayTensor* outputs;
  const CutawayAttribute* attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  void* stream; /* In `run_cuda`, the CUstream to launch on. The device's primary context is current. */
} CutawayCall;

/* Returns null, or a message that stays valid until this thread's next call. Threads may call it at the same time. */
typedef const char* (*CutawayFunction)(const CutawayCall* call);

typedef struct CutawayOperator {
  const char* domain;
  const char* name;
  CutawayFunction infer;    /* Sets the type, rank and shape of each output. It always sees numbers, never symbols. */
  CutawayFunction run_cpu;  /* On host memory. May be null if `run_cuda` is not. */
  CutawayFunction run_cuda; /* On device memory, without waiting. If it is null, a GPU waits for `run_cpu`. */
} CutawayOperator;

typedef struct CutawayPlugin {
  int32_t version; /* CUTAWAY_PLUGIN_VERSION */
  int32_t operator_count;
  const CutawayOperator* operators;
} CutawayPlugin;

__attribute__((visibility("default"))) const CutawayPlugin* cutaway_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
