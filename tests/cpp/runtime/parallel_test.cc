// Each family of kernels gives the bits of one thread, at a size at which a worker takes part.
#include "runtime/parallel.h"

#include <chrono>
#include <cmath>
#include <functional>

#include "runtime/workers.h"
#include "support/recorder.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

// Sums of these round differently in each order.
kestrel_tensor noise(Recorder& r, const Sizes& shape) {
  Array array(shape, 0);
  for (int i = 0; i < array.count(); ++i) array[i] = (i * 7919LL % 2003 - 1001) / 997.0;
  return r.given(array);
}

struct Workload {
  const char* name;
  std::function<void(Recorder&)> build;
};

constexpr std::initializer_list<int> kImage{2, 40, 41, 32};

auto windowed(decltype(kestrel_conv2d) op, const Sizes& filter, int stride) {
  return [=](Recorder& r) {
    const kestrel_window window = same_window(filter[0], stride);
    r.op(op, noise(r, kImage), noise(r, filter), &window);
  };
}

// `other` is the shape of the op's second input, and `wanted` that of its result.
auto gradient(decltype(kestrel_conv2d_backprop_input) op, const Sizes& other, const Sizes& wanted,
              int stride) {
  return [=](Recorder& r) {
    const kestrel_window window = same_window(3, stride);
    r.op(op, noise(r, kImage), noise(r, other), wanted.data(), 4, &window);
  };
}

auto pooled(decltype(kestrel_max_pool) op, int size) {
  return [=](Recorder& r) {
    const kestrel_window window = same_window(size);
    r.op(op, noise(r, kImage), &window);
  };
}

auto multiplied(const Sizes& left, const Sizes& right) {
  return [=](Recorder& r) { r.matmul(noise(r, left), noise(r, right)); };
}

auto summed(int axis) {
  return [=](Recorder& r) {
    r.op(kestrel_reduce, KESTREL_REDUCE_SUM, noise(r, {130, 5000}), &axis, 1, false);
  };
}

std::vector<Workload> all_workloads() {
  return {
      {"DirectConvolution", windowed(kestrel_conv2d, {3, 3, 32, 20}, 2)},
      {"WinogradConvolution", windowed(kestrel_conv2d, {3, 3, 32, 32}, 1)},
      {"Depthwise", windowed(kestrel_depthwise_conv2d, {3, 3, 32, 1}, 1)},
      {"DepthwiseWithAMultiplier", windowed(kestrel_depthwise_conv2d, {4, 4, 32, 2}, 1)},
      {"Dilation", windowed(kestrel_dilation2d, {3, 3, 32}, 1)},
      {"Transposed", gradient(kestrel_conv2d_backprop_input, {3, 3, 9, 32}, {2, 80, 82, 9}, 2)},
      {"DepthwiseInputGradient",
       gradient(kestrel_depthwise_conv2d_backprop_input, {3, 3, 32, 1}, {2, 80, 82, 32}, 2)},
      {"FilterGradient",
       gradient(kestrel_conv2d_backprop_filter, {2, 40, 41, 8}, {3, 3, 32, 8}, 1)},
      {"DepthwiseFilterGradient",
       gradient(kestrel_depthwise_conv2d_backprop_filter, kImage, {3, 3, 32, 1}, 1)},
      {"RowByRow",
       [](Recorder& r) { r.conv(r.depthwise(r.conv(noise(r, kImage), 1, 48), 3), 1, 16); }},
      {"MaxPool", pooled(kestrel_max_pool, 3)},
      {"AveragePool", pooled(kestrel_avg_pool, 5)},
      {"TallProduct", multiplied({301, 90}, {90, 70})},
      {"ProductOfOneRow", multiplied({1, 700}, {700, 500})},
      {"BatchOfProducts", multiplied({7, 33, 50}, {7, 50, 61})},
      {"SumOfColumns", summed(0)},
      {"SumOfRows", summed(1)},
      {"Softmax", [](Recorder& r) { r.op(kestrel_softmax, noise(r, {300, 401})); }},
      {"Elementwise",
       [](Recorder& r) {
         r.per_channel(KESTREL_BINARY_MUL, r.unary(KESTREL_UNARY_TANH, noise(r, kImage)));
       }},
      {"Transposition",
       [](Recorder& r) { r.listed(kestrel_transpose, noise(r, {500, 601}), {1, 0}); }},
      {"Resize",
       [](Recorder& r) {
         r.op(kestrel_resize, noise(r, kImage), 77, 90, KESTREL_INTERPOLATION_BILINEAR, false,
              true);
       }},
      {"Gather",
       [](Recorder& r) { r.op(kestrel_gather, noise(r, {50, 600}), r.indices({900}, 50), 0, 0); }},
      {"Fft",
       [](Recorder& r) {
         const auto x = r.op(kestrel_cast, noise(r, {70, 300}), KESTREL_COMPLEX64);
         r.unary(KESTREL_UNARY_IMAG, r.op(kestrel_fft, x, false));
       }},
  };
}

Array run(const Workload& workload) {
  Recorder recorder(false);
  workload.build(recorder);
  recorder.finish();
  return recorder.read_all()[0];
}

using Threads = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, Threads, testing::Values(2, 3, 8), testing::PrintToStringParamName());

TEST_P(Threads, ChangeNoBit) {
  const std::vector<Workload> workloads = all_workloads();
  std::vector<Array> expected;
  std::ranges::transform(workloads, std::back_inserter(expected), run);
  const Workers lent(GetParam());
  for (size_t i = 0; i < workloads.size(); ++i) {
    SCOPED_TRACE(workloads[i].name);
    workers::took_part();
    // Work never waits for a worker, so on a busy machine it may be done without one.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    do {
      ASSERT_TRUE(std::chrono::steady_clock::now() < deadline) << "No worker took part.";
      ASSERT_TRUE(matches(run(workloads[i]), expected[i]));
    } while (!workers::took_part());
  }
}

}  // namespace
}  // namespace kestrel::test
