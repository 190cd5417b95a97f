#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

void count_iteration(int number) {
  if (number == kMostIterations)
    fail_limit("it runs past the limit of %d iterations.", kMostIterations);
}

// What each iteration gave for one output, along a new axis. With none, the file says the rest.
Tensor stacked(const Tensors& parts, int axis, const Port& port) {
  if (parts.size() > 0) return stack(parts, axis);
  Ints shape = port.shape;
  for (int& size : shape) size = std::max(size, 0);
  const int at = axis_of(axis, shape.size() + 1);
  return fill(port.type != nullptr ? port.type->wide() : kFloat32,
              shape.part(0, at) + Ints{0} + shape.part(at), 0);
}

Work define_loop(Node& n) {
  Subgraph body = n.graph("body");
  const int carried = std::max(n.inputs.size() - 2, 0);
  if (std::ssize(body.outputs) <= carried)
    fail("%s: its body has too few outputs.", n.label.c_str());
  if (body.inputs.size() < 2) fail("%s: its body has too few inputs.", n.label.c_str());
  return [body = std::move(body), carried](const Tensors& in) {
    const int trips = in[0] ? int_of(in[0]) : INT_MAX;
    // The body says whether its count and its condition are scalars or vectors.
    const auto shaped = [&](In x, int place) {
      return reshape(x, body.inputs[place].shape.empty() ? Ints() : Ints{1});
    };
    Tensors state = shaped(in[1] ? in[1] : scalar(1, kBool), 1);
    state.append(in.part(2));
    std::vector<Tensors> scans(body.outputs.size() - 1 - carried);
    for (int i = 0; i < trips && real_of(state[0]) != 0; ++i) {
      count_iteration(i);
      Tensors arguments = shaped(scalar(i, kInt64), 0);
      arguments.append(std::exchange(state, {}));
      const Tensors outputs = body.graph->call(arguments);
      state = outputs.part(0, 1 + carried);
      for (int k = 0; k < std::ssize(scans); ++k) scans[k].push_back(outputs[1 + carried + k]);
    }
    Tensors results = state.part(1);
    for (const Tensors& parts : scans)
      results.push_back(stacked(parts, 0, body.outputs[1 + results.size()]));
    return results;
  };
}

struct Scan {
  explicit Scan(Node& n)
      : body(n.graph("body")),
        carried(n.inputs.size() - n.integer("num_scan_inputs")),
        in_axes(n.ints("scan_input_axes")),
        in_backwards(n.ints(n.opset < 9 ? "directions" : "scan_input_directions")),
        out_axes(n.ints("scan_output_axes")),
        out_backwards(n.ints("scan_output_directions")) {
    if (carried < 0 || carried >= n.inputs.size() || carried > std::ssize(body.outputs)) {
      fail("%s: num_scan_inputs does not fit it.", n.label.c_str());
    }
  }

  Tensors operator()(const Tensors& in) const {
    const int length = in[carried].size(in_axes.at_or(0, 0));
    count_iteration(std::min(length, kMostIterations + 1) - 1);
    Tensors state = in.part(0, carried);
    std::vector<Tensors> scans(body.outputs.size() - carried);
    for (int i = 0; i < length; ++i) {
      for (int k = 0; carried + k < in.size(); ++k) {
        const int axis = in_axes.at_or(k, 0);
        if (in[carried + k].size(axis) != length) fail("its inputs differ in length.");
        state.push_back(
            pick(in[carried + k], axis, in_backwards.at_or(k, 0) != 0 ? length - 1 - i : i));
      }
      const Tensors outputs = body.graph->call(state);
      state = outputs.part(0, carried);
      for (int k = 0; k < std::ssize(scans); ++k) scans[k].push_back(outputs[carried + k]);
    }
    for (int k = 0; k < std::ssize(scans); ++k) {
      const Tensor all = stacked(scans[k], out_axes.at_or(k, 0), body.outputs[carried + k]);
      state.push_back(out_backwards.at_or(k, 0) != 0 ? reverse(all, out_axes.at_or(k, 0)) : all);
    }
    return state;
  }

  Subgraph body;
  int carried;
  Ints in_axes;
  Ints in_backwards;
  Ints out_axes;
  Ints out_backwards;
};

// Before opset 9, all its inputs and outputs have a batch.
Work define_scan(Node& n) {
  if (n.opset >= 9) return Scan(n);
  if (n.input(0) != kNone) n.lack("sequence_lens");
  n.inputs = n.inputs.part(1);
  return [scan = Scan(n)](const Tensors& in) {
    std::vector<Tensors> rows(scan.body.outputs.size());
    for (int row = 0; row < in[0].size(0); ++row) {
      count_iteration(row);
      Tensors own;
      for (In x : in) own.push_back(pick(x, 0, row));
      for (int k = 0; In y : scan(own)) rows[k++].push_back(y);
    }
    Tensors results;
    for (const Tensors& parts : rows)
      results.push_back(stacked(parts, 0, scan.body.outputs[results.size()]));
    return results;
  };
}

constexpr Op kOps[] = {
    {"If", 1,
     [](Node& n) {
       return [yes = n.graph("then_branch").graph, no = n.graph("else_branch").graph](
                  In condition) { return (real_of(condition) != 0 ? yes : no)->call({}); };
     }},
    {"Loop", 0, define_loop},
    {"Scan", 0, define_scan},
};

// A position may count from the end, and `beyond` is 1 if it may be the end itself.
int position_in(const Tensors& items, In position, int beyond) {
  const int given = position ? int_of(position) : items.size() - 1 + beyond;
  const int place = given < 0 ? given + items.size() : given;
  if (place < 0 || place >= items.size() + beyond)
    fail("a sequence of %d has no position %d.", items.size(), given);
  return place;
}

// The sequence with `added` in the place of `count` items.
Tensor spliced(const Tensors& items, int place, int count, const Tensors& added) {
  Tensors all = items.part(0, place);
  all.append(added);
  all.append(items.part(place + count));
  return Tensor::sequence(all);
}

Work define_split_to_sequence(Node& n) {
  return [axis = n.integer("axis", 0), keeps_axis = n.flag("keepdims", true)](In x, In given) {
    Ints sizes = given && given.rank() > 0 ? ints_of(given) : Ints();
    if (!given || given.rank() == 0) {
      const int each = given ? int_of(given) : 1;
      count_iteration(std::min(quotient(x.size(axis), each), kMostIterations));
      sizes = Ints::filled(x.size(axis) / each, each);
      if (x.size(axis) % each != 0) sizes.push_back(x.size(axis) % each);
    }
    Tensors items;
    for (In part : split(x, axis, sizes))
      items.push_back(given || keeps_axis ? part : squeeze(part, {axis}));
    return Tensor::sequence(items);
  };
}

Work define_sequence_map(Node& n) {
  return [body = n.graph("body").graph](const Tensors& in) {
    std::vector<Tensors> columns(body->outputs.size());
    for (int i = 0; i < in[0].items().size(); ++i) {
      Tensors arguments;
      for (In x : in) arguments.push_back(x.is_plain() ? x : x.items()[i]);
      for (int k = 0; In y : body->call(arguments)) columns[k++].push_back(y);
    }
    Tensors results;
    for (const Tensors& items : columns) results.push_back(Tensor::sequence(items));
    return results;
  };
}

// An optional is its element, or absent.
constexpr Op kSequences[] = {
    {"SequenceEmpty", 0,
     [](Node& n) {
       n.ignore("dtype");
       return [] { return Tensor::sequence({}); };
     }},
    {"SequenceConstruct", 1, [](const Tensors& items) { return Tensor::sequence(items); }},
    {"SequenceLength", 1, [](In list) { return scalar(list.items().size(), kInt64); }},
    {"SequenceAt", 2,
     [](In list, In position) { return list.items()[position_in(list.items(), position, 0)]; }},
    {"SequenceInsert", 2,
     [](In list, In x, In position) {
       return spliced(list.items(), position_in(list.items(), position, 1), 0, x);
     }},
    {"SequenceErase", 1,
     [](In list, In position) {
       return spliced(list.items(), position_in(list.items(), position, 0), 1, {});
     }},
    {"SplitToSequence", 1, define_split_to_sequence},
    {"ConcatFromSequence", 1,
     [](Node& n) {
       return [axis = n.integer("axis"), stacks = n.flag("new_axis")](In list) {
         return stacks ? stack(list.items(), axis) : concat(list.items(), axis);
       };
     }},
    {"SequenceMap", 1, define_sequence_map},
    {"Optional", 0,
     [](Node& n) {
       n.ignore("type");
       return [](In x) { return x; };
     }},
    {"OptionalHasElement", 0, [](In x) { return scalar(x ? 1 : 0, kBool); }},
    {"OptionalGetElement", 1, [](In x) { return x; }},
};

}  // namespace

const Ops kControlOps = kOps;
const Ops kSequenceOps = kSequences;

}  // namespace kestrel::models::onnx
