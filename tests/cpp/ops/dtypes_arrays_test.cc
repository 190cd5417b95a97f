// Every real dtype in the ops that move, reduce, sort and multiply, against plain references.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "support/numbers.h"

namespace kestrel::test {
namespace {

class EachDtype : public testing::TestWithParam<kestrel_dtype> {
 protected:
  Random random;
  const kestrel_dtype dtype = GetParam();

  // Exact for an integer, whose low 64 bits are all that count.
  [[nodiscard]] Number combined(int op, Number a, Number b) const {
    if (op == KESTREL_REDUCE_MIN) return b < a || std::isnan(b) ? b : a;
    if (op == KESTREL_REDUCE_MAX) return b > a || std::isnan(b) ? b : a;
    if (op == KESTREL_REDUCE_SUM) return is_float(dtype) ? a + b : converted(a + b, dtype);
    if (is_float(dtype)) return a * b;
    const auto bits = [](Number x) { return static_cast<uint64_t>(converted(x, KESTREL_UINT64)); };
    return converted(bits(a) * bits(b), dtype);
  }

  Numbers numbers_for(int op, const Sizes& shape) {
    return op >= KESTREL_REDUCE_MIN ? wild_numbers(random, dtype, shape)
                                    : summable_numbers(random, dtype, shape);
  }
};

INSTANTIATE_TEST_SUITE_P(, EachDtype,
                         testing::Values(KESTREL_FLOAT32, KESTREL_INT32, KESTREL_INT8,
                                         KESTREL_UINT8, KESTREL_INT16, KESTREL_UINT16,
                                         KESTREL_UINT32, KESTREL_INT64, KESTREL_UINT64,
                                         KESTREL_FLOAT16, KESTREL_FLOAT64),
                         testing::PrintToStringParamName());

Owned ints(const Sizes& shape, std::vector<Number> values) {
  return Numbers(KESTREL_INT32, shape, std::move(values)).upload();
}

template <class Op>
Owned listed(Op op, kestrel_tensor x, const Sizes& list) {
  return Owned::from(op, x, list.data(), std::ssize(list));
}

using Move = std::function<Owned(kestrel_tensor)>;

// Each takes a tensor of [2, 6, 70, 4]. What they add is 0.
std::vector<Move> moves() {
  return {
      [](auto x) { return listed(kestrel_transpose, x, {3, 0, 2, 1}); },
      [](auto x) { return listed(kestrel_transpose, x, {1, 0, 2, 3}); },
      [](auto x) { return listed(kestrel_tile, x, {1, 2, 1, 3}); },
      [](auto x) { return listed(kestrel_reshape, x, {12, 280}); },
      [](auto x) {
        return Owned::from(kestrel_slice, x, Sizes{1, 5, 3, 0}.data(), 4, Sizes{1, 3, 30, 3}.data(),
                           4, Sizes{1, -2, 2, 1}.data(), 4);
      },
      [](auto x) {
        return Owned::from(kestrel_strided_slice, x, Sizes{1, 1}.data(), 2, Sizes{2, -1}.data(), 2,
                           Sizes{1, 2}.data(), 2, 0, 0, 0, 0, 1);
      },
      [](auto x) {
        return Owned::from(kestrel_pad, x, Sizes{0, 1, 1, 0, 20, 3, 0, 1}.data(), 8, 0);
      },
      [](auto x) {
        return Owned::from(kestrel_mirror_pad, x, Sizes{0, 1, 1, 0, 20, 3, 2, 1}.data(), 8, false);
      },
      [](auto x) { return Owned::from(kestrel_concat, Sizes{x, x, x}.data(), 3, 3); },
      [](auto x) { return Owned::from(kestrel_gather, x, ints({3}, {3, 0, 3}), 3, 0); },
      [](auto x) { return Owned::from(kestrel_gather, x, ints({2}, {5, 1}), 1, 0); },
      [](auto x) { return Owned::from(kestrel_gather_nd, x, ints({2, 3}, {1, 2, 69, 0, 5, 7})); },
      [](auto x) { return Owned::from(kestrel_gather_elements, x, ints({1, 1, 2, 1}, {3, 1}), 3); },
      [](auto x) {
        const Owned rows = Owned::from(kestrel_gather_nd, x, ints({1, 4}, {1, 2, 3, 1}));
        return Owned::from(kestrel_scatter_nd, x, ints({1, 4}, {0, 5, 69, 2}), rows, false);
      },
      [](auto x) {
        const Owned picked = Owned::from(kestrel_gather_elements, x, ints({1, 1, 2, 1}, {3, 1}), 3);
        return Owned::from(kestrel_scatter_elements, x, ints({1, 1, 2, 1}, {4, 5}), picked, 1,
                           false, 0);
      },
      [](auto x) {
        return Owned::from(kestrel_resize_axis, x, 2, 50, -2, 1.7, KESTREL_RESAMPLING_FLOOR, 0, 1,
                           false, true, 0);
      },
      [](auto x) {
        return Owned::from(kestrel_depth_to_space, x, 2, KESTREL_CHANNELS_LAST, false);
      },
      [](auto x) {
        return Owned::from(kestrel_space_to_batch, x, Sizes{2, 3}.data(), 2,
                           Sizes{0, 0, 1, 1}.data(), 4);
      },
      [](auto x) {
        return Owned::from(kestrel_batch_to_space, x, Sizes{2}.data(), 1, Sizes{1, 0}.data(), 2);
      },
  };
}

// The same op on the numbers of the elements, from 1, says where each goes.
TEST_P(EachDtype, IsMovedAsFloat32Is) {
  const Numbers x = wild_numbers(random, dtype, {2, 6, 70, 4});
  Array numbers(x.shape, 0);
  std::iota(numbers.values.begin(), numbers.values.end(), 1);
  const Owned given = x.upload();
  int index = 0;
  for (const Move& move : moves()) {
    const Array places = move(Owned(numbers)).read();
    std::vector<Number> expected;
    expected.reserve(places.values.size());
    for (const double place : places.values) {
      expected.push_back(place > 0 ? x.values[static_cast<int>(place) - 1] : 0);
    }
    EXPECT_TRUE(holds(move(given), {dtype, places.shape, expected})) << index++;
  }
}

TEST_P(EachDtype, IsMadeFromDoubles) {
  for (const double value : {-3.7, 70000.0, 0x1p40 + 259}) {
    EXPECT_TRUE(holds(Owned::from(kestrel_fill, dtype, Sizes{41}.data(), 1, value),
                      {dtype, {41}, std::vector<Number>(41, value)}));
    EXPECT_TRUE(holds(Owned::from(kestrel_one_hot, ints({2}, {1, 7}), 2, dtype, value, 2),
                      {dtype, {2, 2}, {2, value, 2, 2}}));
    const Owned one = Numbers(dtype, {1}, {1}).upload();
    EXPECT_TRUE(holds(Owned::from(kestrel_pad, one, Sizes{1, 2}.data(), 2, value),
                      {dtype, {4}, {value, 1, value, value}}));
    std::vector<Number> sequence(9);
    for (int i = 0; i < 9; ++i) sequence[i] = value + i * 2.5;
    EXPECT_TRUE(holds(Owned::from(kestrel_range, dtype, value, 2.5, 9), {dtype, {9}, sequence}));
  }
}

TEST_P(EachDtype, IsReducedAndScanned) {
  for (int op = KESTREL_REDUCE_SUM; op <= KESTREL_REDUCE_MAX; ++op) {
    for (const int inner : {1, 300}) {
      const int size = 7;
      const Numbers x = numbers_for(op, {2, size, inner});
      const Owned given = x.upload();
      // From `first` up to, and without, `end`, in the column of element i.
      const auto total = [&](int i, int first, int end) {
        const Number* column = &x.values[i / (size * inner) * size * inner + i % inner];
        Number result = first < end ? column[first * inner] : op;
        for (int row = first + 1; row < end; ++row)
          result = combined(op, result, column[row * inner]);
        return result;
      };
      std::vector<Number> totals(2 * inner);
      for (int i = 0; i < 2 * inner; ++i)
        totals[i] = total(i / inner * size * inner + i % inner, 0, size);
      EXPECT_TRUE(holds(Owned::from(kestrel_reduce, op, given, Sizes{1}.data(), 1, false),
                        {dtype, {2, inner}, totals}))
          << op;
      if (op == KESTREL_REDUCE_SUM && is_float(dtype)) {
        for (Number& sum : totals) sum /= size;
        EXPECT_TRUE(holds(
            Owned::from(kestrel_reduce, KESTREL_REDUCE_MEAN, given, Sizes{1}.data(), 1, false),
            {dtype, {2, inner}, totals}));
      }
      for (int way = 0; way < 4 && op <= KESTREL_REDUCE_PROD; ++way) {
        const bool exclusive = way % 2 == 1;
        const bool reverse = way >= 2;
        std::vector<Number> running(x.count());
        for (int i = 0; i < x.count(); ++i) {
          const int row = i / inner % size;
          running[i] = reverse ? total(i, row + exclusive, size) : total(i, 0, row + 1 - exclusive);
        }
        EXPECT_TRUE(holds(Owned::from(kestrel_scan, op, given, 1, exclusive, reverse),
                          {dtype, x.shape, running}));
      }
    }
  }
  const Owned none = Numbers(dtype, {0}, {}).upload();
  EXPECT_TRUE(
      holds(Owned::from(kestrel_reduce, KESTREL_REDUCE_MIN, none, Sizes{0}.data(), 1, false),
            {dtype, {}, {is_float(dtype) ? INFINITY : highest_of(dtype)}}));
  EXPECT_TRUE(
      holds(Owned::from(kestrel_reduce, KESTREL_REDUCE_MAX, none, Sizes{0}.data(), 1, false),
            {dtype, {}, {is_float(dtype) ? -INFINITY : lowest_of(dtype)}}));
}

TEST_P(EachDtype, IsSearchedAndSorted) {
  const auto is_above = [](Number a, Number b) {
    return a > b || (std::isnan(a) && !std::isnan(b));
  };
  for (const int size : {1, 5, 301}) {
    const Numbers x = wild_numbers(random, dtype, {size});
    const Owned given = x.upload();
    for (const int sign : {1, -1}) {
      int best = 0;
      Number top = -INFINITY;
      for (int i = 0; i < size; ++i) {
        if (sign * x.values[i] > top) top = sign * x.values[best = i];
      }
      EXPECT_TRUE(holds(Owned::from(sign > 0 ? kestrel_argmax : kestrel_argmin, given, 0),
                        {KESTREL_INT32, {}, {Number(best)}}));
    }

    std::vector<Number> order(size);
    std::iota(order.begin(), order.end(), 0);
    const auto value_at = [&](Number i) { return x.values[static_cast<int>(i)]; };
    std::ranges::stable_sort(order, is_above, value_at);
    for (const int k : {size, (size + 2) / 3}) {
      order.resize(k);
      std::vector<Number> top(k);
      std::ranges::transform(order, top.begin(), value_at);
      kestrel_tensor values = 0;
      EXPECT_TRUE(
          holds(Owned::from(kestrel_top_k, given, k, &values), {KESTREL_INT32, {k}, order}));
      EXPECT_TRUE(holds(values, {dtype, {k}, top}));
      kestrel_release(values);
    }

    std::vector<Number> firsts;
    std::vector<Number> numbers;
    for (int i = 0; i < size; ++i) {
      const auto same = std::ranges::find_if(firsts, [&](Number first) {
        return !is_above(value_at(first), x.values[i]) && !is_above(x.values[i], value_at(first));
      });
      numbers.push_back(same - firsts.begin());
      if (same == firsts.end()) firsts.push_back(i);
    }
    kestrel_tensor where = 0;
    EXPECT_TRUE(
        holds(Owned::from(kestrel_unique, given, 0, &where), {KESTREL_INT32, {size}, numbers}));
    EXPECT_TRUE(holds(where, {KESTREL_INT32, {static_cast<int>(firsts.size())}, firsts}));
    kestrel_release(where);
  }
}

TEST_P(EachDtype, IsMultipliedAsMatrices) {
  const Numbers a = summable_numbers(random, dtype, {2, 3, 9});
  const Numbers b = summable_numbers(random, dtype, {5, 9});
  std::vector<Number> sums(2 * 3 * 5);
  for (int i = 0; i < 30 * 9; ++i) {
    const Number term =
        combined(KESTREL_REDUCE_PROD, a.values[i / 45 * 9 + i % 9], b.values[i % 45]);
    sums[i / 9] = combined(KESTREL_REDUCE_SUM, sums[i / 9], term);
  }
  const Owned left = a.upload();
  const Owned right = b.upload();
  EXPECT_TRUE(
      holds(Owned::from(kestrel_matmul, left, right, false, true), {dtype, {2, 3, 5}, sums}));
  EXPECT_TRUE(holds(Owned::from(kestrel_einsum, Sizes{left, right}.data(), 2,
                                Sizes{0, 1, 2, 3, 2}.data(), 5, Sizes{0, 1, 3}.data(), 3),
                    {dtype, {2, 3, 5}, sums}));
}

TEST_P(EachDtype, IsCombinedByIndex) {
  const std::vector<Number> places{2, 0, 2, 2, 3};
  for (int op = KESTREL_REDUCE_SUM; op <= KESTREL_REDUCE_MAX; ++op) {
    const Numbers base = numbers_for(op, {4});
    const Numbers updates = numbers_for(op, {5});
    const auto onto = [&](std::vector<Number> values) {
      for (int i = 0; i < 5; ++i) {
        Number& to = values[static_cast<int>(places[i])];
        to = combined(op, to, updates.values[i]);
      }
      return Numbers(dtype, {4}, values);
    };
    EXPECT_TRUE(holds(Owned::from(kestrel_scatter_elements, base.upload(), ints({5}, places),
                                  updates.upload(), 0, true, op),
                      onto(base.values)));
    if (op != KESTREL_REDUCE_SUM) continue;
    EXPECT_TRUE(holds(Owned::from(kestrel_scatter_nd, base.upload(), ints({5, 1}, places),
                                  updates.upload(), true),
                      onto(base.values)));
    EXPECT_TRUE(holds(Owned::from(kestrel_segment_sum, updates.upload(), ints({5}, places), 4),
                      onto({0, 0, 0, 0})));
  }
}

TEST(Dtypes, EveryIntegerServesAsIndices) {
  const Owned table = Numbers(KESTREL_FLOAT32, {3}, {10, 20, 30}).upload();
  const Owned images = Numbers(KESTREL_FLOAT32, {3, 1, 1, 1}, {10, 20, 30}).upload();
  const Owned pair = Numbers(KESTREL_FLOAT32, {2}, {1, 2}).upload();
  const Owned boxes(Array({2, 4}, 0));
  using Use = std::function<Owned(kestrel_tensor)>;
  const std::vector<std::pair<Use, Numbers>> uses{
      {[&](auto i) { return Owned::from(kestrel_gather, table, i, 0, 0); }, {0, {2}, {30, 10}}},
      {[&](auto i) { return Owned::from(kestrel_gather_elements, table, i, 0); },
       {0, {2}, {30, 10}}},
      {[&](auto i) {
         return Owned::from(kestrel_gather_nd, table, listed(kestrel_reshape, i, {2, 1}));
       },
       {0, {2}, {30, 10}}},
      {[&](auto i) {
         return Owned::from(kestrel_scatter_nd, table, listed(kestrel_reshape, i, {2, 1}), pair,
                            false);
       },
       {0, {3}, {2, 20, 1}}},
      {[&](auto i) { return Owned::from(kestrel_scatter_elements, table, i, pair, 0, false, 0); },
       {0, {3}, {2, 20, 1}}},
      {[&](auto i) { return Owned::from(kestrel_segment_sum, pair, i, 3); }, {0, {3}, {2, 0, 1}}},
      {[&](auto i) { return Owned::from(kestrel_crop_and_resize, images, boxes, i, 1, 1, 0, 0); },
       {0, {2, 1, 1, 1}, {30, 10}}},
  };
  for (const kestrel_dtype dtype : kIntegers) {
    const Owned valid = Numbers(dtype, {2}, {2, 0}).upload();
    // The low word of this one would pass.
    const Number stray = bytes_of(dtype) == 8 ? 0x1p32L + 1 : highest_of(dtype);
    const Owned invalid = Numbers(dtype, {2}, {stray, 0}).upload();
    for (const auto& [use, expected] : uses) {
      EXPECT_TRUE(holds(use(valid), expected));
      EXPECT_THROW(use(invalid), std::runtime_error);
    }
    EXPECT_TRUE(holds(Owned::from(kestrel_bincount, valid, pair, 3), {0, {3}, {2, 0, 1}}));
    EXPECT_TRUE(holds(Owned::from(kestrel_one_hot, invalid, 2, KESTREL_INT32, 1, 0),
                      {KESTREL_INT32, {2, 2}, {0, 0, 1, 0}}));
  }
}

}  // namespace
}  // namespace kestrel::test
