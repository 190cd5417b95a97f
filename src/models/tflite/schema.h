// The numbers of TFLite's schema.fbs. A union takes two fields: its type, and then its table.
#pragma once

#include <string_view>

namespace kestrel::models::tflite {

// clang-format off
namespace model_field { enum { kVersion = 0, kOpcodes = 1, kSubgraphs = 2, kBuffers = 4, kSignatures = 7 }; }
namespace opcode_field { enum { kOldCode = 0, kCustomCode = 1, kCode = 3 }; }
namespace subgraph_field { enum { kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3 }; }
namespace operator_field { enum { kOpcode = 0, kInputs = 1, kOutputs = 2, kOptions = 4, kCustomOptions = 5, kMoreOptions = 12 }; }
namespace tensor_field { enum { kShape = 0, kType = 1, kBuffer = 2, kName = 3, kQuantization = 4, kIsVariable = 5, kSparsity = 6, kSignature = 7, kExternalBuffer = 10 }; }
namespace quantization_field { enum { kScales = 2, kZeros = 3, kDetailsType = 4, kDetails = 5, kAxis = 6 }; }
namespace blockwise_field { enum { kScales = 0, kZeros = 1, kSize = 2, kShape = 3 }; }
namespace sparsity_field { enum { kOrder = 0, kBlockMap = 1, kLevels = 2 }; }
namespace level_field { enum { kIsSparse = 0, kSize = 1, kSegmentsType = 2, kIndicesType = 4 }; }
namespace buffer_field { enum { kData = 0, kOffset = 1, kSize = 2 }; }
namespace signature_field { enum { kInputs = 0, kOutputs = 1, kName = 2, kSubgraph = 4 }; }
namespace alias_field { enum { kName = 0, kTensor = 1 }; }
// clang-format on

inline constexpr int kBlockwiseDetails = 2;

// Both by their codes.
inline constexpr std::string_view kTypeNames =
    "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 "
    "resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8 float8";
inline constexpr std::string_view kOpNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS "
    "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE "
    "VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE "
    "RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD "
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST "
    "BITWISE_XOR RIGHT_SHIFT";
inline constexpr int kCompositeCode = 206;

}  // namespace kestrel::models::tflite
