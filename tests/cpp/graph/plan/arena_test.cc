#include "graph/plan/arena.h"

#include <map>

#include "support/arrays.h"

namespace kestrel::test {
namespace {

TEST(ArenaLayout, TakesTheSmallestHoleThatFits) {
  ArenaLayout arena;
  for (const int bytes : {50, 1, 20, 1}) arena.take(bytes);
  arena.give_back(0, 50);
  arena.give_back(51, 20);
  EXPECT_EQ(arena.take(15), 51);
  EXPECT_EQ(arena.take(15), 0);
  EXPECT_EQ(arena.bytes(), 72);
}

TEST(ArenaLayout, GrowsFromAHoleAtItsEnd) {
  ArenaLayout arena;
  arena.take(10);
  arena.give_back(arena.take(20), 20);
  EXPECT_EQ(arena.take(25), 10);
  EXPECT_EQ(arena.bytes(), 35);
}

TEST(ArenaLayout, NeverOverlapsAndJoinsAllThatIsGivenBack) {
  Random random;
  ArenaLayout arena;
  std::map<int64_t, int64_t> taken;
  const auto give_back_any = [&] {
    const auto place = std::next(taken.begin(), random.between(0, std::ssize(taken) - 1));
    arena.give_back(place->first, place->second);
    taken.erase(place);
  };
  for (int step = 0; step < 2000; ++step) {
    if (!taken.empty() && random.one_in(2)) give_back_any();
    if (random.one_in(2)) continue;
    const int bytes = random.between(1, 40);
    ASSERT_TRUE(taken.emplace(arena.take(bytes), bytes).second);
    int64_t end = 0;
    for (const auto [offset, size] : taken) ASSERT_GE(offset, std::exchange(end, offset + size));
    ASSERT_LE(end, arena.bytes());
  }
  while (!taken.empty()) give_back_any();
  EXPECT_EQ(arena.take(arena.bytes()), 0);
}

}  // namespace
}  // namespace kestrel::test
