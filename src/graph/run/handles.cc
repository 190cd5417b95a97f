#include "graph/run/handles.h"

#include <bit>

#include "runtime/error.h"

namespace kestrel {
namespace {

// Handles count up, so a released one stays invalid for a billion tensors. Below this they are
// small integers to JavaScript engines.
constexpr int32_t kHandleMask = (1 << 30) - 1;

}  // namespace

void Handles::reserve(int count) {
  const size_t needed = 2 * (used_ + count);
  if (needed <= rows_.size()) return;
  std::vector<Row> smaller =
      std::exchange(rows_, std::vector<Row>(std::bit_ceil(std::max<size_t>(needed, 256))));
  for (Row& row : smaller) {
    if (row.handle != 0) row_of(row.handle) = std::move(row);
  }
}

int32_t Handles::add(Tensor tensor) {
  do {
    latest_ = (latest_ + 1) & kHandleMask;
  } while (latest_ == 0 || row_of(latest_).handle != 0);
  tensor.value->add_handles(1);
  row_of(latest_) = {latest_, std::move(tensor)};
  ++used_;
  return latest_;
}

const Tensor& Handles::find(int32_t handle, const char* name) {
  if (handle == 0 || rows_.empty() || row_of(handle).handle != handle) {
    fail("%s is %d, which is not the handle of a live tensor.", name, handle);
  }
  return row_of(handle).tensor;
}

void Handles::remove(int32_t handle) {
  find(handle, "x").value->add_handles(-1);
  Row& row = row_of(handle);
  row.handle = 0;
  row.tensor.value = {};
  --used_;
}

}  // namespace kestrel
