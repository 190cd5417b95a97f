#include <cmath>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kH, kC, kPeepholes };

// One for each direction.
std::vector<Cell> cells_of(Node& n, kestrel_cell kind, std::string_view defaults) {
  const int direction = n.choice("direction", "forward reverse bidirectional");
  const int count = kind == KESTREL_CELL_LSTM ? 3 : kind == KESTREL_CELL_PLAIN ? 1 : 2;
  const std::vector<std::string_view> names = n.texts("activations");
  const std::array parameters{n.reals("activation_alpha"), n.reals("activation_beta")};
  std::array<size_t, 2> used{};
  const auto parameter = [&](int place, float fallback) {
    return used[place] < parameters[place].size()
               ? static_cast<float>(parameters[place][used[place]++])
               : fallback;
  };
  Cell cell{kind, {}, n.real("clip", INFINITY), INFINITY};
  if (kind == KESTREL_CELL_LSTM && n.flag("input_forget"))
    cell.coupling = Cell::Coupling::kForgetFollows;
  std::vector<Cell> cells(direction == 2 ? 2 : 1, cell);
  if (!names.empty() && names.size() < cells.size() * count) fail("it names too few activations.");
  for (int d = 0; d < std::ssize(cells); ++d) {
    cells[d].is_reversed = d + direction % 2 == 1;
    for (int i = 0; i < count; ++i) {
      cells[d].functions[i] = activation_named(
          n, names.empty() ? word_at(defaults, i) : names[d * count + i], parameter);
    }
  }
  return cells;
}

// A direction's transposed W, its R, the bias of its sums, and its cell's extra.
Ints weights_of(const Node& n, kestrel_cell kind, int direction) {
  return n.derive(
      {n.input(kW), n.input(kR), n.input(kB), n.input(kPeepholes)}, 4,
      [kind, direction](In w, In r, In biases, In peepholes) {
        Tensor bias;
        Tensor extra = peepholes ? pick(peepholes, 0, direction) : Tensor();
        if (biases) {
          const int width = biases.size(1) / 2;
          const Tensors halves = split(pick(biases, 0, direction), 0, {width, width});
          const int shared = kind == KESTREL_CELL_GRU || kind == KESTREL_CELL_GRU_LATE_RESET
                                 ? width / 3 * 2
                                 : width;
          bias = halves[0] + pad(slice_axis(halves[1], 0, 0, shared), {0, width - shared});
          if (shared < width) extra = slice_axis(halves[1], 0, shared, width - shared);
        }
        return Tensors{move_axis(pick(w, 0, direction), 0, 1), pick(r, 0, direction), bias, extra};
      });
}

Work define(Node& n, kestrel_cell kind, std::string_view defaults) {
  n.ignore("output_sequence");
  const std::vector<Cell> cells = cells_of(n, kind, defaults);
  Ints slots{n.input(kX), n.input(kLengths), n.input(kH), n.input(kC)};
  for (int d = 0; d < std::ssize(cells); ++d) slots = slots + weights_of(n, kind, d);
  n.inputs = slots;
  return [cells, units = n.integer("hidden_size", 0),
          is_batch_first = n.flag("layout")](const Tensors& in) {
    const auto swapped = [&](In x) { return is_batch_first ? move_axis(x, 0, 1) : x; };
    const Tensor x = swapped(in[0]);
    In lengths = in[1];
    std::array<Tensors, 3> results;
    for (int d = 0; d < std::ssize(cells); ++d) {
      const Tensors own = in.part(4 + 4 * d);
      if (x.rank() != 3 || (units != 0 && units != own[1].size(1)))
        fail("X, R and hidden_size do not fit each other.");
      Tensors states;
      for (In first : Tensors{in[2], in[3]}.part(0, cells[d].kind == KESTREL_CELL_LSTM ? 2 : 1)) {
        states.push_back(first ? pick(swapped(first), 0, d)
                               : fill(x.dtype(), {x.size(1), own[1].size(1)}, 0));
      }
      const Tensors all =
          recur(cells[d], plus(matmul(x, own[0]), own[2]), own[1], states, own[3], lengths);
      results[0].push_back(all[0]);
      // To onnxruntime, an empty sequence ends in a state of zeros.
      for (int i = 1; i < all.size(); ++i)
        results[i].push_back(lengths ? select(0 < unsqueeze(lengths, {1}), all[i], 0) : all[i]);
    }
    Tensors outputs = move_axis(stack(results[0], 1), 2, is_batch_first ? 0 : 2);
    for (int i = 1; i < 3 && results[i].size() > 0; ++i)
      outputs.push_back(swapped(stack(results[i], 0)));
    return outputs;
  };
}

constexpr Op kOps[] = {
    {"RNN", 3, [](Node& n) { return define(n, KESTREL_CELL_PLAIN, "tanh"); }},
    {"GRU", 3,
     [](Node& n) {
       return define(n,
                     n.flag("linear_before_reset") ? KESTREL_CELL_GRU_LATE_RESET : KESTREL_CELL_GRU,
                     "sigmoid tanh");
     }},
    {"LSTM", 3, define_lstm},
};

}  // namespace

Work define_lstm(Node& n) { return define(n, KESTREL_CELL_LSTM, "sigmoid tanh tanh"); }

const Ops kRecurrentOps = kOps;

}  // namespace kestrel::models::onnx
