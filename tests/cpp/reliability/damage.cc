#include "reliability/damage.h"

#include <cmath>

namespace kestrel::test {
namespace {

bool damage_code(int32_t& code, Dice& dice) {
  if (dice.flip()) {
    code = dice.between(0, dice.flip() ? 13 : 45);
    return false;
  }
  // Some of these would pass as `code` in a narrower type.
  code = dice.pick({-1, code + 256, code + 65536, code + INT32_MIN, INT32_MAX});
  return true;
}

bool damage_handle(kestrel_tensor& handle, Dice& dice, const Handles& handles) {
  if (!handles.live.empty() && !dice.one_in(3)) {
    handle = dice.among(handles.live);
    return false;
  }
  // Those that differ in a high bit share the slot of a live handle.
  handle = dice.pick({0, -1, handles.released, handle ^ 1 << 29, handle ^ INT32_MIN, INT32_MAX});
  return true;
}

bool damage_list(Argument& argument, Dice& dice, const Handles& handles) {
  Sizes list = argument.list;
  bool invalid = false;
  if (dice.one_in(10)) {
    argument.integer = dice.pick({-1, INT32_MIN});
    return true;
  }
  if (list.empty() || dice.one_in(5)) {
    const int filler = list.empty() ? 1 : list.back();
    list.resize(dice.pick({0, 1, argument.integer % 40 + 1, 16, 17, 33}) & 63, filler);
  } else if (argument.kind == Argument::Kind::kHandles) {
    invalid = damage_handle(dice.among(list), dice, handles);
  } else {
    do {
      int32_t& entry = dice.among(list);
      entry = wild_integer(dice, entry);
    } while (dice.one_in(3));
  }
  // The copy has no spare capacity in which a read past its end could hide.
  argument = Argument(list, argument.kind);
  return invalid;
}

bool damage_window(kestrel_window& window, Dice& dice) {
  if (dice.one_in(8)) {
    return damage_code(*dice.pick({&window.padding, &window.rounding, &window.layout}), dice);
  }
  // A huge pad or size is accepted only together with a huge stride or dilation.
  const int axis = dice.between(0, 2);
  const int32_t shared = wild_integer(dice, 1);
  do {
    int32_t& field = dice.pick<int32_t*>(
        {window.size, window.stride, window.dilation, window.pad_before, window.pad_after})[axis];
    field = dice.flip() ? shared : wild_integer(dice, field);
  } while (!dice.one_in(3));
  return false;
}

}  // namespace

int32_t wild_integer(Dice& dice, int32_t value) {
  const int64_t near = dice.between(-1, 1);
  const int64_t power = int64_t{1} << dice.between(3, 31);
  return static_cast<int32_t>(
      dice.pick<int64_t>({near, 0, value + near, value + near, -int64_t{value}, power + near,
                          power + near, -power, 46341, INT32_MAX, INT32_MIN}));
}

double wild_real(Dice& dice) {
  const double size =
      dice.pick<double>({0, 1e-42, 0.5, 0x1p24, 0x1p31, 0x1p63, 3e38, INFINITY, NAN});
  return dice.flip() ? size : -size;
}

bool damage(Call& call, Dice& dice, const Handles& handles) {
  if (call.arguments.empty() || dice.one_in(16)) {
    call.null_pointer = dice.between(0, 3);
    return false;
  }
  Argument& argument = dice.among(call.arguments);
  using enum Argument::Kind;
  switch (argument.kind) {
    case kInteger:
      argument.integer = wild_integer(dice, argument.integer);
      return false;
    case kFlag:
      argument.integer ^= 1;
      return false;
    case kReal:
      argument.real = wild_real(dice);
      return false;
    case kCode:
      return damage_code(argument.integer, dice);
    case kHandle:
      return damage_handle(argument.integer, dice, handles) &&
             (argument.integer != 0 || !argument.is_optional);
    case kList:
    case kHandles:
      return damage_list(argument, dice, handles);
    case kWindow:
      return damage_window(argument.window, dice);
  }
  return false;
}

}  // namespace kestrel::test
