#include "models/tflite/operands.h"

#include <algorithm>

#include "models/tensors/layout.h"
#include "models/tflite/schema.h"
#include "models/tflite/sparse.h"

namespace kestrel::models::tflite {

using namespace tensor_field;

namespace {

Ints block_of(const Table& details, const Ints& shape) {
  Ints block = details.ints(blockwise_field::kShape);
  if (!block.empty()) return block;
  return Ints::filled(shape.size(), 1).with(-1, details.integer(blockwise_field::kSize));
}

// From blockwise weights to real numbers. The last block of an axis may be short.
Work by_blocks(const Ints& block) {
  return [block](In x, In scales, In zeros) {
    Ints counts;
    Ints split;
    Ints each;
    Ints pads;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int size = std::min(block[axis], x.size(axis));
      const int count = quotient(x.size(axis) - 1, size) + 1;
      split = split + (size == 1 ? Ints{count} : Ints{count, size});
      each = each + (size == 1 ? Ints{count} : Ints{count, 1});
      counts.push_back(count * size);
      pads = pads + Ints{0, count * size - x.size(axis)};
    }
    const Tensor blocks = reshape(pad(x, pads), split);
    const Tensor y = centred(blocks, zeros ? reshape(zeros, each) : zeros) * reshape(scales, each);
    return slice(reshape(y, counts), Ints::filled(x.rank(), 0), x.shape(),
                 Ints::filled(x.rank(), 1));
  };
}

}  // namespace

Ints Operand::shape() const { return table.ints(kShape); }

Port Operand::port() const {
  const Ints signature = table.ints(kSignature);
  return {.name = name,
          .type = form.type,
          .has_shape = true,
          .shape = signature.empty() ? shape() : signature,
          .scale = form.is_quantized() ? static_cast<float>(form.scales[0]) : 0,
          .zero_point = saturated(form.zero())};
}

void Operand::assign(int slot, As as) {
  data = {};
  block = 0;
  slots.fill(form.is_quantized() ? kNone : slot);
  slots[static_cast<int>(as)] = slot;
}

Operands::Operands(Storage& storage, const Table& subgraph)
    : storage_(storage), program_(storage.model.program) {
  for (const Table& tensor : subgraph.tables(subgraph_field::kTensors))
    operands_.push_back(describe(tensor));
}

Operand Operands::describe(const Table& tensor) const {
  const std::string_view type_name = word_at(kTypeNames, tensor.byte(kType));
  Operand operand{tensor, std::string(tensor.bytes(kName)), {find_type(type_name)}};
  Form& form = operand.form;
  operand.is_resource = type_name == "resource";
  if (form.type == nullptr && !operand.is_resource) {
    program_.lack("the type " + (type_name.empty() ? std::to_string(tensor.byte(kType))
                                                   : std::string(type_name)));
  }
  if (form.type == nullptr) form.type = find_type("float32");
  if (tensor.integer(kExternalBuffer) != 0) program_.lack("external buffers");
  if (const int index = tensor.integer(kBuffer); index != 0) {
    // A large model has its data after the tables.
    const Table& buffer = entry(storage_.buffers, index);
    const int64_t offset = buffer.long_integer(buffer_field::kOffset);
    operand.data = offset > 1 ? Table::Extent{offset, buffer.long_integer(buffer_field::kSize)}
                              : buffer.extent(buffer_field::kData);
  }
  const Table quantization = tensor.table(kQuantization);
  const int details = quantization.byte(quantization_field::kDetailsType);
  if (details != 0 && details != kBlockwiseDetails) program_.lack("custom quantization");
  const std::vector<double> scales = quantization.reals(quantization_field::kScales);
  // Of the wide integers, only a bias stands for floats.
  if (is_integer(form.type->dtype) && (form.type->bits <= 16 || operand.data.length > 0) &&
      std::ranges::count(scales, 0) < std::ssize(scales) && details == 0) {
    form = {form.type, scales, quantization.longs(quantization_field::kZeros),
            quantization.integer(quantization_field::kAxis)};
  }
  return operand;
}

void Operands::load(Operand& operand) {
  const Table sparsity = operand.table.table(kSparsity);
  const ElementType& type = *operand.form.type;
  const auto [offset, length] = operand.data;
  const Ints shape = operand.shape();
  if (length == 0 && !sparsity && shape.find(0) < 0) {
    fail("'%s' is read, but no earlier op makes it. The file is damaged, or has a cycle.",
         operand.name.c_str());
  }
  const auto constant = std::make_shared<Constant>(
      operand.name, type,
      sparsity ? Ints{saturated(static_cast<double>(length) * 8 / type.bits)} : shape);
  constant->lies_in(0, offset, length);
  int& shared =
      storage_.constants.emplace(std::to_string(offset) + type.name + constant->shape.text(), kNone)
          .first->second;
  if (shared == kNone) shared = program_.constant(constant);
  int slot =
      sparsity ? program_.derive(operand.name, {shared}, densifier(sparsity, shape)) : shared;

  const Table quantization = operand.table.table(kQuantization);
  const Table::Extent data = operand.data;
  operand.assign(slot, As::kStored);
  if (quantization.byte(quantization_field::kDetailsType) == kBlockwiseDetails) {
    const auto slot_at = [&](int field) {
      const int index = quantization.table(quantization_field::kDetails).integer(field);
      return index < 0 ? kNone : slot_of((*this)[index], As::kReal);
    };
    const Ints parts{slot, slot_at(blockwise_field::kScales), slot_at(blockwise_field::kZeros)};
    const Ints block = block_of(quantization.table(quantization_field::kDetails), shape);
    operand.assign(program_.derive(operand.name, parts, by_blocks(block)), As::kStored);
    if (block.size() == 2 && block[0] == 1) {
      operand.block = block[1];
      operand.block_slots = parts;
    }
  }
  operand.data = data;
}

int Operands::slot_of(Operand& operand, As as) {
  if (operand.is_resource) return kNone;
  auto& [stored, real] = operand.slots;
  if (stored == kNone && real == kNone) load(operand);
  int& slot = operand.slots[static_cast<int>(as)];
  if (slot != kNone) return slot;
  return slot = program_.derive(
             operand.name, {as == As::kReal ? stored : real}, [form = operand.form, as](In x) {
               return as == As::kReal ? form.real_from_stored(x) : form.stored_from_real(x);
             });
}

}  // namespace kestrel::models::tflite
