// A fixture whose tests run on one, two, three and eight threads. Two and eight use wide tiles.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/arrays.h"

namespace kestrel::test {

// Lends the library threads for as long as it lives.
class Workers {
 public:
  explicit Workers(int threads) {
    require_ok(kestrel_threads_use(threads));
    for (int i = 1; i < threads; ++i) {
      workers_.emplace_back([this] {
        ++started_;
        kestrel_threads_serve();
      });
    }
    // Work does not wait for a thread, so a short test would otherwise be over before it came.
    while (started_ < threads - 1) std::this_thread::yield();
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    kestrel_threads_stop();
    for (std::thread& worker : workers_) worker.join();
  }

 private:
  std::vector<std::thread> workers_;
  std::atomic<int> started_ = 0;
};

// Forces a kind of tile for as long as it lives.
class Tiles {
 public:
  explicit Tiles(bool wide) {
    require_ok(kestrel_tiles_use(wide ? KESTREL_TILES_WIDE : KESTREL_TILES_NARROW));
  }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
  ~Tiles() { kestrel_tiles_use(KESTREL_TILES_AUTO); }
};

class Threaded : public testing::TestWithParam<int> {
 protected:
  Random random;

 private:
  Workers workers_{GetParam()};
  Tiles tiles_{GetParam() % 2 == 0};
};

}  // namespace kestrel::test

// Declares a suite for TEST_P.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type's name.
#define THREADED_SUITE(Name)            \
  using Name = kestrel::test::Threaded; \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(1, 2, 3, 8), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
