// What a profile says of a step, beside its time.
#pragma once

#include "graph/plan/draft.h"

namespace kestrel {

struct StepLabel {
  std::vector<const char*> ops;  // that it fused
  std::vector<Shape> inputs;
  Shape output;
  const char* kernel;
  int64_t multiply_adds;
};

StepLabel label_of(const Vertex& vertex, const Kernel& kernel);
StepLabel packing_label(const Shape& weights, const char* kernel = "pack weights");

}  // namespace kestrel
