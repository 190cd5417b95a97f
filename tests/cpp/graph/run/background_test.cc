#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numeric>

#include "graph/run/engine.h"
#include "ops/settings.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Ends at the first chance.
constexpr double kShortestSlice = 1e-9;

THREADED_SUITE(BackgroundRuns);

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
      {"Winograd in bands", [](Recorder& r) { r.conv(with_hole(r, {1, 160, 160, 96}), 3, 4); }},
      {"depthwise", [](Recorder& r) { r.depthwise(r.input({1, 160, 160, 128}), 5); }},
      {"long depthwise", [](Recorder& r) { r.depthwise(r.input({1, 120, 96, 64}), 11); }},
      {"XNNPACK", [](Recorder& r) { r.depthwise(r.input({1, 240, 192, 64}), 11, 2); }},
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

TEST_P(BackgroundRuns, AKernelThatPausesGivesTheSameBits) {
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

// A tensor that is stored, and costs the test no more than a copy.
kestrel_tensor large(Recorder& r, const Sizes& shape, kestrel_dtype dtype = KESTREL_FLOAT32) {
  constexpr int kPeriod = 9973;
  const int count = std::reduce(shape.begin(), shape.end(), 1, std::multiplies());
  const kestrel_tensor some = r.op(kestrel_cast, r.input({kPeriod}, 100), dtype);
  const kestrel_tensor many =
      r.slice(r.listed(kestrel_tile, some, {count / kPeriod + 1}), {0}, {count});
  const kestrel_tensor x = r.listed(kestrel_reshape, many, shape);
  require_ok(kestrel_compute(x));
  return x;
}

kestrel_tensor many_indices(Recorder& r, int count) {
  const kestrel_tensor x = r.listed(kestrel_tile, r.indices({1000}, 50), {count / 1000});
  require_ok(kestrel_compute(x));
  return x;
}

// Each is one op on one long row, image or list, so only a pause within that can help.
const std::vector<std::pair<const char*, std::function<void(Recorder&)>>>& long_items() {
  constexpr int kLong = 3'000'000;
  static const kestrel_window window = same_window(3);
  static const Sizes image{1, 200, 200, 32};
  static const Sizes filter{3, 3, 32, 32};
  static const Sizes row{1, 1, 100'000, 16};
  static const kestrel_window wide = [] {
    kestrel_window flat = same_window(61);
    flat.size[0] = 1;
    return flat;
  }();
  static const std::vector<std::pair<const char*, std::function<void(Recorder&)>>> kernels{
      {"FFT",
       [](Recorder& r) {
         r.op(kestrel_cast, r.op(kestrel_fft, large(r, {1 << 17}, KESTREL_COMPLEX64), false), 0);
       }},
      {"chirp FFT",
       [](Recorder& r) {
         r.op(kestrel_cast, r.op(kestrel_fft, large(r, {40'001}, KESTREL_COMPLEX64), true), 0);
       }},
      {"top-k",
       [](Recorder& r) {
         kestrel_tensor values = 0;
         r.op(kestrel_top_k, large(r, {kLong}), 5000, &values);
         kestrel_release(values);
       }},
      {"scan",
       [](Recorder& r) {
         r.op(kestrel_scan, KESTREL_REDUCE_SUM, large(r, {kLong}), 0, true, true);
       }},
      {"scan of columns",
       [](Recorder& r) {
         r.op(kestrel_scan, KESTREL_REDUCE_SUM, large(r, {kLong, 3}), 0, false, false);
       }},
      {"product",
       [](Recorder& r) {
         const kestrel_tensor signs = r.unary(KESTREL_UNARY_SIGN, large(r, {kLong}));
         require_ok(kestrel_compute(signs));
         r.op(kestrel_reduce, KESTREL_REDUCE_PROD, signs, Sizes{0}.data(), 1, false);
       }},
      {"plain sum",
       [](Recorder& r) {
         r.op(kestrel_cast,
              r.op(kestrel_reduce, KESTREL_REDUCE_SUM, large(r, {kLong / 3}, KESTREL_FLOAT64),
                   Sizes{0}.data(), 1, false),
              0);
       }},
      {"argmax", [](Recorder& r) { r.op(kestrel_argmax, large(r, {3 * kLong}), 0); }},
      {"argmin of columns", [](Recorder& r) { r.op(kestrel_argmin, large(r, {kLong, 3}), 0); }},
      {"segment sum",
       [](Recorder& r) {
         const auto x = large(r, {kLong});
         r.op(kestrel_segment_sum, x, many_indices(r, kLong), 50);
       }},
      {"bincount",
       [](Recorder& r) {
         const auto none = r.input({0});
         r.op(kestrel_bincount, many_indices(r, kLong), none, 50);
       }},
      {"multinomial",
       [](Recorder& r) { r.op(kestrel_multinomial, r.given(Array({1, 99}, 1)), 200'000, 7); }},
      {"LRN", [](Recorder& r) { r.op(kestrel_lrn, large(r, {100'000}), 60, 1, 1, 1); }},
      {"filter gradient",
       [](Recorder& r) {
         const auto x = large(r, image);
         r.op(kestrel_conv2d_backprop_filter, x, x, filter.data(), 4, &window);
       }},
      {"max pool gradient",
       [](Recorder& r) {
         const auto x = large(r, image);
         r.op(kestrel_max_pool_backprop, x, x, &window);
       }},
      {"mean pool gradient",
       [](Recorder& r) {
         r.op(kestrel_avg_pool_backprop, large(r, image), image.data(), 4, &window);
       }},
      {"dilation filter gradient",
       [](Recorder& r) {
         const auto x = large(r, image);
         r.op(kestrel_dilation2d_backprop_filter, x, r.input({3, 3, 32}), x, &window);
       }},
      {"max pool of a row", [](Recorder& r) { r.op(kestrel_max_pool, large(r, row), &wide); }},
      {"mean pool of a row", [](Recorder& r) { r.op(kestrel_avg_pool, large(r, row), &wide); }},
      {"dilation of a row",
       [](Recorder& r) {
         const auto x = large(r, row);
         r.op(kestrel_dilation2d, x, r.input({1, wide.size[1], 16}), &wide);
       }},
      {"argmax pool of a row",
       [](Recorder& r) { r.op(kestrel_max_pool_argmax, large(r, row), &wide, true); }},
      {"mean pool gradient of a row",
       [](Recorder& r) { r.op(kestrel_avg_pool_backprop, large(r, row), row.data(), 4, &wide); }},
      {"depthwise gradient of a row",
       [](Recorder& r) {
         const auto dy = large(r, row);
         r.op(kestrel_depthwise_conv2d_backprop_input, dy, r.input({1, wide.size[1], 16, 1}),
              row.data(), 4, &wide);
       }},
      {"resize gradient",
       [](Recorder& r) {
         r.op(kestrel_resize_backprop, large(r, {1, 600, 600, 4}), 70, 90, 1, false, true);
       }},
      {"packing",
       [](Recorder& r) {
         const auto x = r.input({1, 3000});
         r.matmul(x, large(r, {3000, 3004}));
       }},
      {"packing for Winograd",
       [](Recorder& r) {
         const auto x = r.input({1, 14, 14, 384});
         r.op(kestrel_conv2d, x, large(r, {3, 3, 384, 384}), &window);
       }},
  };
  return kernels;
}

TEST(BackgroundRun, PausesWithinOneLongRowOrImageAndGivesTheSameBits) {
  const int64_t little_work = std::exchange(engine().little_work, 0);
  for (const auto& [name, program] : long_items()) {
    SCOPED_TRACE(name);
    Recorder recorder(false);
    program(recorder);
    const kestrel_tensor result = recorder.finish();
    Subgraph graph;
    graph.add(value_of(result));
    const int steps = PlanCache().plan_for(Request(graph, false), INT64_MAX)->kernel_count;
    int slices = 1;
    while (!compute_some(result, kShortestSlice)) ++slices;
    // Each step takes one slice for its loop, and may take one more to end.
    EXPECT_GT(slices, steps + 2);
    EXPECT_TRUE(matches(recorder.read_all()[0], at_once(program)));
  }
  engine().little_work = little_work;
}

TEST(BackgroundRun, PausesWhilePackingInPlaceAndLetsOthersUseTheWeights) {
  const Array weights = Random().array({1100, 1024});
  const Array x = Random().array({128, 1100});
  const Array expected = Owned::from(kestrel_matmul, Owned(x), Owned(weights), false, false).read();
  settings.packs_uploads_in_place = true;
  for (const bool is_read : {false, true}) {
    const Owned matrix(weights);
    const Owned product = Owned::from(kestrel_matmul, Owned(x), matrix, false, false);
    for (int i = 0; i < 2; ++i) ASSERT_FALSE(compute_some(product, kShortestSlice));
    EXPECT_FALSE(value_of(matrix).is_plain());
    const Owned other = Owned::from(kestrel_matmul, Owned(x), matrix, false, false);
    EXPECT_TRUE(is_read ? matches(matrix.read(), weights) : matches(other.read(), expected));
    EXPECT_TRUE(matches(product.read(), expected));
  }
  settings.packs_uploads_in_place = false;
}

TEST_P(BackgroundRuns, AnotherThreadLeadsWhileTheCallerComputesOtherThings) {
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

TEST(BackgroundRun, LittleWorkIsDoneAtOnceAndLeavesItAlone) {
  Recorder recorder(false);
  layers(recorder);
  const kestrel_tensor result = recorder.finish();
  ASSERT_FALSE(compute_some(result, kShortestSlice));
  EXPECT_TRUE(compute_some(Owned::from(kestrel_unary, KESTREL_UNARY_NEG, Owned({{9}, 1})), 0));
  EXPECT_FALSE(is_stored(result));
}

TEST(BackgroundRun, AReadThatNeedsItFinishesIt) {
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

TEST(BackgroundRun, OverdueOpsLeaveAwaitedWorkInTheBackgroundUpToABound) {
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

TEST(BackgroundRun, TheQueueBeginsAtItsOldestOpAndEndsWithItsLast) {
  std::array recorders{Recorder(false), Recorder(false), Recorder(false)};
  std::vector<kestrel_tensor> results;
  std::vector<int64_t> starts;
  for (Recorder& recorder : recorders) {
    starts.push_back(recording.meter.now.ops + 1);
    layers(recorder);
    results.push_back(recorder.finish());
  }
  const auto oldest_queued = [] {
    const Backlog::Entry* entry = recording.backlog.oldest_queued();
    return entry != nullptr ? entry->recorded.ops : -1;
  };
  for (const int read : {1, 2, 0}) {
    ASSERT_FALSE(compute_some(results[read], 0));
    EXPECT_EQ(oldest_queued(), read == 1 ? -1 : starts[read]);
  }
  for (const int read : {1, 0, 2}) {
    while (!compute_some(results[read], 1)) continue;
    EXPECT_EQ(oldest_queued(), read == 1 ? starts[0] : read == 0 ? starts[2] : -1);
  }
  // The peak of a queue that has ended gives later plans no room.
  const int64_t live = recording.meter.live;
  EXPECT_GT(recording.meter.most_live, live);
  engine().catch_up();
  EXPECT_EQ(recording.meter.most_live, live);
}

TEST(BackgroundRun, ReleasingItsTensorOrAddingThreadsEndsIt) {
  const int64_t stored = recording.meter.stored;
  {
    Recorder recorder(false);
    layers(recorder);
    ASSERT_FALSE(compute_some(recorder.finish(), kShortestSlice));
  }
  EXPECT_EQ(recording.meter.stored, stored);

  Recorder recorder(false);
  layers(recorder);
  ASSERT_FALSE(compute_some(recorder.finish(), kShortestSlice));
  const Workers workers(3);
  EXPECT_FALSE(engine().background.is_open());
  EXPECT_TRUE(matches(recorder.read_all()[0], at_once(layers)));
}

TEST(BackgroundRun, RefusesATimeThatIsNone) {
  const Owned x({{1}, 0});
  bool done = false;
  EXPECT_TRUE(refused(kestrel_compute_some(x, NAN, &done), "at least 0"));
  EXPECT_TRUE(refused(kestrel_compute_some(x, 1, nullptr), "null pointer"));
}

}  // namespace
}  // namespace kestrel::test
