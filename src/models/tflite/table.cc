#include "models/tflite/table.h"

#include <flatbuffers/flexbuffers.h>
#include <flatbuffers/table.h>

#include "runtime/error.h"

namespace kestrel::models::tflite {
namespace {

void require(bool is_sound) {
  if (!is_sound) fail("it is cut short or damaged.");
}

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

}  // namespace

struct Root::State {
  // Tables may share their lists, by which a small file could seem to be of any size.
  void spend(size_t bytes) {
    budget -= static_cast<int64_t>(bytes);
    if (budget < 0) fail("it is damaged: its lists are far longer than the file.");
  }

  // Where the offset at `place` leads, with the first word there.
  const uint8_t* follow(const uint8_t* place) {
    const flatbuffers::uoffset_t offset = verifier.VerifyOffset(place - begin);
    require(offset != 0);
    image.touch(place + offset, 4);
    return place + offset;
  }

  FileImage& image;
  const uint8_t* begin;
  flatbuffers::Verifier verifier;
  int64_t budget;
};

Root::Root(FileImage& image) {
  const auto* const begin = reinterpret_cast<const uint8_t*>(image.begin());
  state_ = std::make_unique<State>(image, begin,
                                   flatbuffers::Verifier(begin, image.size(), 1, UINT32_MAX),
                                   int64_t{16} * image.size() + (1 << 20));
}

Root::~Root() = default;

Table Root::table() {
  state_->image.touch(state_->begin, 4);
  return {*state_, state_->begin};
}

Table::Table(Root::State& file, const uint8_t* place) : file_(&file) {
  file.spend(4);
  const uint8_t* const start = file.follow(place);
  require(file.verifier.Verify<flatbuffers::soffset_t>(start - file.begin));
  // Its list of fields starts with its own length.
  const size_t fields = static_cast<size_t>(start - file.begin) - read<uint32_t>(start);
  require(file.verifier.Verify<flatbuffers::voffset_t>(fields));
  file.image.touch(file.begin + fields, 2);
  file.image.touch(file.begin + fields, read<uint16_t>(file.begin + fields));
  table_ = reinterpret_cast<const flatbuffers::Table*>(start);
  require(table_->VerifyTableStart(file.verifier) && file.verifier.EndTable());
}

const uint8_t* Table::place_of(int field, int size) const {
  const uint8_t* const place = table_ != nullptr ? table_->GetAddressOf(4 + 2 * field) : nullptr;
  if (place == nullptr) return place;
  require(file_->verifier.Verify(place - file_->begin, size));
  file_->image.touch(place, size);
  return place;
}

template <class T>
T Table::scalar(int field, T fallback) const {
  const uint8_t* const place = place_of(field, sizeof(T));
  return place != nullptr ? read<T>(place) : fallback;
}

int Table::byte(int field) const { return scalar<int8_t>(field, 0); }
int Table::integer(int field, int fallback) const { return scalar(field, fallback); }
int64_t Table::long_integer(int field) const { return scalar<int64_t>(field, 0); }
float Table::real(int field) const { return scalar<float>(field, 0); }

Table Table::table(int field) const {
  const uint8_t* const place = place_of(field, 4);
  return place != nullptr ? Table(*file_, place) : Table();
}

std::string_view Table::vector(int field, int size) const {
  const uint8_t* const place = place_of(field, 4);
  if (place == nullptr) return {};
  const uint8_t* const start = file_->follow(place);
  require(file_->verifier.VerifyVectorOrString(start, size));
  return {reinterpret_cast<const char*>(start + 4), size_t{read<uint32_t>(start)} * size};
}

Table::Extent Table::extent(int field) const {
  const std::string_view all = vector(field, 1);
  return {all.empty() ? 0 : all.data() - file_->image.begin(), std::ssize(all)};
}

std::string_view Table::bytes(int field, int size) const {
  const std::string_view all = vector(field, size);
  if (all.empty()) return all;
  file_->spend(all.size());
  file_->image.touch(all.data(), all.size());
  return all;
}

Ints Table::ints(int field) const {
  const std::string_view all = bytes(field, 4);
  Ints values = Ints::filled(static_cast<int>(all.size() / 4), 0);
  if (!all.empty()) std::memcpy(values.begin(), all.data(), all.size());
  return values;
}

std::vector<double> Table::reals(int field) const {
  std::vector<double> values;
  for (const int bits : ints(field)) values.push_back(read<float>(&bits));
  return values;
}

std::vector<double> Table::longs(int field) const {
  const std::string_view all = bytes(field, 8);
  std::vector<double> values;
  for (size_t at = 0; at < all.size(); at += 8)
    values.push_back(static_cast<double>(read<int64_t>(&all[at])));
  return values;
}

std::vector<Table> Table::tables(int field) const {
  const std::string_view all = bytes(field, 4);
  std::vector<Table> list;
  for (size_t at = 0; at < all.size(); at += 4)
    list.push_back({*file_, reinterpret_cast<const uint8_t*>(&all[at])});
  return list;
}

// Flattened, so that the library's reading of numbers from strings is not linked.
[[gnu::flatten]] double option_in(std::string_view options, const char* name, double fallback) {
  constexpr size_t kLongest = 4096;
  require(options.size() >= 3 && options.size() <= kLongest);
  // The library reads aligned words.
  std::vector<uint64_t> words(options.size() / 8 + 1);
  const auto* const bytes =
      static_cast<const uint8_t*>(std::memcpy(words.data(), options.data(), options.size()));
  require(flexbuffers::Verifier(bytes, options.size(), nullptr, false).VerifyBuffer());
  const flexbuffers::Reference root = flexbuffers::GetRoot(bytes, options.size());
  require(root.IsMap());
  const flexbuffers::Reference value = root.AsMap()[name];
  if (value.GetType() == flexbuffers::FBT_FLOAT) return value.AsDouble();
  if (value.GetType() == flexbuffers::FBT_INT) return static_cast<double>(value.AsInt64());
  if (value.GetType() == flexbuffers::FBT_UINT) return static_cast<double>(value.AsUInt64());
  return value.GetType() == flexbuffers::FBT_BOOL ? (value.AsBool() ? 1 : 0) : fallback;
}

}  // namespace kestrel::models::tflite
