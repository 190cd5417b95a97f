#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

// From a last axis of 1 for real numbers, or of 2 for complex ones.
Tensor complex_of(In x) {
  const Tensor real = as_float(pick(x, -1, 0));
  return x.size(-1) == 1 ? real : binary(KESTREL_BINARY_COMPLEX, real, as_float(pick(x, -1, 1)));
}

Tensor pairs_of(In x, DType dtype) {
  return cast(stack({unary(KESTREL_UNARY_REAL, x), unary(KESTREL_UNARY_IMAG, x)}, -1), dtype);
}

Tensor spectrum(In x, int length, bool inverse, bool is_one_sided) {
  const Tensor all = fourier(x, length, inverse);
  return is_one_sided ? slice_axis(all, -1, 0, length / 2 + 1) : all;
}

// The real signal of one side of a spectrum. Each frequency but 0 and the highest stands for two.
Tensor real_signal(In x, int length) {
  const Tensor places = counting(std::min(x.size(-1), length / 2 + 1));
  const Tensor weights = select(equal(places, 0) | equal(places * 2, length), scalar(1), 2);
  const Tensor side =
      cast(slice_axis(x, -1, 0, places.count()), kComplex64) * cast(weights, kComplex64);
  return unary(KESTREL_UNARY_REAL, fourier(side, length, true));
}

Work define_transform(Node& n) {
  return [inverse = n.flag("inverse"), is_one_sided = n.flag("onesided"),
          fixed = n.opset < 20 ? n.integer("axis", 1) : -2](In x, In length, In given) {
    const int axis = axis_of(given ? int_of(given) : fixed, x.rank());
    const Tensor signal = move_axis(complex_of(x), axis, -1);
    if (inverse && is_one_sided) {
      const Tensor y = real_signal(signal, length ? int_of(length) : 2 * (x.size(axis) - 1));
      return cast(unsqueeze(move_axis(y, -1, axis), {-1}), x.dtype());
    }
    return pairs_of(
        move_axis(spectrum(signal, length ? int_of(length) : x.size(axis), inverse, is_one_sided),
                  -1, axis),
        x.dtype());
  };
}

Work define_short_transform(Node& n) {
  return [is_one_sided = n.flag("onesided", true)](In x, In hop, In window, In size) {
    const Tensor signal = x.rank() == 2 ? as_float(x) : complex_of(x);
    const int length = size ? int_of(size) : window ? window.count() : signal.size(1);
    const int count = quotient(signal.size(1) - length, int_of(hop)) + 1;
    const Tensor frames = gather(signal, counting(count, 0, 2) * int_of(hop) + counting(length), 1);
    return pairs_of(spectrum(window ? frames * cast(window, frames.dtype()) : frames, length, false,
                             is_one_sided),
                    x.dtype());
  };
}

DType output_dtype(Node& n) {
  const ElementType* type = n.type("output_datatype");
  return type != nullptr ? type->wide() : kFloat32;
}

// A sum of cosines, with these weights.
Work window_of(Node& n, double first, double second, double third = 0) {
  return [first, second, third, dtype = output_dtype(n),
          is_periodic = n.flag("periodic", true)](In given) {
    const int size = int_of(given);
    const Tensor angles = progression(
        kFloat64, 0, 2 * std::numbers::pi / std::max(is_periodic ? size : size - 1, 1), size);
    return cast(unary(KESTREL_UNARY_COS, angles) * second +
                    unary(KESTREL_UNARY_COS, angles * 2) * third + first,
                dtype);
  };
}

Work define_mel_weights(Node& n) {
  return [dtype = output_dtype(n)](In band_count, In length, In rate, In lowest, In highest) {
    const int bands = int_of(band_count);
    // Evenly apart on the mel scale, and so by even factors in 700 plus the frequency.
    const double low = 700 + real_of(lowest);
    const Tensor hertz = power((700 + real_of(highest)) / low,
                               progression(kFloat64, 0, 1.0 / (bands + 2.0), bands + 2)) *
                             low -
                         700;
    const Tensor edges =
        unary(KESTREL_UNARY_FLOOR, hertz * (real_of(length) + 1) / real_of(rate) + 1e-9);
    const Tensor bins = cast(counting(int_of(length) / 2 + 1, 0, 2), kFloat64);
    const Tensor left = slice_axis(edges, 0, 0, bands);
    const Tensor centre = slice_axis(edges, 0, 1, bands);
    const Tensor right = slice_axis(edges, 0, 2, bands);
    const Tensor slope =
        select(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre));
    return cast(select(equal(bins, centre), 1, maximum(slope, 0)), dtype);
  };
}

constexpr Op kOps[] = {
    {"DFT", 1, define_transform},
    {"STFT", 2, define_short_transform},
    {"HannWindow", 1, [](Node& n) { return window_of(n, 0.5, -0.5); }},
    {"HammingWindow", 1, [](Node& n) { return window_of(n, 25.0 / 46, -21.0 / 46); }},
    {"BlackmanWindow", 1, [](Node& n) { return window_of(n, 0.42, -0.5, 0.08); }},
    {"MelWeightMatrix", 5, define_mel_weights},
};

}  // namespace

const Ops kSignalOps = kOps;

}  // namespace kestrel::models::onnx
