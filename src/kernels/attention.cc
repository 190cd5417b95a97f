#include "kernels/attention.h"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/elementwise/math.h"
#include "kernels/gemm/long_sum.h"
#include "kernels/gemm/strided.h"
#include "kernels/gemm/tiles.h"
#include "kernels/reduce/reduce.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using enum Attending::Part;
using Zeroes = Attending::Zeroes;

constexpr int kBandRows = 2 * gemm::kTileRows;
// A task may have to pack its keys and values, which costs as much as a band.
constexpr int kTaskRows = 12 * kBandRows;
// No more rows than these read the keys and values where they lie.
constexpr int kFewRows = 8;
// With fewer rows or keys, it does not pay to look at a mask.
constexpr int kFewestMaskedSizes = 48;

// A mask at or below kClosed takes all weight from a key, provided that no score is larger than
// kLargestScore, and that the row has another key whose mask is no lower than its negative.
constexpr float kClosed = -1e30F;
constexpr float kLargestScore = 1e20F;

// Infinite if any is not finite.
[[gnu::noinline]] float largest_magnitude(const float* x, int count) {
  simd::I32 bits{};
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    const auto sizes = simd::as<simd::I32>(math::abs(simd::load(x + i)));
    bits = simd::max(bits, sizes & math::first_lanes(count - i));
  }
  bits = math::across(bits, [](simd::I32 a, simd::I32 b) { return simd::max(a, b); });
  return std::fmin(simd::as<float>(bits[0]), math::kInfinity);
}

void clear_nan(float* x, int count) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    const simd::F32 four = simd::load(x + i);
    simd::store(x + i, math::only(~math::is_nan(four), four));
  }
}

// How an input that broadcasts is read beside the scores.
struct RowReader {
  KESTREL_COLD explicit RowReader(const BroadcastInput& input)
      : element_size(size_of(input.dtype)) {
    const Dims strides = broadcast_strides(input.shape, input.target);
    is_constant_in_row = strides.back() == 0;
    for (int axis = 0; axis + 1 < strides.size(); ++axis) {
      rows.add(input.target[axis], {strides[axis]});
    }
  }

  int element_size;
  bool is_constant_in_row;
  Nest<1> rows;
};

// The rows of all the matrices are counted through. Those of one group have the same keys.
class Attention final : public Kernel {
 public:
  KESTREL_COLD Attention(const Attending& how, Formula formula,
                         std::span<const BroadcastInput> others)
      : how_(how),
        formula_(std::move(formula)),
        readers_(others.begin(), others.end()),
        keys_(how.keys.rows.count, how.keys.columns.count),
        values_(how.values.rows.count, how.values.columns.count),
        scores_(how.weighing.part != kMix),
        mixes_(how.weighing.part != kWeights),
        group_(std::gcd(scores_ ? how.keys.repeats() : 0, mixes_ ? how.values.repeats() : 0)),
        rows_(group_ * how.queries.rows.count),
        packs_(rows_ > kFewRows || (scores_ && !gemm::suits_dense_columns(how.keys)) ||
               (mixes_ && !gemm::suits_dense_rows(how.values))) {
    const int threads = thread_count();
    const int64_t band = std::min(rows_, kBandRows);
    queries_ = scratch.reserve<float>(band * keys_.depth(), threads);
    bands_ = scratch.reserve<float>(band * key_count(), 2 * threads);
    repeated_ = scratch.reserve<float>(key_count(), 2 * threads);
    if (packs_) {
      packed_keys_ = scratch.reserve<float>(scores_ ? keys_.floats() : 0, threads);
      packed_values_ = scratch.reserve<float>(mixes_ ? values_.floats() : 0, threads);
      segments_ = scratch.reserve<gemm::Segment>(
          2 * (std::max(keys_.depth(), key_count()) / gemm::kLongestPiece + 2), threads);
    } else {
      long_sums_ = scratch.reserve<float>(3 * band * values_.columns(), threads);
    }
    if (rows_ >= kFewestMaskedSizes && key_count() >= kFewestMaskedSizes) mask_ = find_mask(others);
  }

  void run(const Operands& io) const override {
    const int tasks = ceil_div(rows_, kTaskRows);
    const int task_rows = round_up(ceil_div(rows_, tasks), kBandRows);
    const int64_t cycles = int64_t{std::min(task_rows, rows_ + 2)} * key_count() *
                           ((keys_.depth() + values_.columns()) / gemm::kProductsPerCycle + 5);
    parallel_for(
        how_.queries.count() / group_ * tasks, cycles, [&](int begin, int end, int thread) {
          float largest_key = math::kInfinity;
          for (int task = begin; task < end; ++task) {
            const int group = task / tasks;
            const float* keys = io.in<float>(1) + how_.keys.offset_of(group * group_);
            const float* values =
                io.in<float>(how_.matrix_inputs() - 1) + how_.values.offset_of(group * group_);
            if (packs_ && (task == begin || task % tasks == 0)) {
              if (scores_)
                gemm::pack_strided(how_.keys, keys, how_.key_factor, packed_keys_.in(io, thread));
              if (mixes_) gemm::pack_strided(how_.values, values, 1, packed_values_.in(io, thread));
              largest_key = mask_ >= 0 ? bound_of_keys(io, thread) : math::kInfinity;
            }
            const int first = group * rows_ + task % tasks * task_rows;
            const int last = std::min(first + task_rows, (group + 1) * rows_);
            for (int row = first; row < last; row += kBandRows) {
              run_band(io, {row, std::min(row + kBandRows, last)}, keys, values, largest_key,
                       thread);
            }
          }
        });
  }

 private:
  // Some rows, and the keys that each of them sees and that any does.
  struct Band {
    Range rows;
    std::array<Range, kBandRows> sights;
    Range seen;
  };

  [[nodiscard]] int key_count() const { return keys_.columns(); }

  [[gnu::noinline]] void run_band(const Operands& io, Range rows, const float* keys,
                                  const float* values, float largest_key, int thread) const {
    float* const queries = queries_.in(io, thread);
    float* from = bands_.in(io, 2 * thread);
    float* to = bands_.in(io, 2 * thread + 1);
    const Band band = gather(io, rows, scores_ ? queries : to);
    const int width = mixes_ ? values_.columns() : key_count();
    float* const out = io.out<float>() + rows.begin * width;
    if (band.seen.size() <= 0) return simd::fill_row(out, 0.0F, rows.size() * width);
    const Range open =
        largest_key < math::kInfinity ? open_keys(io, band, queries, largest_key) : band.seen;
    if (scores_) {
      score(io, band, open, keys, thread, from);
      for (const Formula::Term& term : formula_.terms) {
        apply(io, term, band, from, thread, to);
        std::swap(from, to);
      }
      normalize(io, band, from, to);
      if (how_.weighing.zeroes == Zeroes::kNaN) clear_nan(to, rows.size() * key_count());
    }
    if (!mixes_) {
      std::memcpy(out, to, sizeof(float) * rows.size() * width);
    } else if (packs_) {
      multiply(io, thread, to, rows.size(), {packed_values_.in(io, thread), values_}, open,
               {0, values_.count()}, out);
    } else {
      gemm::multiply_dense_rows({how_.values, to, rows.size(), values, out}, open,
                                long_sums_.in(io, thread));
    }
  }

  void score(const Operands& io, const Band& band, Range open, const float* keys, int thread,
             float* out) const {
    const float* const queries = queries_.in(io, thread);
    const int rows = band.rows.size();
    if (!packs_) {
      return gemm::multiply_dense_columns({how_.keys, queries, rows, keys, out}, how_.key_factor,
                                          open);
    }
    // Any score that is not huge will do for a key that is closed.
    if (open != band.seen) std::memset(out, 0, sizeof(float) * rows * key_count());
    const int full = keys_.full_count();
    const int end = ceil_div(open.end, 8);
    multiply(io, thread, queries, rows, {packed_keys_.in(io, thread), keys_}, {0, keys_.depth()},
             {std::min(open.begin / 8, full), end < full ? end : keys_.count()}, out);
  }

  // The place among `others` of a mask that the last term adds to scores which are at most scaled.
  [[nodiscard]] KESTREL_COLD int find_mask(std::span<const BroadcastInput> others) const {
    using enum ElementFunction;
    const std::vector<Formula::Term>& terms = formula_.terms;
    if (terms.empty() || terms.size() > 2 || terms.back().code.function != kAdd ||
        how_.sight != Attending{}.sight || how_.sinks > 0 || how_.weighing.part != kWhole) {
      return -1;
    }
    const auto [function, dtype, target] = terms[0].code;
    const Formula::Argument& scale = terms[0].arguments[1];
    const bool is_scaled =
        (function == kMul || function == kDiv) && (scale.source == Formula::Source::kConstant ||
                                                   (scale.source == Formula::Source::kInput &&
                                                    others[scale.number - 3].shape.product() == 1));
    const Formula::Argument& mask = terms.back().arguments[1];
    const bool has_mask =
        mask.source == Formula::Source::kInput && !readers_[mask.number - 3].is_constant_in_row;
    return has_mask && (terms.size() == 1 || is_scaled) ? mask.number - 3 : -1;
  }

  // No score, scaled or not, is larger than this times the largest of its query. It is infinite if
  // a value is not finite, since even a weight of 0 then shows.
  [[nodiscard]] KESTREL_COLD float bound_of_keys(const Operands& io, int thread) const {
    float scale = 1;
    if (formula_.terms.size() > 1) {
      const Formula::Term& term = formula_.terms[0];
      const auto& [source, number, width, constant] = term.arguments[1];
      scale = source == Formula::Source::kConstant ? constant : *io.in<float>(number);
      if (term.code.function == ElementFunction::kDiv) scale = 1 / scale;
    }
    const float values =
        largest_magnitude(packed_values_.in(io, thread), static_cast<int>(values_.floats()));
    const float keys =
        largest_magnitude(packed_keys_.in(io, thread), static_cast<int>(keys_.floats()));
    return values < math::kInfinity
               ? keys * static_cast<float>(keys_.depth()) * (1 + std::abs(scale))
               : values;
  }

  // The keys outside these get a weight of exactly 0 in each row, as under a causal mask.
  [[gnu::noinline]] Range open_keys(const Operands& io, const Band& band, const float* queries,
                                    float largest_key) const {
    const float bound = largest_key * largest_magnitude(queries, band.rows.size() * keys_.depth());
    if (!(bound < kLargestScore)) return band.seen;
    const auto is_closed = [](const float* four) {
      return !simd::any(~(simd::load(four) <= kClosed));
    };
    Range open{key_count(), 0};
    for (int row = band.rows.end - 1; row >= band.rows.begin; --row) {
      const float* const mask = io.in<float>(3 + mask_) + readers_[mask_].rows.offsets(row)[0];
      int begin = 0;
      int end = key_count();
      while (begin + 4 < end && is_closed(mask + end - 4)) end -= 4;
      while (begin + 4 < end && is_closed(mask + begin)) begin += 4;
      const auto has_weight = [](float term) { return term >= -kLargestScore; };
      if (std::none_of(mask + begin, mask + end, has_weight)) return band.seen;
      open = {std::min(open.begin, begin), std::max(open.end, end)};
    }
    return open;
  }

  // Copies the queries of some rows.
  Band gather(const Operands& io, Range rows, float* to) const {
    const auto [count, stride] = how_.queries.rows;
    const int length = how_.queries.columns.count;
    Band band{rows, {}, {key_count(), 0}};
    const float* first = nullptr;
#pragma clang loop unroll(disable)
    for (int i = 0, query = rows.begin % count; i < rows.size(); ++i, to += length) {
      if (i == 0 || query == 0) {
        first = io.in<float>(0) + how_.queries.offset_of((rows.begin + i) / count);
      }
      simd::copy_row(to, first + query * stride, length);
      const int end = std::clamp(query + how_.sight.end, 0, key_count());
      band.sights[i] = {std::clamp(query + how_.sight.begin, 0, end), end};
      band.seen = {std::min(band.seen.begin, band.sights[i].begin), std::max(band.seen.end, end)};
      if (++query == count) query = 0;
    }
    return band;
  }

  [[gnu::noinline]] void multiply(const Operands& io, int thread, const float* left, int rows,
                                  const gemm::PackedMatrix& right, Range terms, Range panels,
                                  float* out) const {
    const int depth = right.panels.depth();
    gemm::TermLoops sum;
    sum.add(terms.size(), {1, 1});
    gemm::Segment* const segments = segments_.in(io, thread);
    const int count = gemm::list_segments(sum, terms.begin, depth, segments);
    gemm::RowLoops loops;
    loops.add(rows, {depth, 1});
    gemm::multiply_rows({{segments, segments + count}, terms.begin, right, panels, {}, out},
                        left + terms.begin, 0, loops, {0, rows});
  }

  // A loop runs on into the next row, which is why it does not work in place.
  void apply(const Operands& io, const Formula::Term& term, const Band& band, const float* from,
             int thread, float* to) const {
    using enum Formula::Source;
    const ElementLoop loop = op_of(term.code).loop;
    const int first_other = static_cast<int>(io.inputs.size() - readers_.size());
    std::array<const void*, 3> arguments{};
    std::array<const uint8_t*, 3> repeated{};
    for (int row = 0; row < band.rows.size(); ++row, from += key_count(), to += key_count()) {
      const Range sight = band.sights[row];
#pragma clang loop unroll(disable)
      for (int i = 0, others = 0; i < 3; ++i) {
        const Formula::Argument& argument = term.arguments[i];
        arguments[i] = from + sight.begin;
        if (argument.source != kInput && argument.source != kConstant) continue;
        float* const copies = repeated_.in(io, 2 * thread + others++);
        const auto* first = reinterpret_cast<const uint8_t*>(&argument.constant);
        int size = 4;
        if (argument.source == kInput) {
          const RowReader& reader = readers_[argument.number - first_other];
          size = reader.element_size;
          first = io.in<uint8_t>(argument.number) +
                  reader.rows.offsets(band.rows.begin + row)[0] * size;
          arguments[i] = first + sight.begin * size;
          if (!reader.is_constant_in_row) continue;
        }
        arguments[i] = copies;
        if (std::exchange(repeated[i], first) == first) continue;
        const uint32_t word =
            size == 1 ? *first * 0x01010101U : *reinterpret_cast<const uint32_t*>(first);
        simd::fill_row(reinterpret_cast<uint32_t*>(copies), word,
                       round_up(band.seen.size(), kLoopUnit));
      }
      loop(arguments[0], arguments[1], arguments[2], to + sight.begin,
           round_up(sight.size(), kLoopUnit));
    }
  }

  // Each row gets zeros for the keys that only other rows see.
  void normalize(const Operands& io, const Band& band, float* from, float* to) const {
    const int rows = band.rows.size();
    const bool zeroes_masked = how_.weighing.zeroes == Zeroes::kMaskedRows;
    if (how_.sight == Attending{}.sight && how_.sinks == 0 && !zeroes_masked) {
      return softmax_rows(rows, key_count(), from, to);
    }
    for (int row = 0; row < rows; ++row, from += key_count(), to += key_count()) {
      auto [begin, end] = band.sights[row];
      const auto is_masked = [](float score) { return score <= -FLT_MAX; };
      if (zeroes_masked && std::all_of(from + begin, from + end, is_masked)) end = begin;
      if (begin < end) {
        // The sink borrows the place after the row's last score.
        const float next = from[end];
        const int matrix = (band.rows.begin + row) / how_.queries.rows.count;
        if (how_.sinks > 0) from[end] = io.in<float>(3)[matrix % how_.sinks];
        softmax_rows(1, end - begin + (how_.sinks > 0 ? 1 : 0), from + begin, to + begin);
        from[end] = next;
      }
      for (const Range unseen : {Range{band.seen.begin, begin}, Range{end, band.seen.end}}) {
        simd::fill_row(to + unseen.begin, 0.0F, unseen.size());
      }
    }
  }

  Attending how_;
  Formula formula_;
  std::vector<RowReader> readers_;
  gemm::Panels keys_;
  gemm::Panels values_;
  bool scores_;
  bool mixes_;
  int group_;  // in matrices
  int rows_;   // of a group
  bool packs_;
  int mask_ = -1;
  ScratchArray<float> queries_;
  ScratchArray<float> bands_;
  ScratchArray<float> repeated_;
  ScratchArray<float> packed_keys_;
  ScratchArray<float> packed_values_;
  ScratchArray<gemm::Segment> segments_;
  ScratchArray<float> long_sums_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_attention(const Attending& attending, const Formula& formula,
                                         std::span<const BroadcastInput> others) {
  return named("attention", std::make_unique<Attention>(attending, formula, others));
}

}  // namespace kestrel
