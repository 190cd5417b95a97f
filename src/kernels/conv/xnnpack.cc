#include "kernels/conv/xnnpack.h"

#include <xnnpack.h>

#include <cmath>
#include <cstring>
#include <new>

#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/workers.h"

namespace kestrel {
namespace {

// XNNPACK allocates through operator new like everything else, so that it shares one way of running
// out of memory. A header before each block serves alignment and reallocation.
struct Header {
  std::byte* start;
  size_t size;
};

Header& header_of(void* block) { return static_cast<Header*>(block)[-1]; }

void* allocate_aligned(void*, size_t alignment, size_t size) {
  if (size > INT32_MAX) return nullptr;
  auto* start = new (std::nothrow) std::byte[size + alignment + sizeof(Header)];
  if (start == nullptr) return nullptr;
  std::byte* block = start + sizeof(Header);
  block += -reinterpret_cast<uintptr_t>(block) % alignment;
  header_of(block) = {start, size};
  return block;
}

void* allocate(void* context, size_t size) { return allocate_aligned(context, 16, size); }

void release(void*, void* block) {
  if (block != nullptr) delete[] header_of(block).start;
}

void* reallocate(void* context, void* block, size_t size) {
  void* moved = allocate(context, size);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, header_of(block).size));
  release(context, block);
  return moved;
}

constexpr xnn_allocator kAllocator{nullptr, allocate,         reallocate,
                                   release, allocate_aligned, release};

void check(xnn_status status) {
  if (status == xnn_status_out_of_memory) throw std::bad_alloc();
  if (status != xnn_status_success) fail("XNNPACK refused the convolution with status %d.", status);
}

struct Operator final : Packing {
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() override { reset(); }

  void reset() {
    if (handle != nullptr) xnn_delete_operator(std::exchange(handle, nullptr));
  }

  xnn_operator_t handle = nullptr;
};

// XNNPACK works out the output size itself, so a single window needs a stride that leaves the
// input.
int stride_of(const Axis& axis) { return std::max(axis.stride, 1 - axis.trailing_pad()); }

// Its padding flag is unreliable and its clamps lose NaN, so it gets four pads and no bounds.
void create(const Convolution& convolution, Operator& op) {
  const auto& [batch, channels, depth, height, width] = convolution.geometry;
  check(xnn_initialize(&kAllocator));
  check(xnn_create_convolution2d_nhwc_f32(
      height.pad, std::max(0, width.trailing_pad()), std::max(0, height.trailing_pad()), width.pad,
      height.size, width.size, stride_of(height), stride_of(width), height.dilation, width.dilation,
      channels, 1, convolution.out_channels / channels, channels, convolution.out_channels,
      convolution.filter.data, nullptr, -INFINITY, INFINITY, XNN_FLAG_DEPTHWISE_CONVOLUTION,
      nullptr, nullptr, &op.handle));
  // It reports success when it could not allocate the zeros that stand for its padding.
  if (op.handle == nullptr) throw std::bad_alloc();
}

// XNNPACK keeps a pointer for each tap of each pixel, and weights that are padded to whole tiles.
// It sizes both in 32 bits, with no check.
bool has_modest_tables(const Convolution& convolution) {
  constexpr int kTile = 32;
  constexpr double kMostWords = 256 << 20;
  const Geometry& g = convolution.geometry;
  const double pointers = (1.0 * g.height.out * g.width.out + kTile) * g.taps();
  const double weights = (convolution.out_channels + 8.0 * g.channels) * (g.taps() + kTile);
  return std::max(pointers, weights) <= kMostWords;
}

}  // namespace

bool convolve_depthwise_with_xnnpack(const Convolution& convolution) {
  if (!has_modest_tables(convolution)) return false;
  const Geometry& geometry = convolution.geometry;
  Dims key{geometry.channels, convolution.out_channels};
  for (const Axis& axis : {geometry.height, geometry.width}) {
    for (const int value :
         {axis.size, stride_of(axis), axis.dilation, axis.pad, std::max(0, axis.trailing_pad())}) {
      key.push_back(value);
    }
  }
  auto& op = static_cast<Operator&>(convolution.filter.packings.get(
      PackingKind::kXnnpack, key, [] { return std::make_unique<Operator>(); }));
  if (op.handle == nullptr) create(convolution, op);

  const int64_t cycles =
      int64_t{geometry.out_pixels()} * convolution.out_channels * geometry.taps() / 2;
  pthreadpool_t pool = threads_for(cycles) > 1 ? workers_pool() : nullptr;
  size_t workspace_bytes = 0;
  size_t alignment = 0;
  const xnn_status reshaped = xnn_reshape_convolution2d_nhwc_f32(
      op.handle, geometry.batch, geometry.height.in, geometry.width.in, &workspace_bytes,
      &alignment, nullptr, nullptr, pool);
  // After a failure the operator may take its half-built tables for finished ones.
  if (reshaped != xnn_status_success) op.reset();
  check(reshaped);
  const Buffer workspace(workspace_bytes);
  check(
      xnn_setup_convolution2d_nhwc_f32(op.handle, workspace.as(), convolution.in, convolution.out));
  check(xnn_run_operator(op.handle, pool));
  return apply_epilogue(convolution.epilogue, convolution.out, geometry.out_pixels(),
                        convolution.out_channels);
}

}  // namespace kestrel
