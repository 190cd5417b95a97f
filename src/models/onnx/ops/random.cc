// Noise, as speech synthesis uses it. ONNX leaves the generator open.
#include <emscripten/emscripten.h>

#include <bit>
#include <numbers>

#include "models/onnx/ops/ops.h"
#include "models/replays.h"

namespace kestrel::models::onnx {
namespace {

class Generator {
 public:
  // Without a seed, the clock gives one.
  explicit Generator(Node& n) {
    static uint64_t unseeded = 0;
    n.is_random = true;
    seed_ = n.has("seed") ? std::bit_cast<uint32_t>(n.real("seed", 0))
                          : mix(std::bit_cast<uint64_t>(emscripten_get_now()), ++unseeded);
  }

  uint64_t next() const {
    note_unrepeatable("it runs a model that draws random numbers.");
    return mix(seed_, ++draws_);
  }

  // Above 0 and below 1.
  [[nodiscard]] Tensor uniform(const Ints& shape) const {
    const uint64_t stream = next();
    void* data = nullptr;
    const Tensor x = Tensor::create(kFloat32, shape, data);
    for (int i = 0, count = x.count(); i < count; ++i) {
      static_cast<float*>(data)[i] = (static_cast<float>(mix(stream, i) >> 41) + 0.5F) * 0x1p-23F;
    }
    return Tensor::share(x.handle());
  }

  // The method of Box and Muller.
  [[nodiscard]] Tensor normal(const Ints& shape) const {
    const Tensor radius = sqrt(log(uniform(shape)) * -2);
    return radius * unary(KESTREL_UNARY_COS, uniform(shape) * (2 * std::numbers::pi));
  }

 private:
  uint64_t seed_;
  mutable uint64_t draws_ = 0;
};

DType dtype_for(const ElementType* type, In like) {
  return type != nullptr ? type->wide() : like ? like.dtype() : kFloat32;
}

constexpr int kNormal = 1;

Work drawing(Node& n) {
  const bool is_normal = n.code == kNormal;
  const float offset = n.real(is_normal ? "mean" : "low", 0);
  return [generator = Generator(n), is_normal, offset,
          scale = is_normal ? n.real("scale", 1) : n.real("high", 1) - offset,
          fixed = n.ints("shape"), type = n.type("dtype")](In like) {
    const Ints& shape = like ? like.shape() : fixed;
    return cast((is_normal ? generator.normal(shape) : generator.uniform(shape)) * scale + offset,
                dtype_for(type, like));
  };
}

constexpr Op kOps[] = {
    {"RandomNormal", 0, drawing, kNormal},
    {"RandomNormalLike", 1, drawing, kNormal},
    {"RandomUniform", 0, drawing},
    {"RandomUniformLike", 1, drawing},
    {"Bernoulli", 1,
     [](Node& n) {
       return [generator = Generator(n), type = n.type("dtype")](In odds) {
         return cast(generator.uniform(odds.shape()) < as_float(odds), dtype_for(type, odds));
       };
     }},
    {"Multinomial", 1,
     [](Node& n) {
       return [generator = Generator(n), count = n.integer("sample_size", 1),
               type = n.type("dtype")](In logits) {
         Call c;
         const auto seed = static_cast<double>(generator.next() >> 11);
         const Tensor drawn =
             c.give(kestrel_multinomial(c(as_float(softmax(logits))), count, seed, c.out));
         return cast(drawn, dtype_for(type, drawn));
       };
     }},
};

}  // namespace

const Ops kRandomOps = kOps;

}  // namespace kestrel::models::onnx
