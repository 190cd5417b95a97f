#include "graph/run/profile.h"

#include <emscripten/emscripten.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "graph/plan/builder.h"
#include "graph/record/recording.h"
#include "kernels/tile_width.h"

namespace kestrel {
namespace {

// Appends an item to a JSON list that is not yet closed.
[[gnu::format(printf, 2, 3)]] void append(std::string& list, const char* format, ...) {
  if (!list.empty() && list.back() != '[') list += ',';
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(nullptr, 0, format, arguments);
  va_end(arguments);
  list.resize(list.size() + length);
  va_start(arguments, format);
  std::vsnprintf(&list[list.size() - length], length + 1, format, arguments);
  va_end(arguments);
}

// Times have a fixed length, so that two runs allocate alike.
void append_step(std::string& steps, const StepLabel& label, const StepTiming& timing) {
  std::string ops = "[";
  for (const char* name : label.ops) append(ops, R"("%s")", name);
  std::string inputs = "[";
  for (const Shape& shape : label.inputs) append(inputs, "%s", text(shape).data());
  append(steps,
         R"({"ops":%s],"inputs":%s],"output":%s,"kernel":"%s","multiplyAdds":%lld,)"
         R"("threads":%d,"ms":%.6e})",
         ops.c_str(), inputs.c_str(), text(label.output).data(), label.kernel, label.multiply_adds,
         timing.threads, timing.milliseconds);
}

// The shape in which the graph first reads a leaf.
Shape shape_of(const Subgraph& graph, int leaf) {
  for (const Subgraph::Member& member : graph.members) {
    const std::span operands = graph.operands_of(member);
    const auto found = std::ranges::find(operands, graph.leaves[leaf]);
    if (found != operands.end()) return member.node->inputs[found - operands.begin()].shape;
  }
  return {};
}

}  // namespace

Profile::Timer::Timer(Profile* profile) : profile_(profile) {
  if (profile != nullptr) start_ = emscripten_get_now();
}

Profile::Timer::~Timer() {
  if (profile_ != nullptr) profile_->computing_ += emscripten_get_now() - start_;
}

// A kept plan has no labels, so they come from building it once more. All that can fail comes
// before the run.
void Profile::run(const Request& request, Execution& execution) {
  const double start = emscripten_get_now();
  note_memory(recording.meter.stored + execution.bytes());
  std::vector<StepLabel> labels;
  for (const int leaf : execution.leaves_to_pack()) {
    labels.push_back(packing_label(shape_of(request.graph, leaf)));
  }
  for (StepLabel& label : label_steps(request)) labels.push_back(std::move(label));
  Stopwatch stopwatch;
  stopwatch.laps.reserve(labels.size());
  if (rows_.capacity() < rows_.size() + labels.size())
    rows_.reserve(2 * rows_.size() + labels.size());
  overhead_ += emscripten_get_now() - start;

  execution.advance(&stopwatch);
  for (size_t i = 0; i < labels.size(); ++i)
    rows_.push_back({std::move(labels[i]), stopwatch.laps[i]});
  labels = std::vector<StepLabel>();
  overhead_ += emscripten_get_now() - stopwatch.latest;
}

std::string Profile::json() const {
  std::string steps = "[";
  double running = 0;
  for (const auto& [label, timing] : rows_) {
    append_step(steps, label, timing);
    running += timing.milliseconds;
  }
  std::string all;
  append(all, R"({"steps":%s],"computingMs":%.6e,"planningMs":%.6e,"peakBytes":%lld,"tiles":"%s"})",
         steps.c_str(), computing_, std::max(0.0, computing_ - overhead_ - running), peak_bytes_,
         uses_wide_tiles() ? "wide" : "narrow");
  return all;
}

}  // namespace kestrel
