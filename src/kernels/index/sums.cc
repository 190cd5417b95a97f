#include "kernels/index/sums.h"

#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

// After this many terms, a float sum moves into a double and starts again.
constexpr uint32_t kRunTerms = 128;

// `added(index)` is called after each addition.
template <class T, class Added>
void add_as(std::span<const int32_t> indices, unsigned limit, int size, const T* updates,
            const int32_t* picks, T* out, const Added& added) {
  if (size == 1 && picks == nullptr) {
    const int32_t* next = indices.data();
    const auto add = [&](int i) {
      const unsigned index = next[i];
      if (index >= limit) return;
      out[index] += updates[i];
      added(index);
    };
    for (size_t turns = indices.size() / 8; turns > 0; --turns) {
      unroll<8>(add);
      pin(next += 8);
      pin(updates += 8);
    }
    for (int i = 0; i < std::ssize(indices) % 8; ++i) add(i);
    return;
  }
  for (size_t slice = 0; slice < indices.size(); ++slice) {
    const unsigned index = indices[slice];
    if (index >= limit) continue;
    const T* from = updates + (picks != nullptr ? picks[slice] : slice) * size;
    T* to = out + index * size;
    int i = 0;
    for (; i + 4 <= size; i += 4) store(to + i, load(to + i) + load(from + i));
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < size; ++i) to[i] += from[i];
    added(index);
  }
}

// The doubles of the slices that have had a whole run. A slice's tally counts the terms of its
// present run, and above that holds the number of its row of totals, from 1.
struct LongSums {
  uint32_t* tallies;
  double* totals;
  float* out;
  int size;
  uint32_t& rows;

  [[gnu::noinline]] void end_run(unsigned index) {
    uint32_t row = tallies[index] / kRunTerms - 1;
    if (row == 0) {
      std::fill_n(totals + rows * size, size, -0.0);
      row = ++rows;
    }
    tallies[index] = row * kRunTerms;
    double* total = totals + (row - 1) * size;
    for (int i = 0; i < size; ++i) total[i] += std::exchange(out[index * size + i], -0.0F);
  }

  void finish(Range slices) const {
    for (int index = slices.begin; rows > 0 && index < slices.end; ++index) {
      const uint32_t row = tallies[index] / kRunTerms;
      for (int i = 0; row > 0 && i < size; ++i) {
        float& sum = out[index * size + i];
        sum = static_cast<float>(totals[(row - 1) * size + i] + sum);
      }
    }
  }
};

// A float stops counting at 2^24, so the counts are integers until the end.
void count_values(DType dtype, const int32_t* values, int rows, int length, int size,
                  uint32_t* bins) {
  parallel_in_pieces(rows, length, 3, [=](int row, Range part) {
    uint32_t* const to = bins + row * size;
    for (const int value : std::span(values + row * length + part.begin, part.size())) {
      if (value < size) ++to[value];
    }
  });
  if (dtype != DType::kFloat32) return;
  serial_for(rows * size, 1, [=](Range part) {
    for (uint32_t& bin : std::span(bins + part.begin, bins + part.end)) {
      bin = std::bit_cast<uint32_t>(static_cast<float>(bin));
    }
  });
}

}  // namespace

SliceAdder::SliceAdder(DType dtype, int count, int limit, int size, Scratch& scratch)
    : dtype_(dtype), count_(count), limit_(limit), size_(size) {
  if (!has_long_sums()) return;
  // The last one counts the rows of totals.
  tallies_ = scratch.reserve<uint32_t>(limit + 1);
  totals_ = scratch.reserve<double>(std::min<int64_t>(limit, count / kRunTerms) * size);
}

bool SliceAdder::has_long_sums() const {
  return dtype_ == DType::kFloat32 && count_ > static_cast<int>(kRunTerms);
}

void SliceAdder::add(const Operands& io, const int32_t* indices, const void* updates,
                     const int32_t* picks, void* out) const {
  uint32_t* const tallies = tallies_.in(io);
  const auto long_sums = [&] {
    return LongSums{tallies, totals_.in(io), static_cast<float*>(out), size_, tallies[limit_]};
  };
  if (has_long_sums()) clear_bytes(tallies, int64_t{4} * (limit_ + 1));
  serial_for(count_, 4 + size_ / 2, [&](Range slices) {
    const auto add_all = [&]<class T>(T, const auto& added) {
      add_as({indices + slices.begin, indices + slices.end}, limit_, size_,
             static_cast<const T*>(updates) + (picks != nullptr ? 0 : slices.begin * size_),
             picks != nullptr ? picks + slices.begin : nullptr, static_cast<T*>(out), added);
    };
    if (dtype_ != DType::kFloat32) return add_all(uint32_t{}, [](unsigned) {});
    if (!has_long_sums()) return add_all(float{}, [](unsigned) {});
    LongSums sums = long_sums();
    add_all(float{}, [&sums, tallies](unsigned index) {
      if (++tallies[index] % kRunTerms == 0) [[unlikely]]
        sums.end_run(index);
    });
  });
  if (has_long_sums()) serial_for(limit_, 1 + size_, [&](Range part) { long_sums().finish(part); });
}

KESTREL_COLD KernelPtr prepare_bincount(DType dtype, int rows, int length, int size,
                                        bool weighted) {
  Scratch scratch;
  const SliceAdder adder(dtype, weighted ? length : 0, size, 1, scratch);
  const auto count = [=](const Operands& io) {
    clear_bytes(io.out(), int64_t{4} * rows * size);
    const int32_t* const values = io.in<int32_t>(0);
    uint32_t* const bins = io.out<uint32_t>();
    if (!weighted) return count_values(dtype, values, rows, length, size, bins);
    for_each_in_order(rows, int64_t{4} * length + size, [&](int row) {
      adder.add(io, values + row * length, io.in<uint32_t>(1) + row * length, nullptr,
                bins + row * size);
    });
  };
  return make_kernel(count, scratch);
}

}  // namespace kestrel
