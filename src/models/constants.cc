#include "models/constants.h"

#include <algorithm>
#include <cstring>

#include "kernels/elementwise/table.h"
#include "runtime/buffer.h"
#include "runtime/shape.h"

namespace kestrel::models {
namespace {

constexpr auto kTypes = std::to_array<ElementType>({
    {"float32", kFloat32, 32},
    {"float64", kFloat64, 64},
    {"float16", kFloat16, 16},
    {"bfloat16", kFloat32, 16},
    {"int4", kInt8, 4},
    {"uint4", kUint8, 4},
    {"int8", kInt8, 8},
    {"uint8", kUint8, 8},
    {"int16", kInt16, 16},
    {"uint16", kUint16, 16},
    {"int32", kInt32, 32},
    {"uint32", kUint32, 32},
    {"int64", kInt64, 64},
    {"uint64", kUint64, 64},
    {"bool", kBool, 8},
    {"complex64", kComplex64, 64},
});

constexpr int kPieceBytes = 1 << 20;

}  // namespace

const ElementType* find_type(std::string_view name) {
  for (const ElementType& type : kTypes) {
    if (name == type.name) return &type;
  }
  return nullptr;
}

std::string_view word_at(std::string_view words, int place) {
  for (; place > 0 && !words.empty(); --place) {
    words.remove_prefix(std::min(words.find(' '), words.size() - 1) + 1);
  }
  return place == 0 ? words.substr(0, words.find(' ')) : "";
}

Constant::Constant(std::string given_name, const ElementType& given_type, Ints given_shape)
    : name(std::move(given_name)), type(&given_type), shape(std::move(given_shape)) {
  if (shape.size() > kMaxRank) {
    fail_limit("'%s' has %d axes, above the limit of %d.", name.c_str(), shape.size(), kMaxRank);
  }
  checked_count(Dims(std::span(shape.begin(), shape.end())), type->wide());
}

void Constant::require_length(int64_t length) const {
  if (length != bytes()) {
    fail("it is damaged: '%s' has %lld bytes, but needs %lld.", name.c_str(), length, bytes());
  }
}

void Constant::lies_in(int file, int64_t offset, int64_t length) {
  require_length(length);
  if (offset < 0 || offset > int64_t{1} << 52)
    fail("it is damaged: '%s' lies nowhere.", name.c_str());
  file_ = file;
  offset_ = offset;
}

void Constant::holds(std::string bytes) {
  require_length(std::ssize(bytes));
  held_ = std::move(bytes);
}

Tensor Constant::read(const Files& files) const {
  ConstantReader reader(*this, true);
  while (!reader.read_piece(files)) {
  }
  return reader.tensor;
}

ConstantReader::ConstantReader(const Constant& constant, bool widens) : constant_(constant) {
  const ElementType& type = *constant.type;
  const DType dtype = widens ? type.wide() : type.dtype;
  const bool is_pairs = !widens && type.bits == 4;
  converts_ = !is_pairs && (type.bits != 8 * size_of(dtype) || dtype == kBool);
  tensor = is_pairs ? Tensor::create(kUint8, {static_cast<int>(constant.bytes())}, data_)
                    : Tensor::create(dtype, constant.shape, data_);
}

bool ConstantReader::read_piece(const Files& files) {
  const int length = static_cast<int>(std::min<int64_t>(kPieceBytes, constant_.bytes() - done_));
  const Buffer piece = converts_ ? Buffer::zeros<uint8_t>(length + 2 * kLoopUnit) : Buffer();
  void* const to = converts_ ? piece.as() : static_cast<std::byte*>(data_) + done_;
  if (constant_.file_ < 0) {
    std::memcpy(to, constant_.held_.data() + done_, length);
  } else {
    files.read(constant_.file_, constant_.offset_ + done_, length, to);
  }
  if (converts_) convert(piece.as<uint8_t>(), length);
  done_ += length;
  return done_ == constant_.bytes();
}

// It may write into the slack of the tensor's buffer.
void ConstantReader::convert(const uint8_t* from, int length) const {
  const ElementType& type = *constant_.type;
  if (type.dtype == kFloat16) {
    const ElementLoop widen = op_of({ElementFunction::kCast, kFloat16, kFloat32}).loop;
    widen(from, from, from, static_cast<float*>(data_) + done_ / 2,
          round_up(length / 2, kLoopUnit));
  } else if (type.bits == 16) {
    auto* const to = static_cast<uint32_t*>(data_) + done_ / 2;
    for (int i = 0; i < length / 2; ++i)
      to[i] = uint32_t{reinterpret_cast<const uint16_t*>(from)[i]} << 16;
  } else if (type.bits == 4) {
    // The first of a pair is in the low half.
    auto* const to = static_cast<uint8_t*>(data_) + 2 * done_;
    const int sign = type.dtype == kInt8 ? 8 : 0;
    for (int i = 0; i < length; ++i) {
      to[2 * i] = ((from[i] & 15) ^ sign) - sign;
      to[2 * i + 1] = ((from[i] >> 4) ^ sign) - sign;
    }
  } else {
    for (int i = 0; i < length; ++i) static_cast<uint8_t*>(data_)[done_ + i] = from[i] != 0 ? 1 : 0;
  }
}

}  // namespace kestrel::models
