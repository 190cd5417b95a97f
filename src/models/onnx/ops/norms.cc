// The normalizations, and onnxruntime's fusions of them.
#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

constexpr int kRms = 1;

Tensor per_channel(In x, In scale, In shift) {
  return x * along(scale, 1, x.rank()) + along(shift, 1, x.rank());
}

Ints axes_from(int axis, In x) { return Ints::up_to(x.rank()).part(axis_of(axis, x.rank())); }

Tensor batch_norm(In x, const Tensors& statistics, float epsilon, bool is_spatial) {
  Tensors shaped;
  for (In v : statistics) shaped.push_back(is_spatial && x.rank() > 1 ? along(v, 1, x.rank()) : v);
  if (x.dtype() != kFloat32) {
    return (x - shaped[2]) / sqrt(shaped[3] + epsilon) * shaped[0] + shaped[1];
  }
  Call c;
  return c.give(kestrel_batch_norm(c(x), c(shaped[2]), c(shaped[3]), c(shaped[0]), c(shaped[1]),
                                   epsilon, c.out));
}

// In training, the batch's own statistics count, and the running ones move towards them.
Work define_batch_norm(Node& n) {
  return [epsilon = n.real("epsilon", 1e-5F), momentum = n.real("momentum", 0.9F),
          is_spatial = n.flag("spatial", true),
          is_training = n.flag("training_mode", n.output_count > 1)](
             In x, In scale, In shift, In centre, In variance) -> Tensors {
    if (!is_training) return batch_norm(x, {scale, shift, centre, variance}, epsilon, is_spatial);
    const Ints axes = Ints{0} + Ints::up_to(x.rank()).part(2);
    const Tensor own_centre = mean(x, axes);
    const Tensor own_variance = mean(square(x - own_centre), axes, false);
    return {batch_norm(x, {scale, shift, flatten(own_centre), own_variance}, epsilon, true),
            centre * momentum + flatten(own_centre) * (1 - momentum),
            variance * momentum + own_variance * (1 - momentum)};
  };
}

Work define_layer_norm(Node& n) {
  n.ignore("stash_type");
  return [is_rms = n.code == kRms, axis = n.integer("axis", -1), epsilon = n.real("epsilon", 1e-5F),
          wants_more = n.output_count > 1](In x, In scale, In shift) -> Tensors {
    const Tensors parts = standardize(x, axes_from(axis, x), epsilon, !is_rms);
    const Tensor y = plus(parts[0] * cast(scale, x.dtype()), shift);
    if (!wants_more) return y;
    return is_rms ? Tensors{y, 1 / parts[2]} : Tensors{y, parts[1], 1 / parts[2]};
  };
}

Work define_group_norm(Node& n) {
  n.ignore("stash_type");
  // Before opset 21 there is one scale for each group.
  return [epsilon = n.real("epsilon", 1e-5F), groups = n.integer("num_groups"),
          is_old = n.opset < 21](In x, In scale, In shift) {
    const Tensor y = standardize(reshape(x, {x.size(0), groups, -1}), {2}, epsilon)[0];
    return is_old ? reshape(per_channel(y, scale, shift), x.shape())
                  : per_channel(reshape(y, x.shape()), scale, shift);
  };
}

Work define_mean_variance(Node& n) {
  Ints axes = n.ints("axes");
  if (axes.empty()) axes = n.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  return [axes, divides = n.flag("normalize_variance", true)](In x) {
    const Tensors parts = standardize(x, axes, 0);
    return divides ? (x - parts[1]) / (parts[2] + 1e-9) : x - parts[1];
  };
}

Work define_local_norm(Node& n) {
  const int size = n.integer("size");
  if (size % 2 == 0) n.lack("an even size");
  return [size, alpha = n.real("alpha", 1e-4F), beta = n.real("beta", 0.75F),
          bias = n.real("bias", 1)](In x) {
    return along_last(x, 1, [&](In rows) {
      Call c;
      return c.give(kestrel_lrn(c(rows), (size - 1) / 2, bias, alpha / static_cast<float>(size),
                                beta, c.out));
    });
  };
}

constexpr Op kOps[] = {
    {"BatchNormalization", 5, define_batch_norm},
    {"InstanceNormalization", 3,
     [](Node& n) {
       return [epsilon = n.real("epsilon", 1e-5F)](In x, In scale, In shift) {
         return per_channel(standardize(x, Ints::up_to(x.rank()).part(2), epsilon)[0], scale,
                            shift);
       };
     }},
    {"GroupNormalization", 3, define_group_norm},
    {"LayerNormalization", 2, define_layer_norm},
    {"RMSNormalization", 2, define_layer_norm, kRms},
    {"SimplifiedLayerNormalization", 2, define_layer_norm, kRms},
    {"MeanVarianceNormalization", 1, define_mean_variance},
    {"LpNormalization", 1,
     [](Node& n) {
       const int p = n.integer("p", 2);
       if (p != 1 && p != 2) fail("p must be 1 or 2.");
       return [p, axis = n.integer("axis", -1)](In x) {
         const Tensor norm = p == 1 ? sum(abs(x), {axis}) : sqrt(sum(square(x), {axis}));
         return x / select(equal(norm, 0), 1, norm);
       };
     }},
    {"LRN", 1, define_local_norm},
};

Work define_skip_norm(Node& n) {
  const bool is_rms = n.code == kRms;
  if (is_rms) n.inputs = n.inputs.part(0, 3) + Ints{kNone} + n.inputs.part(3);
  return [is_rms, epsilon = n.real("epsilon", 1e-12F)](In x, In skip, In scale, In shift, In bias) {
    const Tensor total = plus(x, bias) + skip;
    const Tensors parts = standardize(total, {-1}, epsilon, !is_rms);
    return Tensors{plus(parts[0] * scale, shift), parts[1], 1 / parts[2], total};
  };
}

// Of the ids of words and segments, the tables of words, positions and segments, the norm's scale
// and shift, the mask and the ids of positions.
Work define_embedding(Node& n) {
  n.ignore("mask_index_type");
  return [epsilon = n.real("epsilon", 1e-12F)](const Tensors& in) {
    Tensor total =
        gather(in[2], in[0], 0) + gather(in[3], in[8] ? in[8] : counting(in[0].size(1)), 0);
    if (in[1]) total = total + gather(in[4], in[1], 0);
    const Tensor lengths =
        in[7] ? sum(cast(equal(in[7], 1), kInt32), {1}, false) : fill(kInt32, {in[0].size(0)}, 0);
    return Tensors{standardize(total, {-1}, epsilon)[0] * in[5] + in[6], lengths, total};
  };
}

constexpr Op kFused[] = {
    {"SkipLayerNormalization", 3, define_skip_norm},
    {"SkipSimplifiedLayerNormalization", 3, define_skip_norm, kRms},
    {"EmbedLayerNormalization", 1, define_embedding},
};

}  // namespace

const Ops kNormOps = kOps;
const Ops kFusedNormOps = kFused;

}  // namespace kestrel::models::onnx
