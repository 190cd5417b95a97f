// The ops that move blocks between space, batch and depth. Each is one transposition of split axes.
#include <array>

#include "graph/record/record.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

// Each block splits an axis in two, beside the batch and one axis for all the rest.
constexpr int kMostBlocks = (KESTREL_MAX_RANK - 2) / 2;

// Splits the axes of `x` into `split`, puts those in `order`, and merges them into `shape`.
Tensor rearrange(const Tensor& x, const Shape& split, const Dims& order, const Shape& shape) {
  // An empty tensor can be split into blocks of any size.
  checked_count(split, x.dtype());
  checked_count(shape, x.dtype());
  return {transpose({x.value, split}, order).value, shape};
}

Dims blocks_arg(const int32_t* blocks, int32_t count, const Tensor& x) {
  if (count >= x.rank()) {
    fail("x is %s, but must have more axes than the %d of a block.", text(x.shape).data(), count);
  }
  if (count > kMostBlocks) {
    fail_limit("a block of %d axes is above the limit of %d.", count, kMostBlocks);
  }
  const Dims sizes = dims_arg(blocks, count, "blocks");
  for (const int size : sizes) require_at_least(size, 1, "a block's size");
  return sizes;
}

int volume_of(const Dims& blocks) {
  int volume = 1;
  for (const int size : blocks) volume = checked_size(int64_t{volume} * size);
  return volume;
}

// The counts before each axis of `x`, and those after, from a pair for each spatial axis.
std::array<Dims, 2> margins_arg(const int32_t* pairs, int32_t count, const char* name,
                                const Dims& blocks, const Tensor& x) {
  if (count != 2 * blocks.size()) {
    fail("%s has %d entries, but needs two for each axis of the block %s.", name, count,
         text(blocks).data());
  }
  std::array sides{Dims::filled(x.rank(), 0), Dims::filled(x.rank(), 0)};
  int index = 0;
  for (const int margin : list_arg(pairs, count, name)) {
    if (margin < 0) fail("%s holds the negative count %d.", name, margin);
    sides[index % 2][1 + index / 2] = margin;
    ++index;
  }
  return sides;
}

// Takes [batch, count 0, block 0, count 1, block 1, ..., rest] to [blocks, batch, counts, rest].
Dims blocks_first(int axes) {
  Dims order;
  for (int i = 0; i < axes; ++i) order.push_back(2 * i + 2);
  order.push_back(0);
  for (int i = 0; i <= axes; ++i) order.push_back(2 * i + 1);
  return order;
}

// The shape that blocks_first starts from. `batched` has the count of blocks on each spatial axis.
Shape split_space(int batch, const Shape& batched, const Dims& blocks) {
  Shape split{batch};
  for (int i = 0; i < blocks.size(); ++i) {
    split.push_back(batched[i + 1]);
    split.push_back(blocks[i]);
  }
  split.push_back(batched.slice(blocks.size() + 1, batched.size()).product());
  return split;
}

}  // namespace

kestrel_status kestrel_space_to_batch(kestrel_tensor x, const int32_t* blocks, int32_t block_count,
                                      const int32_t* pads, int32_t pad_count, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Dims block = blocks_arg(blocks, block_count, input);
    const auto [before, after] = margins_arg(pads, pad_count, "pads", block, input);
    const Tensor padded = pad(input, before, after, 0);
    Shape shape = padded.shape;
    for (int i = 0; i < block.size(); ++i) {
      if (shape[i + 1] % block[i] != 0) {
        fail("the padded shape %s must be divisible by %s.", text(padded.shape).data(),
             text(block).data());
      }
      shape[i + 1] /= block[i];
    }
    shape[0] = checked_size(int64_t{shape[0]} * volume_of(block));
    return rearrange(padded, split_space(input.shape[0], shape, block), blocks_first(block.size()),
                     shape);
  });
}

kestrel_status kestrel_batch_to_space(kestrel_tensor x, const int32_t* blocks, int32_t block_count,
                                      const int32_t* crops, int32_t crop_count,
                                      kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Dims block = blocks_arg(blocks, block_count, input);
    const auto [before, after] = margins_arg(crops, crop_count, "crops", block, input);
    const int volume = volume_of(block);
    if (input.shape[0] % volume != 0) {
      fail("the batch of %s must be divisible by %d.", text(input.shape).data(), volume);
    }
    Shape whole = input.shape;
    whole[0] /= volume;
    Shape cropped = whole;
    for (int axis = 1; axis <= block.size(); ++axis) {
      whole[axis] = checked_size(int64_t{whole[axis]} * block[axis - 1]);
      if (int64_t{before[axis]} + after[axis] > whole[axis]) {
        fail("the crops %d and %d are more than the %d elements of axis %d.", before[axis],
             after[axis], whole[axis], axis);
      }
      cropped[axis] = whole[axis] - before[axis] - after[axis];
    }
    const Dims order = blocks_first(block.size());
    const Shape split = split_space(whole[0], input.shape, block).permuted(order);
    return slice(rearrange(input, split, inverse(order), whole), before, cropped,
                 Dims::filled(input.rank(), 1));
  });
}

kestrel_status kestrel_depth_to_space(kestrel_tensor x, int32_t block, kestrel_layout layout,
                                      bool channel_major, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    require_rank(input.shape, "x", 4);
    require_at_least(block, 1, "the block's size");
    const bool first = code_arg(layout, KESTREL_CHANNELS_FIRST, "layout") == KESTREL_CHANNELS_FIRST;
    const int channels = input.shape[first ? 1 : 3];
    const int64_t area = int64_t{block} * block;
    if (channels % area != 0) {
      fail("the channels of %s must be divisible by %lld.", text(input.shape).data(),
           static_cast<long long>(area));
    }

    enum : uint8_t { kBatch, kHeight, kRow, kWidth, kColumn, kDepth };
    const int height = input.shape[first ? 2 : 1];
    const int width = input.shape[first ? 3 : 2];
    const Shape sizes{input.shape[0], height, block,
                      width,          block,  static_cast<int>(channels / area)};
    const Dims pixel = channel_major ? Dims{kDepth, kRow, kColumn} : Dims{kRow, kColumn, kDepth};
    const Dims from = first ? Dims{kBatch, pixel[0], pixel[1], pixel[2], kHeight, kWidth}
                            : Dims{kBatch, kHeight, kWidth, pixel[0], pixel[1], pixel[2]};
    const Dims to = first ? Dims{kBatch, kDepth, kHeight, kRow, kWidth, kColumn}
                          : Dims{kBatch, kHeight, kRow, kWidth, kColumn, kDepth};
    const Shape shape{sizes[kBatch], checked_size(int64_t{height} * block),
                      checked_size(int64_t{width} * block), sizes[kDepth]};
    return rearrange(input, sizes.permuted(from), inverse(from).permuted(to),
                     first ? shape.permuted({0, 3, 1, 2}) : shape);
  });
}
