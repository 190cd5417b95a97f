// Convolution and pooling.
#include "models/onnx/ops/windows.h"

#include <algorithm>

namespace kestrel::models::onnx {
namespace {

// From [a, b, ...window] to [...window, b, a].
Tensor filter_of(In w) { return transpose(w, Ints::up_to(w.rank()).part(2) + Ints{1, 0}); }

constexpr auto kFilterOf = [](In w) { return filter_of(w); };

Ints spatial_axes(In x) { return Ints::up_to(x.rank()).part(2); }

struct Convolution {
  explicit Convolution(Node& n) : attributes(n), groups(n.integer("group", 1)) {}

  // Of a channels-first input, channels-last.
  Tensor operator()(In input, In filter) const {
    const Tensor x = channels_last(input);
    return convolve(x, filter, attributes.over(x, filter.shape().part(0, -2)), groups);
  }

  WindowAttributes attributes;
  int groups;
};

Work define_transposed(Node& n) {
  n.prepare(1, kFilterOf);
  return [attributes = WindowAttributes(n), groups = n.integer("group", 1),
          extras = n.ints("output_padding"),
          wanted = n.ints("output_shape")](In input, In filter, In bias) {
    const Tensor x = channels_last(input);
    const Ints sizes = filter.shape().part(0, -2);
    Window window = attributes.stated(sizes);
    Ints lengths;
    for (int i = 0; i < sizes.size(); ++i) {
      const int stride = window.strides[i];
      const int full = stride * (x.size(i + 1) - 1) + extent_of(sizes[i], window.dilations[i]) +
                       extras.at_or(i, 0);
      const bool is_same = attributes.mode >= WindowAttributes::kUpper;
      if (wanted.empty() && !is_same) {
        lengths.push_back(full - window.before[i] - window.after[i]);
        continue;
      }
      lengths.push_back(wanted.empty() ? x.size(i + 1) * stride : wanted[i - sizes.size()]);
      // A longer result than the full one grows at its end.
      window.before[i] = attributes.first_half(std::max(full - lengths[i], 0));
    }
    return channels_first(plus(spread_at(x, filter, window, groups, lengths), bias));
  };
}

struct Pooling {
  explicit Pooling(Node& n) : attributes(n), rounds_up(n.flag("ceil_mode")) {
    if (attributes.sizes.empty()) fail("it lacks the attribute kernel_shape.");
  }

  // The pads after the input grow to hold the last window. onnxruntime counts the windows by a
  // division towards zero, so there is one even if the input is a little too small.
  [[nodiscard]] Window fitted(In x, Window window) const {
    for (int i = 0; i < window.strides.size(); ++i) {
      const int stride = window.strides[i];
      const int reach = window.before[i] + x.size(i + 1);
      const int room =
          reach + window.after[i] - extent_of(attributes.sizes[i], window.dilations[i]);
      int last = quotient(room, stride) * stride;
      // Rounding up adds a window, unless that would start in the padding.
      if (rounds_up && last < room && last + stride < reach) last += stride;
      window.after[i] += std::max(last - room, 0);
    }
    return window;
  }
  [[nodiscard]] Window stated(In x) const { return attributes.over(x, attributes.sizes); }

  // With the pads of `zeros` counted as zeros.
  [[nodiscard]] Tensor average_padded(In x, const Window& zeros) const {
    Window window = fitted(x, stated(x));
    Ints pads{0, 0};
    for (int i = 0; i < window.strides.size(); ++i) {
      pads = pads + Ints{std::exchange(window.before[i], 0), zeros.after[i]};
      window.after[i] -= zeros.after[i];
    }
    return average_pool(pad(x, pads + Ints{0, 0}), attributes.sizes, window);
  }

  WindowAttributes attributes;
  bool rounds_up;
};

Work define_max_pool(Node& n) {
  const Pooling pooling(n);
  if (n.output_count > 1 && pooling.attributes.sizes.size() > 2)
    n.lack("indices in three dimensions");
  return [pooling, wants_indices = n.output_count > 1,
          is_column_major = n.flag("storage_order")](In input) -> Tensors {
    const Tensor x = channels_last(input);
    const Ints& sizes = pooling.attributes.sizes;
    const Window window = pooling.fitted(x, pooling.stated(x));
    const Tensor y = channels_first(max_pool(x, sizes, window));
    if (!wants_indices) return y;
    const Tensor planes =
        reshape(input, Ints{input.size(0) * input.size(1)} + input.shape().part(2) + Ints{1});
    const Tensor indices = reshape(max_pool_indices(planes, sizes, window), y.shape());
    if (!is_column_major || sizes.size() == 1) return {y, cast(indices, kInt64)};
    const int width = input.size(3);
    const Tensor within = modulo(indices, input.size(2) * width);
    return {
        y, cast(indices - within + modulo(within, width) * input.size(2) + within / width, kInt64)};
  };
}

Work define_unpool(Node& n) {
  return [attributes = WindowAttributes(n)](In x, In indices, In wanted) {
    const Window window = attributes.stated(attributes.sizes);
    Ints shape = wanted ? ints_of(wanted) : x.shape();
    for (int i = 0; i < attributes.sizes.size() && !wanted; ++i) {
      shape[i + 2] = (shape[i + 2] - 1) * window.strides[i] + attributes.sizes[i] -
                     window.before[i] - window.after[i];
    }
    return reshape(
        scatter_elements(flatten(fill(x.dtype(), shape, 0)), flatten(indices), flatten(x), 0),
        shape);
  };
}

// A transposed convolution whose filter puts each tap's own channel in its place.
Work define_columns_to_image(Node& n) {
  return [attributes = WindowAttributes(n)](In columns, In image, In block) {
    const Ints sizes = ints_of(block);
    const Ints lengths = ints_of(image);
    const Window window = attributes.stated(sizes);
    const int taps = sizes.product();
    const int planes = columns.size(0) * quotient(columns.size(1), taps);
    Ints shape{planes, taps};
    for (int i = 0; i < sizes.size(); ++i) {
      const int room = lengths[i] + window.before[i] + window.after[i] -
                       extent_of(sizes[i], window.dilations[i]);
      shape.push_back(quotient(room, window.strides[i]) + 1);
    }
    const Tensor filter =
        reshape(as_float(equal(counting(taps, 0, 2), counting(taps))), sizes + Ints{1, taps});
    const Tensor y = spread_at(channels_last(reshape(columns, shape)), filter, window, 1, lengths);
    return reshape(y, Ints{columns.size(0), columns.size(1) / taps} + lengths);
  };
}

constexpr Op kOps[] = {
    {"Conv", 2, define_conv},
    {"ConvTranspose", 2, define_transposed},
    {"MaxPool", 1, define_max_pool},
    {"AveragePool", 1, define_average_pool},
    {"LpPool", 1,
     [](Node& n) {
       return [pooling = Pooling(n), p = n.integer("p", 2)](In input) {
         const Tensor x = power(abs(channels_last(input)), p);
         const Tensor means = pooling.average_padded(x, pooling.fitted(x, pooling.stated(x)));
         return channels_first(power(means * pooling.attributes.sizes.product(), 1.0 / p));
       };
     }},
    {"GlobalAveragePool", 1, [](In x) { return mean(x, spatial_axes(x)); }},
    {"GlobalMaxPool", 1, [](In x) { return reduce(KESTREL_REDUCE_MAX, x, spatial_axes(x), true); }},
    {"GlobalLpPool", 1,
     [](Node& n) {
       return [p = n.integer("p", 2)](In x) {
         return power(sum(power(abs(x), p), spatial_axes(x)), 1.0 / p);
       };
     }},
    {"MaxUnpool", 2, define_unpool},
    {"Col2Im", 3, define_columns_to_image},
};

}  // namespace

WindowAttributes::WindowAttributes(Node& node)
    : sizes(node.ints("kernel_shape")),
      strides(node.ints("strides")),
      dilations(node.ints("dilations")),
      pads(node.ints("pads")),
      mode(node.choice("auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")) {
  if (mode != kStated) pads = {};
  if (sizes.size() > 3) node.lack("more than three spatial axes");
}

Window WindowAttributes::stated(const Ints& size) const {
  const int count = size.size();
  const auto given = [](const Ints& list, int length, int fallback) {
    return list.empty() ? Ints::filled(length, fallback) : list;
  };
  const Ints both = given(pads, 2 * count, 0);
  Window window{given(strides, count, 1), given(dilations, count, 1), both.part(0, count),
                both.part(count)};
  if ((!sizes.empty() && sizes != size) || window.strides.size() != count ||
      window.dilations.size() != count || both.size() != 2 * count) {
    fail("its attributes do not fit a window of %s.", size.text().c_str());
  }
  return window;
}

Window WindowAttributes::over(In x, const Ints& size) const {
  Window window = stated(size);
  if (x.rank() != size.size() + 2)
    fail("a window of %s does not fit an input of rank %d.", size.text().c_str(), x.rank());
  for (int i = 0; i < size.size() && mode >= kUpper; ++i) {
    const int last = quotient(x.size(i + 1) - 1, window.strides[i]) * window.strides[i];
    const int total = std::max(last + extent_of(size[i], window.dilations[i]) - x.size(i + 1), 0);
    window.before[i] = first_half(total);
    window.after[i] = total - window.before[i];
  }
  return window;
}

int integer_convolution(Node& node, Quantized x, Quantized w) {
  const Convolution convolution(node);
  if (const Ints slots = byte_layer(node, x, w, Weights::kFilter, convolution.groups);
      !slots.empty()) {
    return node.derive(slots, [convolution](In input, In zero, In filter, In zeros) {
      const Tensor image = channels_last(input);
      const Window window = convolution.attributes.over(image, filter.shape().part(0, -2));
      return convolve_bytes(image, zero, filter, zeros, window, convolution.groups);
    });
  }
  const int filter = node.derive(
      {w.stored, w.zero}, [](In stored, In zero) { return centred(filter_of(stored), zero); });
  return node.derive({x.stored, x.zero, filter}, [convolution](In stored, In zero, In weights) {
    const Tensor input = centred(stored, zero ? reshape(zero, {}) : zero);
    // No float32 holds a longer sum exactly, so then the weights are taken in two digits of
    // base 16.
    constexpr int kMostTerms = 256;
    if (weights.shape().part(0, -1).product() <= kMostTerms)
      return cast(convolution(input, weights), kInt32);
    const Tensor high = round(weights / 16);
    return cast(convolution(input, high), kInt32) * 16 +
           cast(convolution(input, weights - high * 16), kInt32);
  });
}

Work define_conv(Node& n) {
  if (const auto quantized = dequantized_inputs(n, 0)) {
    const int sums = integer_convolution(n, quantized->x, quantized->w);
    return n.gives({scaled_sums(n, sums, quantized->factor, n.input(2), true)});
  }
  n.prepare(1, kFilterOf);
  return [convolution = Convolution(n)](In x, In filter, In bias) {
    return channels_first(plus(convolution(x, filter), bias));
  };
}

Work define_average_pool(Node& n) {
  return [pooling = Pooling(n), counts_pads = n.flag("count_include_pad"),
          is_old = n.opset < 19](In input) {
    const Tensor x = channels_last(input);
    const Window window = pooling.stated(x);
    const Window fitted = pooling.fitted(x, window);
    if (!counts_pads) return channels_first(average_pool(x, pooling.attributes.sizes, fitted));
    // Before opset 19, onnxruntime counts all of a window that is larger than the padded input.
    return channels_first(
        pooling.average_padded(x, is_old && !pooling.rounds_up ? fitted : window));
  };
}

const Ops kWindowOps = kOps;

}  // namespace kestrel::models::onnx
