// Cuts a stretch such that new sizes leave little to record and to plan. Any cut gives the same
// results, so all this is a matter of speed.
#pragma once

#include "models/stretch.h"

namespace kestrel::models {

// Where what has `changed` between two calls begins and ends, as a decoder's attention does. Empty
// if too little is left between. The places of cuts ascend, and lie within the instructions.
Ints cuts_at_changes(Instructions instructions, std::vector<bool> changed);

// Where a repeated sequence of instructions begins anew, as an encoder's layers do. Empty if there
// is none.
Ints cuts_at_layers(Instructions instructions);

// Lets the pieces that are twins share their memos.
void find_twins(std::list<Stretch>& pieces, Program& program,
                FunctionRef<bool(const Instruction&)> is_needed);

}  // namespace kestrel::models
