// A compiled trace. A run records one call of its body. Invariants are the values that depend only
// on constants and parameters. As many as the policy allows are computed by a call of their own,
// and kept until a parameter is another value. The others are part of the body.
#pragma once

#include "graph/run/analysis.h"

namespace kestrel {

class Function {
 public:
  // Fails if the trace cannot be replayed, and in any case leaves it fit for another attempt.
  Function(const Trace& trace, std::span<const Tensor> outputs, ComputeConstant compute);

  [[nodiscard]] int output_count() const { return static_cast<int>(outputs_.size()); }
  // The same for two functions only if they do the same to the same things.
  [[nodiscard]] uint64_t digest() const { return digest_; }
  // The serials of its bodies, or 0.
  [[nodiscard]] std::array<uint64_t, 2> bodies() const;

  // Checks the inputs, and those among them that are stored indices, and records the rest.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

  [[nodiscard]] int64_t kept_bytes() const;
  void drop_invariants() { invariants_ = std::vector<Held>(); }

 private:
  // Where a run finds a value.
  struct Source {
    enum class Kind : uint8_t { kInput, kConstant, kInvariant, kResult };
    Kind kind;
    int index;
  };
  struct Stage {
    std::shared_ptr<const Body> body;  // null if there is nothing to do
    std::vector<std::pair<Source, Shape>> inputs;
  };
  struct InputCheck {
    int input;
    IndexBounds bounds;
  };
  // Names a value without keeping it alive.
  using Identity = std::pair<uint64_t, uint64_t>;

  void require_fitting(std::span<const Tensor> inputs) const;
  void renew_invariants(std::span<const Tensor> inputs);
  [[nodiscard]] const ValueRef& find(Source source, std::span<const Tensor> inputs) const;
  [[nodiscard]] std::vector<Tensor> record_call(const Stage& stage,
                                                std::span<const Tensor> inputs) const;

  std::vector<Trace::Input> inputs_;
  std::vector<Held> constants_;
  Stage of_invariants_;
  Stage main_;
  std::vector<std::pair<Source, Shape>> outputs_;
  std::vector<InputCheck> checks_;
  int64_t peak_bytes_;
  uint64_t digest_ = 0;

  // Empty until the first run, and once they are dropped.
  std::vector<Held> invariants_;
  std::vector<Identity> parameters_;
};

}  // namespace kestrel
