#include "kernels/index/check.h"

#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

bool all_within(const int32_t* indices, Range part, int lowest, int highest) {
  I32 outside{};
  const auto include = [&](I32 four) { outside |= (four < lowest) | (four > highest); };
  int i = part.begin;
#pragma clang loop unroll(disable)
  for (; i + 16 <= part.end; i += 16) unroll<4>([&](int j) { include(load(indices + i + 4 * j)); });
#pragma clang loop unroll(disable)
  for (; i < part.end; ++i) include(splat(indices[i]));
  return !any(outside);
}

int64_t index_at(DType dtype, const void* indices, int at) {
  if (dtype == DType::kInt32) return static_cast<const int32_t*>(indices)[at];
  const int64_t index = static_cast<const int64_t*>(indices)[at];
  return dtype == DType::kUint64 && index < 0 ? INT64_MAX : index;
}

}  // namespace

Fault find_fault(const IndexBounds& bounds, DType dtype, const void* indices, Range part) {
  const int row = bounds.highest.size();
  const int least_highest = *std::ranges::min_element(bounds.highest);
  if (dtype == DType::kInt32 &&
      all_within(static_cast<const int32_t*>(indices), part, bounds.lowest, least_highest)) {
    return {};
  }
  for (int at = part.begin, place = at % row; at < part.end; ++at) {
    const int64_t index = index_at(dtype, indices, at);
    const int highest = bounds.highest[place];
    if (index < bounds.lowest || index > highest) {
      const bool is_huge = bounds.fault == Fault::Kind::kNegative && index > 0;
      return {is_huge ? Fault::Kind::kOverflow : bounds.fault, highest, index, bounds.op};
    }
    if (++place == row) place = 0;
  }
  return {};
}

KESTREL_COLD KernelPtr prepare_index_check(const IndexBounds& bounds, DType dtype, int count) {
  return make_kernel([=](const Operands& io) {
    serial_for(count, 2, [&](Range part) {
      const Fault fault = find_fault(bounds, dtype, io.in(0), part);
      if (!*io.fault) *io.fault = fault;
      const int words = size_of(dtype) / 4;
      for (int at = part.begin; at < part.end; ++at) {
        io.out<int32_t>()[at] = fault ? bounds.lowest : io.in<int32_t>(0)[at * words];
      }
    });
  });
}

}  // namespace kestrel
