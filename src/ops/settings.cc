#include "ops/settings.h"

#include "graph/run/engine.h"
#include "ops/abi.h"

using namespace kestrel;

kestrel_status kestrel_winograd_use(bool allowed) {
  settings.may_use_winograd = allowed;
  return KESTREL_OK;
}

kestrel_status kestrel_tiles_use(kestrel_tiles tiles) {
  return guard(__func__, [&] {
    const bool is_auto = code_arg(tiles, KESTREL_TILES_WIDE, "tiles") == KESTREL_TILES_AUTO;
    engine().tile_trials.force(is_auto ? std::nullopt : std::optional(tiles == KESTREL_TILES_WIDE));
  });
}

kestrel_status kestrel_drop_caches() {
  engine().drop_caches();
  return KESTREL_OK;
}
