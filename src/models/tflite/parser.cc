#include "models/tflite/parser.h"

#include <algorithm>
#include <set>

#include "models/tflite/ops/ops.h"
#include "models/tflite/schema.h"

namespace kestrel::models::tflite {
namespace {

constexpr int kDeepestSubgraph = 32;
constexpr int kMostStates = 1 << 12;

std::string name_of_op(const Table& opcode) {
  using namespace opcode_field;
  const int code = std::max(opcode.byte(kOldCode), opcode.integer(kCode));
  const std::string_view name =
      code == kCompositeCode ? "STABLEHLO_COMPOSITE" : word_at(kOpNames, code);
  if (name == "CUSTOM") return "custom " + std::string(opcode.bytes(kCustomCode));
  return name.empty() ? "number " + std::to_string(code) : std::string(name);
}

// A file's tensors may share a name, or have none.
std::vector<Port> ports_of(Operands& operands, const Ints& numbers, const char* kind) {
  std::vector<Port> ports;
  std::set<std::string> names{""};
  Ints nameless;
  for (int place = 0; place < numbers.size(); ++place) {
    const Port& port = ports.emplace_back(operands[numbers[place]].port());
    if (!names.insert(port.name).second) nameless.push_back(place);
  }
  // Only now, so that no made-up name takes that of a later tensor.
  for (const int place : nameless) {
    std::string& name = ports[place].name;
    while (!names.insert(name).second)
      name = (name.empty() ? kind : name) + "_" + std::to_string(place);
  }
  return ports;
}

// Renames and orders some ports as a signature does.
std::vector<Port> aliased(const std::vector<Table>& aliases, const Ints& numbers,
                          const std::vector<Port>& own, Ints& places) {
  std::vector<Port> ports;
  for (const Table& alias : aliases) {
    places.push_back(numbers.find(alias.integer(alias_field::kTensor)));
    ports.emplace_back(entry(own, places[-1])).name = alias.bytes(alias_field::kName);
  }
  return ports;
}

// Tells a subgraph's inputs which states they name.
void pass_resources(const Table& subgraph, const Ints& resources, Operands& operands) {
  for (int i = 0; const int number : subgraph.ints(subgraph_field::kInputs))
    operands[number].state = resources.at_or(i++, -1);
}

}  // namespace

void parse(FileImage& image, Model& model) {
  Root root(image);
  Parser(root.table(), model).add_signatures();
}

Parser::Parser(const Table& file, Model& model)
    : program(model.program),
      file_(file),
      model_(model),
      storage_{model, file.tables(model_field::kBuffers)},
      subgraphs_(file.tables(model_field::kSubgraphs)) {
  if (const int version = file.integer(model_field::kVersion); version != 3) {
    program.lack("version " + std::to_string(version) + " of the schema");
  }
  for (const Table& opcode : file.tables(model_field::kOpcodes))
    op_names_.push_back(name_of_op(opcode));
  find_states();
}

int Parser::state_named_by(const Table& options) {
  const std::string name = std::string(options.bytes(0)).append(1, '\0').append(options.bytes(1));
  return resources_.emplace(name, resources_.size()).first->second;
}

void Parser::find_states() {
  for (const Table& subgraph : subgraphs_) {
    for (const Table& op : subgraph.tables(subgraph_field::kOperators)) {
      const std::string& name = entry(op_names_, op.integer(operator_field::kOpcode));
      if (name == "VAR_HANDLE") state_named_by(op.table(operator_field::kOptions));
      if (name != "CALL_ONCE") continue;
      const int index = op.table(operator_field::kOptions).integer(0);
      if (initializers_.find(index) < 0) initializers_.push_back(index);
    }
  }
  Operands main(storage_, entry(subgraphs_, 0));
  Ints states =
      Ints::filled(static_cast<int>(resources_.size()), program.constant(fill(kFloat32, {0}, 0)));
  for (int number = 0; number < main.size(); ++number) {
    if (!main[number].table.flag(tensor_field::kIsVariable)) continue;
    variables_.push_back(number);
    states.push_back(program.constant(fill(kFloat32, main[number].shape(), 0)));
  }
  if (states.size() > kMostStates)
    fail_limit("it has more than the limit of %d variables.", kMostStates);
  if (states.empty()) return;
  model_.first_states = &program.graph({}, [&] {
    for (const int index : initializers_) add_inline(index, {}, {}, states);
    return states;
  });
}

void Parser::add_signatures() {
  using namespace signature_field;
  model_.signatures.push_back(root(0));
  if (model_.signatures[0].outputs.empty()) fail("it has no output.");
  for (const Table& table : file_.tables(model_field::kSignatures)) {
    const int index = table.integer(kSubgraph);
    const Signature& own = root(index);
    Signature signature{std::string(table.bytes(kName)), own.graph};
    const Table& subgraph = subgraphs_[index];
    signature.inputs = aliased(table.tables(kInputs), subgraph.ints(subgraph_field::kInputs),
                               own.inputs, signature.input_places);
    signature.outputs = aliased(table.tables(kOutputs), subgraph.ints(subgraph_field::kOutputs),
                                own.outputs, signature.output_places);
    // One that does not name each input once could not be called.
    const Ints& places = signature.input_places;
    const auto is_named = [&](int place) { return places.find(place) >= 0; };
    if (places.size() == std::ssize(own.inputs) &&
        std::ranges::all_of(Ints::up_to(places.size()), is_named)) {
      model_.signatures.push_back(std::move(signature));
    }
  }
}

// It takes and gives the stored integers.
const Signature& Parser::root(int index) {
  const auto [found, is_new] = roots_.try_emplace(index);
  Signature& signature = found->second;
  if (!is_new) return signature;
  const Table& subgraph = entry(subgraphs_, index);
  const int first_variable = static_cast<int>(resources_.size());
  Frame frame{{storage_, subgraph}, program.new_slots(first_variable + variables_.size())};
  signature.inputs = ports_of(frame.operands, subgraph.ints(subgraph_field::kInputs), "input");
  signature.outputs = ports_of(frame.operands, subgraph.ints(subgraph_field::kOutputs), "output");
  const Ints inputs = program.new_slots(static_cast<int>(signature.inputs.size()));
  const Ints variables = index == 0 ? variables_ : Ints();
  for (int i = 0; i < variables.size(); ++i)
    frame.operands[variables[i]].assign(frame.states[first_variable + i], As::kReal);
  signature.graph = &program.graph(inputs + frame.states, [&] {
    const Ints outputs = add_body(index, frame, inputs, As::kStored);
    for (int i = 0; i < variables.size(); ++i) {
      frame.states[first_variable + i] =
          frame.operands.slot_of(frame.operands[variables[i]], As::kReal);
    }
    return outputs + frame.states;
  });
  return signature;
}

Graph& Parser::subgraph(int index, const Ints& resources) {
  const Table& table = entry(subgraphs_, index);
  Frame frame{{storage_, table},
              program.new_slots(static_cast<int>(resources_.size()) + variables_.size())};
  pass_resources(table, resources, frame.operands);
  const Ints inputs = program.new_slots(table.ints(subgraph_field::kInputs).size());
  return program.graph(inputs + frame.states, [&] {
    const Ints outputs = add_body(index, frame, inputs, As::kReal);
    return outputs + frame.states;
  });
}

Ints Parser::add_inline(int index, const Ints& inputs, const Ints& resources, Ints& states) {
  Frame frame{{storage_, entry(subgraphs_, index)}, states};
  pass_resources(subgraphs_[index], resources, frame.operands);
  Ints outputs = add_body(index, frame, inputs, As::kReal);
  states = frame.states;
  return outputs;
}

Ints Parser::add_body(int index, Frame& frame, const Ints& inputs, As as) {
  if (++depth_ > kDeepestSubgraph)
    fail_limit("its graphs nest deeper than the limit of %d.", kDeepestSubgraph);
  const Table& subgraph = subgraphs_[index];
  for (int i = 0; const int number : subgraph.ints(subgraph_field::kInputs))
    frame.operands[number].assign(inputs[i++], as);
  for (int number = 0; number < frame.operands.size() && index != 0; ++number) {
    if (frame.operands[number].table.flag(tensor_field::kIsVariable))
      program.lack("variable tensors outside the main graph");
  }
  for (const Table& op : subgraph.tables(subgraph_field::kOperators)) add_operator(op, frame);
  Ints outputs;
  for (const int number : subgraph.ints(subgraph_field::kOutputs))
    outputs.push_back(frame.operands.slot_of(frame.operands[number], as));
  --depth_;
  return outputs;
}

void Parser::add_operator(const Table& op, Frame& frame) {
  if (++op_count_ > kMostOps) fail_limit("it has more than the limit of %d ops.", kMostOps);
  const std::string& name = entry(op_names_, op.integer(operator_field::kOpcode));
  Node node(*this, frame, op, name);
  const Op* definition = find_op(name);
  if (definition == nullptr) {
    program.lack("the op " + name);
    for (const int number : node.written)
      frame.operands[number].assign(program.new_slot(), As::kReal);
    return;
  }
  for (int place = 0; place < definition->least; ++place) {
    if (!node.has(place))
      fail("%s has the wrong inputs: it needs the first %d.", name.c_str(), definition->least);
  }
  node.code = definition->code;
  if (Work work = definition->define(node)) node.add(std::move(work));
}

}  // namespace kestrel::models::tflite
