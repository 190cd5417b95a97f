#pragma once

#include <string_view>

#include "graph/op.h"

namespace kestrel {

// What a profile calls an op.
std::string_view name_of(const Op& op);

}  // namespace kestrel
