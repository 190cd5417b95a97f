// What runs when, and in how much memory.
#include "graph/run/engine.h"

#include <algorithm>

#include "graph/run/policy.h"
#include "reliability/heap.h"
#include "support/recorder.h"

namespace kestrel::test {
namespace {

constexpr int kMiB = 1 << 20;
constexpr std::initializer_list<int> kImage{2, 5, 7, 8};

void read_something() {
  require_ok(kestrel_compute(Owned::from(kestrel_unary, KESTREL_UNARY_NEG, Owned(Array({}, 1)))));
}

TEST(Engine, ComputesOnlyWhatAReadNeeds) {
  Recorder r(false);
  const auto x = r.input(kImage);
  const auto unread = r.conv(x, 3, 4);
  require_ok(kestrel_compute(r.unary(KESTREL_UNARY_NEG, x)));
  EXPECT_FALSE(is_stored(unread));
}

TEST(Engine, FusesAcrossAFewReadsButNotAcrossMany) {
  for (const int reads : {3, 20}) {
    Recorder r(false);
    const auto product = r.conv(r.input(kImage), 3, 4);
    for (int i = 0; i < reads; ++i) read_something();
    require_ok(kestrel_compute(r.per_channel(KESTREL_BINARY_ADD, product)));
    EXPECT_EQ(is_stored(product), reads == 20);
  }
}

TEST(Engine, FusesOverdueOpsAlthoughAllAreHeld) {
  Recorder r(false);
  const auto product = r.conv(r.input(kImage), 3, 4);
  const auto rectified = r.unary(KESTREL_UNARY_RELU, product);
  for (int i = 0; i < 40; ++i) read_something();
  EXPECT_TRUE(is_stored(rectified));
  EXPECT_FALSE(is_stored(product));
}

TEST(Engine, StoresASkippedValueWhenItIsNeededAgain) {
  Recorder r(false);
  const auto product = r.conv(r.input(kImage), 3, 4);
  for (const bool again : {false, true}) {
    require_ok(kestrel_compute(r.unary(KESTREL_UNARY_RELU, product)));
    EXPECT_EQ(is_stored(product), again);
  }
}

TEST(Engine, StoresAValueThatUnreadWorkNeedsToo) {
  Recorder r(false);
  const auto product = r.conv(r.input(kImage), 3, 4);
  r.unary(KESTREL_UNARY_NEG, product);
  require_ok(kestrel_compute(r.unary(KESTREL_UNARY_RELU, product)));
  EXPECT_TRUE(is_stored(product));
}

TEST(Engine, BoundsAndComputesAChainOfAnyLength) {
  constexpr int kLength = 20'000;
  const Owned one(Array({}, 1));
  Owned sum(Array({40}, 0));
  for (int i = 0; i < kLength; ++i) sum = Owned::from(kestrel_binary, KESTREL_BINARY_ADD, sum, one);
  EXPECT_LE(std::ssize(recording.backlog.select([](const auto&) { return true; })),
            policy::kMostOps + 1);
  EXPECT_TRUE(matches(sum.read(), Array({40}, kLength)));
}

TEST(Engine, LetsAValueThatCannotBeComputedFailOnlyItsOwnReaders) {
  HeapRules rules{.largest_block = 4 * kMiB};
  const int size = 2 * kMiB;
  const Owned huge = Owned::from(kestrel_range, KESTREL_FLOAT32, 0, 1, size);
  const Owned reader = Owned::from(kestrel_argmax, huge, 0);
  const Owned one(Array({}, 1));
  {
    const RuledHeap heap(rules);
    Owned sum(Array({}, 0));
    for (int i = 0; i < 5000; ++i) sum = Owned::from(kestrel_binary, KESTREL_BINARY_ADD, sum, one);
    EXPECT_TRUE(rules.refused_size);
    EXPECT_TRUE(matches(sum.read(), Array({}, 5000)));
    EXPECT_TRUE(refused(kestrel_compute(reader), "out of memory", KESTREL_OUT_OF_MEMORY));
    EXPECT_TRUE(refused(kestrel_compute_all(), "out of memory", KESTREL_OUT_OF_MEMORY));
  }
  EXPECT_EQ(reader.read()[0], size - 1);
}

TEST(Engine, RunsInPartsWhatDoesNotFitTheHeapAsAWhole) {
  Recorder r(false);
  auto x = r.input({256, 1024}, 0);
  for (int i = 0; i < 9; ++i) x = r.op(kestrel_softmax, x);
  r.finish();
  HeapRules rules{.largest_block = kMiB + kMiB / 2};
  require_ok((RuledHeap(rules), kestrel_compute(x)));
  EXPECT_TRUE(rules.refused_size);
  EXPECT_TRUE(matches(r.read_all()[0], Array({256, 1024}, 1.0 / 1024)));
}

// A loop that makes a large value in each turn, and keeps little of it.
class Loop {
 public:
  static constexpr int kSources = 4;
  static constexpr int kUses = 6;

  Loop(bool eager, int source, int use, bool reads_at_once)
      : eager_(eager), source_(source), use_(use), reads_at_once_(reads_at_once) {}

  std::vector<double> run() {
    for (int turn = 0; turn < kTurns; ++turn) use(large(turn));
    std::vector<double> reads;
    for (std::vector<Owned>& list : collected_) {
      const std::vector<kestrel_tensor> parts(list.begin(), list.end());
      if (parts.empty()) continue;
      const Owned joined = op(kestrel_concat, parts.data(), std::ssize(parts), 0);
      list.clear();
      std::ranges::copy(joined.read().values, std::back_inserter(reads));
    }
    reads.push_back(corner(state_).read()[0]);
    return reads;
  }

 private:
  // In all, twice what the bound allows.
  static constexpr int kTurns = 80;
  static constexpr int kRows = 512;
  static constexpr int kColumns = 1024;

  template <class Op, class... Arguments>
  Owned op(Op function, const Arguments&... arguments) const {
    Owned result = Owned::from(function, arguments...);
    if (eager_) require_ok(kestrel_compute(result));
    return result;
  }
  [[nodiscard]] Owned filled(const Sizes& shape, double value) const {
    return op(kestrel_fill, KESTREL_FLOAT32, shape.data(), 2, value);
  }
  [[nodiscard]] Owned slice(kestrel_tensor x, int from, const Sizes& size) const {
    return op(kestrel_slice, x, Sizes{from, from}.data(), 2, size.data(), 2, Sizes{1, 1}.data(), 2);
  }
  [[nodiscard]] Owned corner(kestrel_tensor x) const { return slice(x, 1, {1, 1}); }

  [[nodiscard]] Owned large(int turn) const {
    if (source_ == 0) return slice(image_, turn % 8, {kRows, kColumns});
    if (source_ == 1) {
      return op(kestrel_matmul, filled({kRows, 1}, turn), filled({1, kColumns}, 1), false, false);
    }
    if (source_ == 2)
      return op(kestrel_binary, KESTREL_BINARY_MAXIMUM, state_, filled({1, 1}, turn));
    // As good as an upload.
    Owned stored = filled({kRows, kColumns}, turn);
    require_ok(kestrel_compute(stored));
    return stored;
  }

  void use(const Owned& x) {
    const int last_axis = 1;
    const auto reduce = [&](kestrel_reduce_op code) {
      return op(kestrel_reduce, code, x, &last_axis, 1, false);
    };
    if (use_ == 0) state_ = op(kestrel_binary, KESTREL_BINARY_ADD, state_, x);
    if (use_ == 1) state_ = op(kestrel_binary, KESTREL_BINARY_MAXIMUM, x, state_);
    if (use_ == 2 || use_ == 3) collected_[0].push_back(corner(x));
    if (use_ == 3 || use_ == 4) collected_[1].push_back(reduce(KESTREL_REDUCE_MAX));
    if (use_ == 4) collected_[0].push_back(op(kestrel_argmax, x, 1));
    // A small result that is held, and that fusion skips.
    if (use_ == 5) collected_[0].push_back(op(kestrel_matmul, x, column_, false, false));
    if (reads_at_once_ && !collected_[0].empty()) {
      require_ok(kestrel_compute(op(kestrel_unary, KESTREL_UNARY_RELU, collected_[0].back())));
    }
  }

  bool eager_;
  int source_;
  int use_;
  bool reads_at_once_;
  Owned image_ = filled({kRows + 8, kColumns + 8}, 1);
  Owned state_ = filled({kRows, kColumns}, 0);
  Owned column_ = filled({kColumns, 1}, 1);
  std::array<std::vector<Owned>, 2> collected_;
};

TEST(Engine, TakesAtMostTwiceTheMemoryOfEagerExecutionAnd64MiB) {
  for (int source = 0; source < Loop::kSources; ++source) {
    for (int use = 0; use < Loop::kUses; ++use) {
      const auto measure = [&](bool eager) {
        const PeakGauge gauge;
        const bool reads_at_once = use == 5 || (use + source) % 3 == 0;
        std::vector<double> reads = Loop(eager, source, use, reads_at_once).run();
        return std::pair(gauge.peak_bytes(), reads);
      };
      const auto [eager_peak, expected] = measure(true);
      const auto [peak, reads] = measure(false);
      SCOPED_TRACE("source " + std::to_string(source) + ", use " + std::to_string(use));
      EXPECT_GT(eager_peak, 4 * kMiB);
      EXPECT_LE(peak, 2 * eager_peak + 64 * kMiB);
      EXPECT_EQ(reads, expected);
    }
  }
}

}  // namespace
}  // namespace kestrel::test
