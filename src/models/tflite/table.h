// A FlatBuffers table whose fields are taken by number. Each part is verified when it is first
// needed, so that the weights need not be there.
#pragma once

#include <memory>

#include "models/files.h"
#include "models/tensors/ints.h"

namespace flatbuffers {
class Table;
}

namespace kestrel::models::tflite {

class Table;

class Root {
 public:
  explicit Root(FileImage& image);
  ~Root();

  [[nodiscard]] Table table();

 private:
  friend class Table;
  struct State;
  std::unique_ptr<State> state_;
};

// An absent table has only absent fields, and those are 0 or empty.
class Table {
 public:
  Table() = default;
  explicit operator bool() const { return table_ != nullptr; }

  [[nodiscard]] int byte(int field) const;
  [[nodiscard]] bool flag(int field) const { return byte(field) != 0; }
  [[nodiscard]] int integer(int field, int fallback = 0) const;
  [[nodiscard]] int64_t long_integer(int field) const;
  [[nodiscard]] float real(int field) const;
  [[nodiscard]] Table table(int field) const;

  // Of a vector whose elements have `size` bytes, or of a string.
  [[nodiscard]] std::string_view bytes(int field, int size = 1) const;
  [[nodiscard]] Ints ints(int field) const;
  [[nodiscard]] std::vector<double> reals(int field) const;
  [[nodiscard]] std::vector<double> longs(int field) const;
  [[nodiscard]] std::vector<Table> tables(int field) const;

  // Where in the file a vector of bytes lies. Those are not read.
  struct Extent {
    int64_t offset;
    int64_t length;
  };
  [[nodiscard]] Extent extent(int field) const;

 private:
  friend class Root;
  // The one that the offset at `place` leads to.
  Table(Root::State& file, const uint8_t* place);

  template <class T>
  [[nodiscard]] T scalar(int field, T fallback) const;
  [[nodiscard]] const uint8_t* place_of(int field, int size) const;
  [[nodiscard]] std::string_view vector(int field, int size) const;

  Root::State* file_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

// A number in the FlexBuffers map of a custom op's options.
double option_in(std::string_view options, const char* name, double fallback);

}  // namespace kestrel::models::tflite
