// One test for each rule of the graph: that it applies, and that it changes no result.
#include <cmath>
#include <functional>

#include "graph/evaluate.h"
#include "graph/step.h"
#include "graph/views.h"
#include "ops/handles.h"
#include "support/threaded.h"
#include "support/windows.h"

namespace kestrel::test {
namespace {

Value& value_of(kestrel_tensor x) { return *find_handle(x, "x").value; }
bool is_stored(kestrel_tensor x) { return value_of(x).node() == nullptr; }

// Records ops and keeps every result, so that a test can see which ones were stored.
class Graph {
 public:
  explicit Graph(bool eager) : eager_(eager) {}

  kestrel_tensor input(const Sizes& shape) { return given(random_.array(shape, -2, 2)); }
  kestrel_tensor indices(const Sizes& shape, int count) {
    Array values = random_.array(shape, 0, count - 1);
    values.dtype = KESTREL_INT32;
    return given(values);
  }
  kestrel_tensor scalar(double value) { return given(Array({}, value)); }

  kestrel_tensor conv(kestrel_tensor x, int size, int out_channels, int stride = 1) {
    const kestrel_window window = same_window(size, stride);
    return op(kestrel_conv2d, x, input({size, size, channels(x), out_channels}), &window);
  }
  kestrel_tensor depthwise(kestrel_tensor x, int size, int stride) {
    const kestrel_window window = same_window(size, stride);
    return op(kestrel_depthwise_conv2d, x, input({size, size, channels(x), 1}), &window);
  }
  kestrel_tensor unary(kestrel_unary_op code, kestrel_tensor x) {
    return op(kestrel_unary, code, x);
  }
  kestrel_tensor binary(kestrel_binary_op code, kestrel_tensor a, kestrel_tensor b) {
    return op(kestrel_binary, code, a, b);
  }
  kestrel_tensor per_channel(kestrel_binary_op code, kestrel_tensor x) {
    return binary(code, x, input({channels(x)}));
  }
  kestrel_tensor pad(kestrel_tensor x, const Sizes& pads, double value = 0) {
    return op(kestrel_pad, x, pads.data(), std::ssize(pads), value);
  }
  kestrel_tensor listed(decltype(kestrel_reshape) function, kestrel_tensor x, const Sizes& list) {
    return op(function, x, list.data(), std::ssize(list));
  }

  template <class Op, class... Arguments>
  kestrel_tensor op(Op function, const Arguments&... arguments) {
    results_.push_back(Owned::from(function, arguments...));
    if (eager_) require_ok(kestrel_compute(results_.back()));
    return results_.back();
  }

  [[nodiscard]] Array read() const { return results_.back().read(); }
  [[nodiscard]] int stored() const { return std::ranges::count_if(results_, is_stored); }
  [[nodiscard]] const std::vector<Owned>& results() const { return results_; }

 private:
  static int channels(kestrel_tensor x) { return find_handle(x, "x").shape.back(); }
  kestrel_tensor given(const Array& array) { return inputs_.emplace_back(array); }

  bool eager_;
  Random random_;
  std::vector<Owned> inputs_;
  std::vector<Owned> results_;
};

// Reads the last result and expects `stored` results to have been stored for it. Then all others
// must still be readable.
void expect_fusion(int stored, const std::function<void(Graph&)>& build) {
  Graph eager(true);
  Graph deferred(false);
  build(eager);
  build(deferred);
  EXPECT_TRUE(matches(deferred.read(), eager.read()));
  EXPECT_EQ(deferred.stored(), stored);
  for (size_t i = 0; i < eager.results().size(); ++i) {
    EXPECT_TRUE(matches(deferred.results()[i].read(), eager.results()[i].read())) << "result " << i;
  }
}

constexpr std::initializer_list<int> kImage{2, 5, 7, 8};

THREADED_SUITE(Fusion);

TEST_P(Fusion, FoldsABiasAndAnActivation) {
  for (const kestrel_unary_op activation : {KESTREL_UNARY_RELU, KESTREL_UNARY_RELU6}) {
    expect_fusion(1, [&](Graph& g) {
      g.unary(activation, g.per_channel(KESTREL_BINARY_ADD, g.conv(g.input(kImage), 3, 6)));
    });
  }
}

TEST_P(Fusion, FoldsABatchNorm) {
  expect_fusion(1, [](Graph& g) {
    const auto centred = g.per_channel(KESTREL_BINARY_SUB, g.depthwise(g.input(kImage), 3, 1));
    g.per_channel(KESTREL_BINARY_ADD, g.per_channel(KESTREL_BINARY_MUL, centred));
  });
}

TEST_P(Fusion, FoldsASlope) {
  expect_fusion(
      1, [](Graph& g) { g.per_channel(KESTREL_BINARY_PRELU, g.conv(g.input(kImage), 1, 9)); });
}

TEST_P(Fusion, JoinsClampsInARow) {
  for (const double floor : {-3, 1, 9}) {
    expect_fusion(1, [&](Graph& g) {
      const auto rectified = g.unary(KESTREL_UNARY_RELU, g.conv(g.input(kImage), 1, 8));
      const auto capped = g.binary(KESTREL_BINARY_MINIMUM, rectified, g.scalar(6));
      g.binary(KESTREL_BINARY_MAXIMUM, g.scalar(floor), capped);
    });
  }
}

TEST_P(Fusion, LeavesAClampToNaNToItsOwnOp) {
  expect_fusion(2, [](Graph& g) {
    g.binary(KESTREL_BINARY_MAXIMUM, g.conv(g.input(kImage), 1, 8), g.scalar(NAN));
  });
}

TEST_P(Fusion, FoldsAResidual) {
  expect_fusion(1, [](Graph& g) {
    const auto x = g.input(kImage);
    g.unary(KESTREL_UNARY_RELU, g.binary(KESTREL_BINARY_ADD, x, g.conv(x, 1, 8)));
  });
}

TEST_P(Fusion, ReadsAResidualWithoutItsPaddedChannels) {
  for (const int extra : {4, 8, 12}) {
    expect_fusion(1, [&](Graph& g) {
      const auto x = g.input({2, 5, 7, 12});
      const auto widened = g.pad(x, {0, 0, 0, 0, 0, 0, 0, extra});
      g.binary(KESTREL_BINARY_ADD, g.conv(x, 1, 12 + extra), widened);
    });
  }
}

TEST_P(Fusion, KeepsTheSourceOfAPaddedResidualThatAlsoFeedsTheProduct) {
  const Array x = random.array({1, 16, 16, 8});
  const Owned filter(random.array({3, 3, 16, 16}));
  const Sizes pads{0, 0, 0, 0, 0, 0, 0, 8};
  const kestrel_window window = same_window(3);
  const auto sum = [&](bool eager) {
    const Owned padded = Owned::from(
        kestrel_pad, Owned::from(kestrel_unary, KESTREL_UNARY_RELU, Owned(x)), pads.data(), 8, 0);
    if (eager) require_ok(kestrel_compute(padded));
    return Owned::from(kestrel_binary, KESTREL_BINARY_ADD,
                       Owned::from(kestrel_conv2d, padded, filter, &window), padded);
  };
  EXPECT_TRUE(matches(sum(false).read(), sum(true).read()));
}

TEST_P(Fusion, LeavesWhatFollowsAnActivationToItsOwnOp) {
  expect_fusion(2, [](Graph& g) {
    g.per_channel(KESTREL_BINARY_ADD, g.unary(KESTREL_UNARY_RELU, g.conv(g.input(kImage), 1, 8)));
  });
}

TEST_P(Fusion, DoesNotTakeAnotherAxisForTheChannels) {
  expect_fusion(2, [](Graph& g) {
    g.binary(KESTREL_BINARY_ADD, g.conv(g.input(kImage), 1, 7), g.input({7, 1}));
  });
}

TEST_P(Fusion, MatchesThroughReshapes) {
  // The reshaped product shares the product's value, so neither is stored.
  expect_fusion(1, [](Graph& g) {
    const auto product = g.op(kestrel_matmul, g.input({10, 3}), g.input({3, 6}), false, false);
    g.per_channel(KESTREL_BINARY_ADD, g.listed(kestrel_reshape, product, {2, 5, 6}));
  });
}

TEST_P(Fusion, FoldsOnlyAZeroPadIntoAConvolution) {
  const Sizes pads{0, 0, 1, 2, 0, 1, 0, 0};
  expect_fusion(1, [&](Graph& g) { g.conv(g.pad(g.input(kImage), pads), 3, 4, 2); });
  expect_fusion(2, [&](Graph& g) { g.conv(g.pad(g.input(kImage), pads, 1), 3, 4, 2); });
}

TEST_P(Fusion, RunsAHardSwishInOnePass) {
  expect_fusion(1, [](Graph& g) {
    const auto x = g.input({3, 40, 50, 6});
    const auto gate = g.unary(KESTREL_UNARY_RELU6, g.binary(KESTREL_BINARY_ADD, x, g.scalar(3)));
    g.binary(KESTREL_BINARY_MUL, g.binary(KESTREL_BINARY_MUL, x, gate), g.scalar(0.125));
  });
}

TEST_P(Fusion, RunsAPreluOfMinimumAndMaximumInOnePass) {
  expect_fusion(1, [](Graph& g) {
    const auto x = g.unary(KESTREL_UNARY_NEG, g.input(kImage));
    const auto low = g.binary(KESTREL_BINARY_MINIMUM, x, g.scalar(0));
    const auto high = g.binary(KESTREL_BINARY_MAXIMUM, x, g.scalar(0));
    g.binary(KESTREL_BINARY_ADD, high, g.per_channel(KESTREL_BINARY_MUL, low));
  });
}

TEST_P(Fusion, CancelsTranspositionsAroundElementwiseOpsAndPads) {
  // The two convolutions are stored, and no transposition or pad.
  expect_fusion(2, [](Graph& g) {
    const auto first = g.listed(kestrel_transpose, g.conv(g.input(kImage), 1, 4), {0, 3, 1, 2});
    const auto shifted = g.binary(KESTREL_BINARY_ADD, first, g.input({4, 1, 1}));
    const auto padded = g.pad(shifted, {0, 0, 0, 0, 1, 1, 1, 1});
    g.conv(g.listed(kestrel_transpose, padded, {0, 2, 3, 1}), 3, 4);
  });
}

TEST_P(Fusion, JoinsSlicesStraightFromTheirSource) {
  expect_fusion(1, [](Graph& g) {
    const auto x = g.input({1, 150, 160, 2});
    const Sizes size{1, 150, 150, 1};
    const Sizes step{1, 1, 1, 1};
    std::vector<kestrel_tensor> parts;
    for (const int shift : {0, 3, 10}) {
      const Sizes begin{0, 0, shift, shift % 2};
      parts.push_back(g.op(kestrel_slice, x, begin.data(), 4, size.data(), 4, step.data(), 4));
    }
    g.op(kestrel_concat, parts.data(), std::ssize(parts), 3);
  });
}

TEST_P(Fusion, SumsSegmentsThroughAGatherOfTheSameSlices) {
  const auto sum = [](const Sizes& table, int axis, const Sizes& ids) {
    return [=](Graph& g) {
      const auto rows = g.op(kestrel_gather, g.input(table), g.indices({6}, table[axis]), axis, 0);
      g.op(kestrel_segment_sum, rows, g.indices(ids, 4), 4);
    };
  };
  expect_fusion(1, sum({9, 7}, 0, {6}));
  expect_fusion(1, sum({9}, 0, {6}));
  expect_fusion(2, sum({9, 7}, 0, {6, 7}));
  expect_fusion(2, sum({6, 7}, 1, {6}));
}

TEST_P(Fusion, RunsABottleneckRowByRow) {
  for (int round = 0; round < 12; ++round) {
    const int stride = random.between(1, 2);
    const Sizes shape{2, stride * random.between(20, 24), stride * random.between(25, 31), 5};
    const int size = random.pick({3, 5});
    const int wide = random.between(33, 40);
    const bool expands = round % 3 != 0;
    const bool projects = round % 3 != 1;
    expect_fusion(1, [&](Graph& g) {
      auto x = g.input(expands ? shape : Sizes{shape[0], shape[1], shape[2], wide});
      const auto skip = x;
      if (expands) x = g.unary(KESTREL_UNARY_RELU6, g.conv(x, 1, wide));
      x = g.per_channel(KESTREL_BINARY_ADD, g.depthwise(x, size, stride));
      if (projects) x = g.conv(x, 1, expands ? 5 : wide);
      if (projects && stride == 1) g.binary(KESTREL_BINARY_ADD, x, skip);
    });
  }
}

TEST_P(Fusion, StoresAValueThatTwoStepsRead) {
  expect_fusion(3, [](Graph& g) {
    const auto shared = g.conv(g.input(kImage), 1, 8);
    g.conv(g.unary(KESTREL_UNARY_RELU, shared), 1, 8);
    g.binary(KESTREL_BINARY_ADD, g.results().back(), shared);
  });
}

TEST_P(Fusion, WorksInPlaceOnlyOnWhatNobodyHolds) {
  const Array values = random.array({100});
  for (const bool held : {false, true}) {
    std::optional<Owned> x(values);
    const void* const elements = value_of(*x).data();
    const Owned negated = Owned::from(kestrel_unary, KESTREL_UNARY_NEG, *x);
    if (!held) x.reset();
    require_ok(kestrel_compute(negated));
    EXPECT_EQ(value_of(negated).data() == elements, !held);
    if (held) EXPECT_TRUE(matches(x->read(), values));
  }
}

TEST_P(Fusion, ComputesOnlyWhatAReadNeeds) {
  Graph g(false);
  const auto x = g.input(kImage);
  const auto unread = g.conv(x, 3, 4);
  require_ok(kestrel_compute(g.unary(KESTREL_UNARY_NEG, x)));
  EXPECT_FALSE(is_stored(unread));
}

TEST_P(Fusion, FusesAcrossAFewReadsButNotAcrossMany) {
  for (const int reads : {3, 20}) {
    Graph g(false);
    const auto x = g.input(kImage);
    const auto product = g.conv(x, 3, 4);
    for (int i = 0; i < reads; ++i) require_ok(kestrel_compute(g.unary(KESTREL_UNARY_NEG, x)));
    require_ok(kestrel_compute(g.per_channel(KESTREL_BINARY_ADD, product)));
    EXPECT_EQ(is_stored(product), reads == 20);
  }
}

TEST_P(Fusion, BoundsAndEvaluatesAChainOfAnyLength) {
  constexpr int kLength = 20'000;
  const Owned one(Array({}, 1));
  Owned sum(Array({40}, 0));
  for (int i = 0; i < kLength; ++i) sum = Owned::from(kestrel_binary, KESTREL_BINARY_ADD, sum, one);
  EXPECT_LT(backlog().nodes, kLength / 2);
  EXPECT_TRUE(matches(sum.read(), Array({40}, kLength)));
}

}  // namespace
}  // namespace kestrel::test
