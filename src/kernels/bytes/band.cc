#include "kernels/bytes/band.h"

#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// Takes each row's sum times each column's zero point off the sums.
void centre_weights(const Block& block, const uint32_t* row_sums, const uint32_t* zero_points) {
  for (int row = 0; row < block.rows; ++row) {
    int32_t* sums = block.sums + row * kBlockColumns;
    for (int column = block.columns.begin; column < block.columns.end; column += 4, sums += 4) {
      store(sums, as<I32>(as<U32>(load(sums)) - load(zero_points + column) * row_sums[row]));
    }
  }
}

}  // namespace

KESTREL_COLD Bands::Bands(const ByteProduct& product, Kernel& kernel, int weights_input)
    : layout(*chosen_tile(), product.geometry.taps() * product.geometry.channels, product.columns),
      dtypes(product.dtypes),
      weights_input_(weights_input),
      finisher_(product, kernel.scratch, weights_input),
      zero_points_(kernel.scratch.reserve<uint32_t>(layout.columns)),
      left_(kernel.scratch.reserve<int16_t>(int64_t{kBlockRows} * product.geometry.channels,
                                            thread_count())),
      sums_(kernel.scratch.reserve<int32_t>(2 * kBlockRows * kBlockColumns, thread_count())) {
  kernel.packed_inputs.push_back(
      {weights_input, packing(dtypes.weights, layout.depth, layout.columns)});
}

Bands::Run Bands::bind(const Operands& operands) const {
  Run run{finisher_.bind(operands),
          operands.in<uint32_t>(weights_input_),
          {layout.tile, dtypes.data, *operands.in<int32_t>(weights_input_ + kDataZero)},
          nullptr,
          false};
  const U32 lift = splat(static_cast<uint32_t>(run.form.lift()));
  const int flip = unsigned_flip(dtypes.weights);
  const int32_t* const given = operands.in<int32_t>(weights_input_ + kWeightZeros);
  uint32_t* const zero_points = zero_points_.in(operands);
  uint32_t* const offsets = run.finish.offsets;
  I32 seen{};
  I32 differences{};
#pragma clang loop unroll(disable)
  for (int i = 0; i < layout.columns; i += 4) {
    store(offsets + i, load(offsets + i) - lift * load(run.packed + Layout::kColumnSums + i));
    const I32 zeros = unsigned_zeros(load(given + i), flip) - 128;
    store(zero_points + i, as<U32>(zeros));
    const I32 is_column = I32{0, 1, 2, 3} < layout.columns - i;
    seen |= zeros & is_column;
    differences |= (load(given + i) ^ given[0]) & is_column;
  }
  if (any(seen)) run.zero_points = zero_points;
  run.has_row_terms = any(seen) && !any(differences) && run.finish.factors != nullptr;
  return run;
}

void Bands::multiply(const Operands& operands, const Run& run, const uint8_t* left, int left_stride,
                     Range pixels, Range columns, int thread) const {
  Block block{left,
              left_stride,
              pixels.size(),
              reinterpret_cast<const int8_t*>(run.packed + layout.weights),
              layout.padded_depth,
              layout.padded_columns,
              {},
              run.finish.offsets,
              sums_.in(operands, thread)};
  std::array<uint32_t, kBlockRows> row_sums;
  if (run.zero_points != nullptr) {
    sum_rows(run.form, left, left_stride, layout.depth, run.has_row_terms ? -run.zero_points[0] : 1,
             std::span(row_sums).first(block.rows));
  }
  for (int column = columns.begin; column < columns.end; column += kBlockColumns) {
    block.columns = {column, std::min(column + kBlockColumns, columns.end)};
    layout.tile_for(run.packed).multiply(block);
    if (run.zero_points != nullptr && !run.has_row_terms)
      centre_weights(block, row_sums.data(), run.zero_points);
    run.finish(block.sums, block.rows, block.columns, pixels.begin,
               run.has_row_terms ? row_sums.data() : nullptr);
  }
}

void Bands::multiply_stored(const Operands& operands, const Run& run, const uint8_t* data,
                            Range pixels, Range columns, int thread) const {
  if (!run.form.is_as_stored()) {
    auto* const left = reinterpret_cast<uint8_t*>(left_.in(operands, thread));
    convert(run.form, data, pixels.size() * layout.depth, left);
    data = left;
  }
  multiply(operands, run, data, layout.depth * run.form.element_bytes(), pixels, columns, thread);
}

}  // namespace kestrel::bytes
