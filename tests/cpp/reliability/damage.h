// Turns a valid call into a doubtful or an invalid one.
#pragma once

#include <span>

#include "reliability/call.h"
#include "reliability/dice.h"

namespace kestrel::test {

// Near `value`, or near a size at which arithmetic overflows.
int32_t wild_integer(Dice& dice, int32_t value);
double wild_real(Dice& dice);

struct Handles {
  std::span<const kestrel_tensor> live;  // to put in another's place; may be empty
  kestrel_tensor released;
};

// Changes one argument. Returns whether that alone obliges the library to refuse the call.
bool damage(Call& call, Dice& dice, const Handles& handles);

}  // namespace kestrel::test
