#include "ops/settings.h"

#include "kestrel.h"

namespace {

bool winograd = true;

}  // namespace

bool kestrel::winograd_allowed() { return winograd; }

kestrel_status kestrel_winograd_use(bool allowed) {
  winograd = allowed;
  return KESTREL_OK;
}
