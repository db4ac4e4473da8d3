#include "backends/cuda/libraries/cudnn_graph.h"

#include <array>

namespace cutaway::cuda {

cudnnDataType_t cudnn_type(DType dtype) {
  if (dtype == DType::f32) return CUDNN_DATA_FLOAT;
  return dtype == DType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

CudnnTensor CudnnGraph::tensor(const Port& port, std::optional<Binding> binding) {
  Descriptor descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  descriptor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, port.type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, port.sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, port.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, ++last_id_)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kLibraryAlignment);
  if (binding) {
    if (binding->scalar) descriptor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
    binding->id = last_id_;
    bindings_.push_back(*binding);
  } else {
    descriptor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true);
  }
  return {descriptor.finalise(), port};
}

CudnnTensor CudnnGraph::input(const Port& port, int position, int64_t offset_bytes) {
  return tensor(port, Binding{.input = position, .offset_bytes = offset_bytes});
}

CudnnTensor CudnnGraph::output(const Port& port) { return tensor(port, Binding{}); }

CudnnTensor CudnnGraph::between(const Port& port) { return tensor(port, std::nullopt); }

CudnnTensor CudnnGraph::scalar(float value, size_t rank) {
  return tensor({Ints(rank, 1), Ints(rank, 1)}, Binding{.scalar = value});
}

Descriptor CudnnGraph::function(cudnnPointwiseMode_t mode, cudnnDataType_t computed_in) {
  return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, computed_in);
}

CudnnTensor CudnnGraph::map(Descriptor function, const std::vector<CudnnTensor>& operands, CudnnTensor result) {
  constexpr std::array kOperands{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                 CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalise())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0F)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1.0F);
  for (size_t i = 0; i < operands.size(); ++i) operation.set(kOperands.at(i), operands[i].descriptor);
  add(operation);
  return result;
}

CudnnTensor CudnnGraph::reduce(cudnnReduceTensorOp_t reduction, const CudnnTensor& x, CudnnTensor result) {
  const Descriptor settings = Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                                  .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
                                  .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, reduction)
                                  .finalise();
  add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor));
  return result;
}

CudnnTensor CudnnGraph::multiply(const CudnnTensor& a, const CudnnTensor& b, CudnnTensor result) {
  const Descriptor settings =
      Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT).finalise();
  add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings));
  return result;
}

}  // namespace cutaway::cuda
