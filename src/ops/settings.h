// What decides how ops are recorded. An op takes what it needs from here into its attributes.
#pragma once

namespace kestrel {

struct Settings {
  bool may_use_winograd = true;
  // Whether uploaded weights may be packed where they lie. A C program could see that through the
  // pointer from kestrel_create, so only the shipped binary sets it.
  bool packs_uploads_in_place = false;
};

inline constinit Settings settings;

}  // namespace kestrel
