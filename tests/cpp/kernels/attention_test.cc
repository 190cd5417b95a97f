// Attention, its cache and rotary embedding, against plain references.
#include "models/tensors/attention.h"

#include <cfloat>
#include <cmath>

#include "models/tensors/arithmetic.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

using models::Scoring;

models::Tensor shared(const Array& array) { return models::Tensor::share(Owned(array)); }

Array read(models::In x) {
  Array array({x.shape().begin(), x.shape().end()}, 0);
  array.values = reals_of(as_float(x));
  return array;
}

Array reals(Random& random, const Sizes& shape) {
  Array array = random.array(shape, -1000, 1000);
  for (double& value : array.values) value = static_cast<float>(value / 777);
  return array;
}

struct Problem {
  Array q;
  Array k;
  Array v;
  std::optional<Array> bias{};  // [batch, 1, queries, keys]
  std::optional<Array> sinks{};
  Scoring how{};

  [[nodiscard]] Scoring scoring() const {
    Scoring all = how;
    if (bias) all.bias = shared(*bias);
    if (sinks) all.sinks = shared(*sinks);
    return all;
  }

  [[nodiscard]] Array expected() const {
    const int heads = q.shape[1];
    const int queries = q.shape[2];
    const int depth = q.shape[3];
    const int keys = k.shape[2];
    const int width = v.shape[3];
    Array y({q.shape[0], heads, queries, width}, 0);
    for (int row = 0; row < y.count() / width; ++row) {
      const int query = row % queries;
      const int first_key = row / queries / (heads / k.shape[1]) * keys;
      double total = sinks ? std::exp((*sinks)[row / queries % heads]) : 0;
      const int end = std::min(query + how.sight.end, keys);
      for (int key = std::max(query + how.sight.begin, 0); key < end; ++key) {
        double score = 0;
        for (int i = 0; i < depth; ++i) {
          score += q[row * depth + i] * k[(first_key + key) * depth + i] / std::sqrt(depth);
        }
        if (how.cap > 0) score = std::tanh(score / how.cap) * how.cap;
        if (bias) score += (*bias)[(row / queries / heads * queries + query) * keys + key];
        total += std::exp(score);
        for (int i = 0; i < width; ++i) {
          y[row * width + i] += std::exp(score) * v[(first_key + key) * width + i];
        }
      }
      for (int i = 0; i < width && total > 0; ++i) y[row * width + i] /= total;
    }
    return y;
  }
};

Problem problem_of(Random& random, int queries, int keys) {
  const int batch = random.between(1, 2);
  const int heads = random.between(1, 2);
  const int depth = random.pick({3, 8, 16, 20, 64});
  return {reals(random, {batch, heads * random.pick({1, 1, 2, 3, 4, 7}), queries, depth}),
          reals(random, {batch, heads, keys, depth}),
          reals(random, {batch, heads, keys, random.pick({2, 8, 13, 32, 40})})};
}

THREADED_SUITE(Attention);

TEST_P(Attention, MatchesItsReference) {
  for (int round = 0; round < 60; ++round) {
    const int queries = random.pick({1, 1, 1, 2, 5, 13, 50});
    const int past = random.pick({0, 3, 16, 70, 290});
    Problem p = problem_of(random, queries, past + queries);
    if (random.one_in(2)) p.how.sight.end = past + 1;
    if (random.one_in(3)) p.how.sight.begin = past + 1 - random.pick({1, 7, 40, 270});
    if (random.one_in(4)) p.how.cap = 2;
    if (random.one_in(4)) p.sinks = reals(random, {p.q.shape[1]});
    if (random.one_in(2)) {
      p.bias = reals(random, {p.q.shape[0], 1, queries, past + queries});
      p.how.zeroes_masked_rows = random.one_in(2);
      if (p.how.zeroes_masked_rows) std::fill_n(p.bias->values.begin(), past + queries, -FLT_MAX);
    }
    ASSERT_TRUE(matches(read(attend(shared(p.q), shared(p.k), shared(p.v), p.scoring())),
                        p.expected(), 1e-5))
        << "round " << round;
  }
}

TEST_P(Attention, HasTheBitsOfTheLooseOps) {
  for (const int keys : {16, 256, 257, 700, 8192, 8300, 16500}) {
    for (const int group : {1, 3, 9}) {
      const Problem p{reals(random, {1, group, 1, 8}), reals(random, {1, 1, keys, 8}),
                      reals(random, {1, 1, keys, 8})};
      const models::Tensors stages = attend_in_stages(shared(p.q), shared(p.k), shared(p.v), {});
      require_ok(kestrel_compute(stages[4].handle()));
      ASSERT_TRUE(matches(read(attend(shared(p.q), shared(p.k), shared(p.v), {})), read(stages[0])))
          << keys << " keys for " << group << " heads";
    }
  }
}

TEST_P(Attention, SkipsNothingUnderAMaskThatWouldShow) {
  for (int round = 0; round < 30; ++round) {
    const int keys = random.between(60, 300);
    Problem p = problem_of(random, 50, keys);
    Array& mask = p.bias.emplace(Sizes{p.q.shape[0], 1, 50, keys}, 0);
    const int window = random.pick({20, keys});
    for (int i = 0; i < mask.count(); ++i) {
      const int behind = keys - 50 + i / keys % 50 - i % keys;
      if (behind < 0 || behind > window) mask[i] = round % 2 == 0 ? -FLT_MAX : -INFINITY;
    }
    if (random.one_in(3)) std::fill_n(mask.values.begin() + 3 * keys, keys, -FLT_MAX);
    for (Array* x : {&p.q, &p.k, &p.v, &mask}) {
      const double odd = std::array<double, 3>{NAN, INFINITY, 3e38}[random.between(0, 2)];
      if (random.one_in(5)) (*x)[x->count() - 1 - random.between(0, 60)] = odd;
    }
    const models::Tensors stages =
        attend_in_stages(shared(p.q), shared(p.k), shared(p.v), p.scoring());
    require_ok(kestrel_compute(stages[4].handle()));
    ASSERT_TRUE(
        matches(read(attend(shared(p.q), shared(p.k), shared(p.v), p.scoring())), read(stages[0])))
        << "round " << round;
  }
}

TEST_P(Attention, NeverLooksAtKeysThatNoQuerySees) {
  for (const int queries : {1, 30}) {
    Problem p = problem_of(random, queries, 100);
    p.how.sight = {40, 50};
    const Array expected = p.expected();
    for (Array* x : {&p.k, &p.v}) {
      for (int i = 0; i < x->count(); ++i) {
        const int key = i / x->shape[3] % 100;
        if (key < 40 || key >= 49 + queries) (*x)[i] = NAN;
      }
    }
    EXPECT_TRUE(
        matches(read(attend(shared(p.q), shared(p.k), shared(p.v), p.how)), expected, 1e-5));
  }
}

TEST_P(Attention, ReadsACacheThatIsForkedAndReadAtRandom) {
  struct Cache {
    models::Tensor ours;
    Array plain;
  };
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    const Array none({1, 2, 0, 16}, 0);
    std::vector<Cache> caches{{cast(shared(none), dtype), none}};
    for (int round = 0; round < 150; ++round) {
      const int last = static_cast<int>(caches.size()) - 1;
      const Cache past = caches[random.one_in(5) ? random.between(0, last) : last];
      const Array added = reals(random, {1, 2, random.pick({1, 1, 1, 4}), 16});
      const Array rounded = read(cast(shared(added), dtype));
      Array all({1, 2, past.plain.shape[2] + added.shape[2], 16}, 0);
      auto to = all.values.begin();
      for (const int head : {0, 1}) {
        for (const Array* part : {&past.plain, &rounded}) {
          to = std::copy_n(part->values.begin() + head * part->count() / 2, part->count() / 2, to);
        }
      }
      const models::Tensor next = appended(past.ours, shared(added));
      caches.push_back({next, all});
      // Some stay pending, and are computed together with the next.
      if (random.one_in(4)) continue;
      const Array q = reals(random, {1, 4, 1, 16});
      ASSERT_TRUE(matches(read(attend(shared(q), next, next, {})),
                          read(attend(shared(q), shared(all), shared(all), {}))));
      const int other = random.between(0, last);
      if (random.one_in(4)) ASSERT_TRUE(matches(read(caches[other].ours), caches[other].plain));
      if (other > 0 && random.one_in(2)) caches.erase(caches.begin() + other);
    }
    for (const Cache& cache : caches) EXPECT_TRUE(matches(read(cache.ours), cache.plain));
  }
}

TEST_P(Attention, TurnsPairsByTheirAngles) {
  for (int round = 0; round < 40; ++round) {
    const int pairs = random.pick({1, 4, 7, 16});
    const int width = 2 * pairs + random.pick({0, 0, 1, 6});
    const int tokens = random.between(1, 5);
    const int first = random.between(0, 3);
    const bool is_interleaved = random.one_in(2);
    const Array x = random.array({2, 3, tokens, width});
    const Array cos = random.array({first + tokens + 1, pairs});
    const Array sin = random.array(cos.shape);
    Array expected = x;
    for (int row = 0; row < x.count() / width; ++row) {
      for (int i = 0; i < pairs; ++i) {
        const int a = row * width + (is_interleaved ? 2 * i : i);
        const int b = a + (is_interleaved ? 1 : pairs);
        const int angle = (first + row % tokens) * pairs + i;
        expected[a] = x[a] * cos[angle] - x[b] * sin[angle];
        expected[b] = x[b] * cos[angle] + x[a] * sin[angle];
      }
    }
    ASSERT_TRUE(matches(
        read(rotated_from(first, shared(x), shared(cos), shared(sin), is_interleaved)), expected));
  }
}

}  // namespace
}  // namespace kestrel::test
