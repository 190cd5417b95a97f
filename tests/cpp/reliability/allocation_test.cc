// Fails each allocation in turn. Session checks the error, the out parameters, the other tensors
// and that no block is left; here the call that was made again must give the same result.
#include <gtest/gtest.h>

#include "reliability/recipes.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

constexpr int kMostSeeds = 32;

THREADED_SUITE(Allocations);

// Returns the number of allocations that the recipe makes.
int fail_each_allocation(const Recipe& recipe, uint64_t seed, Coverage& coverage) {
  const auto work = [&](Session& s) {
    const kestrel_tensor result = recipe.make(s).handle;
    // Released intermediates fuse and give up their memory. Held ones must outlive a failure.
    for (const kestrel_tensor handle : s.handles()) {
      if (handle < result && seed % 2 == 0) s.release(handle);
    }
    s.read(result);
    for (const kestrel_tensor handle : s.handles()) s.read(handle);
  };
  const uint64_t expected = Session::run({.seed = seed}, coverage, work).digest;
  for (int grants = 0;; ++grants) {
    const HeapRules heap{.junk = 0xff, .grants = grants, .stays_full = seed % 4 < 2};
    const auto [digest, ran_out] = Session::run({seed, heap}, coverage, work);
    EXPECT_EQ(digest, expected) << "when allocation " << grants << " fails";
    if (!ran_out || digest != expected) return grants;
  }
}

TEST_P(Allocations, EachCanFailWithoutHarm) {
  Coverage coverage = declared_functions();
  for (const Recipe& recipe : all_recipes()) {
    // More seeds for a short recipe, which may choose between several ops.
    for (int seed = 0, allocations = 0; seed < 2 || (seed < kMostSeeds && allocations < 900);
         ++seed) {
      SCOPED_TRACE(std::string(recipe.name) + " with seed " + std::to_string(seed));
      try {
        allocations += fail_each_allocation(recipe, seed + 100 * GetParam(), coverage);
      } catch (const Refusal&) {
        ADD_FAILURE() << kestrel_last_error();
      }
    }
  }
  // These allocate nothing, or only what kestrel_read would.
  for (const char* name :
       {"last_error", "release", "describe", "reshape", "compute", "compute_all", "threads_use",
        "threads_serve", "threads_stop", "winograd_use", "infer_rounding"}) {
    coverage.erase(std::string("kestrel_") + name);
  }
  for (const auto& [name, tally] : coverage) {
    EXPECT_GT(tally.out_of_memory, 0) << "No recipe calls " << name;
  }
}

}  // namespace
}  // namespace kestrel::test
