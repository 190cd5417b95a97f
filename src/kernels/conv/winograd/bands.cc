#include "kernels/conv/winograd/bands.h"

#include <atomic>

#include "kernels/conv/direct.h"
#include "kernels/conv/winograd/filter.h"
#include "kernels/conv/winograd/screen.h"
#include "kernels/conv/winograd/transforms.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

constexpr int kPoints = kBandRows;

// A task is a piece of a band, with at most this many pixels of each row, and about this many
// floats.
constexpr int kLongestPiece = 24 * gemm::kTileRows;
constexpr int kPieceFloats = 8 << 10;

using Rows = std::array<const float*, kPoints>;

// A packed filter starts with its ErrorBound. This says where its other parts lie, in floats.
struct Layout {
  explicit Layout(const FilterShape& shape)
      : direct_panels(shape.taps * shape.channels, shape.columns),
        point_panels(shape.channels, shape.columns),
        direct(kChannelScales + round_up(shape.channels, 16)),
        points(direct + point_stride(direct_panels)) {}

  static constexpr int kChannelScales = 16;
  static_assert(sizeof(ErrorBound) <= kChannelScales * sizeof(float));

  gemm::Panels direct_panels;
  gemm::Panels point_panels;
  int direct;
  int points;
};

// The scratch holds the bound's findings, which it reads again after each pause, and then one
// point's matrix before it is packed.
KESTREL_COLD void pack_filter(const Dims& key, const Operands& operands) {
  const FilterShape shape{key[0], key[1], key[2], key[3]};
  const Layout layout(shape);
  const float* const filter = operands.in<float>(0);
  float* const to = operands.out<float>();
  auto* const scratch = reinterpret_cast<float*>(operands.scratch);
  gemm::pack(layout.direct_panels, 0, filter, to + layout.direct);
  bound_error(shape, kBandRounding, filter, to + Layout::kChannelScales, scratch,
              *operands.out<ErrorBound>());
  float* const matrix = scratch + bound_scratch_floats(shape.columns);
  const int floats = shape.channels * shape.columns;
  for (int point = 0; point < kPoints; ++point) {
    std::array<float, kPoints> factors;
    for (int tap = 0; tap < shape.taps; ++tap)
      factors[tap] = filter_factor(kPoints, shape.taps, point, tap);
    serial_for(ceil_div(floats, 4), int64_t{4} * shape.taps, [&](Range part) {
      for (int i = 4 * part.begin; i < 4 * part.end; i += 4) {
        F32 sum{};
#pragma clang loop unroll(disable)
        for (int tap = 0; tap < shape.taps; ++tap) {
          sum = madd(load(filter + tap * floats + i), splat(factors[tap]), sum);
        }
        store(matrix + i, sum);
      }
    });
    gemm::pack(layout.point_panels, 0, matrix,
               to + layout.points + point * point_stride(layout.point_panels));
  }
}

// Takes `count` floats of each row, at least 4, to their points.
[[gnu::noinline]] void transform_rows(const Rows& rows, int count, float* to, int slot) {
  const InputTransform<kPoints> transform;
  for (int next = 0; next < count; next += 4) {
    const int at = std::min(next, count - 4);
    Line<kPoints> d;
    unroll<kPoints>([&](int i) { d[i] = load(rows[i] + at); });
    float* out = to + at;
    transform(d, [&](int, F32 value) __attribute__((always_inline)) {
      store(out, value);
      pin(out += slot);
    });
  }
}

// The outputs of one task.
struct Piece {
  int pixel;  // the first
  int rows;
  int length;
  int row_stride;
};

// Returns whether all sums are finite.
template <int Side>
bool write_piece(const float* from, int slot, const Piece& piece, int channels,
                 const Epilogue& epilogue, float* out) {
  // A row below the result is finished like the last within it, which then overwrites it.
  std::array<int, Side> starts;
  unroll<Side>(
      [&](int i) { starts[i] = piece.pixel + std::min(i, piece.rows - 1) * piece.row_stride; });
  const OutputTransform<kPoints, Side> transform;
  I32 is_finite = ~I32{};
  for (int x = 0; x < piece.length; ++x) {
    for (int next = 0; next < channels; next += 4) {
      const int channel = std::min(next, channels - 4);
      const float* in = from + x * channels + channel;
      Line<kPoints> m;
      unroll<kPoints>([&](int i) {
        m[i] = load(in);
        pin(in += slot);
      });
      const Line<Side> y = transform(m);
      std::array<std::array<F32, 1>, Side> sums;
      F32 total = sums[0][0] = y[0];
      unroll<Side - 1>([&](int i) { total += sums[i + 1][0] = y[i + 1]; });
      is_finite &= total - total == F32{};  // NOLINT(misc-redundant-expression)
      epilogue.finish(sums, channel, [&](int i) { return starts[i] + x; });
      float* const to = out + x * channels + channel;
      unroll<Side>(
          [&](int i) { store(to + starts[Side - 1 - i] * channels, sums[Side - 1 - i][0]); });
    }
  }
  return !any(~is_finite);
}

// For each row of a plane, the sums of `size` columns from each of four neighbours on.
KESTREL_INLINE Line<kPoints> sum_columns(const float* plane, int pitch, int size) {
  Line<kPoints> sums{};
#pragma clang loop unroll(disable)
  for (const float* const end = plane + size; plane != end; ++plane) {
    unroll<kPoints>([&](int row) { sums[row] += load(plane + row * pitch); });
  }
  return sums;
}

template <int Count>
KESTREL_INLINE F32 sum_rows(const Line<kPoints>& rows, int first) {
  F32 sum = rows[first];
  unroll<Count - 1>([&](int i) { sum += rows[first + i + 1]; });
  return sum;
}

// Marks the outputs for which the bound fails, and counts them. `planes` has the rows of sum(z),
// and then those of sum(z * z).
template <int Side>
int screen_piece(const float* planes, int pitch, const Piece& piece, const Axis& width,
                 const ErrorBound& bound, uint8_t* marks) {
  constexpr int kSize = kPoints - Side + 1;
  const int positions = (piece.length - 1) * width.stride + 1;
  int marked = 0;
  for (int x = 0; x < positions; x += 4) {
    const Line<kPoints> sums = sum_columns(planes + x, pitch, width.size);
    const Line<kPoints> squares = sum_columns(planes + kPoints * pitch + x, pitch, width.size);
    const F32 tile_norm = __builtin_elementwise_sqrt(sum_rows<kPoints>(squares, 0));
    // A tile of zeros gives exactly zero.
    const I32 counts = sum_rows<kPoints>(sums, 0) != 0.0F;
    std::array<I32, Side> fails;
    I32 any_fails{};
    unroll<Side>([&](int y) {
      const F32 sum = sum_rows<kSize>(sums, y);
      const F32 norm = __builtin_elementwise_sqrt(sum_rows<kSize>(squares, y));
      any_fails |= fails[y] = counts & ~(bound.holds(sum, norm, tile_norm) & (sum > kSmallestSum));
    });
    if (!any(any_fails)) continue;
#pragma clang loop unroll(disable)
    for (int output = ceil_div(x, width.stride); output * width.stride < std::min(x + 4, positions);
         ++output) {
#pragma clang loop unroll(disable)
      for (int y = 0; y < piece.rows; ++y) {
        marked += marks[piece.pixel + y * piece.row_stride + output] =
            fails[y][output * width.stride - x] & 1;
      }
    }
  }
  return marked;
}

class BandConvolution final : public Kernel {
 public:
  KESTREL_COLD BandConvolution(const Convolution& convolution, const FilterShape& shape)
      : geometry_(convolution.geometry),
        out_channels_(shape.columns),
        side_(kPoints - shape.taps + 1),
        layout_(shape),
        product_(layout_.point_panels),
        direct_(direct_driver(convolution, scratch)),
        epilogue_(convolution.epilogue, out_channels_, scratch) {
    const Axis& width = geometry_.width;
    const int widest = std::max(width.stride * geometry_.channels, out_channels_);
    const int longest = std::clamp(kPieceFloats / widest, 4 * gemm::kTileRows, kLongestPiece);
    length_ = round_up(ceil_div(width.out, ceil_div(width.out, longest)), gemm::kTileRows);
    const int columns = (length_ - 1) * width.stride + width.size;
    slot_ = point_stride(std::max(columns * geometry_.channels, length_ * out_channels_));
    pitch_ = columns + 3;
    slots_ = scratch.reserve<float>(int64_t{slot_} * (kPoints + 1), thread_count());
    planes_ = scratch.reserve<float>(int64_t{2} * kPoints * pitch_, thread_count());
    marks_ = scratch.reserve<uint8_t>(geometry_.out_pixels());
    has_marks_ = scratch.reserve<std::atomic<bool>>(1);
    const int64_t floats = layout_.points + kPoints * point_stride(layout_.point_panels);
    packed_inputs = {{1,
                      {pack_filter,
                       {shape.taps, shape.channels, shape.columns, shape.period},
                       4 * floats,
                       4 * (bound_scratch_floats(shape.columns) + layout_.point_panels.floats())}}};
    table_bytes = product_.table_bytes() + direct_.table_bytes();
  }

  void run(const Operands& operands) const override {
    const Epilogue epilogue = epilogue_.bind(operands);
    const auto run_direct = [&](const uint8_t* marks) {
      direct_.run(operands, operands.in<float>(0), operands.in<float>(1) + layout_.direct, epilogue,
                  operands.out<float>(), marks);
    };
    if (!operands.in<ErrorBound>(1)->usable) return run_direct(nullptr);
    std::atomic<bool>& has_marks = *has_marks_.in(operands);
    pace::run_whole([&] { has_marks = false; });
    const int across = ceil_div(geometry_.width.out, length_);
    const int down = ceil_div(geometry_.height.out, side_);
    parallel_for(geometry_.batch * down * across,
                 kPoints * layout_.point_panels.floats() * length_ / gemm::kProductsPerCycle,
                 [&](int begin, int end, int thread) {
                   for (int i = begin; i < end; ++i) {
                     const Corner corner{i / across / down, i / across % down * side_,
                                         i % across * length_};
                     if (run_piece(operands, epilogue, corner, thread)) has_marks = true;
                   }
                 });
    if (has_marks) run_direct(marks_.in(operands));
  }

 private:
  // Returns whether it leaves any outputs to the direct kernel.
  [[nodiscard]] bool run_piece(const Operands& operands, const Epilogue& epilogue, Corner corner,
                               int thread) const {
    const auto& [batch, channels, depth, height, width] = geometry_;
    const Piece piece{(corner.image * height.out + corner.y) * width.out + corner.x,
                      std::min(side_, height.out - corner.y),
                      std::min(length_, width.out - corner.x), width.out};
    uint8_t* const marks = marks_.in(operands);
    const auto mark_all = [&](uint8_t mark) {
      for (int y = 0; y < piece.rows; ++y)
        std::fill_n(marks + piece.pixel + y * width.out, piece.length, mark);
      return mark != 0;
    };
    // Of the columns under the piece, `inside` follow `before` of padding.
    const int left = width.position(corner.x, 0);
    const int columns = (piece.length - 1) * width.stride + width.size;
    const int before = std::max(0, -left);
    const int inside = std::min(columns, width.in - left) - before;
    if (inside <= 0) return mark_all(1);

    // Until the first product is written there, the spare slot is a row of padding.
    float* const products = slots_.in(operands, thread);
    float* const inputs = products + slot_;
    float* const planes = planes_.in(operands, thread);
    const float* const packed = operands.in<float>(1);
    fill_row(planes, 0.0F, 2 * kPoints * pitch_);
    Rows rows;
#pragma clang loop unroll(disable)
    for (int i = 0; i < kPoints; ++i) {
      const int y = height.position(corner.y, i);
      if (y < 0 || y >= height.in) {
        rows[i] = std::fill_n(products, inside * channels, 0.0F) - inside * channels;
        continue;
      }
      rows[i] = operands.in<float>(0) +
                ((corner.image * height.in + y) * width.in + left + before) * channels;
      float* const sums = planes + i * pitch_ + before;
      measure_pixels(rows[i], inside, channels, packed + Layout::kChannelScales, sums,
                     sums + kPoints * pitch_);
    }
    mark_all(0);
    const auto screen = side_ == 6 ? screen_piece<6> : screen_piece<4>;
    const int marked = screen(planes, pitch_, piece, width, *operands.in<ErrorBound>(1), marks);
    // Computing the marked pixels twice would cost more than the others save.
    if (marked > piece.rows * piece.length / 2) return mark_all(1);

    transform_rows(rows, inside * channels, inputs + before * channels, slot_);
#pragma clang loop unroll(disable)
    for (int point = 0; point < kPoints; ++point) {
      float* const row = inputs + point * slot_;
      fill_row(row, 0.0F, before * channels);
      fill_row(row + (before + inside) * channels, 0.0F, (columns - before - inside) * channels);
      product_.run(row, piece.length,
                   packed + layout_.points + point * point_stride(layout_.point_panels), {},
                   products + point * slot_, width.stride * channels);
    }
    float* const out = operands.out<float>();
    const auto write = side_ == 6 ? write_piece<6> : write_piece<4>;
    if (!write(products, slot_, piece, out_channels_, epilogue, out)) return mark_all(1);
    for (int y = 0; epilogue.tail != nullptr && y < piece.rows; ++y) {
      epilogue.tail->apply(out + (piece.pixel + y * width.out) * out_channels_,
                           piece.length * out_channels_);
    }
    return marked > 0;
  }

  Geometry geometry_;
  int out_channels_;
  int side_;  // the rows of a band
  Layout layout_;
  gemm::DenseProduct product_;
  gemm::Driver direct_;
  EpilogueBinder epilogue_;
  int length_ = 0;  // of a piece
  int slot_ = 0;    // the floats from one point to the next
  int pitch_ = 0;   // of the planes
  ScratchArray<float> slots_;
  ScratchArray<float> planes_;
  ScratchArray<uint8_t> marks_;
  ScratchArray<std::atomic<bool>> has_marks_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_bands(const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  // A row of the window is one run of terms.
  const FilterShape shape{geometry.height.size, geometry.width.size * geometry.channels,
                          convolution.out_channels, geometry.channels};
  return named("Winograd in bands", std::make_unique<BandConvolution>(convolution, shape));
}

}  // namespace kestrel::winograd
