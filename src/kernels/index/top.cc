// The largest elements of a row. A short row goes through a heap. A long one is sieved by a floor
// that few more than k elements reach, and those are sorted, so that no order of the data is slow.
// A row that is too long to wait for is cut into chunks, whose tops are then merged.
#include <algorithm>

#include "kernels/index/keys.h"
#include "kernels/index/merge.h"
#include "kernels/index/sorting.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kShortestSieved = 128;
// Sorting this many takes some 10 ms.
constexpr int kLongestChunk = 1 << 20;

// An element's key, above the complement of its index. So of two equal elements, the earlier has
// the greater entry.
using Entry = uint64_t;

// Restores a heap whose least entry is on top, by sinking `entry` from `at`.
void sink(Entry* heap, int size, int at, Entry entry) {
  for (int child = 2 * at + 1; child < size; child = 2 * at + 1) {
    child += child + 1 < size && heap[child + 1] < heap[child] ? 1 : 0;
    if (heap[child] >= entry) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = entry;
}

// Writes the indices of the `k` greatest of `count` entries.
template <class EntryAt>
void top_by_heap(const EntryAt& entry, int count, int k, Entry* heap, int32_t* out) {
  for (int i = k - 1; i >= 0; --i) sink(heap, k, i, entry(i));
  for (int i = k; i < count; ++i) {
    if (entry(i) > heap[0]) sink(heap, k, 0, entry(i));
  }
  for (int size = k - 1; size >= 0; --size) {
    out[size] = static_cast<int32_t>(~heap[0]);
    sink(heap, size, 0, heap[size]);
  }
}

// A longer list is first parted by its highest digit, so that each part is sorted within the cache.
constexpr int kMostInCache = 1 << 16;
constexpr int kMostDigitBits = 11;
using Places = std::array<int, 1 << kMostDigitBits>;

// Orders entries by one digit, from the greatest down, and keeps the order of equals. `ends` gets
// the end of each digit's run.
[[gnu::noinline]] void distribute(const Entry* from, int count, int shift, int bits, Entry* to,
                                  Places& ends) {
  const int digits = 1 << bits;
  const auto digit = [&](Entry entry) { return static_cast<int>(~entry >> shift) & (digits - 1); };
  fill_row(ends.data(), 0, digits);
  for (int i = 0; i < count; ++i) ++ends[digit(from[i])];
  for (int i = 0, total = 0; i < digits; ++i) total += std::exchange(ends[i], total);
  for (int i = 0; i < count; ++i) to[ends[digit(from[i])]++] = from[i];
}

void top_by_sorting(Entry* entries, int count, int k, int bits, Entry* spare, int32_t* out);

// Goes on from entries that are distributed by the digit above their lowest `bits`.
void top_of_parts(Entry* entries, const Places& ends, int k, int bits, Entry* spare, int32_t* out) {
  for (int digit = 0, first = 0; first < k; first = ends[digit++]) {
    if (ends[digit] == first) continue;
    top_by_sorting(entries + first, ends[digit] - first, std::min(ends[digit], k) - first, bits,
                   spare, out + first);
  }
}

// Writes the indices of the `k` greatest entries, which are in the order of their indices and
// differ only in the lowest `bits` of their keys.
void top_by_sorting(Entry* entries, int count, int k, int bits, Entry* spare, int32_t* out) {
  if (count <= 64) return top_by_heap([&](int i) { return entries[i]; }, count, k, spare, out);
  Places ends;
  if (count > kMostInCache && bits > 2 * kMostDigitBits) {
    bits -= kMostDigitBits;
    distribute(entries, count, 32 + bits, kMostDigitBits, spare, ends);
    return top_of_parts(spare, ends, k, bits, entries, out);
  }
  const int digit_bits = count > 2048 ? kMostDigitBits : 8;
  for (int low = 0; low < bits; low += digit_bits, std::swap(entries, spare)) {
    distribute(entries, count, 32 + low, std::min(digit_bits, bits - low), spare, ends);
  }
  for (int i = 0; i < k; ++i) out[i] = static_cast<int32_t>(~entries[i]);
}

// Element i of a row is in group i % groups. What k of the groups' maxima reach, k elements do.
class Sieve {
 public:
  Sieve(DType dtype, int columns, int k)
      : is_float_(dtype == DType::kFloat32),
        columns_(columns),
        k_(k),
        enough_(k + k / 16),
        groups_(round_up(std::min(columns, 4 * std::clamp(k, 4, columns / 4 + 1)), 16)) {}

  // The entries of each half of the scratch, of which the second also holds the maxima.
  [[nodiscard]] int capacity() const {
    if (keeps_all()) return round_up(columns_ + 1, 4);
    const int64_t most = int64_t{enough_} * ceil_div(columns_, groups_);
    return std::max(static_cast<int>(std::min<int64_t>(most, columns_)) + 1, groups_ / 2);
  }

  void run(const int32_t* row, Entry* entries, int32_t* out) const {
    Entry* const spare = entries + capacity();
    if (keeps_all()) {
      if (columns_ > kMostInCache) return part_all(row, entries, spare, out);
      list(row, {0, columns_}, entries);
      return top_by_sorting(entries, columns_, k_, 32, spare, out);
    }
    auto* const maxima = reinterpret_cast<int32_t*>(spare);
    find_maxima(row, maxima);
    top_by_sorting(entries, collect(row, floor_of(maxima), entries), k_, 32, spare, out);
  }

 private:
  struct Floor {
    int key;
    int ties;  // how many elements with just that key are wanted
  };

  // Sieving would cost more than it spares the sort.
  [[nodiscard]] bool keeps_all() const { return k_ > columns_ / 3; }

  [[gnu::noinline]] void list(const int32_t* row, Range columns, Entry* entries) const {
    const Sieve sieve = *this;
    auto* const halves = reinterpret_cast<int32_t*>(entries);
    I32 complements = ~(I32{0, 1, 2, 3} + columns.begin);
#pragma clang loop unroll(disable)
    for (int i = 0; i < columns.size(); i += 4, complements -= 4) {
      const I32 keys = sieve.keys_at(row + columns.begin + i) ^ INT32_MIN;
      store(halves + 2 * i, __builtin_shufflevector(complements, keys, 0, 4, 1, 5));
      store(halves + 2 * i + 4, __builtin_shufflevector(complements, keys, 2, 6, 3, 7));
    }
  }

  // Distributes straight from the row, and stores only the parts that reach into the top.
  void part_all(const int32_t* row, Entry* entries, Entry* spare, int32_t* out) const {
    constexpr int kBlock = 512;
    constexpr int kLowBits = 32 - kMostDigitBits;
    const auto for_each_entry = [&](const auto& visit) {
      for (int first = 0; first < columns_; first += kBlock) {
        const int count = std::min(kBlock, columns_ - first);
        list(row, {first, first + count}, spare);
        for (int i = 0; i < count; ++i)
          visit(spare[i], static_cast<int>(~spare[i] >> (32 + kLowBits)));
      }
    };
    Places ends{};
    for_each_entry([&](Entry, int digit) { ++ends[digit]; });
    int wanted = 0;
    int total = 0;
    for (; total < k_; ++wanted) total += std::exchange(ends[wanted], total);
    // The others all go to one entry after those.
    std::fill(ends.begin() + wanted, ends.end(), total);
    for_each_entry([&](Entry entry, int digit) {
      entries[ends[digit]] = entry;
      ends[digit] += digit < wanted ? 1 : 0;
    });
    top_of_parts(entries, ends, k_, kLowBits, spare, out);
  }

  void find_maxima(const int32_t* row, int32_t* maxima) const {
    const Sieve sieve = *this;
    const I32 none = splat(INT32_MIN);
    fill_row(maxima + groups_ - 16, INT32_MIN, 16);
    for (int first = 0; first < sieve.columns_; first += sieve.groups_) {
      const int count = std::min(sieve.groups_, sieve.columns_ - first);
#pragma clang loop unroll(disable)
      for (int i = 0; i < count; i += 4) {
        I32 keys = sieve.keys_at(row + first + i);
        if (i + 4 > count) [[unlikely]]
          keys = I32{0, 1, 2, 3} < count - i ? keys : none;
        store(maxima + i, first == 0 ? keys : max(load(maxima + i), keys));
      }
    }
  }

  [[nodiscard]] int count_above(const int32_t* maxima, int key) const {
    I32 counts{};
    const I32 keys = splat(key);
#pragma clang loop unroll(disable)
    for (const int32_t* const end = maxima + groups_; maxima != end; pin(maxima += 16)) {
      counts -= (load(maxima) > keys) + (load(maxima + 4) > keys) + (load(maxima + 8) > keys) +
                (load(maxima + 12) > keys);
    }
    return counts[0] + counts[1] + counts[2] + counts[3];
  }

  // Bit by bit, until few enough groups reach it.
  [[nodiscard]] Floor floor_of(const int32_t* maxima) const {
    int key = INT32_MIN;
    for (int bit = 31; bit >= 0; --bit) {
      const int higher = key ^ static_cast<int>(1U << bit);
      const int count = count_above(maxima, higher - 1);
      if (count < k_) continue;
      key = higher;
      if (count <= enough_) return {key, INT32_MAX};
    }
    return {key, k_ - count_above(maxima, key)};
  }

  [[gnu::noinline]] int collect(const int32_t* row, Floor floor, Entry* entries) const {
    const Sieve sieve = *this;
    int count = 0;
    int64_t least = floor.key;
    I32 bar = splat(floor.key);
    for (int first = 0; first < sieve.columns_; first += 4) {
      const I32 keys = sieve.keys_at(row + first);
      if (!any(keys >= bar)) continue;
      unroll<4>([&](auto lane) {
        const int key = keys[lane()];
        const uint32_t index = first + lane;
        if (first + lane >= sieve.columns_) return;
        entries[count] = Entry{static_cast<uint32_t>(key ^ INT32_MIN)} << 32 | ~index;
        count += key >= least ? 1 : 0;
        if (key != floor.key || --floor.ties != 0) return;
        bar = splat(static_cast<int>(std::min<int64_t>(++least, INT32_MAX)));
      });
    }
    return count;
  }

  [[nodiscard]] KESTREL_INLINE I32 keys_at(const int32_t* from) const {
    return signed_keys_of(load(from), is_float_);
  }

  bool is_float_;
  int columns_;
  int k_;
  int enough_;
  int groups_;
};

// Finds the top of some float32 or int32 elements, on the thread that calls it.
class Chunk {
 public:
  Chunk(DType dtype, int columns, int k)
      : is_float_(dtype == DType::kFloat32),
        columns_(columns),
        k_(std::min(k, columns)),
        sieve_(dtype, std::max(columns, kShortestSieved), k_) {}

  [[nodiscard]] int64_t scratch_entries() const {
    return columns_ >= kShortestSieved ? int64_t{2} * sieve_.capacity() : k_;
  }
  [[nodiscard]] int64_t cycles() const { return int64_t{4} * columns_ + int64_t{40} * k_; }

  void run(const int32_t* row, Entry* entries, int32_t* out) const {
    if (columns_ >= kShortestSieved) return sieve_.run(row, entries, out);
    const auto entry = [&](uint32_t at) {
      return Entry{key_of(static_cast<uint32_t>(row[at]), is_float_)} << 32 | ~at;
    };
    top_by_heap(entry, columns_, k_, entries, out);
  }

 private:
  bool is_float_;
  int columns_;
  int k_;
  Sieve sieve_;
};

KESTREL_COLD KernelPtr prepare_whole_rows(DType dtype, int rows, int columns, int k) {
  const Chunk chunk(dtype, columns, k);
  Scratch scratch;
  const auto entries =
      scratch.reserve<Entry>(chunk.scratch_entries(), rows > 1 ? thread_count() : 1);
  const auto find = [=](const Operands& io) {
    parallel_for(rows, chunk.cycles(), [&](int begin, int end, int thread) {
      for (int i = begin; i < end; ++i) {
        chunk.run(io.in<int32_t>(0) + i * columns, entries.in(io, thread),
                  io.out<int32_t>() + i * k);
      }
    });
  };
  return make_kernel(find, scratch);
}

// The dtypes of the plain path have chunks of one element.
KESTREL_COLD KernelPtr prepare_merged_rows(DType dtype, int rows, int columns, int k) {
  const bool is_plain = size_of(dtype) == 8;
  const int length = is_plain ? 1 : kLongestChunk;
  const int chunks = ceil_div(columns, length);
  const int kept = std::min(length, k);
  const int rest = columns - (chunks - 1) * length;
  const Chunk whole(dtype, length, k);
  const Chunk last(dtype, rest, k);
  Scratch scratch;
  const RunMerger merger((chunks - 1) * kept + std::min(rest, k), kept, k, scratch);
  const auto entries = scratch.reserve<Entry>(
      std::max(whole.scratch_entries(), last.scratch_entries()), thread_count());
  const auto tops = scratch.reserve<int32_t>(kept, thread_count());
  const auto find = [=](const Operands& io) {
    for_each_in_order(rows, int64_t{100} * columns, [&](int i) {
      const std::byte* const row = io.in<std::byte>(0) + i * columns * size_of(dtype);
      parallel_for(chunks, whole.cycles(), [&](int begin, int end, int thread) {
        for (int chunk = begin; chunk < end; ++chunk) {
          const bool is_last = chunk + 1 == chunks;
          int32_t* const top = tops.in(io, thread);
          top[0] = 0;
          if (!is_plain) {
            (is_last ? last : whole)
                .run(reinterpret_cast<const int32_t*>(row) + chunk * length, entries.in(io, thread),
                     top);
          }
          for (int j = 0; j < (is_last ? std::min(rest, k) : kept); ++j) {
            const int index = chunk * length + top[j];
            merger.runs(io)[chunk * kept + j] = {key_at(dtype, row, index), index};
          }
        }
      });
      merger.merge(io, io.out<int32_t>() + i * k);
    });
  };
  return make_kernel(find, scratch);
}

}  // namespace

KESTREL_COLD KernelPtr prepare_top_indices(DType dtype, int rows, int columns, int k) {
  const bool is_merged = size_of(dtype) == 8 || columns > kLongestChunk;
  return (is_merged ? prepare_merged_rows : prepare_whole_rows)(dtype, rows, columns, k);
}

}  // namespace kestrel
