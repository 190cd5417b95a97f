#pragma once

namespace kestrel {

// What kestrel_winograd_use was last given.
bool winograd_allowed();

}  // namespace kestrel
