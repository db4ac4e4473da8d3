"""The layer that TensorRT's parser chiefly makes of each ONNX operator."""

_OPERATORS = {
    "ACTIVATION": "Clip Elu Gelu HardSigmoid LeakyRelu Relu Selu Sigmoid Softplus Softsign Tanh ThresholdedRelu",
    "ATTENTION_INPUT": "Attention",
    "CAST": "Cast CastLike",
    "CONCATENATION": "Concat",
    "CONDITIONAL_OUTPUT": "If",
    "CONSTANT": "Constant",
    "CONVOLUTION": "Conv",
    "CUMULATIVE": "CumSum",
    "DECONVOLUTION": "ConvTranspose",
    "DEQUANTIZE": "DequantizeLinear",
    "EINSUM": "Einsum",
    "ELEMENTWISE": "Add And Celu Div Equal Greater GreaterOrEqual HardSwish Less LessOrEqual Max Mean Min Mish Mod Mul "
    "Or Pow Sub Sum Xor",
    "FILL": "ConstantOfShape RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range",
    "GATHER": "Gather GatherElements GatherND",
    "GRID_SAMPLE": "GridSample",
    "IDENTITY": "Dropout Identity",
    "LOOP_OUTPUT": "GRU Loop LSTM RNN Scan",
    "LRN": "LRN",
    "MATRIX_MULTIPLY": "Gemm MatMul",
    "NMS": "NonMaxSuppression",
    "NON_ZERO": "NonZero",
    "NORMALIZATION": "GroupNormalization InstanceNormalization LayerNormalization RMSNormalization",
    "ONE_HOT": "OneHot",
    "PARAMETRIC_RELU": "PRelu",
    "POOLING": "AveragePool LpPool MaxPool",
    "QUANTIZE": "QuantizeLinear",
    "REDUCE": "GlobalAveragePool GlobalLpPool GlobalMaxPool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
    "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    "RESIZE": "Resize Upsample",
    "REVERSE_SEQUENCE": "ReverseSequence",
    "ROTARY_EMBEDDING": "RotaryEmbedding",
    "SCALE": "BatchNormalization",
    "SCATTER": "Scatter ScatterElements ScatterND",
    "SELECT": "Trilu Where",
    "SHAPE": "Shape Size",
    "SHUFFLE": "DepthToSpace Flatten Reshape SpaceToDepth Transpose",
    "SLICE": "Expand Pad Slice Split Tile",
    "SOFTMAX": "LogSoftmax Softmax",
    "SQUEEZE": "Squeeze",
    "TOPK": "ArgMax ArgMin TopK",
    "UNARY": "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsInf IsNaN Log Neg Not Reciprocal "
    "Round Sign Sin Sinh Sqrt Tan",
    "UNSQUEEZE": "Unsqueeze",
}
_LAYER_TYPES = {operator: kind for kind, operators in _OPERATORS.items() for operator in operators.split()}

# Their constant operands after the first are weights or settings inside the layer, and not inputs to it.
_HOLDERS = {"CONVOLUTION", "DECONVOLUTION", "SCALE", "SHUFFLE", "SLICE", "REDUCE", "RESIZE", "TOPK", "ACTIVATION"}


def layer_type(operator: str) -> str:
    """The parser looks for a plugin where it has no layer."""
    return _LAYER_TYPES.get(operator, "PLUGIN_V3")


def holds_constant(operator: str, position: int) -> bool:
    return position > 0 and layer_type(operator) in _HOLDERS
