#include "kernels/growing.h"

#include <bit>
#include <cstring>

#include "kernels/elementwise/table.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using enum DType;

// A cast takes whole units of its loop.
void convert(DType from_dtype, const void* from, DType to_dtype, void* to, int count) {
  if (from_dtype == to_dtype) return void(std::memcpy(to, from, size_t{4} * count));
  op_of({ElementFunction::kCast, from_dtype, to_dtype}).loop(from, nullptr, nullptr, to, count);
}

GrowingRows rows_of(const Dims& key) {
  return {static_cast<DType>(key[0]), key[1], key[2], key[3]};
}

// Calls visit(place in the plain tensor's bytes, place in the form, count) for all elements.
KESTREL_COLD void each_run(const GrowingRows& form, FunctionRef<void(int, int, int)> visit) {
  const int spare = form.capacity() - form.rows;
  serial_for(form.blocks * form.rows, form.width, [&](Range piece) {
    for (int row = piece.begin, end = 0; row < piece.end; row = end) {
      const int block = row / form.rows;
      end = std::min(piece.end, (block + 1) * form.rows);
      visit(row * form.width * size_of(form.dtype), (row + block * spare) * form.width,
            (end - row) * form.width);
    }
  });
}

KESTREL_COLD void pack(const Dims& key, const Operands& io) {
  const GrowingRows form = rows_of(key);
  each_run(form, [&](int plain, int place, int count) {
    convert(form.dtype, io.in<std::byte>(0) + plain, kFloat32, io.out<float>() + place, count);
  });
}

KESTREL_COLD void unpack(const Dims& key, const void* from, void* to) {
  const GrowingRows form = rows_of(key);
  each_run(form, [&](int plain, int place, int count) {
    convert(kFloat32, static_cast<const float*>(from) + place, form.dtype,
            static_cast<std::byte*>(to) + plain, count);
  });
}

KESTREL_COLD void copy_rounded(DType dtype, const float* from, float* to, int count) {
  if (dtype == kFloat32) return convert(dtype, from, dtype, to, count);
  constexpr int kRun = 256;
  std::array<uint16_t, kRun> halves;
  for (int first = 0; first < count; first += kRun) {
    convert(kFloat32, from + first, dtype, halves.data(), std::min(kRun, count - first));
    convert(dtype, halves.data(), kFloat32, to + first, std::min(kRun, count - first));
  }
}

}  // namespace

KESTREL_COLD GrowingRows GrowingRows::of(DType dtype, const Shape& shape, int axis) {
  return {dtype, shape.slice(0, axis).product(), shape[axis],
          shape.slice(axis + 1, shape.size()).product()};
}

GrowingRows GrowingRows::of(const Packing& packing) { return rows_of(packing.key); }

bool GrowingRows::is_growing(const Packing& packing) { return packing.pack == pack; }

KESTREL_COLD bool GrowingRows::is_possible() const {
  constexpr int kMostElements = 1 << 28;
  const bool has_dtype = dtype == kFloat32 || (dtype == kFloat16 && width % kLoopUnit == 0);
  return has_dtype && width >= 4 && blocks > 0 && rows > 0 && rows < kMostElements &&
         static_cast<double>(blocks) * capacity() * width <= kMostElements;
}

int GrowingRows::capacity() const {
  return round_up(rows, std::max(16, static_cast<int>(std::bit_floor(unsigned(rows)) / 2)));
}

KESTREL_COLD Packing GrowingRows::packing() const {
  return {.pack = pack,
          .key = {static_cast<int>(dtype), blocks, rows, width},
          .bytes = int64_t{4} * blocks * capacity() * width,
          .unpack = unpack};
}

// Each loop must either go from block to block, or stay within one.
KESTREL_COLD bool GrowingRows::relocate(Matrices& matrices) const {
  const int block = rows * width;
  const auto moved = [&](int place) { return place / block * capacity() * width + place % block; };
  Matrices result = matrices;
  int64_t reach = result.offset % block;
  result.offset = moved(result.offset);
  const auto move = [&](Matrices::Loop& loop) {
    reach += loop.stride < 0 ? block : int64_t{loop.count - 1} * (loop.stride % block);
    loop.stride = moved(loop.stride);
  };
  move(result.rows);
  move(result.columns);
  for (Matrices::Loop& loop : result.batch) move(loop);
  if (reach < block) matrices = result;
  return reach < block;
}

KESTREL_COLD KernelPtr prepare_append(const GrowingRows& all, int earlier) {
  GrowingRows past = all;
  past.rows = earlier;
  KernelPtr kernel = make_kernel([all, past](const Operands& io) {
    const int kept = past.rows * all.width;
    const int added = all.rows * all.width - kept;
    const bool moves = kept > 0 && io.in(1) != io.out();
    parallel_for(all.blocks, added + (moves ? kept : 0), [&](int begin, int end, int) {
      for (int block = begin; block < end; ++block) {
        float* const to = io.out<float>() + block * all.capacity() * all.width;
        if (moves) {
          copy_rounded(kFloat32, io.in<float>(1) + block * past.capacity() * all.width, to, kept);
        }
        copy_rounded(all.dtype, io.in<float>(0) + block * added, to + kept, added);
      }
    });
  });
  if (earlier > 0) kernel->packed_inputs.push_back({1, past.packing()});
  return kernel;
}

}  // namespace kestrel
