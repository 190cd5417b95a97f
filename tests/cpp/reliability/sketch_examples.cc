// Valid uses of the ops, for the fuzzer to damage. A row begins with the ops that it serves, of
// which "*" is the one at hand. An op without a row gets as many matrices as it needs.
#include <algorithm>

#include "models/onnx/ops/ops.h"
#include "models/tflite/ops/ops.h"
#include "reliability/sketch.h"

namespace kestrel::test {
namespace {

// "+" stands for the domain com.microsoft, and "%" for ai.onnx.ml.
constexpr std::string_view kOnnx = R"(
Constant * .value_ints=1,2
Constant * .value_floats=1.,2.
Add,Pow,Greater * f2,3 f2 .broadcast=1 .axis=0 @6
And,Or,Xor * b2,3 b3
Not * b2,3
BitwiseNot * i2,3
BitwiseAnd,BitwiseOr,BitwiseXor,Div,Pow,Mod * i2,3 i3
Add,Div,Pow,Greater,Max,Min,Sum,Mean,PRelu * f2,3 f3
Mod * f2,3 f3 .fmod=1
BitShift * u2,3 u3 .direction=LEFT|RIGHT
Where * b2,3 f3 f2,1
Cast * f2,3 .to=1|2|3|6|7|9|10|11|13|16|22
Clip,Dropout * f2,3 ?f
Elu,Celu,Selu,Swish,LeakyRelu * f2,3 ?.alpha=0.5
ImageScaler * f1,2,3,3 .bias=1.,2.
Shape * f2,3,4 ?.start=1 ?.end=-1
Reshape * f2,3,4 l=0,-1,2
Reshape * f2,3 .shape=3,2 ?.allowzero=1 @4
Flatten,Softmax,LogSoftmax,Hardmax,LpNormalization * f2,3,4 ?.axis=1 ?@11
Squeeze,Unsqueeze * f2,1,3 l=1
Transpose * f2,3,4 ?.perm=1,0,2
Concat * f2,3 f2,4 ?f2,1 .axis=1
Split * f2,6 ?l=2,4 .axis=1 >ff
Split * f5 .num_outputs=3 >fff
Slice,DynamicSlice * f4,5 l=1,3 l=3,0 l=0,1 ?l=1,-1
Crop * f1,2,4,4 .border=1,1,1,1 ?.scale=2,2
Pad * f3,4 l=1,2,-1,1 ?f .mode=constant|edge|wrap|reflect
Pad * f3,4 l=5,6 - l=1 .mode=constant|edge|wrap|reflect
Pad * f3 .pads=1,2 .value=1. @10
CenterCropPad * f3,4 l=5,2 ?.axes=1,0
Expand,Tile * f3,1 l=3,4
DepthToSpace,SpaceToDepth * f1,4,2,6 .blocksize=2
ConstantOfShape,HannWindow,HammingWindow,BlackmanWindow * l=4
Range * l:1 l:7 l:2
Range * f:1 f:7 f:2
EyeLike * f2,3 ?.k=1 ?.dtype=6
Trilu * f2,3,4 ?l:1 ?.upper=0
MatMul,+FusedMatMul,+TransposeMatMul * f2,3,4 f4,5
+FusedMatMul * f2,3,4 f2,3,4 .transBatchA=1 .transBatchB=1 .transB=1 .alpha=2.
Gemm,+FusedGemm * f3,4 f5,4 ?f5 .transB=1 ?.alpha=2.
MatMul,Gemm QuantizeLinear f3,4 f u ; DequantizeLinear $0 f u ; DequantizeLinear c4,5 f5 ?c5 ; * $1 $2
Conv DequantizeLinear u1,2,4,4 f u ; DequantizeLinear c3,2,2,2 f3 ?c3 .axis=0 ; * $0 $1 ?f3
Einsum * f2,3 f3,4 .equation=ij,jk->ik|...j,jk|ab,bc->
Det * f2,3,3
Gather * f3,4 l2,2 ?.axis=1
GatherElements * f3,4 l3,2 ?.axis=1
GatherND * f2,3,4 l2,1 ?.batch_dims=1
Scatter,ScatterElements * f3,4 l2,4 f2,4 ?.axis=1 .reduction=none|add|mul|max
ScatterND * f3,4 l2,1 f2,4 .reduction=none|add|mul|min
TensorScatter * f2,4,3 f2,1,3 ?l2 .mode=linear|circular
OneHot * l2,3 l:4 f2 ?.axis=1
Compress * f3,4 b3 ?.axis=0
ReverseSequence * f3,2,4 l=1,3
TopK * f3,4 l=2 ?.axis=0 ?.largest=0 >ff
Unique * f3,4 ?.axis=1 ?.sorted=0 >ffff
NonMaxSuppression * f1,5,4 f1,2,5 l=3 f=0.5 ?f=0 ?.center_point_box=1
Conv,+FusedConv * f1,4,5,5 f6,2,3,3 ?f6 .group=2 ?.strides=2,1 ?.dilations=1,2 ?.pads=1,0,1,2 ?.auto_pad=SAME_UPPER|SAME_LOWER
Conv,ConvTranspose * f1,2,5 f2,2,3 ?.strides=2, ?.pads=1,1
Conv,ConvTranspose * f1,2,3,3,3 f2,2,2,2,2 ?.strides=1,2,1
ConvTranspose * f1,4,3,3 f4,2,3,3 .group=2 .strides=2,2 ?.dilations=1,2 ?.pads=1,0,1,1 ?.output_padding=1,1 ?.output_shape=6,6 ?.auto_pad=SAME_UPPER
MaxPool,AveragePool,LpPool * f1,2,5,5 .kernel_shape=2,3 ?.strides=2,2 ?.pads=1,1,0,1 ?.dilations=2,1 ?.ceil_mode=1 ?.auto_pad=SAME_LOWER
MaxPool * f1,2,4,4 .kernel_shape=2,2 ?.strides=2,2 ?.storage_order=1 >ff
AveragePool * f1,2,5 .kernel_shape=3, .pads=1,1 .count_include_pad=1 ?.ceil_mode=1
GlobalAveragePool,GlobalMaxPool,GlobalLpPool,MeanVarianceNormalization * f1,2,3,3
MaxUnpool * f1,1,2,2 l1,1,2,2 ?l=1,1,5,5 .kernel_shape=2,2 .strides=2,2
Col2Im * f1,4,9 l=4,4 l=2,2 .strides=1,1 .pads=0,0,0,0 .dilations=1,1
ReduceSum,ReduceProd,ReduceMin,ReduceMean,ReduceL2,ReduceLogSumExp * f2,3,4 ?l=0,2 ?.keepdims=0
ArgMax,ArgMin * f2,3 ?.axis=1 ?.select_last_index=1
CumSum * f2,3 l:1 ?.exclusive=1 ?.reverse=1
QuantizeLinear * f2,3 f3 ?c3 .axis=1
QuantizeLinear * f2,4 f2,2 .block_size=2 .output_dtype=22
DequantizeLinear * c2,4 f2,2 ?c2,2 .block_size=2
MatMulInteger * u3,4 c4,5 u ?c5
QLinearMatMul * u3,4 f u c4,5 f c f u
ConvInteger * u1,2,4,4 c3,2,2,2 u ?c3 ?.pads=1,1,1,1 ?.strides=2,1
QLinearConv * u1,2,4 f u c3,2,2 f3 c3 f u ?i3 ?.dilations=2,
BatchNormalization * f2,3,4 f3 f3 f3 f3 ?>fff
InstanceNormalization * f2,3,4 f3 f3
GroupNormalization * f2,4,3 f4 f4 .num_groups=2
LayerNormalization * f2,3 f3 ?f3 ?.axis=0 ?>fff
LRN * f1,4,2,2 .size=3
Attention * f1,4,3,2 f1,2,5,2 f1,2,5,2 ?b3,5 ?.is_causal=1 ?.softcap=2. .qk_matmul_output_mode=0|3 ?>ffff
Attention * f1,3,4 f1,3,4 f1,3,4 f3,5 f1,2,2,2 f1,2,2,2 .q_num_heads=2 .kv_num_heads=2 >fff
RotaryEmbedding * f1,3,8 f5,2 f5,2 l1,3 .num_heads=2 ?.interleaved=1 ?.rotary_embedding_dim=2
If * b .then_branch=#0 .else_branch=#0
Loop * l:3 b:1 f2,3 .body=#1 >ff
Scan * f3 f4,3 .body=#2 .num_scan_inputs=1 ?.scan_input_directions=1, ?.scan_output_axes=1, >ff
Scan * - f2,3 f2,4,3 .body=#2 .num_scan_inputs=1 @8 >ff
NegativeLogLikelihoodLoss,SoftmaxCrossEntropyLoss * f2,3 l2 ?f3 ?.ignore_index=1 .reduction=mean|none
RandomNormal,RandomUniform * .shape=2,3 .seed=1.
Multinomial * f2,3 .sample_size=4 .seed=1.
RNN * f3,2,4 f1,5,4 f1,5,5 f1,10 ?i=3,1 ?.activations=Elu, .hidden_size=5
GRU * f3,2,4 f2,6,4 f2,6,2 f2,12 i=3,1 ?f2,2,2 .direction=bidirectional ?.linear_before_reset=1 ?.activations=Tanh,Elu,Tanh,Elu
LSTM * f3,3,4 f1,8,4 f1,8,2 f1,16 - - - ?f1,6 ?.layout=1 ?.input_forget=1 ?.clip=1. >fff
Upsample * f1,2,3,3 f=1,1,2,1.5 .mode=nearest|linear @9
Resize * f1,2,3,3 - f=1,1,2,0.7 .mode=nearest|linear|cubic ?.antialias=1 ?.coordinate_transformation_mode=align_corners|asymmetric|half_pixel_symmetric
Resize * f2,3,4 f=0,0.2,1,1.2 - l=6,3 .axes=1,2 .mode=nearest|linear|cubic ?.coordinate_transformation_mode=tf_crop_and_resize ?.keep_aspect_ratio_policy=not_larger|not_smaller
GridSample * f1,2,3,3 f1,2,4,2 .mode=linear|cubic|nearest .padding_mode=zeros|border|reflection ?.align_corners=1
GridSample * f1,2,3,3,3 f1,2,2,2,3 .mode=linear|nearest .padding_mode=zeros|reflection
RoiAlign * f2,2,4,4 f3,4 l3 .output_height=2 .output_width=3 ?.sampling_ratio=2 ?.spatial_scale=2.
AffineGrid * f2,2,3 l=2,1,3,4
SequenceEmpty * ; SequenceLength $0
SequenceConstruct,SplitToSequence * f2,3 ; ConcatFromSequence $0 .axis=0 ?.new_axis=1
SequenceLength,SequenceAt,ConcatFromSequence SplitToSequence f5,3 l:2 ; SequenceAt $0 l:1 ; SequenceLength $0 ; ConcatFromSequence $0 .axis=0
SequenceInsert SplitToSequence f5,3 l=2,3 ; * $0 f1,3 ?l:1 ; ConcatFromSequence $1 .axis=0
SequenceErase SplitToSequence f5,3 ; * $0 ?l:1 ; ConcatFromSequence $1 .axis=0
SequenceMap SplitToSequence f2,3 .keepdims=0 ; * $0 .body=#3 ; ConcatFromSequence $1 .axis=0
Optional * f2,3
DFT * f2,4,2 ?l:6 ?.inverse=1 ?.onesided=1
STFT * f1,9,1 l:2 f4 ?l:4
MelWeightMatrix * l:3 l:16 l:800 f:0 f:400
+MatMulNBits * f2,16 u3,1,8 f3 ?u3 .K=16 .N=3 .block_size=16 .bits=4
+MatMulBnb4 * f2,4 u6 f3 .K=4 .N=3 .block_size=4 .quant_type=0|1
+GatherBlockQuantized * u3,4 l2 f3,2 ?u3,1 .block_size=4 .bits=4 .gather_axis=0 .quantize_axis=1
+Attention * f1,3,4 f4,12 f12 ?i=2 .num_heads=2 ?.unidirectional=1 ?.qkv_hidden_sizes=4,4,4
+QAttention * u1,3,4 c4,12 f12 f f i1,5 u c f2,1,2,2,2 .num_heads=2 >ff
+MultiHeadAttention * f1,3,4 f1,5,4 f1,5,4 f12 ?i1,5 .num_heads=2 ?>fff
+MultiHeadAttention * f1,3,2,3,2 .num_heads=2
+GroupQueryAttention * f2,1,8 f2,1,4 f2,1,4 f2,1,3,4 f2,1,3,4 i=3,2 i:4 f6,2 f6,2 .num_heads=2 .kv_num_heads=1 ?.do_rotary=1 ?.local_window_size=2 ?.smooth_softmax=1 >fff
+GroupQueryAttention * f1,3,16 - - - - i=2 i:3 .num_heads=2 .kv_num_heads=1
+GroupQueryAttention * f1,1,48 f1,1,16 f1,1,16 !f1,1,17,16 !f1,1,17,16 i=17 i:18 f20,8 f20,8 .num_heads=3 .kv_num_heads=1 ?.do_rotary=1 ?.rotary_interleaved=1 ?.local_window_size=5 ?.softcap=2. >fff
+GroupQueryAttention * f1,2,32 f1,2,16 f1,2,16 !h1,1,15,16 !h1,1,15,16 i=16 i:17 .num_heads=2 .kv_num_heads=1 >fhh
+MultiHeadAttention * f1,3,16 f1,3,16 f1,3,16 - - f1,1,3,19 !f1,2,16,8 !f1,2,16,8 .num_heads=2 ?.unidirectional=1 >fff
MatMul Concat !f1,2,16,8 f1,2,1,8 .axis=2 ; Identity $0 ; Unsqueeze $0 l=2 ; Expand $2 l=1,2,3,17,8 ; Reshape $3 l=1,6,17,8 ; Transpose $4 .perm=0,1,3,2 ; Mul $5 f ; * !f1,6,1,8 $6 ; Add $7 f17 ; Softmax $8 ; MatMul $9 $4
Neg Identity !f2,3,4 ; Slice $0 l=2 l=4 l=2 ; Slice $0 l=0 l=2 l=2 ; * $1 ; Concat $3 $2 .axis=2 ; Mul $0 f3,4 ; Mul $4 f3,4 ; Add $5 $6
LayerNormalization,RMSNormalization * !f2,17 f17
+RotaryEmbedding * f1,3,8 l1 f5,2 f5,2 ?.interleaved=1
+SkipLayerNormalization,+SkipSimplifiedLayerNormalization * f1,2,3 f1,2,3 f3 ?f3
+EmbedLayerNormalization * i1,3 i1,3 f5,4 f5,4 f2,4 f4 f4 ?i1,3 >ff
+BiasSplitGelu * f2,4 f4
+MatMulIntegerToFloat * u3,4 c4,5 f f5 u c5 ?f5
+DynamicQuantizeMatMul * f3,4 c4,5 f5 ?c5
+DynamicQuantizeLSTM * f3,2,4 c1,4,8 c1,2,8 - - - - - f1 c1 f1 c1
+QGemm * u3,4 f u c5,4 f c i5 ?f .transB=1
+QLinearAdd,+QLinearMul * u2,3 f u u3 f u f ?u
+QLinearSigmoid,+QLinearLeakyRelu,+QLinearGlobalAveragePool * u1,2,3 f u f u
+QLinearSoftmax * u2,3 f u f u .opset=13
+QLinearAveragePool * u1,3,3,3 f u f u .kernel_shape=2,2 ?.channels_last=1
+QLinearConcat * f u u2,3 f u u2,3 f u .axis=0
+QLinearWhere * b3 u3 f u u3 f u f u
%LinearClassifier * f2,2 .coefficients=1.,2.,3.,4. .intercepts=1.,2.|1., .classlabels_ints=3,4 .post_transform=NONE|SOFTMAX_ZERO|PROBIT >ff
%LinearRegressor * f2,2 .coefficients=1.,2.,3.,4. .targets=2
%Scaler * f2,3 .offset=1., .scale=1.,2.,3.
%Imputer * f2,3 .imputed_value_floats=1.,
%ArrayFeatureExtractor * f2,3 l2
%OneHotEncoder * l2 .cats_int64s=0,1
%ZipMap * f2,3 ; SequenceLength $0
%TreeEnsembleRegressor * f2,3 TREE .target_treeids=0,0 .target_nodeids=1,2 .target_ids=0,1 .target_weights=1.,2. .n_targets=2 .aggregate_function=SUM|AVERAGE|MAX
%TreeEnsembleClassifier * f2,3 TREE .class_treeids=0,0 .class_nodeids=1,2 .class_ids=0,1|0,0 .class_weights=1.,2. .classlabels_int64s=3,4 ?.base_values=1., >ff
)";

constexpr std::string_view kTree =
    ".nodes_treeids=0,0,0 .nodes_nodeids=0,1,2 .nodes_modes=BRANCH_LT,LEAF,LEAF "
    ".nodes_values=1.,0.,0. .nodes_truenodeids=1,0,0 .nodes_falsenodeids=2,0,0 "
    ".nodes_featureids=1,0,0";

constexpr std::string_view kTflite = R"(
IF * b f .0=#5 .1=#5
WHILE * f .0=#4 .1=#5
STABLEHLO_COMPOSITE * f .1=#5
CALL_ONCE,VAR_HANDLE,READ_VARIABLE,ASSIGN_VARIABLE CALL_ONCE .0=#6 > ; VAR_HANDLE >r ; READ_VARIABLE $0 ; ADD $1 f3 ; ASSIGN_VARIABLE $0 $2 > ; NEG $2
TFLite_Detection_PostProcess * f1,5,4 f1,5,3 f5,4 .max_detections=3 .num_classes=2 ?.max_classes_per_detection=2 ?.detections_per_class=2 ?.use_regular_nms=1 .nms_iou_threshold=0.5 .y_scale=9. .x_scale=9. .h_scale=5. .w_scale=5. >ffff
COMPLEX_ABS,REAL,IMAG * z2,3
LOGICAL_NOT * b2,3 >b
LOGICAL_AND,LOGICAL_OR * b2,3 b3 >b
BITWISE_XOR,RIGHT_SHIFT,FLOOR_DIV,FLOOR_MOD * i2,3 i3 >i
ADD,DIV * f2,3 f3 .0=0|1|2|4
SELECT,SELECT_V2 * b2 f2,2 f2,2
CAST,QUANTIZE,SHAPE * f2,3 ?>c ?>l
BUCKETIZE * f2,3 .0=0.5,1. >i
SUM,MEAN,REDUCE_PROD,REDUCE_MIN,REDUCE_MAX,ARG_MAX,ARG_MIN,CUMSUM,EXPAND_DIMS,REVERSE_V2 * f2,3 i=1 ?.0=1
REDUCE_ALL,REDUCE_ANY * b2,3 i=1,0 >b
SOFTMAX,LEAKY_RELU * f2,3 .0=0.5
LOCAL_RESPONSE_NORMALIZATION * f1,2,2,4 .0=1 .1=1. .2=1. .3=0.5
GATHER * f2,3,4 i2,2 .0=1 ?.1=1
GATHER,GATHER_ND * f3,4 i2,2
EMBEDDING_LOOKUP * i2 f3,4
SCATTER_ND * i2,1 f2,4 i=3,4
SPARSE_TO_DENSE * i2,2 i=3,4 f2 f
DYNAMIC_UPDATE_SLICE * f3,4 f2,2 i2
SEGMENT_SUM * f3,4 i=0,0,2
UNSORTED_SEGMENT_SUM,UNSORTED_SEGMENT_PROD,UNSORTED_SEGMENT_MIN,UNSORTED_SEGMENT_MAX * f3,4 i3 i:2
ONE_HOT * i2,3 i:4 f f ?.0=-1
UNIQUE * f5 >fi
TOPK_V2 * f2,4 i:2 >fi
REVERSE_SEQUENCE * f2,3 i=1,3 .0=1 .1=0
NON_MAX_SUPPRESSION_V4 * f5,4 f5 i:3 f:0.5 f:0 >ii
NON_MAX_SUPPRESSION_V5 * f5,4 f5 i:3 f:0.5 f:0 f:0.5 >ifi
CONV_2D * f1,5,5,2 f4,3,3,2 ?f4 .0=0|1 .1=1|2 .2=1|2 .3=0|1 ?.4=2 ?.5=2
DEPTHWISE_CONV_2D * f1,5,5,2 f1,3,3,4 ?f4 .0=0|1 .1=1|2 .2=1|2 .4=0|3 ?.5=2 ?.6=2
CONV_3D * f1,3,3,3,2 f2,2,2,2,4 ?f4 .0=0|1 .1=1|2 .2=1 .3=1 ?.5=2
TRANSPOSE_CONV * i=1,6,6,4 f4,3,3,2 f1,3,3,2 ?f4 .1=2 .2=2
CONV_3D_TRANSPOSE * i=1,4,4,4,3 f2,2,2,3,1 f1,2,2,2,1 .1=2 .2=2 .3=2
MAX_POOL_2D,AVERAGE_POOL_2D,L2_POOL_2D * f1,5,5,2 .0=0|1 .1=1|2 .2=2 .3=2 .4=3 ?.5=1
RESIZE_BILINEAR,RESIZE_NEAREST_NEIGHBOR * f1,3,3,2 i=5,2 ?.0=1 ?.3=1
FULLY_CONNECTED * f2,3,4 f5,4 ?f5 ?.0=1 ?.2=1
BATCH_MATMUL * f2,3,4 f2,5,4 .1=1 ?>i
RFFT2D * f3,4 i=4,4 >z
RESHAPE * f2,3 ?i=3,-1 .0=6,
SQUEEZE * f2,1,3 ?.0=1,
TRANSPOSE * f2,3 i=1,0
CONCATENATION,PACK * f2,3 f2,3 ?.0=1 ?.1=1
UNPACK * f2,3 .0=2 .1=0 >ff
SPLIT * i:1 f2,4 .0=2 >ff
SPLIT_V * f2,4 i=1,-1 i:1 >ff
SLICE * f3,4 i=1,1 i=2,-1
STRIDED_SLICE * f3,4 i=1,0 i=2,3 i=1,2 ?.0=1 ?.1=2 ?.2=1 ?.3=2 ?.5=1
STRIDED_SLICE * f4 i=1 i=2 i=1 .4=1
TILE,BROADCAST_TO * f3,1 i=3,4
BROADCAST_ARGS * i=3,1 i=4 >i
PAD,MIRROR_PAD * f3,4 i2,2=1,0,2,1 ?.0=1
PADV2 * f3,4 i2,2=1,0,2,1 f
SPACE_TO_BATCH_ND,BATCH_TO_SPACE_ND * f4,2,2,1 i=2,2 i2,2=1,1,0,0
SPACE_TO_DEPTH,DEPTH_TO_SPACE * f1,2,6,4 .0=2
FILL * i=2,3 f
RANGE * i:1 i:7 i:2
RANGE * f:1 f:7 f:2
MATRIX_SET_DIAG * f3,4 f3
Convolution2DTransposeBias * f1,3,3,2 f4,2,2,2 f4 .raw=1,2,2|2,1,2
MaxPoolingWithArgmax2D * f1,5,4,2 .raw=1,2,2,2,2,0|2,2,2,2,2,0 >ff
MaxUnpooling2D * f1,2,2,3 f1,2,2,3 .raw=1,2,2,2,2,0
UNIDIRECTIONAL_SEQUENCE_LSTM * f2,2,4 f3,4 f3,4 f3,4 f3,4 f3,3 f3,3 f3,3 f3,3 f3 f3 f3 f3 f3 f3 f3 - - v2,3 v2,3 .0=4 ?.1=1. ?.3=1
LSTM * f2,4 - f3,4 f3,4 f3,4 - f3,5 f3,5 f3,5 - - - - f3 f3 f3 f5,3 f5 v2,5 v2,3 - f3 f3 f3 .0=4
)";

std::string replaced(std::string text, std::string_view mark, std::string_view by) {
  const size_t at = text.find(mark);
  return at == text.npos ? text : text.replace(at, mark.size(), by);
}

}  // namespace

const std::vector<Example>& examples() {
  static std::vector<Example> all;
  if (!all.empty()) return all;
  const auto add = [&](kestrel_format format, const std::string& key, const std::string& op,
                       int least) {
    const size_t before = all.size();
    for (const std::string_view row :
         split(format == KESTREL_FORMAT_ONNX ? kOnnx : kTflite, "\n")) {
      const size_t space = row.find(' ');
      if (std::ranges::count(split(row.substr(0, space), ","), key) == 0) continue;
      const std::string text = replaced(std::string(row.substr(space + 1)), "TREE", kTree);
      all.push_back({format, op, replaced(text, "*", op)});
    }
    if (all.size() > before) return;
    all.push_back({format, op, op});
    for (int i = 0; i < least; ++i) all.back().text += " f2,3";
  };
  models::onnx::each_op([&](std::string_view domain, const models::onnx::Op& op) {
    const std::string mark = domain.empty() ? "" : domain == "com.microsoft" ? "+" : "%";
    add(KESTREL_FORMAT_ONNX, mark + op.name,
        std::string(domain) + (domain.empty() ? "" : ".") + op.name, op.least);
  });
  models::tflite::each_op([&](const models::tflite::Op& op) {
    const std::string name = replaced(op.name, "custom ", "");
    add(KESTREL_FORMAT_TFLITE, name, name, op.least);
  });
  return all;
}

}  // namespace kestrel::test
