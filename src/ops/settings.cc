#include "graph/engine.h"
#include "kestrel.h"

kestrel_status kestrel_winograd_use(bool allowed) {
  kestrel::engine().may_use_winograd = allowed;
  return KESTREL_OK;
}
