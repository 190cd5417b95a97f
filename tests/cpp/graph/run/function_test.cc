#include <gtest/gtest.h>

#include <functional>

#include "graph/run/engine.h"
#include "reliability/heap.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(Functions);

using Tensors = std::vector<Owned>;
using Code = std::function<Tensors(const Tensors&)>;

template <class... Items>
Tensors list(Items&&... items) {
  Tensors tensors;
  (tensors.emplace_back(std::forward<Items>(items)), ...);
  return tensors;
}

Sizes handles_of(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

Owned unary(kestrel_unary_op op, kestrel_tensor x) { return Owned::from(kestrel_unary, op, x); }
Owned binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b) {
  return Owned::from(kestrel_binary, op, a, b);
}
Owned matmul(kestrel_tensor a, kestrel_tensor b, bool transpose_b = false) {
  return Owned::from(kestrel_matmul, a, b, false, transpose_b);
}

class Compiled {
 public:
  // The inputs from `first_parameter` on are parameters.
  Compiled(const Code& body, const Tensors& inputs, size_t first_parameter = SIZE_MAX) {
    require_ok(kestrel_trace_begin());
    Tensors traced;
    for (const Owned& x : inputs) {
      traced.push_back(Owned::from(kestrel_trace_input, x, traced.size() >= first_parameter));
    }
    const Tensors outputs = body(traced);
    count_ = static_cast<int>(outputs.size());
    status = kestrel_compile(handles_of(outputs).data(), count_, &handle);
    kestrel_trace_cancel();
  }
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() { kestrel_function_release(handle); }

  [[nodiscard]] kestrel_status try_run(const Tensors& inputs, Sizes& outputs) const {
    outputs.resize(count_);
    return kestrel_function_run(handle, handles_of(inputs).data(), std::ssize(inputs),
                                outputs.data(), count_);
  }

  Tensors operator()(const Tensors& inputs) const {
    Sizes handles;
    require_ok(try_run(inputs, handles));
    Tensors outputs;
    for (const kestrel_tensor output : handles) {
      outputs.push_back(
          Owned::from([&](kestrel_tensor* out) { return *out = output, KESTREL_OK; }));
    }
    return outputs;
  }

  kestrel_status status;
  kestrel_function handle = 0;

 private:
  int count_;
};

void expect_same(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_TRUE(matches(actual[i].read(), expected[i].read())) << "output " << i;
  }
}

// The text of a profile of `work`.
std::string profile_of(const std::function<void()>& work) {
  require_ok(kestrel_profile_begin());
  work();
  const void* text = nullptr;
  const Owned report = Owned::from(kestrel_profile_end);
  require_ok(kestrel_read(report, &text));
  return static_cast<const char*>(text);
}

TEST_P(Functions, GiveWhatTheirOpsGiveAndKeepEarlierResults) {
  const Owned weights(random.array({48, 64}));
  const Code body = [&](const Tensors& in) {
    Owned hidden = unary(KESTREL_UNARY_RELU, matmul(in[0], weights, true));
    Owned sum = binary(KESTREL_BINARY_ADD, matmul(hidden, in[1]), in[0]);
    Owned again = Owned::from(kestrel_cast, sum, KESTREL_FLOAT32);
    return list(std::move(sum), std::move(hidden), std::move(again),
                Owned::from(kestrel_cast, in[1], KESTREL_FLOAT32),
                unary(KESTREL_UNARY_ABS, weights));
  };
  const auto some_inputs = [&] { return list(random.array({300, 64}), random.array({48, 64})); };
  const Compiled compiled(body, some_inputs());
  const Tensors first = some_inputs();
  const Tensors second = some_inputs();
  const Tensors earlier = compiled(first);
  expect_same(compiled(second), body(second));
  expect_same(earlier, body(first));
}

// As a model does that also gives the features of its layers, in another layout.
TEST(Function, KeepsNoLayerForTheSakeOfASideOutput) {
  constexpr int kLayers = 8;
  const Code body = [](const Tensors& in) {
    Tensors layers = list(Owned::from(kestrel_softmax, in[0]));
    while (layers.size() < kLayers) layers.push_back(Owned::from(kestrel_softmax, layers.back()));
    Tensors outputs = list(Owned::from(kestrel_softmax, layers.back()));
    for (const Owned& layer : layers) {
      const Owned turned = Owned::from(kestrel_transpose, layer, Sizes{1, 0}.data(), 2);
      outputs.push_back(Owned::from(kestrel_softmax, turned));
    }
    return outputs;
  };
  const Tensors inputs = list(Random().array({256, 1024}));
  const Compiled compiled(body, inputs);
  const PeakGauge gauge;
  const Tensors outputs = compiled(inputs);
  require_ok(kestrel_compute(outputs[0]));
  // In MiB: the outputs, and two more at a time.
  EXPECT_LT(gauge.peak_bytes(), (1 + kLayers + 2.5) * (1 << 20));
  expect_same(outputs, body(inputs));
}

TEST(Function, TellsAnInputFromAConstantWithTheSameValue) {
  const Tensors traced = list(Array({4}, 1));
  const Compiled compiled(
      [&](const Tensors& in) { return list(binary(KESTREL_BINARY_SUB, in[0], traced[0])); },
      traced);
  EXPECT_TRUE(matches(compiled(list(Array({4}, 5)))[0].read(), Array({4}, 4)));
}

TEST(Function, ComputesWhatFollowsFromAParameterOnlyWhenThatChanges) {
  const Code body = [](const Tensors& in) {
    return list(matmul(in[0], unary(KESTREL_UNARY_SQUARE, in[1])));
  };
  Tensors inputs = list(Array({2, 8}, 1), Array({8, 8}, 2));
  const Compiled compiled(body, inputs, 1);
  const auto squares_to_give = [&](double value) {
    const std::string report =
        profile_of([&] { EXPECT_TRUE(matches(compiled(inputs)[0].read(), Array({2, 8}, value))); });
    return report.find("square") != std::string::npos;
  };
  EXPECT_TRUE(squares_to_give(32));
  inputs[0] = Owned({{2, 8}, 2});
  EXPECT_FALSE(squares_to_give(64));
  inputs[1] = Owned({{8, 8}, 3});
  EXPECT_TRUE(squares_to_give(144));
}

TEST(Function, ChecksIndicesAtEachRunWhateverTheyCost) {
  const Owned table({{5, 2}, 1});
  for (const int count : {3, 1 << 20}) {
    for (const bool by_rows : {false, true}) {
      const Code body = [&](const Tensors& in) {
        const Owned picks =
            Owned::from(kestrel_cast, unary(KESTREL_UNARY_SQRT, in[0]), KESTREL_INT32);
        return list(by_rows ? Owned::from(kestrel_gather_nd, table, picks)
                            : Owned::from(kestrel_gather, table, picks, 0, 0));
      };
      const Tensors valid = list(Array({count, 1}, 16));
      const Compiled compiled(body, valid);
      EXPECT_TRUE(
          refused(kestrel_compute(compiled(list(Array({count, 1}, 1e18)))[0]), "1000000000"));
      expect_same(compiled(valid), body(valid));
    }
  }
}

TEST(Function, ChecksStoredIndicesWithinTheCall) {
  const Owned table({{5}, 1});
  const auto indices = [](int value) { return list(Array({3}, value, KESTREL_INT32)); };
  const Compiled compiled(
      [&](const Tensors& in) { return list(Owned::from(kestrel_gather, table, in[0], 0, 0)); },
      indices(4));
  Sizes outputs;
  EXPECT_TRUE(refused(compiled.try_run(indices(5), outputs), "index value 5"));
  const Tensors pending = list(unary(KESTREL_UNARY_NEG, indices(1)[0]));
  EXPECT_TRUE(refused(kestrel_compute(compiled(pending)[0]), "index value -1"));
}

TEST(Function, ComputesOnlyTheOutputsThatAreStillHeld) {
  const Code code = [](const Tensors& in) {
    return list(unary(KESTREL_UNARY_SIN, in[0]), unary(KESTREL_UNARY_NEG, in[0]));
  };
  const Tensors inputs = list(Array({4}, 1));
  const Compiled compiled(code, inputs);
  const Owned negated = std::move(compiled(inputs)[1]);
  const std::string report =
      profile_of([&] { EXPECT_TRUE(matches(negated.read(), Array({4}, -1))); });
  EXPECT_EQ(report.find("sin"), std::string::npos);
}

TEST(Function, RunsWithinAnother) {
  const Tensors inputs = list(Array({3, 16}, 1), Array({16, 16}, 2));
  const Code inner_code = [](const Tensors& in) {
    return list(matmul(in[0], unary(KESTREL_UNARY_NEG, in[1])), unary(KESTREL_UNARY_NEG, in[0]));
  };
  const Compiled inner(inner_code, inputs, 1);
  const auto twice = [](const auto& once) {
    return [&](const Tensors& in) {
      const Tensors first = once(in);
      return once(
          list(binary(KESTREL_BINARY_ADD, first[0], first[1]), unary(KESTREL_UNARY_ABS, in[1])));
    };
  };
  const Compiled outer(twice(inner), inputs, 1);
  const Tensors others = list(Random().array({3, 16}), Random().array({16, 16}));
  expect_same(outer(others), twice(inner_code)(others));
}

constexpr int kMiB = 1 << 20;

Owned filled(int count, double value) {
  return Owned::from(kestrel_fill, KESTREL_FLOAT32, &count, 1, value);
}

// Each term takes 4 MiB, and depends on no input.
Code sum_of_fills(int terms, int first = 0) {
  return [=](const Tensors& in) {
    Owned sum = unary(KESTREL_UNARY_NEG, in[0]);
    for (int i = 0; i < terms; ++i) sum = binary(KESTREL_BINARY_ADD, sum, filled(kMiB, first + i));
    return list(Owned::from(kestrel_reduce, KESTREL_REDUCE_MAX, sum, Sizes{0}.data(), 1, false));
  };
}

TEST(Function, KeepsFewInvariantsAndDropsThemOnRequest) {
  const Tensors inputs = list(Array({kMiB}, 1));
  const Compiled compiled(sum_of_fills(60), inputs);
  const int64_t before = recording.meter.stored;
  const PeakGauge gauge;
  for (int run = 0; run < 3; ++run) EXPECT_EQ(compiled(inputs)[0].read()[0], 59 * 30 - 1);
  EXPECT_LT(gauge.peak_bytes(), 48 * kMiB);
  EXPECT_EQ(recording.meter.stored - before, 16 * kMiB);
  kestrel_drop_caches();
  EXPECT_EQ(recording.meter.stored, before);
  EXPECT_EQ(compiled(inputs)[0].read()[0], 59 * 30 - 1);
}

TEST(Function, SharesOneBoundOnInvariantsWithTheOthers) {
  const Tensors inputs = list(Array({kMiB}, 0));
  const int64_t before = recording.meter.stored;
  std::vector<std::unique_ptr<Compiled>> functions;
  for (int i = 0; i < 12; ++i) {
    functions.push_back(std::make_unique<Compiled>(sum_of_fills(2, i), inputs));
    EXPECT_EQ((*functions.back())(inputs)[0].read()[0], 2 * i + 1);
  }
  EXPECT_LE(recording.meter.stored - before, 17 * kMiB);
  EXPECT_EQ((*functions[0])(inputs)[0].read()[0], 1);
}

TEST(Function, RunsOpByOpWhereItsPlanDoesNotFitTheHeap) {
  const Code code = [](const Tensors& in) {
    Owned x = Owned::from(kestrel_softmax, in[0]);
    for (int i = 0; i < 8; ++i) x = Owned::from(kestrel_softmax, x);
    return list(unary(KESTREL_UNARY_NEG, x), std::move(x));
  };
  const Tensors inputs = list(Random().array({256, 1024}));
  const Compiled compiled(code, inputs);
  const Tensors outputs = compiled(inputs);
  HeapRules rules{.largest_block = kMiB + kMiB / 2};
  require_ok((RuledHeap(rules), kestrel_compute(outputs[0])));
  EXPECT_TRUE(rules.refused_size);
  expect_same(outputs, code(inputs));
}

TEST(Function, HasADigestOfWhatLeadsToItsOutputs) {
  const Tensors inputs = list(Array({100}, 1), Array({100}, 1));
  const Tensors weights = list(Array({100}, 2), Array({100}, 2));
  const auto digest_of = [&](const Code& code) {
    uint64_t digest = 0;
    require_ok(kestrel_function_digest(Compiled(code, inputs).handle, &digest));
    return digest;
  };
  const auto with = [](kestrel_binary_op op,
                       const std::function<Owned(const Tensors&)>& other) -> Code {
    return [=](const Tensors& in) { return list(binary(op, in[0], other(in))); };
  };
  const auto same = [](kestrel_tensor x) { return Owned::from(kestrel_cast, x, KESTREL_FLOAT32); };
  const auto add = KESTREL_BINARY_ADD;
  const std::vector<Code> codes{
      with(add, [&](const Tensors& in) { return same(in[0]); }),
      with(add, [&](const Tensors& in) { return same(in[1]); }),
      with(KESTREL_BINARY_SUB, [&](const Tensors& in) { return same(in[1]); }),
      with(add, [&](const Tensors&) { return same(weights[0]); }),
      with(add, [&](const Tensors&) { return same(weights[1]); }),
      with(add, [](const Tensors&) { return Owned({{100}, 2}); }),
      with(add, [](const Tensors&) { return Owned({{100}, 3}); }),
      with(add, [](const Tensors&) { return filled(100, 0.0); }),
      with(add, [](const Tensors&) { return filled(100, -0.0); }),
  };
  for (size_t i = 0; i < codes.size(); ++i) {
    for (size_t j = 0; j < codes.size(); ++j)
      EXPECT_EQ(digest_of(codes[i]) == digest_of(codes[j]), i == j);
  }
  EXPECT_EQ(
      digest_of([&](const Tensors& in) { return unary(KESTREL_UNARY_NEG, in[1]), codes[0](in); }),
      digest_of(codes[0]));
}

TEST_P(Functions, PauseWithinARunWhileAnotherRunUsesThePlan) {
  const Owned weights(random.array({128, 128}, -1, 1));
  const Code body = [&](const Tensors& in) {
    Owned x = matmul(in[0], weights);
    for (int i = 0; i < 8; ++i) x = matmul(unary(KESTREL_UNARY_SIGN, x), weights);
    return list(std::move(x));
  };
  const Tensors first = list(random.array({600, 128}));
  const Tensors second = list(random.array({600, 128}));
  const Compiled compiled(body, first);
  const Tensors sliced = compiled(first);
  int slices = 0;
  for (bool done = false; !done; ++slices) {
    require_ok(kestrel_compute_some(sliced[0], 1e-9, &done));
    if (slices == 5) expect_same(compiled(second), body(second));
  }
  EXPECT_GT(slices, 9);
  expect_same(sliced, body(first));
}

TEST(Function, PlansAgainForMoreThreadsAndOutlivesItsHandle) {
  Random random;
  const Code body = [](const Tensors& in) { return list(matmul(in[0], in[0])); };
  const Tensors inputs = list(random.array({200, 24, 24}));
  const Tensors outputs = Compiled(body, inputs)(inputs);
  const Workers workers(8);
  expect_same(outputs, body(inputs));
}

TEST(Function, HoldsNothingOnceReleased) {
  const Meter before = recording.meter;
  {
    const Tensors inputs = list(Array({8, 8}, 1));
    const Compiled compiled(
        [](const Tensors& in) { return list(matmul(in[0], Owned({{8, 8}, 2}))); }, inputs);
    EXPECT_TRUE(matches(compiled(inputs)[0].read(), Array({8, 8}, 16)));
  }
  EXPECT_EQ(recording.meter.stored, before.stored);
  EXPECT_EQ(recording.meter.live, before.live);
}

TEST(Function, IsRefusedAfterAReadOrTooManyOps) {
  const Tensors inputs = list(Array({2}, 1));
  const Code reads = [](const Tensors& in) { return list(in[0].read()); };
  EXPECT_TRUE(refused(Compiled(reads, inputs).status, "", KESTREL_NOT_REPLAYABLE));
  const Code endless = [](const Tensors& in) {
    Owned x = unary(KESTREL_UNARY_NEG, in[0]);
    for (int i = 0; i < Trace::kMostOps; ++i) x = unary(KESTREL_UNARY_NEG, x);
    return list(std::move(x));
  };
  const Compiled compiled(endless, inputs);
  EXPECT_TRUE(refused(compiled.status, "32768 ops", KESTREL_NOT_REPLAYABLE));
}

TEST(Function, RefusesCallsThatDoNotFit) {
  const Tensors inputs = list(Array({2}, 1));
  const Compiled compiled([](const Tensors& in) { return list(unary(KESTREL_UNARY_NEG, in[0])); },
                          inputs);
  Sizes outputs;
  EXPECT_TRUE(refused(compiled.try_run({}, outputs), "got 0 inputs"));
  EXPECT_TRUE(refused(compiled.try_run(list(Array({3}, 1)), outputs), "compiled for float32 [2]"));
  const kestrel_tensor input = inputs[0];
  kestrel_tensor out = 0;
  EXPECT_TRUE(refused(kestrel_function_run(compiled.handle, &input, 1, &out, 2), "has 1 outputs"));
  EXPECT_TRUE(refused(kestrel_function_run(compiled.handle, &input, 1, nullptr, 1), "null"));
  EXPECT_TRUE(refused(kestrel_function_run(0, &input, 1, &out, 1), "live function"));
  EXPECT_TRUE(refused(kestrel_function_release(-1), "live function"));
  EXPECT_TRUE(refused(kestrel_trace_input(input, false, &out), "no trace is open"));
  EXPECT_TRUE(refused(kestrel_compile(&input, 1, &out), "no trace is open"));
  EXPECT_TRUE(refused(kestrel_profile_end(&out), "no profile is open"));
  require_ok(kestrel_trace_begin());
  EXPECT_TRUE(refused(kestrel_trace_begin(), "already open"));
  kestrel_trace_cancel();
}

}  // namespace
}  // namespace kestrel::test
