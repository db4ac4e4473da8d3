#pragma once

#include <cublasLt.h>

#include <string_view>

#include "backends/cuda/driver/shared_library.h"

namespace cutaway::cuda {

struct CublasApi {
  SharedLibrary library;

  CUTAWAY_IMPORT(cublasLtGetVersion);
  CUTAWAY_IMPORT(cublasLtGetStatusString);
  CUTAWAY_IMPORT(cublasLtCreate);
  CUTAWAY_IMPORT(cublasLtMatmulDescCreate);
  CUTAWAY_IMPORT(cublasLtMatmulDescDestroy);
  CUTAWAY_IMPORT(cublasLtMatmulDescSetAttribute);
  CUTAWAY_IMPORT(cublasLtMatrixLayoutCreate);
  CUTAWAY_IMPORT(cublasLtMatrixLayoutDestroy);
  CUTAWAY_IMPORT(cublasLtMatrixLayoutSetAttribute);
  CUTAWAY_IMPORT(cublasLtMatmulPreferenceCreate);
  CUTAWAY_IMPORT(cublasLtMatmulPreferenceDestroy);
  CUTAWAY_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  CUTAWAY_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  CUTAWAY_IMPORT(cublasLtMatmul);
};

const CublasApi& cublas();  // Throws missing-library.

// One for each GPU, which threads may share. It makes that GPU's context current.
cublasLtHandle_t cublas_handle(int gpu_index);

// `action` completes "cuBLASLt cannot ...".
void check(cublasStatus_t status, std::string_view action);

}  // namespace cutaway::cuda
