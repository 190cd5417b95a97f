#include "models/onnx/tensors.h"

#include <algorithm>

#include "models/onnx/schema.h"
#include "models/tensors/layout.h"

namespace kestrel::models::onnx {
namespace {

using Kind = Message::Kind;

std::string name_of_type(int code) {
  const std::string_view name = word_at(kTypeNames, code);
  return "the type " + (name.empty() ? "number " + std::to_string(code) : std::string(name));
}

const ElementType* supported_type(int code) {
  const ElementType* type = find_type(word_at(kTypeNames, code));
  return type != nullptr && type->dtype != kComplex64 ? type : nullptr;
}

int code_in(const Message& message, int field) { return message.ints(field).at_or(-1, 0); }

// -1 unless it is a decimal number that a file could reach.
int64_t number_in(std::string_view digits) {
  int64_t number = digits.empty() || digits.size() > 16 ? -1 : 0;
  for (const char digit : digits) {
    number = number >= 0 && digit >= '0' && digit <= '9' ? 10 * number + (digit - '0') : -1;
  }
  return number;
}

void find_outside(const Message& tensor, Files& files, Constant& constant) {
  std::string_view location;
  int64_t offset = 0;
  int64_t length = 0;
  for (const Message& entry : tensor.messages(tensor_field::kExternal)) {
    const std::string_view key = entry.text(entry_field::kKey);
    const std::string_view value = entry.text(entry_field::kValue);
    if (key == "location") location = value;
    if (key == "offset") offset = number_in(value);
    if (key == "length") length = number_in(value);
  }
  constant.lies_in(files.number_of(location), offset, length != 0 ? length : constant.bytes());
}

// Narrow types are listed by their bits, and those of 4 bits in pairs.
void find_listed(const Message& tensor, Constant& constant) {
  using namespace tensor_field;
  const ElementType& type = *constant.type;
  const bool is_real = is_float(type.dtype) && type.bits >= 32;
  const bool is_unsigned = type.dtype == kUint32 || type.dtype == kUint64;
  const int field = is_real                ? (type.bits == 32 ? kFloats : kDoubles)
                    : type.dtype == kInt64 ? kInt64s
                    : is_unsigned          ? kUint64s
                                           : kInt32s;
  // Packed floats are raw bytes too.
  if (const auto packed = is_real ? tensor.extent(field) : std::nullopt) {
    return constant.lies_in(0, packed->offset, packed->length);
  }
  std::string bytes;
  const Kind kind = !is_real ? Kind::kInteger : type.bits == 32 ? Kind::kFloat : Kind::kDouble;
  tensor.each_number(field, kind, [&](uint64_t bits) {
    bytes.append(reinterpret_cast<const char*>(&bits), std::max(type.bits / 8, 1));
  });
  constant.holds(std::move(bytes));
}

}  // namespace

const ElementType& type_of(int code, Program& program) {
  if (const ElementType* type = supported_type(code)) return *type;
  program.lack(name_of_type(code));
  return *find_type("float32");
}

std::shared_ptr<const Constant> constant_of(const Message& tensor, Model& model) {
  using namespace tensor_field;
  const int code = code_in(tensor, kType);
  const bool is_supported = supported_type(code) != nullptr;
  auto constant =
      std::make_shared<Constant>(std::string(tensor.text(kName)), type_of(code, model.program),
                                 is_supported ? tensor.ints(kDims) : Ints{0});
  if (!is_supported) return constant;
  if (tensor.integer(kLocation) == 1) {
    find_outside(tensor, model.files, *constant);
  } else if (const auto raw = tensor.extent(kRaw)) {
    constant->lies_in(0, raw->offset, raw->length);
  } else {
    find_listed(tensor, *constant);
  }
  return constant;
}

int densified(const Message& sparse, Model& model) {
  using namespace sparse_field;
  Program& program = model.program;
  const int values = program.constant(constant_of(sparse.message(kValues), model));
  const int indices = program.constant(constant_of(sparse.message(kIndices), model));
  return program.derive(
      "a sparse tensor", {values, indices}, [shape = sparse.ints(kDims)](In x, In places) {
        if (shape.product() > kMostSparseElements) {
          fail_limit("it is above the limit of %d elements.", kMostSparseElements);
        }
        const Tensor zeros = fill(x.dtype(), shape, 0);
        if (places.rank() == 2) return scatter_nd(zeros, places, x, false);
        return reshape(scatter_elements(flatten(zeros), places, x, 0), shape);
      });
}

Port port_of(const Message& info) {
  const Message tensor = info.message(info_field::kType).message(type_field::kTensor);
  Port port{std::string(info.text(info_field::kName)),
            supported_type(code_in(tensor, tensor_type_field::kElement)),
            tensor.has(tensor_type_field::kShape)};
  for (const Message& dim :
       tensor.message(tensor_type_field::kShape).messages(shape_field::kDims)) {
    port.shape.push_back(std::max(dim.ints(dim_field::kSize).at_or(-1, -1), -1));
    port.size_names.emplace_back(dim.text(dim_field::kName));
  }
  return port;
}

std::string oddity_of(const Message& info) {
  using namespace type_field;
  const Message type = info.message(info_field::kType);
  if (type.has(kSequence) || type.has(kMap) || type.has(kSparse) || type.has(kOptional)) {
    return "sequences, maps and optionals as inputs";
  }
  const int code = code_in(type.message(kTensor), tensor_type_field::kElement);
  return code == 0 || supported_type(code) != nullptr ? "" : name_of_type(code);
}

}  // namespace kestrel::models::onnx
