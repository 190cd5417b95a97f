#include "models/tflite/sparse.h"

#include <cstring>

#include "models/program.h"
#include "models/tensors/layout.h"
#include "models/tflite/schema.h"

namespace kestrel::models::tflite {
namespace {

struct Level {
  int size;
  int stride;
  bool is_sparse;
  Ints segments;
  Ints indices;
};

void require(bool fits) {
  if (!fits) fail("it is damaged: the indices of a sparse tensor do not fit.");
}

// A union of int32, uint16 and uint8 vectors.
Ints indices_in(const Table& level, int type_field) {
  const int type = level.byte(type_field);
  if (type < 1 || type > 3) return {};
  const int size = 8 >> type;
  const std::string_view bytes = level.table(type_field + 1).bytes(0, size);
  Ints indices = Ints::filled(static_cast<int>(bytes.size()) / size, 0);
  for (int i = 0; i < indices.size(); ++i) std::memcpy(&indices[i], &bytes[i * size], size);
  return indices;
}

// Writes the offset of each stored element.
void visit(std::span<const Level> levels, int place, int offset, std::span<int32_t> offsets) {
  if (levels.empty()) {
    require(place >= 0 && place < std::ssize(offsets));
    offsets[place] = offset;
    return;
  }
  const auto& [size, stride, is_sparse, segments, indices] = levels[0];
  const int first = is_sparse ? segments[place] : place * size;
  const int end = is_sparse ? segments[place + 1] : first + size;
  require(first >= 0 && end >= first && end - first <= size);
  for (int at = first; at < end; ++at) {
    const int index = is_sparse ? indices[at] : at - first;
    require(index >= 0 && index < size);
    visit(levels.subspan(1), at, offset + index * stride, offsets);
  }
}

}  // namespace

Work densifier(const Table& sparsity, const Ints& shape) {
  using namespace level_field;
  const int count = shape.product();
  if (count > kMostSparseElements)
    fail_limit("a sparse tensor is above the limit of %d elements.", kMostSparseElements);
  const Ints order = sparsity.ints(sparsity_field::kOrder);
  const Ints blocked = sparsity.ints(sparsity_field::kBlockMap);
  const std::vector<Table> tables = sparsity.tables(sparsity_field::kLevels);
  require(count > 0 && blocked.size() <= shape.size() && shape.size() <= KESTREL_MAX_RANK &&
          order.size() == shape.size() + blocked.size() && std::ssize(tables) == order.size());
  for (int axis = 0; axis < order.size(); ++axis) require(order.find(axis) >= 0);

  // The axes of the blocks follow those of the tensor, which count whole blocks.
  Ints sizes = shape;
  Ints strides;
  for (int axis = 0; axis < shape.size(); ++axis) strides.push_back(shape.part(axis + 1).product());
  for (const int axis : blocked) {
    const int block = tables[order.find(sizes.size())].integer(kSize);
    require(axis >= 0 && axis < shape.size() && block > 0 && sizes[axis] % block == 0);
    sizes.push_back(block);
    strides.push_back(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<Level> levels;
  levels.reserve(order.size());
  for (int i = 0; i < order.size(); ++i) {
    levels.push_back({sizes[order[i]], strides[order[i]], tables[i].flag(kIsSparse),
                      indices_in(tables[i], kSegmentsType), indices_in(tables[i], kIndicesType)});
  }
  return [levels = std::move(levels), shape, count](In stored) {
    void* data = nullptr;
    const Tensor offsets = Tensor::create(kInt32, {stored.count()}, data);
    // What no level reaches goes to one element beyond the end.
    const std::span list(static_cast<int32_t*>(data), stored.count());
    std::fill(list.begin(), list.end(), count);
    visit(levels, 0, 0, list);
    return reshape(
        slice_axis(scatter_elements(fill(stored.dtype(), {count + 1}, 0), offsets, stored, 0), 0, 0,
                   count),
        shape);
  };
}

}  // namespace kestrel::models::tflite
