#include "models/onnx/message.h"

#include <bit>
#include <protozero/pbf_reader.hpp>

#include "runtime/error.h"

namespace kestrel::models::onnx {
namespace {

using protozero::pbf_wire_type;

// A field's key, and its number or length.
constexpr int kLongestHead = 20;

[[noreturn]] void damaged() { fail("it is cut short, damaged, or not an ONNX file."); }

}  // namespace

void Message::each(int field, FunctionRef<void(const Field&)> visit) const {
  if (bytes_.empty()) return;
  try {
    for (protozero::pbf_reader reader(bytes_.data(), bytes_.size()); reader;) {
      image_->touch(reader.data().data(), kLongestHead);
      reader.next();
      const pbf_wire_type type = reader.wire_type();
      if (type == pbf_wire_type::length_delimited) {
        // With 32-bit pointers, protozero takes a length of 2 GiB or more for a step backwards.
        const char* rest = reader.data().data();
        if (protozero::decode_varint(&rest, rest + reader.length()) > INT32_MAX) damaged();
      }
      if (reader.tag() != static_cast<uint32_t>(field)) {
        reader.skip();
      } else if (type == pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        visit({true, {}, 0, {view.data(), view.size()}});
      } else if (type == pbf_wire_type::varint) {
        visit({false, Kind::kInteger, reader.get_uint64(), {}});
      } else if (type == pbf_wire_type::fixed32) {
        visit({false, Kind::kFloat, reader.get_fixed32(), {}});
      } else {
        visit({false, Kind::kDouble, reader.get_fixed64(), {}});
      }
    }
  } catch (const protozero::exception&) {
    damaged();
  }
}

bool Message::has(int field) const {
  bool is_there = false;
  each(field, [&](const Field&) { is_there = true; });
  return is_there;
}

int64_t Message::integer(int field) const {
  int64_t last = 0;
  each_number(field, Kind::kInteger, [&](uint64_t bits) { last = static_cast<int64_t>(bits); });
  return last;
}

Message Message::message(int field) const {
  Message last(*image_, {});
  each(field,
       [&](const Field& found) { last.bytes_ = found.is_bytes ? found.bytes : (damaged(), ""); });
  return last;
}

std::string_view Message::text(int field) const {
  const std::string_view bytes = message(field).bytes_;
  image_->touch(bytes.data(), bytes.size());
  return bytes;
}

std::vector<Message> Message::messages(int field) const {
  std::vector<Message> all;
  each(field, [&](const Field& found) {
    all.emplace_back(*image_, found.is_bytes ? found.bytes : (damaged(), ""));
  });
  return all;
}

std::vector<std::string_view> Message::texts(int field) const {
  std::vector<std::string_view> all;
  for (const Message& one : messages(field)) {
    image_->touch(one.bytes_.data(), one.bytes_.size());
    all.push_back(one.bytes_);
  }
  return all;
}

void Message::each_number(int field, Kind kind, FunctionRef<void(uint64_t)> visit) const {
  each(field, [&](const Field& found) {
    if (!found.is_bytes) return found.kind == kind ? visit(found.bits) : damaged();
    image_->touch(found.bytes.data(), found.bytes.size());
    const char* const end = found.bytes.data() + found.bytes.size();
    const int size = kind == Kind::kFloat ? 4 : 8;
    for (const char* next = found.bytes.data(); next != end;) {
      uint64_t bits = 0;
      if (kind == Kind::kInteger) {
        bits = protozero::decode_varint(&next, end);
      } else {
        if (end - next < size) damaged();
        std::memcpy(&bits, std::exchange(next, next + size), size);
      }
      visit(bits);
    }
  });
}

Ints Message::ints(int field) const {
  Ints values;
  for (const double value : reals(field, Kind::kInteger)) values.push_back(saturated(value));
  return values;
}

std::vector<double> Message::reals(int field, Kind kind) const {
  std::vector<double> values;
  each_number(field, kind, [&](uint64_t bits) {
    values.push_back(kind == Kind::kFloat ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                          : static_cast<double>(static_cast<int64_t>(bits)));
  });
  return values;
}

std::optional<Message::Extent> Message::extent(int field) const {
  std::optional<Extent> only;
  int count = 0;
  each(field, [&](const Field& found) {
    if (found.is_bytes) only = {found.bytes.data() - image_->begin(), std::ssize(found.bytes)};
    ++count;
  });
  return count == 1 ? only : std::nullopt;
}

}  // namespace kestrel::models::onnx
