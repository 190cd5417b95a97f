#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "graph/engine.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Ends at the first chance.
constexpr double kShortestSlice = 1e-9;

THREADED_SUITE(Flights);

bool compute_some(kestrel_tensor x, double milliseconds) {
  bool done = false;
  require_ok(kestrel_compute_some(x, milliseconds, &done));
  return done;
}

kestrel_tensor layers(Recorder& r) {
  kestrel_tensor x = r.input({1, 64, 64, 32}, 0.25);
  for (int i = 0; i < 16; ++i) x = r.unary(KESTREL_UNARY_TANH, r.conv(x, 1, 32));
  return x;
}

Array at_once(const std::function<void(Recorder&)>& program) {
  Recorder recorder(false);
  program(recorder);
  recorder.finish();
  return recorder.read_all()[0];
}

kestrel_tensor with_hole(Recorder& r, const Sizes& shape) {
  Array x = Random().array(shape);
  x[x.count() / 2] = NAN;
  return r.given(x);
}

// Each is one step, apart from packing, and on one thread long enough to pause in the middle.
const std::vector<std::pair<const char*, std::function<void(Recorder&)>>>& long_kernels() {
  static const std::vector<std::pair<const char*, std::function<void(Recorder&)>>> kernels{
      {"direct", [](Recorder& r) { r.conv(r.input({1, 64, 64, 192}), 1, 192); }},
      {"Winograd", [](Recorder& r) { r.conv(with_hole(r, {1, 96, 96, 80}), 3, 80); }},
      {"Winograd on few tiles", [](Recorder& r) { r.conv(r.input({1, 14, 14, 256}), 3, 256); }},
      {"depthwise", [](Recorder& r) { r.depthwise(r.input({1, 160, 160, 128}), 5); }},
      {"XNNPACK", [](Recorder& r) { r.depthwise(r.input({1, 120, 96, 64}), 11); }},
      {"row by row",
       [](Recorder& r) {
         r.conv(r.depthwise(r.conv(r.input({1, 128, 128, 24}), 1, 144), 3), 1, 24);
       }},
      {"large matrices",
       [](Recorder& r) { r.matmul(r.input({3, 320, 320}), r.input({3, 320, 320})); }},
      {"small matrices",
       [](Recorder& r) { r.matmul(r.input({400, 64, 64}), r.input({400, 64, 64})); }},
      {"copies",
       [](Recorder& r) {
         const kestrel_tensor x = r.listed(kestrel_tile, r.input({1, 2000}), {2000, 1});
         r.pad(r.listed(kestrel_transpose, r.unary(KESTREL_UNARY_TANH, x), {1, 0}), {1, 2, 3, 4});
       }},
      {"elementwise",
       [](Recorder& r) {
         kestrel_tensor x = r.input({1 << 19});
         for (int i = 0; i < 8; ++i) x = r.unary(KESTREL_UNARY_SIN, x);
       }},
  };
  return kernels;
}

TEST_P(Flights, AKernelThatPausesGivesTheSameBits) {
  for (const auto& [name, program] : long_kernels()) {
    SCOPED_TRACE(name);
    Recorder recorder(false);
    program(recorder);
    const kestrel_tensor result = recorder.finish();
    int slices = 1;
    while (!compute_some(result, kShortestSlice)) ++slices;
    EXPECT_GT(slices, GetParam() == 1 ? 1 : 0);
    EXPECT_TRUE(matches(recorder.read_all()[0], at_once(program)));
  }
}

TEST_P(Flights, AnotherThreadLeadsWhileTheCallerComputesOtherThings) {
  Recorder recorder(false);
  layers(recorder);
  const kestrel_tensor result = recorder.finish();
  ASSERT_FALSE(compute_some(result, 0));
  std::atomic<bool> done = false;
  std::thread leader([&] {
    while (!done) kestrel_threads_advance();
  });
  while (!compute_some(result, 0)) {
    const Array x = random.array({random.between(1, 5000)});
    const Owned twice = Owned::from(kestrel_unary, KESTREL_UNARY_NEG,
                                    Owned::from(kestrel_unary, KESTREL_UNARY_NEG, Owned(x)));
    EXPECT_TRUE(matches(twice.read(), x));
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
  done = true;
  leader.join();
  EXPECT_TRUE(matches(recorder.read_all()[0], at_once(layers)));
}

TEST(Flight, LittleWorkIsDoneAtOnceAndLeavesTheFlightAlone) {
  Recorder recorder(false);
  layers(recorder);
  const kestrel_tensor result = recorder.finish();
  ASSERT_FALSE(compute_some(result, kShortestSlice));
  EXPECT_TRUE(compute_some(Owned::from(kestrel_unary, KESTREL_UNARY_NEG, Owned({{9}, 1})), 0));
  EXPECT_FALSE(is_stored(result));
}

TEST(Flight, AReadThatNeedsItFinishesIt) {
  Recorder recorder(false);
  layers(recorder);
  const kestrel_tensor result = recorder.finish();
  ASSERT_FALSE(compute_some(result, kShortestSlice));
  const Owned same = Owned::from(kestrel_unary, KESTREL_UNARY_NEG,
                                 Owned::from(kestrel_unary, KESTREL_UNARY_NEG, result));
  EXPECT_FALSE(compute_some(same, 0));
  EXPECT_TRUE(matches(same.read(), at_once(layers)));
  EXPECT_TRUE(is_stored(result));
}

TEST(Flight, OverdueOpsLeaveAwaitedWorkInTheBackgroundUpToABound) {
  Recorder first(false);
  Recorder second(false);
  layers(first);
  layers(second);
  const kestrel_tensor running = first.finish();
  const kestrel_tensor queued = second.finish();
  ASSERT_FALSE(compute_some(running, 0));
  ASSERT_FALSE(compute_some(queued, 0));
  const Owned follower = Owned::from(kestrel_unary, KESTREL_UNARY_NEG, running);
  const auto upload_mebibytes = [](int count) {
    for (int i = 0; i < count; ++i) Owned({{1 << 18}, 0});
  };
  upload_mebibytes(8);
  EXPECT_FALSE(is_stored(running) || is_stored(queued) || is_stored(follower));
  upload_mebibytes(18);
  EXPECT_TRUE(is_stored(queued));
}

TEST(Flight, ReleasingItsTensorOrAddingThreadsEndsIt) {
  const int64_t stored = engine().totals.stored;
  {
    Recorder recorder(false);
    layers(recorder);
    ASSERT_FALSE(compute_some(recorder.finish(), kShortestSlice));
  }
  EXPECT_EQ(engine().totals.stored, stored);

  Recorder recorder(false);
  layers(recorder);
  ASSERT_FALSE(compute_some(recorder.finish(), kShortestSlice));
  const Workers workers(3);
  EXPECT_FALSE(engine().flight.is_open());
  EXPECT_TRUE(matches(recorder.read_all()[0], at_once(layers)));
}

TEST(Flight, RefusesATimeThatIsNone) {
  const Owned x({{1}, 0});
  bool done = false;
  EXPECT_TRUE(refused(kestrel_compute_some(x, NAN, &done), "at least 0"));
  EXPECT_TRUE(refused(kestrel_compute_some(x, 1, nullptr), "null pointer"));
}

}  // namespace
}  // namespace kestrel::test
