// Patterns for each rule: that it applies where it should, and that it changes no bit whatever
// else becomes of the pattern's values.
#include "graph/plan/rules.h"

#include <cmath>
#include <functional>
#include <set>

#include "graph/plan/schedule.h"
#include "support/bytes.h"
#include "support/recorder.h"

namespace kestrel::test {
namespace {

struct Pattern {
  const char* name;
  const char* rule;  // one that must apply; null for a near miss
  int ops_left;      // after all rules
  std::function<void(Recorder&)> build;
};

constexpr std::initializer_list<int> kImage{2, 5, 7, 8};
constexpr std::initializer_list<int> kToFirst{0, 3, 1, 2};
constexpr std::initializer_list<int> kToLast{0, 2, 3, 1};
constexpr std::initializer_list<int> kMargins{0, 0, 1, 2, 0, 1, 0, 0};
constexpr std::initializer_list<int> kFourMoreChannels{0, 0, 0, 0, 0, 0, 0, 4};

constexpr auto kAdd = KESTREL_BINARY_ADD;
constexpr auto kSub = KESTREL_BINARY_SUB;
constexpr auto kMul = KESTREL_BINARY_MUL;
constexpr auto kDiv = KESTREL_BINARY_DIV;
constexpr auto kRelu = KESTREL_UNARY_RELU;

kestrel_tensor product(Recorder& r) { return r.conv(r.input(kImage), 1, 8); }

kestrel_tensor channels_first(Recorder& r) {
  return r.listed(kestrel_transpose, product(r), kToFirst);
}

auto reduce_moved(kestrel_reduce_op op, const Sizes& shape, const Sizes& order, const Sizes& axes) {
  return [=](Recorder& r) {
    r.op(kestrel_reduce, op, r.listed(kestrel_transpose, r.input(shape), order), axes.data(),
         std::ssize(axes), true);
  };
}

auto padded_convolution(const Sizes& image, int size, int out_channels, int stride) {
  return [=](Recorder& r) {
    const int half = size / 2;
    const kestrel_window valid{.size = {},
                               .stride = {stride, stride},
                               .dilation = {1, 1},
                               .pad_before = {},
                               .pad_after = {},
                               .padding = 0,
                               .rounding = 0,
                               .layout = 0};
    const auto padded = r.pad(r.input(image), {0, 0, half, half, half, half, 0, 0});
    r.op(out_channels > 0 ? kestrel_conv2d : kestrel_depthwise_conv2d, padded,
         r.input({size, size, image.back(), std::max(out_channels, 1)}), &valid);
  };
}

void max_pool(Recorder& r, double padding) {
  const kestrel_window window = same_window(3, 2);
  r.op(kestrel_max_pool, r.pad(r.input(kImage), kMargins, padding), &window);
}

auto gather_and_sum(const Sizes& table, int axis, const Sizes& ids) {
  return [=](Recorder& r) {
    const auto slices = r.input(table);
    const auto rows = r.op(kestrel_gather, slices, r.indices({6}, table[axis]), axis, 0);
    r.op(kestrel_segment_sum, rows, r.indices(ids, 4), 4);
  };
}

auto clamps(double floor) {
  return [=](Recorder& r) {
    const auto rectified = r.unary(kRelu, product(r));
    const auto capped = r.binary(KESTREL_BINARY_MINIMUM, rectified, r.scalar(6));
    r.binary(KESTREL_BINARY_MAXIMUM, r.scalar(floor), capped);
  };
}

auto bottleneck(bool expands, int size, int stride, bool projects) {
  return [=](Recorder& r) {
    constexpr int kWide = 36;
    const auto skip = r.input({1, stride * 32, stride * 29, expands ? 5 : kWide});
    auto x = expands ? r.unary(KESTREL_UNARY_RELU6, r.conv(skip, 1, kWide)) : skip;
    x = r.per_channel(kAdd, r.depthwise(x, size, stride));
    if (projects) x = r.conv(x, 1, expands ? 5 : kWide);
    if (projects && stride == 1) r.binary(kAdd, x, skip);
  };
}

std::vector<Pattern> view_patterns() {
  return {
      {"TranspositionsCancel", "skip_dense_view", 2,
       [](Recorder& r) { r.conv(r.listed(kestrel_transpose, channels_first(r), kToLast), 3, 4); }},
      {"ElementwiseOpsAndPadsMoveAhead", "move_ahead_of_transposition", 2,
       [](Recorder& r) {
         const auto first = channels_first(r);
         const auto padded =
             r.pad(r.binary(kAdd, first, r.input({8, 1, 1})), {0, 0, 0, 0, 1, 1, 1, 1});
         r.conv(r.listed(kestrel_transpose, padded, kToLast), 3, 4);
       }},
      {"AConcatMovesAhead", "move_ahead_of_transposition", 4,
       [](Recorder& r) {
         const auto joined = r.concat({channels_first(r), channels_first(r)}, 1);
         r.conv(r.listed(kestrel_transpose, joined, kToLast), 1, 4);
       }},
      {"ASumOfImagesMovesAhead", "move_ahead_of_transposition", 2,
       reduce_moved(KESTREL_REDUCE_SUM, kImage, kToFirst, {2, 3})},
      {"ALongSumMovesAhead", "move_ahead_of_transposition", 2,
       reduce_moved(KESTREL_REDUCE_SUM, {1, 71, 67, 5}, kToFirst, {2, 3})},
      {"AMaximumMovesAhead", "move_ahead_of_transposition", 2,
       reduce_moved(KESTREL_REDUCE_MAX, kImage, kToFirst, {2, 3})},
      {"AProductOfImagesMovesAhead", "move_ahead_of_transposition", 2,
       reduce_moved(KESTREL_REDUCE_PROD, kImage, kToFirst, {2, 3})},
      {"ASumOfColumnsMovesAhead", "move_ahead_of_transposition", 2,
       reduce_moved(KESTREL_REDUCE_SUM, {2, 70, 3, 4}, kToFirst, {2})},
      {"ASumOfTransposedAxesKeepsItsOrder", nullptr, 2,
       reduce_moved(KESTREL_REDUCE_SUM, {1, 9, 7}, {0, 2, 1}, {0, 1, 2})},
      {"ASumOfChannelsKeepsItsOrder", nullptr, 2,
       reduce_moved(KESTREL_REDUCE_SUM, kImage, kToFirst, {1})},
      {"ASumOfAxesThatWouldPartKeepsItsOrder", nullptr, 2,
       reduce_moved(KESTREL_REDUCE_SUM, kImage, kToFirst, {0, 1})},
      {"NothingMovesIfAnotherInputWouldBeTransposed", nullptr, 3,
       [](Recorder& r) {
         const auto first = channels_first(r);
         r.binary(kAdd, first, r.input({2, 8, 5, 7}));
       }},
      {"ViewsOfViews", "read_through_view", 1,
       [](Recorder& r) {
         const auto reversed = r.slice(r.input({6, 8}), {5, 7}, {4, 6}, -1);
         const auto split = r.listed(kestrel_reshape, reversed, {2, 2, 6});
         r.listed(kestrel_tile, r.listed(kestrel_transpose, split, {2, 0, 1}), {1, 2, 3});
       }},
      {"AReshapeThatStridesCannotFollow", nullptr, 2,
       [](Recorder& r) {
         const auto flat =
             r.listed(kestrel_reshape, r.slice(r.input({6, 8}), {1, 1}, {4, 6}), {24});
         r.slice(flat, {3}, {17});
       }},
      {"SlicesAreJoinedFromTheirSource", "read_through_view", 1,
       [](Recorder& r) {
         const auto x = r.input({1, 150, 160, 2});
         const auto part = [&](int at) { return r.slice(x, {0, 0, at, at % 2}, {1, 150, 150, 1}); };
         r.concat({part(0), part(3), part(10)}, 3);
       }},
      {"ASliceIsPaddedFromItsSource", "read_through_view", 1,
       [](Recorder& r) { r.pad(r.slice(r.input({6, 8}), {1, 2}, {3, 3}, 2), {1, 0, 2, 1}, 5); }},
      {"ATransposedRightHandMatrix", "pack_transposed_matrix", 1,
       [](Recorder& r) {
         const auto right = r.listed(kestrel_transpose, r.input({9, 5}), {1, 0});
         r.matmul(r.input({3, 5}), right);
       }},
      {"GatheredRowsAreSummed", "add_through_gather", 1, gather_and_sum({9, 7}, 0, {6})},
      {"GatheredElementsAreSummed", "add_through_gather", 1, gather_and_sum({9}, 0, {6})},
      {"OtherSlicesAreSummedThanGathered", nullptr, 2, gather_and_sum({9, 7}, 0, {6, 7})},
      {"GatheredColumnsAreSummed", nullptr, 2, gather_and_sum({6, 7}, 1, {6})},
      {"AZeroPadBeforeAConvolution", "pad_convolution", 1,
       [](Recorder& r) { r.conv(r.pad(r.input(kImage), kMargins), 3, 4, 2); }},
      {"APaddedSliceBeforeADepthwiseConvolution", "pad_convolution", 2,
       [](Recorder& r) {
         r.depthwise(r.pad(r.slice(r.input(kImage), {0, 1, 1, 0}, {2, 4, 5, 8}), kMargins), 3);
       }},
      {"APadBeforeSumsOfSeveralPieces", "pad_convolution", 1,
       padded_convolution({1, 5, 5, 70}, 3, 9, 2)},
      {"APadBeforeSumsOfSeveralGroups", "pad_convolution", 1,
       padded_convolution({1, 3, 3, 700}, 5, 4, 2)},
      {"APadBeforeWinograd", "pad_convolution", 1, padded_convolution({1, 21, 19, 32}, 3, 32, 1)},
      {"APadBeforeTwoChannels", nullptr, 2, padded_convolution({1, 5, 5, 7}, 3, 2, 1)},
      {"APadBeforeASmallDepthwiseFilter", "pad_convolution", 1,
       padded_convolution({1, 9, 17, 12}, 3, 0, 1)},
      {"APadBeforeAStridedDepthwiseFilter", "pad_convolution", 1,
       padded_convolution({1, 9, 17, 12}, 5, 0, 2)},
      {"APadBeforeALargeDepthwiseFilter", "pad_convolution", 1,
       padded_convolution({1, 9, 12, 5}, 9, 0, 1)},
      {"AnotherPadBeforeAConvolution", nullptr, 2,
       [](Recorder& r) { r.conv(r.pad(r.input(kImage), kMargins, 1), 3, 4, 2); }},
      {"AZeroPadBeforeAnInfiniteWeight", nullptr, 2,
       [](Recorder& r) {
         const auto padded = r.pad(r.input(kImage), kMargins);
         Array filter({1, 1, 8, 4}, 1);
         filter[22] = INFINITY;
         const kestrel_window window = same_window(1);
         r.op(kestrel_conv2d, padded, r.given(filter), &window);
       }},
      {"TheLowestPadBeforeAMaxPool", "pad_max_pool", 1,
       [](Recorder& r) { max_pool(r, -INFINITY); }},
      {"AZeroPadBeforeAMaxPool", nullptr, 2, [](Recorder& r) { max_pool(r, 0); }},
  };
}

std::vector<Pattern> epilogue_patterns() {
  return {
      {"ABiasAndARelu", "fold_into_registers", 1,
       [](Recorder& r) { r.unary(kRelu, r.per_channel(kAdd, r.conv(r.input(kImage), 3, 6))); }},
      {"ABiasAndABatchNorm", "fold_into_registers", 1,
       [](Recorder& r) {
         const auto biased = r.per_channel(kAdd, r.depthwise(r.input(kImage), 3));
         r.per_channel(kAdd, r.per_channel(kMul, r.per_channel(kSub, biased)));
       }},
      {"FourTerms", "fold_into_registers", 1,
       [](Recorder& r) {
         auto x = product(r);
         for (const double term : {1e8, -1e8, 0.3, 1e-3}) x = r.binary(kAdd, r.scalar(term), x);
       }},
      {"ATermThroughAReshape", "fold_into_registers", 1,
       [](Recorder& r) {
         const auto left = r.input({10, 3});
         r.per_channel(kAdd, r.listed(kestrel_reshape, r.matmul(left, r.input({3, 6})), {2, 5, 6}));
       }},
      {"ASubtractedProduct", nullptr, 2,
       [](Recorder& r) {
         const auto term = r.input({8});
         r.binary(kSub, term, product(r));
       }},
      {"ATermAlongAnotherAxis", nullptr, 2,
       [](Recorder& r) {
         const auto x = r.conv(r.input(kImage), 1, 7);
         r.binary(kAdd, x, r.input({7, 1}));
       }},
      {"ATermAfterAnActivation", "fold_into_registers", 2,
       [](Recorder& r) { r.per_channel(kAdd, r.unary(kRelu, product(r))); }},
      {"ATermAfterAResidual", "fold_into_registers", 2,
       [](Recorder& r) {
         const auto skip = r.input(kImage, 1e8);
         r.per_channel(kSub, r.binary(kAdd, product(r), skip));
       }},
      {"AResidualThatFeedsTheProduct", "fold_into_registers", 1,
       [](Recorder& r) {
         const auto x = r.input(kImage);
         r.unary(kRelu, r.binary(kAdd, x, r.conv(x, 1, 8)));
       }},
      {"AProductAddedToItself", "fold_tail", 1,
       [](Recorder& r) {
         const auto x = product(r);
         r.binary(kAdd, x, x);
       }},
      {"AWidenedResidual", "fold_into_registers", 1,
       [](Recorder& r) {
         const auto widened = r.pad(r.input(kImage), kFourMoreChannels);
         r.binary(kAdd, r.conv(r.input(kImage), 1, 12), widened);
       }},
      {"AWidenedResidualThatFeedsTheProduct", "fold_into_registers", 3,
       [](Recorder& r) {
         const auto widened = r.pad(r.unary(kRelu, r.input(kImage)), kFourMoreChannels);
         r.binary(kAdd, r.conv(widened, 3, 12), widened);
       }},
      {"ClampsThatOverlap", "fold_into_registers", 1, clamps(1)},
      {"AClampWithinAWiderOne", "fold_into_registers", 1, clamps(-3)},
      {"ClampsThatDoNotMeet", "fold_into_registers", 1, clamps(9)},
      {"AClampToNaN", "fold_tail", 1, clamps(NAN)},
      {"APrelu", "fold_into_registers", 1,
       [](Recorder& r) { r.per_channel(KESTREL_BINARY_PRELU, r.conv(r.input(kImage), 1, 9)); }},
      {"ALeakyRelu", "fold_into_registers", 1,
       [](Recorder& r) {
         const auto x = product(r);
         r.binary(KESTREL_BINARY_PRELU, x, r.scalar(0.1));
       }},
  };
}

// The spellings of hard swish, which round differently.
auto hard_swish(int spelling) {
  return [=](Recorder& r) {
    const auto x = r.per_channel(kAdd, r.conv(r.input(kImage, 0.1), 1, 12));
    const auto with = [&](kestrel_binary_op op, kestrel_tensor a, double b) {
      return r.binary(op, a, r.scalar(b));
    };
    if (spelling == 0) {
      const auto line = with(kAdd, with(kMul, x, 1.0 / 6), 0.5);
      r.binary(kMul, x, with(KESTREL_BINARY_MINIMUM, with(KESTREL_BINARY_MAXIMUM, line, 0), 1));
      return;
    }
    const auto ramp = r.unary(KESTREL_UNARY_RELU6, with(kAdd, x, 3));
    if (spelling == 1) with(kMul, r.binary(kMul, x, ramp), 1.0 / 6);
    if (spelling == 2) r.binary(kMul, with(kMul, ramp, 1.0 / 6), x);
    if (spelling == 3) r.binary(kMul, with(kMul, x, 1.0 / 6), ramp);
    if (spelling == 4) with(kAdd, with(kMul, with(kDiv, r.binary(kMul, x, ramp), 6), 0.7), 0.1);
  };
}

constexpr int kPreluSpellings = 4;

// From kPreluSpellings on, these are no PReLU.
kestrel_tensor spelled_prelu(Recorder& r, kestrel_tensor x, kestrel_tensor slope, int spelling) {
  const auto zero = r.scalar(spelling == 4 ? 1 : 0);
  const auto above = spelling == 0   ? r.binary(KESTREL_BINARY_MAXIMUM, zero, x)
                     : spelling == 1 ? r.binary(KESTREL_BINARY_MAXIMUM, x, zero)
                                     : r.unary(kRelu, x);
  const auto other = spelling == 5 ? r.input(kImage) : x;
  const auto below = spelling == 0   ? r.binary(KESTREL_BINARY_MINIMUM, zero, x)
                     : spelling == 3 ? r.binary(kSub, x, r.unary(KESTREL_UNARY_ABS, x))
                                     : r.binary(KESTREL_BINARY_MINIMUM, other, zero);
  return spelling % 2 == 0 ? r.binary(kAdd, above, r.binary(kMul, slope, below))
                           : r.binary(kAdd, r.binary(kMul, below, slope), above);
}

auto prelu_after_product(int spelling, const Sizes& slope = {8}) {
  return [=](Recorder& r) {
    const auto x = product(r);
    spelled_prelu(r, x, r.input(slope, 0.3), spelling);
  };
}

std::vector<Pattern> tail_patterns() {
  return {
      {"AHardSigmoidGate", "fold_tail", 1, hard_swish(0)},
      {"AHardSwishThatIsScaledLast", "fold_tail", 1, hard_swish(1)},
      {"AHardSwishWithAScaledRamp", "fold_tail", 1, hard_swish(2)},
      {"AHardSwishWithAScaledLine", "fold_tail", 1, hard_swish(3)},
      {"AHardSwishThatDividesAndIsShifted", "fold_tail", 1, hard_swish(4)},
      {"AGelu", "fold_tail", 1,
       [](Recorder& r) {
         const auto left = r.input({7, 5}, 0.05);
         const auto x = r.per_channel(kAdd, r.matmul(left, r.input({5, 21})));
         const auto error = r.unary(KESTREL_UNARY_ERF, r.binary(kDiv, x, r.scalar(1.4142)));
         const auto gated = r.binary(kMul, x, r.binary(kAdd, error, r.scalar(1)));
         r.binary(kMul, gated, r.scalar(0.5));
       }},
      {"AGeluThatMultipliesAndHalvesFirst", "fold_tail", 1,
       [](Recorder& r) {
         const auto left = r.input({7, 5}, 0.05);
         const auto x = r.matmul(left, r.input({5, 21}));
         const auto error = r.unary(KESTREL_UNARY_ERF, r.binary(kMul, x, r.scalar(0.7071)));
         const auto ramp = r.binary(kAdd, error, r.scalar(1));
         r.binary(kMul, r.binary(kMul, x, r.scalar(0.5)), ramp);
       }},
      {"APreluFromZero", "join_prelu", 2, prelu_after_product(0)},
      {"APreluByMaximumAndMinimum", "join_prelu", 2, prelu_after_product(1)},
      {"APreluOfOneSlope", "join_prelu", 1, prelu_after_product(2, {})},
      {"APreluByMagnitude", "join_prelu", 2, prelu_after_product(3)},
      {"APreluThatBendsTwice", "group_elementwise", 2, prelu_after_product(4)},
      {"APreluOfTwoTensors", "group_elementwise", 2, prelu_after_product(5)},
      {"ASwish", "fold_tail", 1,
       [](Recorder& r) {
         const auto x = r.depthwise(r.input(kImage, 0.1), 3);
         r.binary(kMul, x, r.unary(KESTREL_UNARY_SIGMOID, x));
       }},
      {"AGateFromAnotherProduct", "fold_tail", 3,
       [](Recorder& r) {
         const auto gate = r.unary(KESTREL_UNARY_TANH, product(r));
         r.binary(kMul, product(r), gate);
       }},
  };
}

kestrel_tensor row_means(Recorder& r, kestrel_tensor x) {
  const Sizes axes{2};
  return r.op(kestrel_reduce, KESTREL_REDUCE_MEAN, x, axes.data(), 1, true);
}

// `square` gets the input, its means and their difference.
auto layer_norm(int columns, const std::function<kestrel_tensor(Recorder&, Sizes)>& square) {
  return [=](Recorder& r) {
    const auto x = r.input({2, 3, columns}, 0.37);
    const auto mean = row_means(r, x);
    const auto centred = r.binary(kSub, x, mean);
    const auto variance = row_means(r, square(r, {x, mean, centred}));
    r.per_channel(kMul, r.binary(kDiv, centred, r.unary(KESTREL_UNARY_SQRT, variance)));
  };
}

auto attention(int rows, bool selects) {
  return [=](Recorder& r) {
    const auto queries = r.input({2, 3, rows, 5}, 0.3);
    auto scores = r.op(kestrel_matmul, queries, r.input({2, 1, 35, 5}, 0.7), false, true);
    scores = r.binary(kDiv, scores, r.scalar(3));
    if (selects) {
      const Owned mask =
          Owned::from(kestrel_cast, Owned(Random().array({rows, 35}, 0, 1)), KESTREL_BOOL);
      scores = r.op(kestrel_select, mask, r.scalar(-1e9), scores);
      scores = r.binary(kSub, r.input({3, rows, 1}), scores);
    } else {
      scores = r.binary(kAdd, scores, r.input({2, 1, 1, 35}));
    }
    const auto weights = r.op(kestrel_softmax, scores);
    r.matmul(weights, r.input({2, 3, 35, 9}, 0.1));
  };
}

enum class Extra : uint8_t { kNone, kKeepsCache, kClearsNaN, kReadsWeights };

// As PyTorch exports it: heads are transposed, added to a cache, repeated and scaled.
auto decoder_step(int tokens, int group, int past, int size, Extra extra = Extra::kNone) {
  return [=](Recorder& r) {
    const int all = past + tokens;
    const auto heads = [&](int count) {
      return r.listed(kestrel_transpose, r.input({2, tokens, count, size}, 0.3), {0, 2, 1, 3});
    };
    const auto cached = [&] {
      const auto earlier = r.input({2, 2, past, size}, 0.3);
      const auto cache = r.concat({earlier, heads(2)}, 2);
      if (extra != Extra::kNone) r.keep(cache);
      const auto lifted = r.listed(kestrel_reshape, cache, {2, 2, 1, all, size});
      const auto repeated = r.listed(kestrel_tile, lifted, {1, 1, group, 1, 1});
      return r.listed(kestrel_reshape, repeated, {2, 2 * group, all, size});
    };
    const auto queries = heads(2 * group);
    const auto keys = r.listed(kestrel_transpose, cached(), {0, 1, 3, 2});
    const auto scores = r.matmul(queries, r.binary(kMul, keys, r.scalar(0.7)));
    Array mask = Random().array({2, 1, tokens, all});
    if (extra == Extra::kClearsNaN) std::fill_n(mask.values.begin(), all, -INFINITY);
    auto weights = r.op(kestrel_softmax, r.binary(kAdd, scores, r.given(mask)));
    if (extra == Extra::kClearsNaN) {
      const Owned is_nan = Owned::from(kestrel_unary, KESTREL_UNARY_IS_NAN, weights);
      weights = r.op(kestrel_select, is_nan, r.scalar(0), weights);
    }
    const auto mixed = r.matmul(weights, cached());
    if (extra == Extra::kReadsWeights) r.concat({mixed, weights}, 3);
  };
}

// The half that is negated begins at `negated`.
auto turned_halves(int tokens, int negated) {
  return [=](Recorder& r) {
    const auto x = r.listed(kestrel_transpose, r.input({2, tokens, 3, 12}), {0, 2, 1, 3});
    const auto half = [&](int first) { return r.slice(x, {0, 0, 0, first}, {2, 3, tokens, 6}); };
    const auto straight = r.binary(kMul, x, r.input({2, 1, tokens, 12}));
    const auto swapped = r.concat({r.unary(KESTREL_UNARY_NEG, half(negated)), half(0)}, 3);
    r.binary(kAdd, straight, r.binary(kMul, swapped, r.input({2, 1, tokens, 12})));
  };
}

auto turns_of(int count) {
  return [=](Recorder& r) {
    const auto sequence = r.input({2, 5, 7}, 0.1);
    const auto weights = r.input({7, 6}, 0.3);
    std::vector<kestrel_tensor> turns;
    for (int t = 0; t < count; ++t) {
      const auto turn = r.listed(kestrel_reshape, r.slice(sequence, {0, t, 0}, {2, 1, 7}), {2, 7});
      turns.push_back(r.matmul(turn, weights));
    }
    r.concat(turns, 0);
  };
}

// The recorder's fates suit no bytes, so those stay out of its sight.
Owned quantized(kestrel_tensor x) {
  return Owned::from(kestrel_quantize, x, Owned(Array({}, 0.01)),
                     Owned(Array({}, 5, KESTREL_INT32)), KESTREL_INT8);
}

// One number for all columns would take an op of its own to repeat it.
Array for_each_column(Array x, int columns) {
  x.values.resize(columns, x[0]);
  x.shape = {columns};
  return x;
}

Owned as_bytes_again(Random& random, kestrel_tensor sums, int columns) {
  Requantization requantization(random, Array({columns}, 1e5));
  requantization.bias = for_each_column(requantization.bias, columns);
  requantization.factors = for_each_column(requantization.factors, columns);
  return requantization.of(sums);
}

kestrel_tensor byte_sums(Recorder& r, int groups) {
  Random random;
  const Bytes weights(random, {3, 3, 8 / groups, 16});
  const kestrel_window window = same_window(3);
  return r.op(kestrel_integer_conv2d, quantized(r.input(kImage)),
              Owned(Array({}, 5, KESTREL_INT32)), weights.upload(),
              Owned(for_each_column(weights.zero_points, 16)), groups, &window);
}

auto requantized(int groups) {
  return [groups](Recorder& r) {
    Random random;
    r.op(kestrel_cast, as_bytes_again(random, byte_sums(r, groups), 16), KESTREL_INT32);
  };
}

// Of one layer for each filter.
auto byte_layers(const std::vector<Sizes>& filters, int stride) {
  return [=](Recorder& r) {
    Random random;
    int channels = filters[0][2] == 1 ? filters[0][3] : filters[0][2];
    Owned x = quantized(r.input({2, 17, 101, channels}));
    for (const Sizes& filter : filters) {
      const Bytes weights(random, filter, true);
      const kestrel_window window = same_window(filter[0], filter[0] > 1 ? stride : 1);
      const kestrel_tensor sums = r.op(
          kestrel_integer_conv2d, x, Owned(Array({}, 5, KESTREL_INT32)), weights.upload(),
          Owned(for_each_column(weights.zero_points, filter[3])), channels / filter[2], &window);
      x = as_bytes_again(random, sums, channels = filter[3]);
    }
    r.op(kestrel_cast, x, KESTREL_INT32);
  };
}

std::vector<Pattern> sequence_patterns() {
  return {
      {"ALayerNormWithAPower", "square_for_power", 3,
       layer_norm(37,
                  [](Recorder& r, const Sizes& x) {
                    return r.binary(KESTREL_BINARY_POW, x[2], r.scalar(2));
                  })},
      {"ALayerNormOfLongRows", "sum_squares", 3,
       layer_norm(2101, [](Recorder& r, const Sizes& x) { return r.binary(kMul, x[2], x[2]); })},
      {"ALayerNormFromMoments", "normalize_rows", 3,
       layer_norm(16,
                  [](Recorder& r, const Sizes& x) {
                    return r.binary(KESTREL_BINARY_SQUARED_DIFFERENCE, x[0], x[1]);
                  })},
      {"AnRmsNorm", "normalize_rows", 1,
       [](Recorder& r) {
         const auto x = r.input({2, 3, 21}, 0.37);
         const auto mean = row_means(r, r.unary(KESTREL_UNARY_SQUARE, x));
         r.binary(kMul, x, r.unary(KESTREL_UNARY_RSQRT, mean));
       }},
      {"ANormWithAGainAndAShift", "extend_norm", 1,
       [](Recorder& r) {
         const auto x = r.input({5, 7, 18}, 0.37);
         const auto mean = row_means(r, r.binary(kMul, x, x));
         const auto root = r.unary(KESTREL_UNARY_SQRT, r.binary(kAdd, mean, r.scalar(1e-5)));
         const auto normed = r.binary(kMul, x, r.binary(kDiv, r.scalar(1), root));
         r.per_channel(kAdd, r.binary(kMul, r.input({18}), normed));
       }},
      {"OtherRowsThanWereSquared", "sum_squares", 3,
       [](Recorder& r) {
         const auto mean = row_means(r, r.unary(KESTREL_UNARY_SQUARE, r.input({2, 3, 21})));
         r.binary(kDiv, r.input({2, 3, 21}), mean);
       }},
      {"SquaresAboutACentreForEachColumn", "sum_squares", 3,
       [](Recorder& r) {
         const auto centred = r.per_channel(kSub, r.input({1, 16, 16}, 0.37));
         row_means(r, r.unary(KESTREL_UNARY_SQUARE, centred));
       }},
      {"AttentionWithAnAddedMask", "attend_in_bands", 1, attention(41, false)},
      {"AttentionWithASelection", "attend_in_bands", 2, attention(151, true)},
      {"AttentionOfOneQuery", "attend_in_bands", 1, attention(1, false)},
      {"AttentionOfTinyMatrices", nullptr, 3,
       [](Recorder& r) {
         const auto queries = r.input({9, 2, 3});
         const auto weights = r.op(kestrel_softmax, r.matmul(queries, r.input({9, 3, 4})));
         r.matmul(weights, r.input({9, 4, 3}));
       }},
      {"AStepOfOneHead", "attend_through_views", 3, decoder_step(1, 1, 40, 32)},
      {"AStepOfTwoHeadsForEachKey", "attend_through_views", 3, decoder_step(1, 2, 19, 32)},
      {"AStepOfTwoNarrowHeads", "attend_through_views", 3, decoder_step(1, 2, 17, 8)},
      {"AStepOfSevenHeadsForEachKey", "attend_through_views", 3, decoder_step(1, 7, 20, 8)},
      {"AStepOfSeveralTokens", "attend_through_views", 3, decoder_step(5, 3, 29, 10)},
      {"AStepThatKeepsItsCache", "grow_in_place", 3,
       decoder_step(1, 4, 33, 16, Extra::kKeepsCache)},
      {"AStepThatClearsNaN", "grow_in_place", 5, decoder_step(2, 2, 17, 8, Extra::kClearsNaN)},
      {"AStepThatGivesItsWeights", "grow_in_place", 5,
       decoder_step(1, 2, 17, 8, Extra::kReadsWeights)},
      {"ManyHeadsThatGiveTheirWeights", "grow_in_place", 7,
       decoder_step(3, 3, 9, 10, Extra::kReadsWeights)},
      {"ASoftmaxBetweenTwoLayers", nullptr, 3,
       [](Recorder& r) {
         const auto x = r.input({2, 9});
         const auto weights = r.op(kestrel_softmax, r.matmul(x, r.input({9, 16})));
         r.matmul(weights, r.input({16, 8}));
       }},
      {"RowsWithTheirHalvesTurned", "turn_halves", 1, turned_halves(1, 6)},
      {"HeadsWithTheirHalvesTurned", "turn_halves", 2, turned_halves(5, 6)},
      {"HalvesThatAreNotSwapped", nullptr, 4, turned_halves(1, 0)},
      {"TheInputsOfAllTurns", "multiply_whole_sequence", 2, turns_of(5)},
      {"TheInputsOfAFewTurns", nullptr, 5, turns_of(2)},
      {"ALayerOfBytes", "fold_requantization", 3, requantized(1)},
      {"ADepthwiseLayerOfBytes", "fold_requantization", 4, requantized(8)},
      {"BytesThatAreQuantizedAgain", "fold_cast", 2,
       [](Recorder& r) {
         const auto sums = r.op(kestrel_cast, byte_sums(r, 1), KESTREL_FLOAT32);
         const auto real = r.per_channel(kAdd, r.per_channel(kMul, sums));
         const auto steps = r.unary(KESTREL_UNARY_ROUND, r.binary(kDiv, real, r.scalar(30)));
         const auto raised = r.binary(KESTREL_BINARY_MAXIMUM, steps, r.scalar(-100));
         r.binary(KESTREL_BINARY_MINIMUM, raised, r.scalar(155));
       }},
  };
}

std::vector<Pattern> region_patterns() {
  return {
      {"AnInvertedResidual", "run_row_by_row", 1, bottleneck(true, 3, 1, true)},
      {"AnExpansionAtStrideTwo", "run_row_by_row", 1, bottleneck(true, 5, 2, false)},
      {"ASeparableConvolution", "run_row_by_row", 1, bottleneck(false, 5, 1, true)},
      {"AnInvertedResidualOfBytes", "run_row_by_row", 3,
       byte_layers({{1, 1, 5, 43}, {3, 3, 1, 43}, {1, 1, 43, 9}}, 1)},
      {"AnExpansionOfBytesAtStrideTwo", "run_row_by_row", 3,
       byte_layers({{1, 1, 8, 48}, {5, 5, 1, 48}}, 2)},
      {"ASeparableConvolutionOfBytes", "run_row_by_row", 3,
       byte_layers({{3, 3, 1, 40}, {1, 1, 40, 16}}, 1)},
      {"AHardSwish", "group_elementwise", 1,
       [](Recorder& r) {
         const auto x = r.unary(KESTREL_UNARY_NEG, r.input({3, 20, 10, 6}));
         const auto gate = r.unary(KESTREL_UNARY_RELU6, r.binary(kAdd, x, r.scalar(3)));
         const auto gated = r.binary(kMul, x, gate);
         r.binary(kMul, gated, r.scalar(1.0 / 6));
       }},
      {"OperandsThatBroadcast", "group_elementwise", 2,
       [](Recorder& r) {
         const auto column = r.unary(KESTREL_UNARY_ABS, r.input({30, 1}));
         const auto table = r.binary(kMul, column, r.input({21}));
         r.per_channel(kSub, r.listed(kestrel_reshape, table, {90, 7}));
       }},
      {"MoreOpsThanOneGroupHolds", "group_elementwise", 2,
       [](Recorder& r) {
         auto x = r.input({70});
         for (int i = 0; i < 20; ++i) x = r.unary(KESTREL_UNARY_SIN, x);
       }},
  };
}

std::vector<Pattern> all_patterns() {
  std::vector<Pattern> all = view_patterns();
  for (const auto& more :
       {epilogue_patterns(), tail_patterns(), sequence_patterns(), region_patterns()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

using Rules = testing::TestWithParam<Pattern>;
INSTANTIATE_TEST_SUITE_P(, Rules, testing::ValuesIn(all_patterns()),
                         [](const auto& info) { return info.param.name; });

TEST(AllRules, HaveAPattern) {
  std::set<std::string> tested;
  for (const Pattern& pattern : all_patterns()) {
    if (pattern.rule != nullptr) tested.insert(pattern.rule);
  }
  for (const Rule& rule : all_rules()) EXPECT_TRUE(tested.contains(rule.name)) << rule.name;
}

TEST(SpelledPrelu, KeepsItsOwnZerosAndInfinities) {
  Array x({8}, 0);
  x.values = {0, -0.0, 2, -2, INFINITY, -INFINITY, NAN, -0x1p-149};
  Array slopes = x;
  slopes.shape = {8, 1};
  Array square({8, 8}, 0);
  for (int i = 0; i < square.count(); ++i) square[i] = x[i % 8];
  for (int spelling = 0; spelling < kPreluSpellings; ++spelling) {
    const auto run = [&](bool eager) {
      Recorder r(eager);
      const auto input = r.given(square);
      spelled_prelu(r, input, r.given(slopes), spelling);
      r.finish();
      return r.read_all()[0];
    };
    const Array loose = run(true);
    const Array joined = run(false);
    ASSERT_TRUE(matches(joined, loose)) << "spelling " << spelling;
    for (int i = 0; i < loose.count(); ++i) {
      if (loose[i] == 0) EXPECT_EQ(std::signbit(joined[i]), std::signbit(loose[i])) << i;
    }
  }
}

TEST_P(Rules, ApplyWhereTheyShould) {
  Recorder recorder(false);
  GetParam().build(recorder);
  Subgraph graph;
  graph.add(value_of(recorder.finish()));
  Draft draft(Request(graph, false));
  std::set<std::string> applied;
  apply_rules(draft, [&](const Rule& rule) { applied.insert(rule.name); });
  if (GetParam().rule != nullptr) EXPECT_TRUE(applied.contains(GetParam().rule));
  EXPECT_EQ(std::ssize(depth_first(draft)), GetParam().ops_left) << testing::PrintToString(applied);
}

TEST_P(Rules, ChangeNoBitWhateverBecomesOfEachValue) {
  const auto run = [](bool eager, Fate fate, int subject) {
    Recorder recorder(eager, fate, subject);
    GetParam().build(recorder);
    recorder.finish();
    return recorder.read_all();
  };
  Recorder counter(false);
  GetParam().build(counter);
  for (int subject = 0; subject < counter.value_count(); ++subject) {
    for (int fate = subject == 0 ? 0 : 1; fate < kFateCount; ++fate) {
      const std::vector<Array> expected = run(true, static_cast<Fate>(fate), subject);
      const std::vector<Array> actual = run(false, static_cast<Fate>(fate), subject);
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t read = 0; read < expected.size(); ++read) {
        ASSERT_TRUE(matches(actual[read], expected[read]))
            << "read " << read << ", with fate " << fate << " for value " << subject;
      }
    }
  }
}

}  // namespace
}  // namespace kestrel::test
