#include "kernels/elementwise/curve.h"

#include <optional>
#include <span>

#include "kernels/elementwise/loop.h"
#include "kernels/elementwise/math.h"

namespace kestrel {
namespace {

using namespace simd;
using enum ElementFunction;

constexpr int kBlock = 128;

// Hard swish has many spellings, which round differently. This form holds the usual ones, and runs
// in registers:
//
//   clamp(x * slope + offset, low, high) * height * (x * weight) * or / factor * scale + shift
struct Gate {
  float slope = 1;
  float offset = -0.0F;
  float low = -math::kInfinity;
  float high = math::kInfinity;
  float height = 1;
  float weight = 1;
  float factor = 1;
  float scale = 1;
  float shift = -0.0F;
};

// Applies `function` to pairs of vectors. `b` holds a Gate, which it gets as vectors.
template <class Function>
KESTREL_INLINE void form_loop(const void* a, const void* b, void* out, int count,
                              const Function& function) {
  std::array<F32, 9> numbers;
  unroll<9>([&](int i) { numbers[i] = splat(static_cast<const float*>(b)[i]); });
  const auto* from = static_cast<const float*>(a);
  auto* to = static_cast<float*>(out);
#pragma clang loop unroll(disable)
  for (const float* const end = from + count; from != end; pin(from += 16), pin(to += 16)) {
    unroll<2>([&](auto pair) {
      std::array<F32, 2> y{load(from + 8 * pair), load(from + (8 * pair + 4))};
      unroll<2>([&](int i) { pin(y[i] = function(y[i], numbers)); });
      unroll<2>([&](auto i) { store(to + (8 * pair + 4 * i), y[i]); });
    });
  }
}

template <bool kDivides, bool kInnerFactors>
void gate_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  form_loop(a, b, out, count, [](F32 x, const std::array<F32, 9>& numbers) {
    const auto& [slope, offset, low, high, height, weight, factor, scale, shift] = numbers;
    F32 gate = min(max((kInnerFactors ? x * slope : x) + offset, low), high);
    if (kInnerFactors) gate *= height;
    gate *= x * weight;
    return kDivides ? gate / factor * scale + shift : gate * factor;
  });
}

// Quantization, with some of a gate's numbers: clamp(round(x / factor), low, high)
void steps_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  form_loop(a, b, out, count, [](F32 x, const std::array<F32, 9>& numbers) {
    const auto& [slope, offset, low, high, height, weight, factor, scale, shift] = numbers;
    return min(max(__builtin_wasm_nearest_f32x4(x / factor), low), high);
  });
}

// Reads a gate off some steps, from the last one back.
class GateMatcher {
 public:
  explicit GateMatcher(std::span<const Curve::Step> steps) : steps_(steps) {}

  // Null unless the steps are one of the two forms and nothing else.
  ElementLoop match() {
    return steps_.size() == 4 && steps_[1].function == kRound ? match_steps() : match_gate();
  }

  Gate gate;

 private:
  ElementLoop match_steps() {
    int term = 4;
    peel(term, kMinimum, gate.high);
    peel(term, kMaximum, gate.low);
    if (term != 2) return nullptr;
    term = steps_[1].arguments[0].term;
    peel(term, kDiv, gate.factor);
    return peeled_ == 3 && term == 0 ? steps_loop : nullptr;
  }

  ElementLoop match_gate() {
    int term = static_cast<int>(steps_.size());
    const bool has_tail = peel(term, kAdd, gate.shift) + peel(term, kMul, gate.scale) > 0;
    const bool divides = peel(term, kDiv, gate.factor) > 0;
    if (!divides && has_tail) {
      if (steps_.back().function != kMul) return nullptr;
      gate.factor = std::exchange(gate.scale, 1.0F);
    }
    if (term == 0 || steps_[term - 1].function != kMul) return nullptr;
    auto [ramp, line] = steps_[term - 1].arguments;
    if (ramp.term < 0 || line.term < 0) return nullptr;
    if (!is_line(line.term)) std::swap(ramp, line);
    peel(line.term, kMul, gate.weight);
    peel(ramp.term, kMul, gate.height);
    if (ramp.term > 0 && steps_[ramp.term - 1].function == kRelu6) {
      gate.low = 0;
      gate.high = 6;
      ramp = steps_[ramp.term - 1].arguments[0];
      ++peeled_;
    } else {
      peel(ramp.term, kMinimum, gate.high);
      peel(ramp.term, kMaximum, gate.low);
    }
    peel(ramp.term, kAdd, gate.offset);
    peel(ramp.term, kMul, gate.slope);
    if (ramp.term != 0 || line.term != 0 || peeled_ + 1 != std::ssize(steps_)) return nullptr;
    const bool has_inner = gate.slope != 1 || gate.height != 1;
    if (divides) return has_inner ? gate_loop<true, true> : gate_loop<true, false>;
    return has_inner ? gate_loop<false, true> : gate_loop<false, false>;
  }

  [[nodiscard]] bool is_line(int term) const {
    float weight = 1;
    GateMatcher(steps_).peel(term, kMul, weight);
    return term == 0;
  }

  // If `term` is `function` of another term and a constant, it becomes that other term. Returns how
  // many steps it went back.
  int peel(int& term, ElementFunction function, float& constant) {
    if (term <= 0 || steps_[term - 1].function != function) return 0;
    auto [inner, other] = steps_[term - 1].arguments;
    if (inner.term < 0 && (function == kAdd || function == kMul)) std::swap(inner, other);
    if (inner.term < 0 || other.term >= 0 || std::isnan(other.constant)) return 0;
    term = inner.term;
    constant = other.constant;
    ++peeled_;
    return 1;
  }

  std::span<const Curve::Step> steps_;
  int peeled_ = 0;
};

}  // namespace

Curve::Curve(std::vector<Step> steps) : steps_(std::move(steps)) {
  const int count = static_cast<int>(steps_.size());
  int gated = count;
  for (; gated > 0; --gated) {
    const bool is_read_within =
        std::ranges::any_of(std::span(steps_).subspan(gated), [&](const Step& step) {
          return std::ranges::any_of(step.arguments,
                                     [&](Argument a) { return a.term > 0 && a.term < gated; });
        });
    GateMatcher matcher(std::span(steps_).first(gated));
    if (const ElementLoop loop = is_read_within ? nullptr : matcher.match()) {
      const auto numbers = as<std::array<float, 9>>(matcher.gate);
      constants_.assign(numbers.begin(), numbers.end());
      constants_.resize(kLoopStep);
      passes_.push_back({loop, {0, ~0}, gated});
      break;
    }
  }
  for (int i = gated; i < count; ++i) {
    const auto& [function, arguments] = steps_[i];
    Pass pass{op_of({function, DType::kFloat32}).loop, {}, i + 1};
    for (const int side : {0, 1}) {
      pass.arguments[side] = arguments[side].term;
      if (arguments[side].term >= 0) continue;
      pass.arguments[side] = ~static_cast<int>(constants_.size());
      constants_.resize(constants_.size() + kBlock, arguments[side].constant);
    }
    passes_.push_back(pass);
  }
}

void Curve::apply_block(float* x, int count) const {
  alignas(64) std::array<std::array<float, kBlock>, kMostSteps> terms;
  const auto find = [&](int term) -> const float* {
    return term < 0 ? &constants_[~term] : term == 0 ? x : terms[term].data();
  };
  for (const Pass& pass : passes_) {
    pass.loop(find(pass.arguments[0]), find(pass.arguments[1]), nullptr,
              &pass == &passes_.back() ? x : terms[pass.result].data(), count);
  }
}

void Curve::apply(float* x, int count) const {
  const int whole = count & -kLoopStep;
  // With no terms or rows of constants in between, a block may have any length.
  const bool is_direct = passes_.size() == 1 && std::ssize(constants_) < kBlock;
  const int block = is_direct ? whole : kBlock;
  for (int at = 0; at < whole; at += block) apply_block(x + at, std::min(block, whole - at));
  if (whole == count) return;
  std::array<float, kLoopStep> rest{};
  copy_row(rest.data(), x + whole, count - whole);
  apply_block(rest.data(), kLoopStep);
  copy_row(x + whole, rest.data(), count - whole);
}

}  // namespace kestrel
