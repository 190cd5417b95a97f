// What a plan holds, and how it runs.
#include "graph/run/execution.h"

#include <thread>

#include "graph/plan/cache.h"
#include "reliability/heap.h"
#include "reliability/recipes.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

constexpr int kMiB = 1 << 20;

struct Planned {
  explicit Planned(kestrel_tensor x, int64_t room = INT64_MAX) {
    graph.add(value_of(x));
    plan = PlanCache().plan_for(Request(graph, false), room);
  }

  Subgraph graph;
  PlanRef plan;
};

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
            const Planned made(result);
            Execution first(made.plan, made.graph);
            Execution second(made.plan, made.graph);
            std::thread([&] {
              HeapRules rules{.grants = 0};
              const RuledHeap heap(rules);
              EXPECT_TRUE(first.advance() && second.advance());
              EXPECT_FALSE(rules.ran_out);
            }).join();
            second.commit();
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
  EXPECT_LE(Planned(r.finish()).plan->kernel_count, 1 + 3);
}

TEST(Execution, KeepsTwoTensorsOfAChainAtATime) {
  Recorder r(false);
  auto x = r.input({256, 1024});
  for (int i = 0; i < 30; ++i) x = r.op(kestrel_softmax, x);
  // Those two, and the result.
  EXPECT_LT(Planned(r.finish()).plan->bytes(), 3.1 * kMiB);
}

// No result fits the gap that an earlier one leaves.
TEST(Execution, KeepsTwoTensorsOfAGrowingChainAtATime) {
  const auto program = [](Recorder& r) {
    auto x = r.input({256, 1024});
    for (int i = 0; i < 6; ++i) x = r.op(kestrel_softmax, r.pad(x, {0, 64, 0, 0}));
    r.op(kestrel_argmax, x, 1);
  };
  Recorder deferred(false);
  Recorder eager(true);
  program(deferred);
  program(eager);
  eager.finish();
  EXPECT_LT(Planned(deferred.finish()).plan->bytes(), 2.02 * 2.5 * kMiB);
  EXPECT_TRUE(matches(deferred.read_all()[0], eager.read_all()[0]));
}

TEST(Execution, ComputesEachTermOfALongSumJustBeforeItIsAdded) {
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
    EXPECT_LT(Planned(r.finish()).plan->bytes(), 5.1 * 2 * kMiB);
  }
}

TEST(Execution, PacksWeightsOnceInAPlanAndNotAgainInTheNext) {
  Random random;
  const Owned weights(random.array({16, 16}));
  for (const int packing_steps : {1, 0}) {
    Recorder r(false);
    auto x = r.input({3, 16});
    for (int i = 0; i < 5; ++i) x = r.matmul(x, weights);
    const Planned made(r.finish());
    Execution execution(made.plan, made.graph);
    EXPECT_EQ(made.plan->kernel_count, 5);
    EXPECT_EQ(std::ssize(execution.leaves_to_pack()), packing_steps);
    execution.advance();
    execution.commit();
  }
}

TEST(Execution, WorksInPlaceOnlyOnWhatNobodyHolds) {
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

TEST(Execution, StopsBuildingAPlanWhoseTablesExceedItsRoom) {
  const Owned wide =
      Owned::from(kestrel_resize, Owned(Array({1, 1, 2, 1}, 1)), 1, kMiB, 0, false, false);
  EXPECT_EQ(Planned(wide, kMiB).plan, nullptr);
  EXPECT_NE(Planned(wide, 20 * kMiB).plan, nullptr);
}

TEST(Execution, StoresAllResultsOfAnOpThatAreHeldWhenOneIsRead) {
  kestrel_tensor scale = 0;
  const Owned zero_point = Owned::from(kestrel_fit_quantization, Owned(Array({9}, 255)), &scale);
  EXPECT_EQ(Planned(scale).plan->kernel_count, 1);
  EXPECT_EQ(zero_point.read()[0], 0);
  ASSERT_TRUE(is_stored(scale));
  EXPECT_EQ(*value_of(scale).data<float>(), 1);
  kestrel_release(scale);
}

}  // namespace
}  // namespace kestrel::test
