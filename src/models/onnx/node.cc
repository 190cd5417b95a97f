#include "models/onnx/node.h"

#include <algorithm>

#include "graph/record/key.h"
#include "models/onnx/parser.h"
#include "models/onnx/schema.h"
#include "models/onnx/tensors.h"

namespace kestrel::models::onnx {
namespace {

using namespace attribute_field;
using Kind = Message::Kind;

constexpr int kAnyKind = 0;

// The code of each kind of attribute is one less than its field's number.
constexpr int kind_in(int field) { return field - 1; }

}  // namespace

Node::Node(Parser& parser, std::string_view name, std::string text,
           std::vector<Attribute> attributes)
    : op(name), label(std::move(text)), parser_(parser), unread_(std::move(attributes)) {}

std::optional<Message> Node::take(std::string_view name, int kind) {
  const auto found = std::ranges::find(unread_, name, &Attribute::name);
  note(found == unread_.end() ? 0 : 1);
  if (found == unread_.end()) return std::nullopt;
  is_opaque_ |= kind != kind_in(kInt) && kind != kind_in(kInts) && kind != kind_in(kFloat);
  const Message attribute = found->message;
  unread_.erase(found);
  const int64_t given = attribute.integer(kType);
  if (kind != kAnyKind && given != 0 && given != kind) {
    fail("its attribute %s is of the wrong kind.", std::string(name).c_str());
  }
  return attribute;
}

void Node::note(uint64_t seen) const { seen_ = mix(seen_, seen); }

Work Node::signed_off(Work work) const {
  note(hash_of(std::as_bytes(std::span(op))));
  for (const int number : {opset, output_count, inputs.size()}) note(number);
  for (const int slot : inputs) note(slot == kNone ? 0 : 1);
  if (!is_opaque_) work.follows_from(seen_);
  return work;
}

void Node::absent(const char* name) const { fail("it lacks the attribute %s.", name); }

int Node::integer(const char* name) { return has(name) ? integer(name, 0) : (absent(name), 0); }

int Node::integer(const char* name, int fallback) {
  const auto attribute = take(name, kind_in(kInt));
  const int value = attribute ? attribute->ints(kInt).at_or(-1, 0) : fallback;
  note(value);
  return value;
}

bool Node::flag(const char* name, bool fallback) { return integer(name, fallback ? 1 : 0) != 0; }

float Node::real(const char* name, float fallback) {
  const auto attribute = take(name, kind_in(kFloat));
  if (!attribute) return fallback;
  const std::vector<double> values = attribute->reals(kFloat, Kind::kFloat);
  note(hash_of(std::as_bytes(std::span(values))));
  return values.empty() ? 0 : static_cast<float>(values.back());
}

std::string_view Node::text(const char* name, std::string_view fallback) {
  const auto attribute = take(name, kind_in(kString));
  return attribute ? attribute->text(kString) : fallback;
}

Ints Node::ints(const char* name) {
  const auto attribute = take(name, kind_in(kInts));
  Ints values = attribute ? attribute->ints(kInts) : Ints();
  note(hash_of(std::as_bytes(std::span(values.begin(), values.end()))));
  return values;
}

std::vector<double> Node::reals(const char* name) {
  auto attribute = take(name, kAnyKind);
  if (const auto other = take(std::string(name) + "_as_tensor", kind_in(kTensor)))
    attribute = other;
  if (!attribute) return {};
  if (attribute->has(kTensor)) {
    return reals_of(
        constant_of(attribute->message(kTensor), parser_.model)->read(parser_.model.files));
  }
  return attribute->has(kInts) ? attribute->reals(kInts, Kind::kInteger)
                               : attribute->reals(kFloats, Kind::kFloat);
}

std::vector<std::string_view> Node::texts(const char* name) {
  const auto attribute = take(name, kind_in(kStrings));
  return attribute ? attribute->texts(kStrings) : std::vector<std::string_view>();
}

int Node::tensor(const char* name) {
  const auto attribute = take(name, kAnyKind);
  if (!attribute) return kNone;
  if (attribute->has(kSparseTensor))
    return densified(attribute->message(kSparseTensor), parser_.model);
  if (attribute->has(kTensor))
    return parser_.slot_for(constant_of(attribute->message(kTensor), parser_.model));
  // Integers keep all their bits on this way.
  const int field = attribute->has(kInt) ? kInt : kInts;
  std::string bytes;
  attribute->each_number(field, Kind::kInteger, [&](uint64_t bits) {
    bytes.append(reinterpret_cast<const char*>(&bits), 8);
  });
  const Ints shape = field == kInt ? Ints() : Ints{static_cast<int>(bytes.size() / 8)};
  const auto listed = std::make_shared<Constant>(name, *find_type("int64"), shape);
  listed->holds(std::move(bytes));
  return parser_.slot_for(listed);
}

Subgraph Node::graph(const char* name) {
  const auto attribute = take(name, kind_in(kGraph));
  if (!attribute) absent(name);
  Subgraph body = parser_.subgraph(attribute->message(kGraph));
  graphs.push_back(body.graph);
  return body;
}

int Node::choice(const char* name, std::string_view words) {
  const std::string_view value = text(name);
  for (int place = 0; !word_at(words, place).empty(); ++place) {
    if (value.empty() || word_at(words, place) == value) return place;
  }
  lack(name + (" '" + std::string(value)) + "'");
  return 0;
}

const ElementType* Node::type(const char* name) {
  const int number = integer(name, 0);
  return number == 0 ? nullptr : &type_of(number, parser_.model.program);
}

bool Node::has(std::string_view name) const {
  const auto count = std::ranges::count(unread_, name, &Attribute::name);
  note(count);
  return count > 0;
}

void Node::ignore(std::string_view names) {
  for (int place = 0; !word_at(names, place).empty(); ++place)
    take(word_at(names, place), kAnyKind);
}

void Node::lack(const std::string& what) const {
  parser_.model.program.lack(std::string(op) + " with " + what);
}

void Node::close() const {
  for (const Attribute& attribute : unread_) lack("the attribute " + std::string(attribute.name));
}

Facts& Node::facts(int slot) const {
  is_opaque_ = true;
  return parser_.facts(slot);
}

Program& Node::program() const {
  is_opaque_ = true;
  return parser_.model.program;
}

int Node::constant(In value) const { return parser_.model.program.constant(value); }

int Node::derive(const Ints& slots, Work work) const {
  return parser_.model.program.derive(label, slots, signed_off(std::move(work)));
}

Ints Node::derive(const Ints& slots, int count, Work work) const {
  Program& program = parser_.model.program;
  Ints results = program.new_slots(count);
  program.add({label, signed_off(std::move(work)), slots, results});
  return results;
}

void Node::prepare(int place, Work work) {
  inputs[place] = derive({inputs[place]}, std::move(work));
}

int Node::unwidened(int slot) const { return parser_.unwidened(slot); }

Work Node::gives(Ints slots) {
  outputs = std::move(slots);
  return {};
}

}  // namespace kestrel::models::onnx
