#include "runtime/buffer.h"

#include <cstring>
#include <limits>
#include <new>

namespace kestrel {

Buffer::Buffer(int64_t bytes) {
  // Below 2 GiB, every offset into a buffer fits an int.
  if (bytes < 0 || bytes > std::numeric_limits<int>::max() - 4096) throw std::bad_alloc();
  block_ = std::make_unique_for_overwrite<std::byte[]>(static_cast<size_t>(bytes) + kSlack +
                                                       kAlignment - 1);
}

Buffer Buffer::zeroed(int64_t bytes) {
  Buffer buffer(bytes);
  std::memset(buffer.as(), 0, static_cast<size_t>(bytes));
  return buffer;
}

}  // namespace kestrel
