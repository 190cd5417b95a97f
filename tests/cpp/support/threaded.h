// A fixture whose tests run once on one thread and once on two.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/arrays.h"

namespace kestrel::test {

class Threaded : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (GetParam() == 1) return;
    require_ok(kestrel_threads_use(2));
    worker_ = std::thread([this] {
      started_ = true;
      kestrel_threads_serve();
    });
    // Work does not wait for a thread, so a short test would otherwise be over before it came.
    while (!started_) std::this_thread::yield();
  }

  void TearDown() override {
    kestrel_threads_stop();
    if (worker_.joinable()) worker_.join();
  }

  Random random;

 private:
  std::thread worker_;
  std::atomic<bool> started_ = false;
};

}  // namespace kestrel::test

// Declares a suite for TEST_P.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type's name.
#define THREADED_SUITE(Name)            \
  using Name = kestrel::test::Threaded; \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(1, 2), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
