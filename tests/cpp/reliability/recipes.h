// Recipes make valid calls with random arguments. Between them they call every op of kestrel.h.
#pragma once

#include <span>

#include "reliability/supply.h"

namespace kestrel::test {

struct Recipe {
  const char* name;
  // Returns its last result. The other tensors that it made are still held.
  Operand (*make)(Session&);
};

std::span<const Recipe> array_recipes();
std::span<const Recipe> layout_recipes();
std::span<const Recipe> window_recipes();
// These run the others under a trace or a profile.
std::span<const Recipe> watching_recipes();

inline std::vector<Recipe> all_recipes() {
  std::vector<Recipe> recipes;
  for (const auto group :
       {array_recipes(), layout_recipes(), window_recipes(), watching_recipes()}) {
    recipes.insert(recipes.end(), group.begin(), group.end());
  }
  return recipes;
}

}  // namespace kestrel::test

#define RECIPE(function) (kestrel::test::Recipe{#function, function})
