// The numbers of the fields of onnx.proto.
#pragma once

#include <string_view>

namespace kestrel::models::onnx {

// clang-format off
namespace model_field { enum { kVersion = 1, kGraph = 7, kOpsets = 8, kFunctions = 25 }; }
namespace opset_field { enum { kDomain = 1, kVersion = 2 }; }
namespace graph_field { enum { kNodes = 1, kInitializers = 5, kInputs = 11, kOutputs = 12, kSparseInitializers = 15 }; }
namespace function_field { enum { kName = 1, kInputs = 4, kOutputs = 5, kNodes = 7, kOpsets = 9, kDomain = 10, kDefaults = 11, kOverload = 13 }; }
namespace node_field { enum { kInputs = 1, kOutputs = 2, kName = 3, kOp = 4, kAttributes = 5, kDomain = 7, kOverload = 8 }; }
namespace attribute_field { enum { kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8, kStrings = 9, kType = 20, kReference = 21, kSparseTensor = 22 }; }
namespace tensor_field { enum { kDims = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9, kDoubles = 10, kUint64s = 11, kExternal = 13, kLocation = 14 }; }
namespace sparse_field { enum { kValues = 1, kIndices = 2, kDims = 3 }; }
namespace entry_field { enum { kKey = 1, kValue = 2 }; }
namespace info_field { enum { kName = 1, kType = 2 }; }
namespace type_field { enum { kTensor = 1, kSequence = 4, kMap = 5, kSparse = 8, kOptional = 9 }; }
namespace tensor_type_field { enum { kElement = 1, kShape = 2 }; }
namespace shape_field { enum { kDims = 1 }; }
namespace dim_field { enum { kSize = 1, kName = 2 }; }
// clang-format on

// By their codes.
inline constexpr std::string_view kTypeNames =
    "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 "
    "uint64 "
    "complex64 complex128 bfloat16 float8 float8 float8 float8 uint4 int4 float4 float8 uint2 int2";

}  // namespace kestrel::models::onnx
