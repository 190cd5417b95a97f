// What a node does, as data. The alternative of `Op` is the op code, and its members are all its
// attributes and settings. Shapes are not repeated here: they are those of the node and its inputs.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "kernels/attention.h"
#include "kernels/blocks/product.h"
#include "kernels/bytes/bottleneck.h"
#include "kernels/bytes/elements.h"
#include "kernels/conv/bottleneck.h"
#include "kernels/elementwise/formula.h"
#include "kernels/image/filters.h"
#include "kernels/image/resample.h"
#include "kernels/index/check.h"
#include "kernels/recurrent.h"
#include "kernels/reduce/norm.h"
#include "kernels/reduce/reduce.h"
#include "kernels/rotary.h"
#include "kernels/window/pooling.h"
#include "kernels/window/winners.h"

namespace kestrel {

struct Body;
class Key;

// `kName` is what a profile calls an op. Those that have none go by their attributes.
namespace op {

// ---- Moving elements ----

// A slice, transposition or repetition. It starts at `begin`, and one place along axis i of the
// result is `strides[i]` places along axis `axes[i]` of the input. With no axes, it is the input as
// it is.
struct View {
  Dims begin;
  Dims axes;
  Dims strides;

  friend bool operator==(const View&, const View&) = default;
};

struct Pad {
  static constexpr const char* kName = "pad";
  Dims before;
  Element value;
};

struct MirrorPad {
  static constexpr const char* kName = "mirror_pad";
  Dims before;
  bool repeats_edge;
};

struct Concat {
  static constexpr const char* kName = "concat";
  int axis;
};

// ---- Indices, which are valid int32 for every op but their check ----

struct CheckIndices {
  static constexpr const char* kName = "check_indices";
  IndexBounds bounds;
};

// The place of each row of indices among the slices of `shape`.
struct SliceNumbers {
  static constexpr const char* kName = "slice_numbers";
  Shape shape;
};

// The place in `shape` of each index along `axis`.
struct ElementNumbers {
  static constexpr const char* kName = "element_numbers";
  Shape shape;
  int axis;
};

// Of a table and its indices, whose first `batch_axes` axes are shared.
struct Gather {
  static constexpr const char* kName = "gather";
  int axis;
  int batch_axes;
};

// The same along the first axis, of a table that is held in the form in which products read it.
struct PackedGather {
  static constexpr const char* kName = "gather";
};

// Of a base, the numbers of its slices, and their updates. If there is a fourth input, it picks
// the updates out of the third. Only a sum combines slices of more than one element.
struct Scatter {
  static constexpr const char* kName = "scatter";
  int slice_size;
  bool combines;
  Reduction reduction = Reduction::kSum;
};

// Of the values and their weights, which may be empty.
struct Bincount {
  static constexpr const char* kName = "bincount";
};

struct OneHot {
  static constexpr const char* kName = "one_hot";
  Element on;
  Element off;
};

struct Sequence {
  static constexpr const char* kName = "range";
  double start;
  double increment;
};

// ---- Arithmetic ----

// Of one to three operands, which broadcast.
struct Elementwise {
  ElementCode code;
};

// Over the axes on which the result has size 1. prepare_reduction explains `as_rows`.
struct Reduce {
  static constexpr const char* kName = "reduce";
  Reduction reduction;
  bool as_rows = false;
};

struct ScanAxis {
  static constexpr const char* kName = "scan";
  Scan scan;
  int axis;
};

struct IndexOfExtreme {
  int axis;
  bool minimum;
};

struct MatrixProduct {
  static constexpr const char* kName = "matmul";
  bool right_is_transposed = false;
  Formula epilogue{};
};

// Of a matrix and the transposed rows of such a table as PackedGather reads, but only of those
// that fill its panels.
struct PackedProduct {
  static constexpr const char* kName = "matmul";
};

// Of the inputs, weights, state, extra and lengths. It gives the sequence and the last state.
struct Recurrent {
  static constexpr const char* kName = "recurrent";
  RecurrentCell cell;
};

// ---- Quantization. ByteProduct, BytePair and BlockProduct are their kernels' own structs. ----

// It gives the scale and the zero point.
struct FitQuantization {
  static constexpr const char* kName = "fit_quantization";
};

// Of floats, a scale and a zero point.
struct Quantize {
  static constexpr const char* kName = "quantize";
};

// Of sums, a bias and a factor for each place along their last axis, and a zero point.
struct Requantize {
  static constexpr const char* kName = "requantize";
  bytes::Clamp clamp;
};

// Of bytes and a table of 256.
struct LookUp {
  static constexpr const char* kName = "look_up";
};

// ---- Along the last axis ----

struct Softmax {
  static constexpr const char* kName = "softmax";
};

struct NeighbourSum {
  static constexpr const char* kName = "lrn";
  int radius;
};

struct Fft {
  static constexpr const char* kName = "fft";
  bool inverse;
};

struct TopIndices {
  static constexpr const char* kName = "top_k";
};

struct SearchSorted {
  static constexpr const char* kName = "search_sorted";
  bool right;
};

struct Multinomial {
  static constexpr const char* kName = "multinomial";
  uint64_t seed;
};

// ---- Images ----

struct Resize {
  static constexpr const char* kName = "resize";
  Resizing resizing;
};

struct ResizeGradient {
  static constexpr const char* kName = "resize_backprop";
  Resizing resizing;
};

// Of the images, the boxes and the number of each one's image.
struct Crop {
  static constexpr const char* kName = "crop_and_resize";
  Sampling sampling;
  float fill_value;
};

// Of the images, their transforms and the pixel outside them.
struct Project {
  static constexpr const char* kName = "transform";
  Sampling sampling;
  Border border;
};

// Of the images and the pixel outside them.
struct Rotate {
  static constexpr const char* kName = "rotate";
  Sampling sampling;
  double radians;
  Point centre;
};

struct GridSample {
  static constexpr const char* kName = "grid_sample";
  Sampling sampling;
  Filter filter;
  Border border;
  bool align_corners;
};

struct PackRgba {
  static constexpr const char* kName = "pack_rgba";
  uint8_t alpha;
};

// ---- Windows. Convolution and Pooling are their kernels' own structs. ----

struct Dilation {
  static constexpr const char* kName = "dilation2d";
  Geometry geometry;
};

struct Winners {
  static constexpr const char* kName = "max_pool_argmax";
  Geometry geometry;
  bool include_batch;
};

// Of dy, x and a dilation's filter.
struct ToWinners {
  Geometry geometry;
  WinnerGradient gradient;
};

struct MeanPoolGradient {
  static constexpr const char* kName = "avg_pool_backprop";
  Geometry geometry;
};

// Of x and dy.
struct FilterGradient {
  static constexpr const char* kName = "conv_backprop_filter";
  Geometry geometry;
  bool is_depthwise;
};

// Of dy and the filter.
struct DepthwiseInputGradient {
  static constexpr const char* kName = "depthwise_conv2d_backprop_input";
  Geometry geometry;
};

// ---- Attention. Rotary is its kernel's own struct. ----

// `targets` has the shape to which each input broadcasts. Only planning makes one a node's op.
struct ElementwiseGroup {
  static constexpr const char* kName = "elementwise";
  Formula formula;
  std::vector<Shape> targets;
};

// Of queries, keys, values, any sinks, and what else the formula reads. Keys and values of float16
// must have the shape [batch, heads, tokens, size], and be able to grow.
struct Attention {
  static constexpr const char* kName = "attention";
  Attending attending;
  // From the scores to their softmax. The targets are those of the last inputs.
  ElementwiseGroup terms;
};

// A concat along `axis` whose result can grow in place: see kernels/growing.h. Its first input is
// the last part, as float32. The part before that may be left out.
struct Append {
  static constexpr const char* kName = "append";
  int axis;
};

// ---- A part of a compiled function ----

// The inputs are the body's leaves, and the results its outputs.
struct Call {
  static constexpr const char* kName = "call";
  std::shared_ptr<const Body> body;
};

// ---- Only planning makes the ops from here on, and Norm ----

// A later result of its input's op.
struct LaterResult {
  static constexpr const char* kName = "result";
};

// A depthwise convolution with a 1x1 convolution before it, after it, or both.
struct RowByRow {
  static constexpr const char* kName = "conv";
  std::vector<Layer> layers;
};

// Of each row of the first input, less that row's element of the second if there is one.
struct SumOfSquares {
  static constexpr const char* kName = "reduce";
};

}  // namespace op

using Op = std::variant<
    op::View, op::Pad, op::MirrorPad, op::Concat, op::CheckIndices, op::SliceNumbers,
    op::ElementNumbers, op::Gather, op::PackedGather, op::Scatter, op::Bincount, op::OneHot,
    op::Sequence, op::Elementwise, op::Reduce, op::ScanAxis, op::IndexOfExtreme, op::MatrixProduct,
    op::PackedProduct, op::Recurrent, op::FitQuantization, op::Quantize, op::Requantize, op::LookUp,
    BytePair, BlockProduct, op::Softmax, op::NeighbourSum, op::Fft, op::TopIndices,
    op::SearchSorted, op::Multinomial, op::Resize, op::ResizeGradient, op::Crop, op::Project,
    op::Rotate, op::GridSample, op::PackRgba, Convolution, ByteProduct, Pooling, op::Dilation,
    op::Winners, op::ToWinners, op::MeanPoolGradient, op::FilterGradient,
    op::DepthwiseInputGradient, op::Call, op::LaterResult, op::ElementwiseGroup, op::RowByRow,
    ByteBottleneck, op::SumOfSquares, Norm, op::Attention, op::Append, Rotary>;

const char* name_of(const Op& op);

// Appends the op code and every attribute. Two ops append the same only if they do the same.
void encode(const Op& op, Key& key);

// The name and those attributes, as in "concat 1".
std::string text_of(const Op& op);

// Null unless `op` is a product.
const Formula* epilogue_of(const Op& op);
Formula* epilogue_of(Op& op);

}  // namespace kestrel
