#include <algorithm>

#include "support/indices.h"

namespace kestrel::test {
namespace {

kestrel_status einsum(const Sizes& operands, const Sizes& labels, const Sizes& result,
                      kestrel_tensor* out) {
  return kestrel_einsum(operands.data(), std::ssize(operands), labels.data(), std::ssize(labels),
                        result.data(), std::ssize(result), out);
}

Sizes picked(const Sizes& values, Sizes labels) {
  for (int& label : labels) label = values[label];
  return labels;
}

TEST(Einsum, SumsTheProductOverEveryValueOfTheLabels) {
  constexpr int kLabels = 5;
  Random random;
  for (int round = 0; round < 400; ++round) {
    const kestrel_dtype dtype = random.pick({KESTREL_FLOAT32, KESTREL_INT32});
    // A label that no operand has keeps the size 1, and so adds no terms.
    Sizes sizes(kLabels, 1);
    Sizes labels;
    Sizes result;
    std::vector<Sizes> terms(random.between(1, 4));
    for (Sizes& term : terms) {
      term.resize(random.between(0, 4));
      for (int& label : term) {
        label = random.between(0, kLabels - 1);
        if (std::ranges::count(labels, label) == 0) {
          sizes[label] = random.one_in(25) ? 0 : random.between(1, 4);
          if (random.one_in(2))
            result.insert(result.begin() + random.between(0, std::ssize(result)), label);
        }
        labels.push_back(label);
      }
    }
    std::vector<Array> arrays;
    std::vector<Owned> operands;
    operands.reserve(terms.size());
    for (const Sizes& term : terms) {
      operands.emplace_back(arrays.emplace_back(random.array(picked(sizes, term), -4, 4, dtype)));
    }

    Array expected(picked(sizes, result), 0, dtype);
    for (int point = Array(sizes, 0).count() - 1; point >= 0; --point) {
      const Sizes at = coordinates_of(point, sizes);
      double product = 1;
      for (size_t i = 0; i < terms.size(); ++i) {
        product *= arrays[i][index_of(picked(at, terms[i]), arrays[i].shape)];
      }
      expected[index_of(picked(at, result), expected.shape)] += product;
    }
    const Sizes handles(operands.begin(), operands.end());
    ASSERT_TRUE(matches(Owned::from(einsum, handles, labels, result).read(), expected)) << round;
  }
}

TEST(Einsum, AnyIntegerIsALabel) {
  const Array x = numbered({2, 3});
  const Owned operand(x);
  const Owned y = Owned::from(einsum, Sizes{operand}, Sizes{INT32_MIN, 'j'}, Sizes{'j', INT32_MIN});
  EXPECT_TRUE(matches(y.read(), transposed(x, {1, 0})));
}

TEST(Einsum, RefusesLabelsAndOperandsThatDisagree) {
  const Owned x(numbered({2, 3}));
  const Owned whole(Array({2}, 1, KESTREL_INT32));
  const Owned complex = Owned::from(kestrel_cast, whole, KESTREL_COMPLEX64);
  kestrel_tensor out = 0;
  EXPECT_TRUE(refused(einsum({}, {}, {}, &out), "at least one"));
  EXPECT_TRUE(refused(einsum({x}, {0}, {}, &out), "2 axes"));
  EXPECT_TRUE(refused(einsum({x}, {0, 0}, {}, &out), "dimension 2 at axis 1"));
  EXPECT_TRUE(refused(einsum({x, x}, {0, 1, 1, 2}, {}, &out), "dimension 3 at axis 0"));
  EXPECT_TRUE(refused(einsum({x}, {0, 1}, {2}, &out), "no operand has"));
  EXPECT_TRUE(refused(einsum({x}, {0, 1}, {0, 0}, &out), "repeats"));
  EXPECT_TRUE(refused(einsum({x, whole}, {0, 1, 0}, {}, &out), "same dtype"));
  EXPECT_TRUE(refused(einsum({complex}, {0}, {}, &out), "complex64"));
  EXPECT_TRUE(refused(einsum({complex, complex}, {0, 0}, {}, &out), "complex64"));
  EXPECT_EQ(out, 0);
}

TEST(Einsum, RefusesAResultAboveTheLimitEvenWithoutElements) {
  const Owned x(Array({0, 65536}, 0));
  kestrel_tensor out = 0;
  EXPECT_TRUE(
      refused(einsum({x, x}, {0, 1, 2, 3}, {0, 1, 2, 3}, &out), "limit", KESTREL_LIMIT_EXCEEDED));
}

}  // namespace
}  // namespace kestrel::test
