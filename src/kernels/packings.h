// Rearranged copies of one tensor's weights. They live beside the tensor's elements and die with
// them, so no other tensor can ever be served one.
#pragma once

#include <array>
#include <memory>

#include "runtime/buffer.h"
#include "runtime/function_ref.h"
#include "runtime/shape.h"

namespace kestrel {

struct Packing {
  Packing() = default;
  explicit Packing(Buffer weights) : buffer(std::move(weights)) {}
  virtual ~Packing() = default;

  Buffer buffer;
};

enum class PackingKind : uint8_t { kGemm, kDepthwise, kWinograd, kXnnpack };

class Packings {
 public:
  // `key` lists everything besides the elements on which the packing depends, the shape included,
  // because reshaped tensors share their elements. The result lasts until the next call.
  Packing& get(PackingKind kind, const Dims& key, FunctionRef<std::unique_ptr<Packing>()> make);

  // For a packing that is `count` floats, which `pack` writes.
  const float* floats(PackingKind kind, const Dims& key, int64_t count,
                      FunctionRef<void(float*)> pack);

 private:
  struct Entry {
    PackingKind kind;
    Dims key;
    std::unique_ptr<Packing> packing;
  };
  // The most recently used comes first, and the last makes way.
  std::array<std::unique_ptr<Entry>, 4> entries_;
};

// A filter or right-hand matrix.
struct Weights {
  const float* data;
  Packings& packings;
};

}  // namespace kestrel
