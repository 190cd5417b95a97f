#include "kernels/elementwise/tail.h"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/functions.h"
#include "kernels/kernel.h"

namespace kestrel {
namespace {

using namespace simd;
using enum ElementFunction;

constexpr int kBlock = 128;

// Hard swish has many spellings, which round differently. This form holds the usual ones, and runs
// in registers:
//
//   clamp(x * slope + offset, low, high) * height * (x * weight) * or / factor * scale + shift
//
// GELU differs only in its ramp, which is erf(x * or / slope) + offset.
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

template <bool kDivides>
void gelu_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  form_loop(a, b, out, count, [](F32 x, const std::array<F32, 9>& numbers) {
    const auto& [slope, offset, low, high, height, weight, factor, scale, shift] = numbers;
    F32 error;
    [[clang::always_inline]] error = math::erf(kDivides ? x / slope : x * slope);
    return (error + offset) * height * (x * weight) * factor;
  });
}

// Quantization, with some of a gate's numbers: clamp(round(x / factor), low, high)
void quantize_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  form_loop(a, b, out, count, [](F32 x, const std::array<F32, 9>& numbers) {
    const auto& [slope, offset, low, high, height, weight, factor, scale, shift] = numbers;
    return min(max(__builtin_wasm_nearest_f32x4(x / factor), low), high);
  });
}

using Argument = Formula::Argument;
using Source = Formula::Source;

// Reads a gate off some terms of a formula, from the last one back.
class GateMatcher {
 public:
  GateMatcher(const Formula& formula, Range terms) : formula_(formula), terms_(terms) {}

  // Null unless the terms are one of those forms and nothing else.
  KESTREL_COLD ElementLoop match() {
    const ElementLoop loop = match_quantization();
    if (loop != nullptr) return loop;
    gate = {};
    peeled_ = 0;
    return match_gate();
  }

  Gate gate;

 private:
  KESTREL_COLD ElementLoop match_quantization() {
    Argument at = Formula::after(terms_.end);
    peel(at, kMinimum, gate.high);
    peel(at, kMaximum, gate.low);
    if (!peel(at, kRound) || !peel(at, kDiv, gate.factor)) return nullptr;
    return peeled_ == 4 && terms_.size() == 4 && is_input(at) ? quantize_loop : nullptr;
  }

  KESTREL_COLD ElementLoop match_gate() {
    Argument at = Formula::after(terms_.end);
    const bool shifts = peel(at, kAdd, gate.shift);
    peel(at, kMul, gate.scale);
    const bool divides = peel(at, kDiv, gate.factor);
    if (!divides && shifts) return nullptr;
    if (!divides) gate.factor = std::exchange(gate.scale, 1.0F);
    const Formula::Term* product = term_at(at, kMul);
    if (product == nullptr) return nullptr;
    Argument ramp = product->arguments[0];
    Argument line = product->arguments[1];
    if (!is_line(line)) std::swap(ramp, line);
    peel(line, kMul, gate.weight);
    peel(ramp, kMul, gate.height);
    const int before_clamp = peeled_;
    if (peel(ramp, kRelu6)) {
      gate.low = 0;
      gate.high = 6;
    } else {
      peel(ramp, kMinimum, gate.high);
      peel(ramp, kMaximum, gate.low);
    }
    const bool clamps = peeled_ > before_clamp;
    peel(ramp, kAdd, gate.offset);
    const bool is_gelu = !clamps && !divides && peel(ramp, unary_function(KESTREL_UNARY_ERF));
    const bool divides_first = is_gelu && peel(ramp, kDiv, gate.slope);
    if (!divides_first) peel(ramp, kMul, gate.slope);
    if (!is_input(ramp) || !is_input(line) || peeled_ + 1 != terms_.size()) return nullptr;
    if (is_gelu) return divides_first ? gelu_loop<true> : gelu_loop<false>;
    const bool has_inner = gate.slope != 1 || gate.height != 1;
    if (divides) return has_inner ? gate_loop<true, true> : gate_loop<true, false>;
    return has_inner ? gate_loop<false, true> : gate_loop<false, false>;
  }

  [[nodiscard]] bool is_input(const Argument& at) const {
    return at == Formula::after(terms_.begin);
  }

  [[nodiscard]] bool is_line(Argument at) const {
    float weight = 1;
    GateMatcher(formula_, terms_).peel(at, kMul, weight);
    return is_input(at);
  }

  // Null unless `at` is one of the terms, and applies `function`.
  [[nodiscard]] const Formula::Term* term_at(const Argument& at, ElementFunction function) const {
    if (at.source != Source::kTerm || at.number < terms_.begin) return nullptr;
    const Formula::Term& term = formula_.terms[at.number];
    return term.code.function == function ? &term : nullptr;
  }

  // If `at` is `function` of something, it becomes that.
  bool peel(Argument& at, ElementFunction function) {
    const Formula::Term* term = term_at(at, function);
    if (term == nullptr) return false;
    at = term->arguments[0];
    ++peeled_;
    return true;
  }

  // The same for `function` of something and a constant.
  [[gnu::noinline]] bool peel(Argument& at, ElementFunction function, float& constant) {
    const Formula::Term* term = term_at(at, function);
    if (term == nullptr) return false;
    auto [inner, other, unused] = term->arguments;
    if (inner.source == Source::kConstant && (function == kAdd || function == kMul)) {
      std::swap(inner, other);
    }
    if (inner.source == Source::kConstant || other.source != Source::kConstant ||
        std::isnan(other.constant)) {
      return false;
    }
    at = inner;
    constant = other.constant;
    ++peeled_;
    return true;
  }

  const Formula& formula_;
  Range terms_;
  int peeled_ = 0;
};

}  // namespace

KESTREL_COLD Tail::Tail(const Formula& formula, int first) {
  const int count = static_cast<int>(formula.terms.size());
  int gated = count;
  for (; gated > first; --gated) {
    GateMatcher matcher(formula, {first, gated});
    const ElementLoop loop =
        formula.is_read_past({first, gated - 1}, gated) ? nullptr : matcher.match();
    if (loop == nullptr) continue;
    const auto numbers = as<std::array<float, 9>>(matcher.gate);
    constants_.assign(numbers.begin(), numbers.end());
    constants_.resize(kLoopUnit);
    stages_.push_back({loop, {0, ~0}, gated - first});
    break;
  }
  for (int i = gated; i < count; ++i) {
    const auto& [code, arguments] = formula.terms[i];
    Stage stage{op_of(code).loop, {}, i + 1 - first};
    for (const int side : {0, 1}) {
      const auto& [source, number, width, constant] = arguments[side];
      if (source == Source::kTerm) stage.arguments[side] = number + 1 - first;
      if (source != Source::kConstant) continue;
      stage.arguments[side] = ~static_cast<int>(constants_.size());
      constants_.resize(constants_.size() + kBlock, constant);
    }
    stages_.push_back(stage);
  }
}

void Tail::apply_block(float* x, int count) const {
  alignas(64) std::array<std::array<float, kBlock>, kMostTerms> terms;
  const auto find = [&](int term) -> const float* {
    return term < 0 ? &constants_[~term] : term == 0 ? x : terms[term].data();
  };
  for (const Stage& stage : stages_) {
    stage.loop(find(stage.arguments[0]), find(stage.arguments[1]), nullptr,
               &stage == &stages_.back() ? x : terms[stage.result].data(), count);
  }
}

void Tail::apply(float* x, int count) const {
  const int whole = count & -kLoopUnit;
  // With no terms or rows of constants in between, a block may have any length.
  const bool is_direct = stages_.size() == 1 && std::ssize(constants_) < kBlock;
  const int block = is_direct ? whole : kBlock;
  for (int at = 0; at < whole; at += block) apply_block(x + at, std::min(block, whole - at));
  if (whole == count) return;
  std::array<float, kLoopUnit> rest{};
  copy_row(rest.data(), x + whole, count - whole);
  apply_block(rest.data(), kLoopUnit);
  copy_row(x + whole, rest.data(), count - whole);
}

}  // namespace kestrel
