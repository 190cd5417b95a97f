#include "models/tflite/node.h"

#include "models/tflite/parser.h"
#include "models/tflite/schema.h"

namespace kestrel::models::tflite {

using namespace operator_field;

Node::Node(Parser& parser, Frame& frame, const Table& op, std::string_view op_name)
    : name(op_name),
      options(op.table(kOptions)),
      custom_options(op.bytes(kCustomOptions)),
      read(op.ints(kInputs)),
      written(op.ints(kOutputs)),
      parser_(parser),
      frame_(frame) {
  if (!options) options = op.table(kMoreOptions);
  while (read.at_or(-1, 0) < 0) read = read.part(0, -1);
  inputs_ = Ints::filled(read.size(), kUnchosen);
}

std::string Node::label() const {
  return std::string(name) + (written.empty() ? "" : " '" + result().name + "'");
}

int Node::slot(int place, As as) const {
  return has(place) ? frame_.operands.slot_of(operand(place), as) : kNone;
}

void Node::moves() {
  bool has_bytes = false;
  for (const int number : read + written) {
    if (number < 0) continue;
    const Form& form = frame_.operands[number].form;
    if (is_float(form.type->dtype) ||
        (form.is_quantized() && (form != result().form || form.scales.size() > 1)))
      return;
    has_bytes |= form.is_quantized();
  }
  if (has_bytes) works_on(As::kStored);
}

void Node::takes(int place, As as) { inputs_[place] = slot(place, as); }

void Node::works_on(As as) {
  for (int place = 0; place < read.size(); ++place) takes(place, as);
  gives = as;
}

void Node::reads(Ints slots) { inputs_ = std::move(slots); }

void Node::prepare(int place, Work work) {
  inputs_[place] = derive({slot(place)}, std::move(work));
}

int Node::derive(const Ints& slots, Work work) const {
  return parser_.program.derive(label(), slots, std::move(work));
}

int Node::constant(In value) const { return parser_.program.constant(value); }

int Node::packed(int slot) const {
  program().pack(slot, WeightForm::kByteColumns);
  return slot;
}

Program& Node::program() const { return parser_.program; }

void Node::sign_hybrid_weights() {
  for (int place = 0; place < read.size() && is_float(result().form.type->dtype); ++place) {
    if (!has(place) || operand(place).data.length == 0) continue;
    Form& form = operand(place).form;
    if (form.type == find_type("uint8") && form.is_quantized())
      form = {find_type("int8"), form.scales, std::vector<double>(form.scales.size()), form.axis};
  }
}

Ints Node::resources_from(int first) const {
  Ints resources;
  for (int place = first; place < read.size(); ++place)
    resources.push_back(has(place) ? operand(place).state : -1);
  return resources;
}

Graph* Node::graph(int index, int first) {
  return graphs_.emplace_back(&parser_.subgraph(index, resources_from(first)));
}

Work Node::inline_graph(int index) {
  Ints slots;
  for (int place = 0; place < read.size(); ++place) slots.push_back(slot(place));
  const Ints results = parser_.add_inline(index, slots, resources_from(0), frame_.states);
  for (int place = 0; place < written.size(); ++place)
    result(place).assign(results[place], As::kReal);
  return {};
}

int& Node::variable(int place) const {
  if (operand(place).state < 0) fail("it is damaged: %s has no variable.", label().c_str());
  return frame_.states[operand(place).state];
}

int Node::state_named_by_options() const { return parser_.state_named_by(options); }

void Node::lack(const std::string& what) const {
  parser_.program.lack(std::string(name) + " with " + what);
}

void Node::add(Work work) {
  if (inputs_.size() > work.arity())
    fail("%s has the wrong inputs: it takes at most %d.", label().c_str(), work.arity());
  if (written.empty() && graphs_.empty()) fail("%s has no output.", label().c_str());
  Program& program = parser_.program;
  for (int place = 0; place < inputs_.size(); ++place) {
    if (inputs_[place] == kUnchosen) inputs_[place] = slot(place);
  }
  const Ints outputs = program.new_slots(written.size());
  const Ints states = graphs_.empty()
                          ? Ints()
                          : std::exchange(frame_.states, program.new_slots(frame_.states.size()));
  program.add({label(), std::move(work), inputs_ + states,
               graphs_.empty() ? outputs : outputs + frame_.states, graphs_});
  for (int place = 0; place < written.size(); ++place) {
    Operand& y = result(place);
    if (y.form.scales.size() > 1 && gives == As::kReal)
      lack("a result that is quantized by channel");
    if (y.is_resource && has(place)) y.state = operand(place).state;
    y.assign(outputs[place], gives);
    // Whoever reads it must see it rounded.
    if (y.form.is_quantized() && gives == As::kReal)
      y.assign(frame_.operands.slot_of(y, As::kStored), As::kStored);
  }
}

}  // namespace kestrel::models::tflite
