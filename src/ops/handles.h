// The one tensor table.
#pragma once

#include "graph/value.h"

namespace kestrel {

// Makes room, so that the next `count` calls of add_handle cannot fail.
void reserve_handles(int count);
kestrel_tensor add_handle(Tensor tensor);

// Both fail on a handle that is released or was never given out. `name` is the parameter's.
const Tensor& find_handle(kestrel_tensor handle, const char* name);
void remove_handle(kestrel_tensor handle);

}  // namespace kestrel
