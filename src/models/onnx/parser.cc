#include "models/onnx/parser.h"

#include <algorithm>

#include "models/onnx/ops/ops.h"
#include "models/onnx/order.h"
#include "models/onnx/schema.h"
#include "models/onnx/tensors.h"
#include "models/tensors/attention.h"

namespace kestrel::models::onnx {
namespace {

constexpr int kLastOpset = 25;
constexpr size_t kDeepestScope = 32;
// An exporter that gives more inputs a default has listed its weights.
constexpr int kMostDefaults = 32;

std::string_view domain_in(const Message& message, int field) {
  const std::string_view domain = message.text(field);
  return domain == "ai.onnx" ? "" : domain;
}

std::string full_name(std::string_view domain, std::string_view name, std::string_view overload) {
  return std::string(domain)
      .append(domain.empty() ? "" : ".")
      .append(name)
      .append(overload.empty() ? "" : ":")
      .append(overload);
}

}  // namespace

void parse(FileImage& image, Model& model) {
  Parser(Message(image, {image.begin(), image.size()}), model).add_main_graph();
}

Parser::Parser(const Message& file, Model& target) : model(target), file_(file) {
  using namespace function_field;
  for (const Message& function : file.messages(model_field::kFunctions)) {
    functions_.emplace(
        full_name(domain_in(function, kDomain), function.text(kName), function.text(kOverload)),
        function);
  }
}

int Parser::opset_in(const Message& owner, int field, int fallback) {
  int opset = fallback;
  for (const Message& set : owner.messages(field)) {
    if (domain_in(set, opset_field::kDomain).empty())
      opset = set.ints(opset_field::kVersion).at_or(-1, 0);
  }
  if (opset < 1 || opset > kLastOpset) {
    model.program.lack("opset " + std::to_string(opset) + " (1 to " + std::to_string(kLastOpset) +
                       " are supported)");
  }
  return opset;
}

Facts& Parser::facts(int slot) {
  if (slot + 1 >= std::ssize(facts_)) facts_.resize(slot + 2);
  return facts_[slot + 1];
}

int Parser::slot_for(const std::shared_ptr<const Constant>& constant) {
  const int slot = model.program.constant(constant);
  facts(slot) = {constant, constant->type->bits, constant->type->dtype,
                 constant->shape.product() == 1};
  return slot;
}

int Parser::unwidened(int slot) {
  const auto [entry, is_new] = unwidened_.emplace(slot, kNone);
  if (is_new) entry->second = model.program.constant(facts(slot).constant, false);
  return entry->second;
}

int Parser::slot_of(std::string_view name, const std::string& reader) {
  if (name.empty()) return kNone;
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      auto& [kind, slot, tensor] = found->second;
      if (tensor && kind == Binding::Kind::kInitializer)
        slot = slot_for(constant_of(*tensor, model));
      if (tensor && kind == Binding::Kind::kSparse) slot = densified(*tensor, model);
      kind = Binding::Kind::kSlot;
      return slot;
    }
    if (scope->is_function) break;
  }
  fail("%s reads '%s', which no node makes before it. The file is damaged, or has a cycle.",
       reader.c_str(), std::string(name).c_str());
}

Parser::Scope& Parser::open_graph(const Message& graph) {
  Scope scope;
  scope.opset =
      scopes_.empty() ? opset_in(file_, model_field::kOpsets, kLastOpset) : scopes_.back().opset;
  if (!scopes_.empty()) scope.arguments = scopes_.back().arguments;
  for (const Message& tensor : graph.messages(graph_field::kInitializers)) {
    scope.names[tensor.text(tensor_field::kName)] = {Binding::Kind::kInitializer, kNone, tensor};
  }
  for (const Message& sparse : graph.messages(graph_field::kSparseInitializers)) {
    const std::string_view name = sparse.message(sparse_field::kValues).text(tensor_field::kName);
    scope.names[name] = {Binding::Kind::kSparse, kNone, sparse};
  }
  return scopes_.emplace_back(std::move(scope));
}

int Parser::add_input(std::string_view name, const Port& port) {
  const int slot = model.program.new_slot();
  if (port.type != nullptr)
    facts(slot) = {nullptr, port.type->bits, port.type->dtype,
                   port.has_shape && port.shape.empty()};
  scopes_.back().names[name] = {Binding::Kind::kSlot, slot};
  return slot;
}

void Parser::add_main_graph() {
  if (!file_.has(model_field::kGraph))
    fail("it has no graph. It is cut short, or not an ONNX file.");
  const Message graph = file_.message(model_field::kGraph);
  Scope& scope = open_graph(graph);
  Program& program = model.program;
  Signature& main = model.signatures.emplace_back();
  const std::vector<Message> infos = graph.messages(graph_field::kInputs);
  const auto has_default = [&](const Message& info) {
    const auto found = scope.names.find(info.text(info_field::kName));
    return found != scope.names.end() && found->second.tensor;
  };
  // Before version 4, every initializer had to be an input.
  const bool takes_defaults = file_.integer(model_field::kVersion) >= 4 &&
                              std::ranges::count_if(infos, has_default) <= kMostDefaults;
  Ints slots;
  for (const bool is_optional : {false, true}) {
    for (const Message& info : infos) {
      if (has_default(info) != is_optional || (is_optional && !takes_defaults)) continue;
      Port& port = main.inputs.emplace_back(port_of(info));
      if (const std::string oddity = oddity_of(info); !oddity.empty()) program.lack(oddity);
      if (is_optional)
        ++program[port.default_slot = slot_of(info.text(info_field::kName), "an input")].readers;
      slots.push_back(add_input(info.text(info_field::kName), port));
      if (port.type == nullptr) port.type = find_type("float32");
    }
  }
  main.graph = &program.graph(slots, [&] {
    for (auto& [name, binding] : scope.names) {
      if (slots.find(binding.slot) < 0 || facts(binding.slot).dtype != kFloat16) continue;
      const int narrow = binding.slot;
      binding.slot = program.derive("an input", {narrow}, [](In x) { return widened(x); });
      facts(binding.slot) = facts(narrow);
      facts(binding.slot).narrow = narrow;
    }
    add_nodes(nodes_for_numbers(graph));
    Ints results;
    for (const Message& info : graph.messages(graph_field::kOutputs)) {
      if (!oddity_of(info).empty()) continue;
      const ElementType* type = main.outputs.emplace_back(port_of(info)).type;
      const int slot = slot_of(info.text(info_field::kName), "an output");
      const bool is_narrow =
          type != nullptr && type->dtype == kFloat16 && facts(slot).narrow != kNone;
      results.push_back(is_narrow ? facts(slot).narrow : slot);
    }
    return results;
  });
  if (main.outputs.empty()) {
    fail(
        "it has no output that is a tensor of numbers. For a classifier, export it with zipmap "
        "off.");
  }
}

Subgraph Parser::subgraph(const Message& graph) {
  const Scope& scope = open_graph(graph);
  Subgraph body{};
  Ints slots;
  for (const Message& info : graph.messages(graph_field::kInputs)) {
    const std::string_view name = info.text(info_field::kName);
    if (!scope.names.contains(name))
      slots.push_back(add_input(name, body.inputs.emplace_back(port_of(info))));
  }
  body.graph = &model.program.graph(slots, [&] {
    add_nodes(graph.messages(graph_field::kNodes));
    Ints results;
    for (const Message& info : graph.messages(graph_field::kOutputs)) {
      body.outputs.push_back(port_of(info));
      results.push_back(slot_of(info.text(info_field::kName), "an output"));
    }
    return results;
  });
  scopes_.pop_back();
  return body;
}

void Parser::add_nodes(const std::vector<Message>& nodes) {
  if (scopes_.size() > kDeepestScope)
    fail_limit("its graphs nest deeper than the limit of %zu.", kDeepestScope);
  for (const int place : working_order(nodes)) add_node(nodes[place]);
}

void Parser::add_node(const Message& message) {
  using namespace node_field;
  if (++node_count_ > kMostOps) fail_limit("it has more than the limit of %d ops.", kMostOps);
  const std::string_view op = message.text(kOp);
  const std::string_view domain = domain_in(message, kDomain);
  const std::string_view name = message.text(kName);
  const std::string label = std::string(op) + (name.empty() ? "" : " '" + std::string(name) + "'");
  Scope& scope = scopes_.back();

  std::vector<Attribute> attributes;
  for (const Message& attribute : message.messages(kAttributes)) {
    const std::string_view own = attribute.text(attribute_field::kName);
    const std::string_view reference = attribute.text(attribute_field::kReference);
    const auto argument = std::ranges::find(scope.arguments, reference, &Attribute::name);
    if (reference.empty()) attributes.push_back({own, attribute});
    if (!reference.empty() && argument != scope.arguments.end())
      attributes.push_back({own, argument->message});
  }
  Ints inputs;
  for (const std::string_view input : message.texts(kInputs))
    inputs.push_back(slot_of(input, label));
  std::vector<std::string_view> names = message.texts(kOutputs);
  while (!names.empty() && names.back().empty()) names.pop_back();

  Ints outputs;
  const std::string whole = full_name(domain, op, message.text(kOverload));
  if (const Op* definition = find_op(domain, op)) {
    Node node(*this, op, label, std::move(attributes));
    node.inputs = std::move(inputs);
    outputs = add_op(node, *definition, names);
  } else if (const auto function = functions_.find(whole); function != functions_.end()) {
    outputs = inline_call(function->second, inputs, std::move(attributes));
  } else {
    model.program.lack("the op " + whole);
    outputs = model.program.new_slots(static_cast<int>(names.size()));
  }
  if (outputs.size() < std::ssize(names))
    fail("%s has no output %d.", label.c_str(), outputs.size());
  for (int i = 0; i < std::ssize(names); ++i)
    scope.names[names[i]] = {Binding::Kind::kSlot, outputs[i]};
}

Ints Parser::add_op(Node& node, const Op& op, const std::vector<std::string_view>& names) {
  node.opset = scopes_.back().opset;
  node.code = op.code;
  node.output_count = static_cast<int>(names.size());
  Work work;
  const auto define = [&] {
    for (int place = 0; place < op.least; ++place) {
      if (node.input(place) == kNone)
        fail("it has the wrong inputs: it needs the first %d.", op.least);
    }
    if (node.opset < 7) node.ignore("consumed_inputs is_test");
    work = op.define(node);
    while (node.inputs.at_or(-1, 0) == kNone) node.inputs = node.inputs.part(0, -1);
    if (work && node.inputs.size() > work.arity())
      fail("it has the wrong inputs: it takes at most %d.", work.arity());
  };
  // Nested messages would crowd out the cause.
  const bool has_graphs = node.has("body") || node.has("then_branch");
  try {
    has_graphs ? define() : within(node.label, define);
  } catch (const Error&) {
    // What is unsupported may well look damaged, and must not cut the list of it short.
    if (has_graphs || model.program.is_supported()) throw;
    return model.program.new_slots(node.output_count);
  }
  node.close();
  if (!work) return node.outputs;
  Instruction instruction{
      node.label, node.signed_off(std::move(work)), node.inputs, {}, node.graphs};
  for (const std::string_view name : names)
    instruction.outputs.push_back(name.empty() ? kNone : model.program.new_slot());
  instruction.is_surprising = node.is_random;
  Ints outputs = instruction.outputs;
  model.program.add(std::move(instruction));
  return outputs;
}

Ints Parser::inline_call(const Message& function, const Ints& inputs,
                         std::vector<Attribute> attributes) {
  using namespace function_field;
  Scope scope{{}, true, opset_in(function, kOpsets, scopes_.back().opset), std::move(attributes)};
  for (const Message& fallback : function.messages(kDefaults)) {
    scope.arguments.push_back({fallback.text(attribute_field::kName), fallback});
  }
  int place = 0;
  for (const std::string_view name : function.texts(kInputs)) {
    scope.names[name] = {Binding::Kind::kSlot, inputs.at_or(place++, kNone)};
  }
  scopes_.push_back(std::move(scope));
  add_nodes(function.messages(kNodes));
  Ints outputs;
  for (const std::string_view name : function.texts(kOutputs))
    outputs.push_back(slot_of(name, "a function's output"));
  scopes_.pop_back();
  return outputs;
}

}  // namespace kestrel::models::onnx
