// The types in which files store elements, and the tensors that are stored in them.
#pragma once

#include "models/files.h"
#include "models/tensors/tensor.h"

namespace kestrel::models {

struct ElementType {
  const char* name;
  // As an input or an output.
  DType dtype;
  int bits;

  // Between ops. Both formats' runtimes work on 16-bit floats in float32.
  [[nodiscard]] DType wide() const { return dtype == kFloat16 ? kFloat32 : dtype; }
};

// Null if it is not supported.
const ElementType* find_type(std::string_view name);

// Entry `place` of a list of words with one space between them. Empty beyond its end.
std::string_view word_at(std::string_view words, int place);

class Constant {
 public:
  // Fails if no tensor can have that shape.
  Constant(std::string name, const ElementType& type, Ints shape);

  // These fail unless the length is that of the elements.
  void lies_in(int file, int64_t offset, int64_t length);
  void holds(std::string bytes);

  [[nodiscard]] int64_t bytes() const { return (int64_t{shape.product()} * type->bits + 7) / 8; }

  // All at once, in its wide dtype.
  [[nodiscard]] Tensor read(const Files& files) const;

  std::string name;
  const ElementType* type;
  Ints shape;

 private:
  friend class ConstantReader;
  void require_length(int64_t length) const;

  int file_ = -1;
  int64_t offset_ = 0;
  std::string held_;
};

// Reads a constant piece by piece, straight into the form in which it is used.
class ConstantReader {
 public:
  // Without `widens`, float16 stays so, and a type of 4 bits is a uint8 vector of pairs.
  ConstantReader(const Constant& constant, bool widens);

  // Returns whether that was the last piece.
  bool read_piece(const Files& files);

  Tensor tensor;

 private:
  void convert(const uint8_t* from, int length) const;

  const Constant& constant_;
  bool converts_;
  void* data_ = nullptr;
  int64_t done_ = 0;
};

}  // namespace kestrel::models
