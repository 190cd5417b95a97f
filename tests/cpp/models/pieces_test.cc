// Models whose sizes keep changing: what they give, what they plan and what they hold.
#include <gtest/gtest.h>

#include <cmath>

#include "graph/run/engine.h"
#include "reliability/heap.h"
#include "reliability/model_trial.h"
#include "support/arrays.h"

namespace kestrel::test {
namespace {

constexpr int kLayers = 4;
constexpr int kWidth = 8;

// Its inputs are the tokens, and for a decoder then each layer's cache. Its outputs are the next
// caches and then the tokens. Layers differ in their weights, in a scalar, and if `has_odd_layer`
// one of them in an attribute.
std::string transformer(bool is_decoder, bool has_odd_layer = false) {
  std::string text;
  int results = 0;
  const auto op = [&](const std::string& step) {
    text += (text.empty() ? "" : " ; ") + step;
    return " $" + std::to_string(results++);
  };
  std::string x = op("Identity !f1,-1,8");
  const auto add_layer = [&](int layer) {
    const std::string queries = op("Sin" + op("MatMul" + x + " f8,8"));
    std::string keys = op("Cos" + op("MatMul" + x + " f8,8"));
    if (is_decoder) op("Identity" + (keys = op("Concat !f1,-1,8" + keys + " .axis=1")));
    const std::string scores = op("MatMul" + queries + op("Transpose" + keys + " .perm=0,2,1"));
    const std::string mixed = op("MatMul" + op("Softmax" + scores) + keys);
    const std::string scaled = op("Mul" + mixed + " f:0." + std::to_string(layer + 1));
    const std::string slope =
        has_odd_layer && layer == kLayers - 1 ? " .alpha=0.25" : " .alpha=0.5";
    const std::string rectified = op("LeakyRelu" + op("Sub" + scaled + " f8") + slope);
    x = op("Add" + x + op("Tanh" + op("MatMul" + rectified + " f8,8")));
  };
  for (int layer = 0; layer < kLayers; ++layer) add_layer(layer);
  Dice dice(1);
  return Sketch(text, dice).file(KESTREL_FORMAT_ONNX);
}

class Loaded {
 public:
  explicit Loaded(std::string file) : file_(std::move(file)) {
    bool done = false;
    require_ok(kestrel_model_open(KESTREL_FORMAT_ONNX, read_string, &file_, file_.size(), &model_));
    require_ok(kestrel_model_load(model_, INFINITY, &done));
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() { kestrel_model_release(model_); }

  // Each call of the ABI that runs out of memory under `rules` is made again.
  std::vector<Owned> run(const Array& tokens, const std::vector<Owned>& caches,
                         HeapRules& rules) const {
    const auto insist = [&](FunctionRef<kestrel_status()> call) {
      const kestrel_status status = (RuledHeap(rules), call());
      require_ok(status == KESTREL_OUT_OF_MEMORY ? call() : status);
    };
    const Owned x(tokens);
    Sizes inputs{x};
    inputs.insert(inputs.end(), caches.begin(), caches.end());
    const int count = static_cast<int>(inputs.size());
    const Sizes wanted{0, 1, 2, 3, 4};
    Sizes outputs(count);
    insist([&] {
      return kestrel_model_run(model_, 0, inputs.data(), count, wanted.data(), count,
                               outputs.data());
    });
    insist([&] { return kestrel_compute(outputs.back()); });
    std::vector<Owned> results;
    for (const kestrel_tensor y : outputs) {
      results.push_back(Owned::from([&](kestrel_tensor* out) { return *out = y, KESTREL_OK; }));
    }
    return results;
  }

  std::vector<Owned> run(const Array& tokens, const std::vector<Owned>& caches = {}) const {
    HeapRules rules;
    return run(tokens, caches, rules);
  }

 private:
  std::string file_;
  kestrel_model model_ = 0;
};

std::vector<Owned> empty_caches() {
  std::vector<Owned> caches;
  caches.reserve(kLayers);
  for (int layer = 0; layer < kLayers; ++layer) caches.emplace_back(Array({1, 0, kWidth}, 0));
  return caches;
}

// The last token's result and the last layer's cache.
std::vector<Array> generate(int tokens, bool loads_anew, HeapRules& rules) {
  const std::string file = transformer(true);
  auto model = std::make_unique<Loaded>(file);
  Random random;
  std::vector<Owned> caches = empty_caches();
  for (int token = 0;; ++token) {
    if (loads_anew) model = std::make_unique<Loaded>(file);
    caches = model->run(random.array({1, token == 0 ? 12 : 1, kWidth}), caches, rules);
    if (token == tokens) return {caches.back().read(), caches[kLayers - 1].read()};
    caches.pop_back();
    for (Owned& cache : caches) {
      if (loads_anew) cache = Owned(cache.read());
    }
  }
}

int64_t ops_recorded_by(FunctionRef<void()> call) {
  const int64_t before = recording.meter.now.ops;
  call();
  return recording.meter.now.ops - before;
}

TEST(NewSizes, GiveADecoderTheBitsOfAFirstCall) {
  HeapRules rules{.junk = 0xff};
  const std::vector<Array> expected = generate(40, true, rules);
  const std::vector<Array> actual = generate(40, false, rules);
  for (const int i : {0, 1}) EXPECT_TRUE(matches(actual[i], expected[i]));
}

TEST(NewSizes, GiveAnEncoderTheBitsOfAFirstCall) {
  for (const bool has_odd_layer : {false, true}) {
    const std::string file = transformer(false, has_odd_layer);
    const Loaded model(file);
    Random random;
    for (int call = 0, length = 1; call < 150; ++call) {
      if (random.one_in(2)) length = random.between(1, 50);
      const Array tokens = random.array({1, length, kWidth});
      ASSERT_TRUE(matches(model.run(tokens)[0].read(), Loaded(file).run(tokens)[0].read())) << call;
    }
  }
}

TEST(NewSizes, RecordOneLayerOfAnEncoder) {
  const Loaded model(transformer(false));
  const auto ops_for = [&](int length) {
    return ops_recorded_by([&] { model.run(Array({1, length, kWidth}, 1)); });
  };
  const int64_t all = ops_for(10);
  for (const int length : {11, 12}) ops_for(length);
  EXPECT_EQ(ops_for(13), all / kLayers + kLayers);
  EXPECT_EQ(ops_for(13), kLayers);
}

TEST(NewSizes, RecordOneAttentionOfADecoderAndCopyNoCache) {
  const Loaded model(transformer(true));
  std::vector<Owned> caches = empty_caches();
  const auto step = [&](int tokens) {
    std::vector<Owned> next = model.run(Array({1, tokens, kWidth}, 1), caches);
    next.pop_back();
    caches.swap(next);
    return next;
  };
  const int64_t all = ops_recorded_by([&] { step(1100); });
  for (int token = 0; token < 8; ++token) step(1);
  EXPECT_LT(ops_recorded_by([&] { step(1); }), all / 2);
  std::vector<std::vector<Owned>> old_caches(100);
  const PeakGauge gauge;
  for (std::vector<Owned>& caches : old_caches) caches = step(1);
  EXPECT_LT(gauge.peak_bytes(), 10 * kLayers * 1100 * kWidth * 4);
}

TEST(NewSizes, SurviveAnyAllocationThatFails) {
  HeapRules plenty;
  const std::vector<Array> expected = generate(6, true, plenty);
  for (int grants = 0;; grants += 11) {
    kestrel_drop_caches();
    const int blocks = live_blocks();
    HeapRules rules{.junk = 0xff, .grants = grants, .stays_full = grants % 2 == 0};
    {
      const std::vector<Array> actual = generate(6, false, rules);
      for (const int i : {0, 1}) ASSERT_TRUE(matches(actual[i], expected[i])) << grants;
    }
    kestrel_drop_caches();
    ASSERT_EQ(live_blocks(), blocks) << grants;
    if (!rules.ran_out) break;
  }
}

}  // namespace
}  // namespace kestrel::test
