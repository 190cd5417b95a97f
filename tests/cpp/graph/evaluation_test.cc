// What a plan holds, and how it runs.
#include "graph/evaluation.h"

#include <thread>

#include "reliability/heap.h"
#include "reliability/recipes.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

constexpr int kMiB = 1 << 20;

Evaluation plan_for(kestrel_tensor x) { return {{{&value_of(x)}}, false, INT64_MAX}; }

// A plan works in place on inputs that nobody holds, so whoever runs it again must hold them.
void hold_stored_inputs(const Value& value, std::vector<ValueRef>& held) {
  for (const Tensor& input : value.node()->inputs) {
    input.value->node() == nullptr ? held.push_back(input.value)
                                   : hold_stored_inputs(*input.value, held);
  }
}

THREADED_SUITE(Plans);

// Every op has a recipe, so this covers every kernel.
TEST_P(Plans, RunAgainAndOnAnotherThreadWithoutAllocating) {
  Coverage coverage = declared_functions();
  for (const Recipe& recipe : all_recipes()) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      SCOPED_TRACE(std::string(recipe.name) + " with seed " + std::to_string(seed));
      const auto run = [&](bool planned) {
        const auto work = [&](Session& s) {
          const kestrel_tensor result = recipe.make(s).handle;
          if (planned && !is_stored(result)) {
            std::vector<ValueRef> held;
            hold_stored_inputs(value_of(result), held);
            Evaluation evaluation = plan_for(result);
            std::thread([&] {
              HeapRules rules{.grants = 0};
              const RuledHeap heap(rules);
              evaluation.run();
              evaluation.run();
              EXPECT_FALSE(rules.ran_out);
            }).join();
            evaluation.commit();
          }
          s.read(result);
        };
        return Session::run({.seed = seed, .counts_blocks = false}, coverage, work).digest;
      };
      EXPECT_EQ(run(true), run(false));
    }
  }
}

TEST_P(Plans, FuseAShortWideBottleneckOnAnyNumberOfThreads) {
  Recorder r(false);
  r.conv(r.depthwise(r.conv(r.input({1, 12, 300, 16}), 1, 96), 3), 1, 16);
  // The others pack its three filters.
  EXPECT_LE(plan_for(r.finish()).plan().step_count(), 1 + 3);
}

TEST(Evaluation, KeepsTwoTensorsOfAChainAtATime) {
  Recorder r(false);
  auto x = r.input({256, 1024});
  for (int i = 0; i < 30; ++i) x = r.op(kestrel_softmax, x);
  // Those two, and the result.
  EXPECT_LT(plan_for(r.finish()).plan().bytes(), 3.1 * kMiB);
}

TEST(Evaluation, ComputesEachTermOfALongSumJustBeforeItIsAdded) {
  for (const bool sum_on_the_left : {true, false}) {
    Recorder r(false);
    const auto x = r.input({512, 1024});
    std::vector<kestrel_tensor> terms(40);
    for (auto& term : terms) term = r.op(kestrel_softmax, x);
    auto sum = x;
    for (const auto term : terms) {
      sum =
          r.binary(KESTREL_BINARY_ADD, sum_on_the_left ? sum : term, sum_on_the_left ? term : sum);
    }
    EXPECT_LT(plan_for(r.finish()).plan().bytes(), 5.1 * 2 * kMiB);
  }
}

TEST(Evaluation, PacksWeightsOnceInAPlanAndNotAgainInTheNext) {
  Random random;
  const Owned weights(random.array({16, 16}));
  for (const int packing_steps : {1, 0}) {
    Recorder r(false);
    auto x = r.input({3, 16});
    for (int i = 0; i < 5; ++i) x = r.matmul(x, weights);
    Evaluation evaluation = plan_for(r.finish());
    EXPECT_EQ(evaluation.plan().step_count(), 5 + packing_steps);
    evaluation.run();
    evaluation.commit();
  }
}

TEST(Evaluation, WorksInPlaceOnlyOnWhatNobodyHolds) {
  const Array values = Random().array({100});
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

TEST(Evaluation, RefusesAPlanThatExceedsItsRoom) {
  Recorder r(false);
  r.op(kestrel_softmax, r.input({256, 1024}));
  const kestrel_tensor result = r.finish();
  EXPECT_THROW(Evaluation({{&value_of(result)}}, false, kMiB - 1), std::bad_alloc);
  EXPECT_EQ(Evaluation({{&value_of(result)}}, false, kMiB).plan().bytes(), kMiB);
}

}  // namespace
}  // namespace kestrel::test
