// Ops as data.
#include "graph/record/op.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/record/key.h"

namespace kestrel::test {
namespace {

Key key_of(const Op& op) {
  Key key;
  encode(op, key);
  return key;
}

Convolution clamped(float bound) {
  Convolution convolution{ConvolutionKind::kDense, {}, 4};
  convolution.epilogue.terms.push_back(
      {{ElementFunction::kMaximum, DType::kFloat32},
       {Formula::after(0), {.source = Formula::Source::kConstant, .constant = bound}}});
  return convolution;
}

TEST(Ops, AreEqualOnlyIfEveryAttributeIs) {
  Convolution padded = clamped(0);
  padded.geometry.width.pad = 1;
  Convolution direct = clamped(0);
  direct.may_use_winograd = false;
  const std::vector<Op> ops{op::Concat{1},
                            op::Concat{2},
                            op::NeighbourSum{1},
                            op::Pad{{1, 2}, 0},
                            op::Pad{{1}, 2},
                            op::Pad{{1, 2}, uint64_t{1} << 40},
                            op::View{{1}, {}, {}},
                            op::View{{}, {1}, {}},
                            op::Sequence{0.0, 1},
                            op::Sequence{-0.0, 1},
                            op::Softmax{},
                            op::TopIndices{},
                            clamped(0),
                            clamped(NAN),
                            padded,
                            direct};
  for (size_t i = 0; i < ops.size(); ++i) {
    for (size_t j = 0; j < ops.size(); ++j) {
      EXPECT_EQ(key_of(ops[i]) == key_of(Op(ops[j])), i == j)
          << text_of(ops[i]) << ", " << text_of(ops[j]);
      EXPECT_EQ(key_of(ops[i]).checksum() == key_of(ops[j]).checksum(), i == j);
    }
  }
}

TEST(Ops, PrintTheirNameAndAttributes) {
  EXPECT_EQ(text_of(op::Gather{2, 1}), "gather 2 1");
  EXPECT_EQ(text_of(op::View{{}, {1, 0}, {1, 1}}), "transpose 0 2 1 0 2 1 1");
}

}  // namespace
}  // namespace kestrel::test
