// Fails each allocation in turn. Session checks the error, the out parameters, the other tensors
// and that no block is left; here the call that was made again must give the same result.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "reliability/model_trial.h"
#include "reliability/recipes.h"
#include "support/threaded.h"

namespace kestrel::test {
namespace {

constexpr int kMostSeeds = 32;

THREADED_SUITE(Allocations);

// These allocate nothing, or only what kestrel_read would.
bool is_exempt(std::string_view function) {
  constexpr std::string_view kNames[] = {
      "last_error",       "release",         "describe",      "reshape",         "compute",
      "compute_all",      "threads_use",     "threads_serve", "threads_stop",    "winograd_use",
      "tiles_use",        "infer_rounding",  "compute_some",  "threads_advance", "trace_cancel",
      "function_release", "function_digest", "drop_caches",   "model_describe",  "model_release"};
  function.remove_prefix(std::string_view("kestrel_").size());
  return std::ranges::count(kNames, function) > 0;
}

// Whether the recipe, with this seed, calls a function that has not yet run out of memory.
bool adds_coverage(const Recipe& recipe, uint64_t seed, const Coverage& coverage) {
  Coverage called = declared_functions();
  Session::run({.seed = seed}, called, [&](Session& s) { recipe.make(s); });
  return std::ranges::any_of(called, [&](const auto& entry) {
    const auto& [name, tally] = entry;
    return tally.accepted > 0 && !is_exempt(name) && coverage.at(name).out_of_memory == 0;
  });
}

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

// Between them, these ops have weights to prepare, two results, subgraphs and variables.
void fail_each_allocation_of_models(uint64_t seed, Coverage& coverage) {
  const std::set<std::string> ops{"Gemm", "TopK", "If", "CONV_2D", "CALL_ONCE"};
  for (const auto& [format, op, text] : examples()) {
    if (!ops.contains(op)) continue;
    Dice dice(seed);
    Sketch sketch(text, dice);
    if (op != "CALL_ONCE") sketch.values[0].role = Sketch::Value::Role::kInput;
    const std::string file = sketch.file(format);
    const uint64_t expected = try_model(format, sketch, file, {}, coverage).digest;
    // A reset recovers from a single failure by itself.
    const bool stays_full = seed % 2 == 0 || op == "CALL_ONCE";
    for (HeapRules heap{.junk = 0xff, .grants = 0, .stays_full = stays_full};; ++heap.grants) {
      const auto [digest, error, ran_out] = try_model(format, sketch, file, heap, coverage);
      ASSERT_EQ(error, "") << text << ", when allocation " << heap.grants << " fails";
      ASSERT_EQ(digest, expected) << text << ", when allocation " << heap.grants << " fails";
      if (!ran_out) break;
    }
  }
}

TEST_P(Allocations, EachCanFailWithoutHarm) {
  Coverage coverage = declared_functions();
  fail_each_allocation_of_models(GetParam(), coverage);
  for (const Recipe& recipe : all_recipes()) {
    for (int i = 0, allocations = 0; i < kMostSeeds; ++i) {
      const int seed = i + 100 * GetParam();
      SCOPED_TRACE(std::string(recipe.name) + " with seed " + std::to_string(seed));
      try {
        // More seeds for a short recipe, and for one that chooses between several ops.
        if (i < 2 || allocations < 300 || adds_coverage(recipe, seed, coverage)) {
          allocations += fail_each_allocation(recipe, seed, coverage);
        }
      } catch (const Refusal&) {
        ADD_FAILURE() << kestrel_last_error();
      } catch (const std::runtime_error& broken) {
        FAIL() << broken.what();
      }
    }
  }
  for (const auto& [name, tally] : coverage) {
    EXPECT_TRUE(is_exempt(name) || tally.out_of_memory > 0) << "No recipe calls " << name;
  }
}

// Through the recipes of the ops whose path depends on the dtype.
TEST(AllocationsOnOneThread, CanFailOnEveryDtype) {
  Coverage coverage = declared_functions();
  std::set<kestrel_dtype> dtypes;
  for (const Recipe& recipe : array_recipes()) {
    const std::set<std::string_view> names{"binary", "cast",   "reduce",  "scan",
                                           "top_k",  "einsum", "elements"};
    std::set<kestrel_dtype> seen;
    for (uint64_t seed = 0; names.contains(recipe.name) && seed < 80; ++seed) {
      kestrel_dtype dtype = 0;
      Session::run({.seed = seed}, coverage, [&](Session& s) { dtype = recipe.make(s).dtype; });
      if (seen.insert(dtype).second) fail_each_allocation(recipe, seed, coverage);
      dtypes.insert(dtype);
    }
  }
  EXPECT_EQ(dtypes.size(), kDTypeCount);
}

}  // namespace
}  // namespace kestrel::test
