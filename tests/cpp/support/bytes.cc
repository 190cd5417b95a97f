#include "support/bytes.h"

namespace kestrel::test {

Array words_of(const Array& array) {
  Array words({(array.count() + 3) / 4}, 0, KESTREL_INT32);
  for (int i = 0; i < array.count(); ++i) {
    const auto byte = static_cast<uint32_t>(static_cast<int>(array[i]) & 255) << i % 4 * 8;
    words[i / 4] = static_cast<int32_t>(words[i / 4]) | static_cast<int32_t>(byte);
  }
  return words;
}

ByteWeights::ByteWeights(Random& random, const Sizes& shape)
    : is_signed(random.one_in(2)),
      stored(random.array(shape, is_signed ? -128 : 0, is_signed ? 127 : 255)),
      zero_points(random.one_in(2)
                      ? Array({}, is_signed ? 0 : 128, KESTREL_INT32)
                      : random.array({random.one_in(2) ? 1 : shape.back()}, 0, 127, KESTREL_INT32)),
      centred(stored) {
  for (int i = 0; i < centred.count(); ++i) centred[i] -= zero_points[i % zero_points.count()];
}

Owned ByteWeights::pack(Random& random) const {
  const int rank = static_cast<int>(stored.shape.size());
  const int turn = random.between(0, rank - 1);
  Sizes there(rank);
  Sizes back(rank);
  for (int axis = 0; axis < rank; ++axis) back[there[axis] = (axis + turn) % rank] = axis;
  const Array turned = transposed(stored, there);
  return Owned::from(kestrel_pack_bytes, Owned(words_of(turned)), is_signed, turned.shape.data(),
                     rank, back.data(), rank, Owned(zero_points));
}

}  // namespace kestrel::test
