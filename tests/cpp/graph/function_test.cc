#include <gtest/gtest.h>

#include <functional>

#include "graph/engine.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

THREADED_SUITE(Functions);

using Tensors = std::vector<Owned>;
using Body = std::function<Tensors(const Tensors&)>;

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
  // The inputs from `first_steady` on are steady.
  Compiled(const Body& body, const Tensors& inputs, size_t first_steady = SIZE_MAX) {
    require_ok(kestrel_trace_begin());
    Tensors traced;
    for (const Owned& x : inputs) {
      traced.push_back(Owned::from(kestrel_trace_input, x, traced.size() >= first_steady));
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
  const Body body = [&](const Tensors& in) {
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

TEST(Function, TellsAnInputFromAConstantWithTheSameValue) {
  const Tensors traced = list(Array({4}, 1));
  const Compiled compiled(
      [&](const Tensors& in) { return list(binary(KESTREL_BINARY_SUB, in[0], traced[0])); },
      traced);
  EXPECT_TRUE(matches(compiled(list(Array({4}, 5)))[0].read(), Array({4}, 4)));
}

TEST(Function, ComputesWhatFollowsFromASteadyInputOnlyWhenThatChanges) {
  const Body body = [](const Tensors& in) {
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
      const Body body = [&](const Tensors& in) {
        const Owned picks =
            Owned::from(kestrel_cast, unary(KESTREL_UNARY_SQRT, in[0]), KESTREL_INT32);
        return list(by_rows ? Owned::from(kestrel_gather_nd, table, picks)
                            : Owned::from(kestrel_gather, table, picks, 0, 0));
      };
      const Tensors valid = list(Array({count, 1}, 16));
      const Compiled compiled(body, valid);
      Sizes outputs;
      EXPECT_TRUE(refused(compiled.try_run(list(Array({count, 1}, 1e18)), outputs), "1000000000"));
      expect_same(compiled(valid), body(valid));
    }
  }
}

TEST_P(Functions, PauseWithinARunWhileAnotherRunUsesThePlan) {
  const Owned weights(random.array({128, 128}, -1, 1));
  const Body body = [&](const Tensors& in) {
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
  const Body body = [](const Tensors& in) { return list(matmul(in[0], in[0])); };
  const Tensors inputs = list(random.array({200, 24, 24}));
  const Tensors outputs = Compiled(body, inputs)(inputs);
  const Workers workers(8);
  expect_same(outputs, body(inputs));
}

TEST(Function, HoldsNothingOnceReleased) {
  const ByteTotals before = engine().totals;
  {
    const Tensors inputs = list(Array({8, 8}, 1));
    const Compiled compiled(
        [](const Tensors& in) { return list(matmul(in[0], Owned({{8, 8}, 2}))); }, inputs);
    EXPECT_TRUE(matches(compiled(inputs)[0].read(), Array({8, 8}, 16)));
  }
  EXPECT_EQ(engine().totals.stored, before.stored);
  EXPECT_EQ(engine().totals.live, before.live);
}

TEST(Function, IsRefusedAfterAReadOrTooManyOps) {
  const Tensors inputs = list(Array({2}, 1));
  const Body reads = [](const Tensors& in) { return list(in[0].read()); };
  EXPECT_TRUE(refused(Compiled(reads, inputs).status, "", KESTREL_NOT_REPLAYABLE));
  const Body endless = [](const Tensors& in) {
    Owned x = unary(KESTREL_UNARY_NEG, in[0]);
    for (int i = 0; i < Trace::kMostEntries; ++i) x = unary(KESTREL_UNARY_NEG, x);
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
