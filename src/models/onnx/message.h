// A protobuf message whose fields are taken by number. A field of the wrong kind is damage.
#pragma once

#include <optional>

#include "models/files.h"
#include "models/tensors/ints.h"
#include "runtime/function_ref.h"

namespace kestrel::models::onnx {

// Of a field that is not repeated, the last counts, and an absent one is 0 or empty.
class Message {
 public:
  enum class Kind : uint8_t { kInteger, kFloat, kDouble };

  Message(FileImage& image, std::string_view bytes) : image_(&image), bytes_(bytes) {}

  [[nodiscard]] bool has(int field) const;
  [[nodiscard]] int64_t integer(int field) const;
  [[nodiscard]] std::string_view text(int field) const;
  [[nodiscard]] Message message(int field) const;
  [[nodiscard]] std::vector<std::string_view> texts(int field) const;
  [[nodiscard]] std::vector<Message> messages(int field) const;

  // Gives the bits of each number of a repeated field, packed or not.
  void each_number(int field, Kind kind, FunctionRef<void(uint64_t bits)> visit) const;
  // Beyond int32, they are its nearest.
  [[nodiscard]] Ints ints(int field) const;
  [[nodiscard]] std::vector<double> reals(int field, Kind kind) const;

  // Where in the file a field lies that is one run of bytes. Those are not read.
  struct Extent {
    int64_t offset;
    int64_t length;
  };
  [[nodiscard]] std::optional<Extent> extent(int field) const;

 private:
  struct Field {
    bool is_bytes;
    Kind kind;
    uint64_t bits;
    std::string_view bytes;
  };

  void each(int field, FunctionRef<void(const Field&)> visit) const;

  FileImage* image_;
  std::string_view bytes_;
};

}  // namespace kestrel::models::onnx
