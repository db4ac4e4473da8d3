#include <algorithm>
#include <numeric>

#include "backends/cuda/driver/stream.h"
#include "backends/cuda/libraries/cublas_api.h"
#include "backends/cuda/libraries/matrices.h"
#include "backends/cuda/libraries/route.h"
#include "base/log.h"
#include "ops/linear.h"

// cuBLASLt is column-major, so it is asked for the transpose: result' = right' left'.
namespace cutaway::cuda {
namespace {

constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;
constexpr int kChoices = 4;

template <class Pointer>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, cublasStatus_t (*)(Pointer)>;

cudaDataType_t data_type(DType dtype) {
  if (dtype == DType::f32) return CUDA_R_32F;
  return dtype == DType::f16 ? CUDA_R_16F : CUDA_R_16BF;
}

template <class Pointer, class Attribute, class T>
void set(cublasStatus_t (*setter)(Pointer, Attribute, const void*, size_t), const Owned<Pointer>& object,
         Attribute attribute, const T& value) {
  check(setter(object.get(), attribute, &value, sizeof value),
        formatted("set attribute {}", static_cast<int>(attribute)));
}

Owned<cublasLtMatrixLayout_t> layout_of(const Matrices& matrices, DType dtype) {
  const CublasApi& api = cublas();
  const int64_t inner = matrices.by_columns ? matrices.rows : matrices.columns;
  const int64_t outer = matrices.by_columns ? matrices.columns : matrices.rows;
  cublasLtMatrixLayout_t raw = nullptr;
  check(api.cublasLtMatrixLayoutCreate(&raw, data_type(dtype), inner, outer, matrices.leading), "describe a matrix");
  Owned<cublasLtMatrixLayout_t> layout(raw, api.cublasLtMatrixLayoutDestroy);
  if (matrices.count > 1) {
    const auto setter = api.cublasLtMatrixLayoutSetAttribute;
    set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(matrices.count));
    set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.spacing);
  }
  return layout;
}

uint32_t epilogue_flags(const SimpleEpilogue& epilogue) {
  uint32_t flags = epilogue.bias ? CUBLASLT_EPILOGUE_BIAS : 0;
  if (epilogue.activation) flags |= epilogue.activation == Fn::relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_GELU;
  return flags == 0 ? uint32_t{CUBLASLT_EPILOGUE_DEFAULT} : flags;
}

struct Product {
  Matrices left;
  Matrices right;

  Matrices result() const { return {left.count, left.rows * right.columns, left.rows, right.columns, right.columns}; }
};

// Where one matrix on the right serves the whole batch, it is a single product.
Product product_of(const Call& call) {
  Product product{as_matrices(call.operands[0]).value(), as_matrices(call.operands[1]).value()};
  const int64_t batch = cutaway::product(std::span(call.result_shape).first(call.result_shape.size() - 2));
  product.left.count = product.right.count = batch;
  if (const std::optional<Matrices> tall = stacked(product.left); tall && product.right.spacing == 0) {
    product.left = *tall;
    product.right.count = 1;
  }
  return product;
}

Owned<cublasLtMatmulDesc_t> operation_of(const Call& call, const Product& product, bool tf32) {
  const CublasApi& api = cublas();
  const bool rounds = tf32 && call.operands[0].dtype == DType::f32;
  cublasLtMatmulDesc_t raw = nullptr;
  check(api.cublasLtMatmulDescCreate(&raw, rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
        "describe a product");
  Owned<cublasLtMatmulDesc_t> operation(raw, api.cublasLtMatmulDescDestroy);
  const auto setter = api.cublasLtMatmulDescSetAttribute;
  set(setter, operation, CUBLASLT_MATMUL_DESC_TRANSA, product.right.by_columns ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(setter, operation, CUBLASLT_MATMUL_DESC_TRANSB, product.left.by_columns ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(setter, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_flags(call.epilogue));
  // Until there is a real address, the choice of kernel goes by this one's alignment.
  if (call.epilogue.bias) set(setter, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t{kLibraryAlignment});
  return operation;
}

class ProductStep final : public Step {
 public:
  ProductStep(const Call& call, const Product& product, const LibrarySettings& settings)
      : handle_(cublas_handle(settings.gpu.index())),
        operation_(operation_of(call, product, settings.tf32)),
        left_(layout_of(product.left, call.operands[0].dtype)),
        right_(layout_of(product.right, call.operands[1].dtype)),
        result_(layout_of(product.result(), call.result_dtype)),
        left_offset_(offset_bytes(call.operands[0])),
        right_offset_(offset_bytes(call.operands[1])),
        has_bias_(call.epilogue.bias.has_value()),
        has_residual_(call.epilogue.residual.has_value()) {}

  bool choose_kernel(int choice) {
    const CublasApi& api = cublas();
    std::array<cublasLtMatmulHeuristicResult_t, kChoices> ranking{};
    int count = 0;
    const cublasStatus_t status =
        api.cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), right_.get(), left_.get(), result_.get(),
                                           result_.get(), preference().get(), kChoices, ranking.data(), &count);
    if (status != CUBLAS_STATUS_SUCCESS)
      log_detail("cuBLASLt refuses a product: {}", api.cublasLtGetStatusString(status));
    if (status != CUBLAS_STATUS_SUCCESS || choice >= count) return false;
    chosen_ = ranking.at(choice);
    return chosen_.state == CUBLAS_STATUS_SUCCESS;
  }

  void run(const Launch& launch) const override {
    const CublasApi& api = cublas();
    const float one = 1;
    const float residual_weight = has_residual_ ? 1 : 0;
    const void* left = static_cast<std::byte*>(launch.inputs[0]) + left_offset_;
    const void* right = static_cast<std::byte*>(launch.inputs[1]) + right_offset_;
    const void* residual = has_residual_ ? launch.inputs.back() : launch.outputs[0];

    const std::lock_guard lock(mutex_);
    if (has_bias_)
      set(api.cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, launch.inputs[2]);
    check(api.cublasLtMatmul(handle_, operation_.get(), &one, right, right_.get(), left, left_.get(), &residual_weight,
                             residual, result_.get(), launch.outputs[0], result_.get(), &chosen_.algo,
                             chosen_.workspaceSize > 0 ? launch.workspace : nullptr, chosen_.workspaceSize,
                             CudaStream::from(launch.stream).enter()),
          "run a product");
  }

  size_t workspace_bytes() const override { return chosen_.workspaceSize; }

 private:
  Owned<cublasLtMatmulPreference_t> preference() const {
    const CublasApi& api = cublas();
    cublasLtMatmulPreference_t raw = nullptr;
    check(api.cublasLtMatmulPreferenceCreate(&raw), "describe a search");
    Owned<cublasLtMatmulPreference_t> wishes(raw, api.cublasLtMatmulPreferenceDestroy);
    const auto setter = api.cublasLtMatmulPreferenceSetAttribute;
    const auto alignment = [](int64_t offset) { return static_cast<uint32_t>(std::gcd(offset, kLibraryAlignment)); };
    set(setter, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    // The other schemes round the partial sums of a split product.
    set(setter, wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    set(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(right_offset_));
    set(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(left_offset_));
    set(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(0));
    set(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(0));
    return wishes;
  }

  cublasLtHandle_t handle_;
  mutable std::mutex mutex_;  // The bias's address is part of the operation.
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> left_;
  Owned<cublasLtMatrixLayout_t> right_;
  Owned<cublasLtMatrixLayout_t> result_;
  int64_t left_offset_;
  int64_t right_offset_;
  bool has_bias_;
  bool has_residual_;
  cublasLtMatmulHeuristicResult_t chosen_{};
};

std::unique_ptr<Step> build(const Call& call, const LibrarySettings& settings) {
  auto step = std::make_unique<ProductStep>(call, product_of(call), settings);
  if (!step->choose_kernel(call.choice)) return nullptr;
  return step;
}

// Its GELU is the tanh form.
bool fuses(const SimpleEpilogue& epilogue, DType operands, DType result) {
  const bool activates =
      !epilogue.activation || epilogue.activation == Fn::relu || epilogue.activation == Fn::gelu_tanh;
  return activates && !epilogue.clamp && (result == operands || result == DType::f32);
}

bool is_pointwise(const Conv& conv, const View& weights) {
  const Window unit = Window::unit(conv.window.rank());
  return conv.groups == 1 && product(weights.sizes) == weights.sizes.front() * weights.sizes.back() &&
         conv.window.strides == unit.strides && conv.window.pad_before == unit.pad_before &&
         conv.window.pad_after == unit.pad_after;
}

RoutedOperand routed(const View& view, const Ints& result_shape, DType dtype) {
  Ints sizes = result_shape;
  std::copy(view.sizes.end() - 2, view.sizes.end(), sizes.end() - 2);
  View batched = broadcast_to(view, sizes);
  // One matrix for the whole batch stays one, even if it is copied.
  if (std::all_of(batched.strides.begin(), batched.strides.end() - 2, [](int64_t stride) { return stride == 0; })) {
    std::fill(batched.sizes.begin(), batched.sizes.end() - 2, 1);
  }
  return {batched, view.dtype != dtype || !as_matrices(batched)};
}

}  // namespace

std::optional<Route> cublas_product(const Group& group) {
  const Conv* conv = group.anchor->as<Conv>();
  if (!group.anchor->is<MatMul>() && (conv == nullptr || !is_pointwise(*conv, group.operands[1]))) return std::nullopt;
  View right = group.operands[1];
  if (conv != nullptr) {
    right.sizes = {right.sizes.back(), right.sizes.front()};
    right.strides = {right.strides.back(), right.strides.front()};
  }
  const Ints shape = to_ints(group.anchor_type.shape);
  const DType dtype = group.anchor_type.dtype;
  return Route{
      "cublaslt", {routed(group.operands[0], shape, dtype), routed(right, shape, dtype)}, kChoices, fuses, build};
}

bool cublas_takes_matrix(const View& view) {
  return (view.dtype == DType::f32 || is_half(view.dtype)) && offset_bytes(view) % kLibraryAlignment == 0 &&
         as_matrices(view).has_value();
}

}  // namespace cutaway::cuda
