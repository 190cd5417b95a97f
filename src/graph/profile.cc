#include "graph/profile.h"

#include <emscripten/emscripten.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "graph/cost.h"
#include "graph/engine.h"
#include "graph/names.h"
#include "kernels/tile_width.h"
#include "runtime/workers.h"

namespace kestrel {
namespace {

// Appends an item to a JSON list that is not yet closed.
void append(std::string& list, const std::string& item) {
  if (list.back() != '[') list += ',';
  list += item;
}

std::string json_of(int64_t number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%lld", number);
  return digits.data();
}

// Of a fixed length, so that two runs allocate alike.
std::string time_json(double milliseconds) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.6e", std::max(0.0, milliseconds));
  return digits.data();
}

std::string json_of(std::string_view name) { return '"' + std::string(name) + '"'; }

std::string json_of(const Shape& shape) {
  std::string list = "[";
  for (const int size : shape) append(list, json_of(size));
  return list + ']';
}

std::string fields_of(const std::string& ops, const std::string& inputs, const Shape& output,
                      std::string_view kernel, int64_t multiply_adds) {
  return R"("ops":)" + ops + R"(,"inputs":)" + inputs + R"(,"output":)" + json_of(output) +
         R"(,"kernel":)" + json_of(kernel) + R"(,"multiplyAdds":)" + json_of(multiply_adds);
}

}  // namespace

Profile::Timer::Timer(Profile* profile, double Times::* time)
    : sum_(profile != nullptr ? &(profile->times_.*time) : nullptr) {
  if (sum_ != nullptr) start_ = emscripten_get_now();
}

Profile::Timer::~Timer() {
  if (sum_ != nullptr) *sum_ += emscripten_get_now() - start_;
}

void Profile::note_fusions(Draft& draft) {
  for (const Vertex& vertex : draft.vertices()) absorbed_.erase(&vertex);
  for (const Vertex& vertex : draft.vertices()) {
    if (vertex.op != nullptr && vertex.absorber != nullptr) {
      absorbed_[vertex.absorber].push_back(&vertex);
    }
  }
}

// Each vertex comes after those that it absorbed. Chains of views can be long, so no recursion.
void Profile::list_ops(const Vertex& vertex, std::string& list) {
  std::vector<const Vertex*> backwards;
  for (std::vector stack{&vertex}; !stack.empty();) {
    backwards.push_back(stack.back());
    stack.pop_back();
    if (auto found = absorbed_.extract(backwards.back())) {
      stack.insert(stack.end(), found.mapped().begin(), found.mapped().end());
    }
  }
  std::string_view previous;
  for (auto fused = backwards.rbegin(); fused != backwards.rend(); ++fused) {
    // An op that moves ahead of a transposition leaves one more behind, which nobody wrote.
    const bool is_view = (*fused)->as<op::View>() != nullptr;
    const std::string_view name = name_of(is_view ? *(*fused)->op : *(*fused)->first_op);
    if (std::exchange(previous, name) != name || !is_view) append(list, json_of(name));
  }
}

KernelPtr Profile::timed(KernelPtr kernel, const Vertex& vertex) {
  const std::string_view name = kernel->name != nullptr ? kernel->name : name_of(*vertex.op);
  if (name == kTimesItself) return kernel;
  std::string ops = "[";
  list_ops(vertex, ops);
  std::string inputs = "[";
  for (const Edge& edge : vertex.inputs) append(inputs, json_of(edge.shape));
  const int64_t multiply_adds =
      vertex.inputs.empty() ? 0
                            : multiply_adds_of(*vertex.op, vertex.inputs[0].shape, vertex.shape);
  return with_row(std::move(kernel),
                  fields_of(ops + ']', inputs + ']', vertex.shape, name, multiply_adds));
}

KernelPtr Profile::timed_packing(KernelPtr kernel, const Shape& weights) {
  return with_row(std::move(kernel),
                  fields_of("[]", '[' + json_of(weights) + ']', weights, "pack weights", 0));
}

KernelPtr Profile::with_row(KernelPtr kernel, std::string fields) {
  const Scratch scratch = kernel->scratch;
  const int64_t table_bytes = kernel->table_bytes;
  const auto row = rows_.emplace_back(std::make_shared<Row>(std::move(fields)));
  KernelPtr timed = make_kernel(
      [row, kernel = std::move(kernel)](const Operands& io) {
        row->order = engine().new_serial();
        workers::widest_job();
        const double start = emscripten_get_now();
        kernel->run(io);
        row->milliseconds += emscripten_get_now() - start;
        row->threads = workers::widest_job();
      },
      scratch);
  timed->table_bytes = table_bytes;
  return timed;
}

std::string Profile::json() const {
  std::map<uint64_t, const Row*> in_order;
  for (const auto& row : rows_) {
    if (row->threads > 0) in_order[row->order] = row.get();
  }
  std::string steps = "[";
  double running = 0;
  for (const auto [order, row] : in_order) {
    append(steps, '{' + row->fields + R"(,"threads":)" + json_of(row->threads) + R"(,"ms":)" +
                      time_json(row->milliseconds) + '}');
    running += row->milliseconds;
  }
  return R"({"steps":)" + steps + R"(],"computingMs":)" + time_json(times_.computing) +
         R"(,"planningMs":)" + time_json(times_.computing - times_.overhead - running) +
         R"(,"peakBytes":)" + json_of(peak_bytes_) + R"(,"tiles":)" +
         json_of(uses_wide_tiles() ? "wide" : "narrow") + '}';
}

}  // namespace kestrel
