#include <algorithm>
#include <cstdlib>

#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

Work define_slice(Node& n) {
  for (int place = 0; const char* name : {"starts", "ends", "axes"})
    list_as_input(n, name, ++place, 10);
  return [](In x, In first_list, In end_list, In axis_list, In stride_list) {
    const Ints starts = ints_of(first_list);
    const Ints ends = ints_of(end_list);
    const Ints axes = axis_list ? ints_of(axis_list) : Ints::up_to(starts.size());
    const Ints given = stride_list ? ints_of(stride_list) : Ints::filled(starts.size(), 1);
    if (!first_list || ends.size() != starts.size() || axes.size() != starts.size() ||
        given.size() != starts.size()) {
      fail("starts, ends, axes and steps must have one length.");
    }
    Ints begin = Ints::filled(x.rank(), 0);
    Ints size = x.shape();
    Ints strides = Ints::filled(x.rank(), 1);
    for (int i = 0; i < starts.size(); ++i) {
      const int axis = axes[i];
      const int64_t length = x.size(axis);
      const int64_t by = given[i];
      if (by == 0) fail("a step is 0.");
      if (length == 0) continue;
      const int64_t last = by > 0 ? length : length - 1;
      const auto place = [&](int64_t at, int64_t least) {
        return std::clamp(at < 0 ? at + length : at, least, last);
      };
      const int64_t from = place(starts[i], 0);
      // To onnxruntime, the largest integer means the far end in either direction.
      const int64_t to = by < 0 && ends[i] == INT_MAX ? -1 : place(ends[i], by > 0 ? 0 : -1);
      size[axis] =
          static_cast<int>(std::max<int64_t>((to - from + by - (by > 0 ? 1 : -1)) / by, 0));
      begin[axis] = size[axis] > 0 ? static_cast<int>(from) : 0;
      strides[axis] = size[axis] > 1 ? given[i] : 1;
    }
    return slice(x, begin, size, strides);
  };
}

enum Mode : uint8_t { kConstant, kEdge, kWrap, kReflect };

// Where place i of a padded axis reads.
int source_of(int mode, int i, int size) {
  if (mode == kEdge || size == 1) return std::clamp(i, 0, size - 1);
  if (mode == kWrap) return (i % size + size) % size;
  return size - 1 - std::abs(std::abs(i) % (2 * size - 2) - (size - 1));
}

// A negative pad crops, perhaps into the pad of the other side.
Tensor padded(In x, Ints pads, int mode, In value) {
  Tensor y = x;
  bool can_mirror = mode == kReflect;
  for (int axis = 0; axis < x.rank(); ++axis) {
    int& before = pads[2 * axis];
    int& after = pads[2 * axis + 1];
    const int64_t size = x.size(axis);
    const int64_t first = std::clamp<int64_t>(-int64_t{before}, 0, size);
    const int64_t kept = std::clamp<int64_t>(size + after, first, size) - first;
    if (kept < size)
      y = slice_axis(y, axis, kept > 0 ? static_cast<int>(first) : 0, static_cast<int>(kept));
    const int length = saturated(static_cast<double>(size + before + after));
    before = kept > 0 ? std::max(before, 0) : length;
    after = kept > 0 ? std::max(after, 0) : 0;
    can_mirror &= std::max(before, after) < kept;
  }
  if (mode == kConstant) return pad_with(y, pads, value);
  if (can_mirror) return mirror_pad(y, pads, false);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int before = pads[2 * axis];
    const int size = y.size(axis);
    if (before == 0 && pads[2 * axis + 1] == 0) continue;
    if (size == 0) fail("an empty axis cannot be padded with its own elements.");
    Ints places = Ints::up_to(before + size + pads[2 * axis + 1]);
    for (int& place : places) place = source_of(mode, place - before, size);
    y = gather(y, tensor_of(places, kInt32), axis);
  }
  return y;
}

Work define_pad(Node& n) {
  list_as_input(n, "paddings", 1, 2);
  list_as_input(n, "pads", 1, 11);
  if (n.opset < 11 && n.has("value"))
    n.inputs = {n.input(0), n.input(1), n.constant(scalar(n.real("value", 0)))};
  return
      [mode = n.choice("mode", "constant edge wrap reflect")](In x, In counts, In value, In named) {
        const Ints axes = named ? ints_of(named) : Ints::up_to(x.rank());
        const Ints list = ints_of(counts);
        if (list.size() != 2 * axes.size())
          fail("pads must hold two counts for each of %d axes.", axes.size());
        Ints pads = Ints::filled(2 * x.rank(), 0);
        for (int i = 0; i < list.size(); ++i)
          pads[2 * axis_of(axes[i % axes.size()], x.rank()) + i / axes.size()] = list[i];
        return padded(x, pads, mode, value);
      };
}

Work define_split(Node& n) {
  list_as_input(n, "split", 1, 13);
  const int count = n.integer("num_outputs", n.output_count);
  if (count < n.output_count)
    fail("it has %d outputs, but num_outputs is %d.", n.output_count, count);
  return [axis = n.integer("axis", 0), count](In x, In given) {
    Ints sizes = ints_of(given);
    const int each = quotient(x.size(axis) + count - 1, count);
    if (sizes.empty()) {
      for (const int i : Ints::up_to(count))
        sizes.push_back(std::clamp(x.size(axis) - i * each, 0, each));
    }
    return split(x, axis, sizes);
  };
}

Work define_reshape(Node& n) {
  list_as_input(n, "shape", 1, 5);
  return [allows_zero = n.flag("allowzero")](In x, In given) {
    Ints shape = ints_of(flatten(given));
    for (int axis = 0; axis < shape.size() && !allows_zero; ++axis) {
      if (shape[axis] == 0) shape[axis] = x.size(axis);
    }
    return reshape(x, shape);
  };
}

// Exporters start a cache as an empty tensor of any shape.
Work define_concat(Node& n) {
  return [axis = n.opset < 4 ? n.integer("axis", 1) : n.integer("axis")](const Tensors& parts) {
    Tensors filled;
    for (In part : parts) {
      if (part.count() > 0) filled.push_back(part);
    }
    return concat(filled.size() > 0 ? filled : parts, axis);
  };
}

// Each element's column less its row.
Tensor diagonals(int rows, int columns) {
  return counting(columns, 1, 2) + counting(rows, 0, 2) * -1;
}

Work define_crop(Node& n) {
  return [border = n.ints("border"), size = n.ints("scale")](In x) {
    return slice(x, {0, 0, border[1], border[0]},
                 {x.size(0), x.size(1), size.at_or(0, x.size(2) - border[1] - border[3]),
                  size.at_or(1, x.size(3) - border[0] - border[2])},
                 {1, 1, 1, 1});
  };
}

Work define_transpose(Node& n) {
  const Ints given = n.ints("perm");
  const int slot = n.derive({n.input(0)}, [given](In x) {
    Ints order = given.empty() ? Ints::up_to(x.rank()) : given;
    if (given.empty()) std::ranges::reverse(order);
    return transpose(x, order);
  });
  if (given.empty() || given == Ints{1, 0}) n.facts(slot).transposed = n.input(0);
  return n.gives({slot});
}

constexpr Op kOps[] = {
    {"Shape", 1,
     [](Node& n) {
       return [first = n.integer("start", 0), end = n.integer("end", INT_MAX)](In x) {
         return tensor_of(x.shape().part(first, end));
       };
     }},
    {"Size", 1, [](In x) { return scalar(x.count(), kInt64); }},
    {"Reshape", 1, define_reshape},
    {"Flatten", 1,
     [](Node& n) {
       return [axis = n.integer("axis", 1)](In x) {
         const int at = axis == x.rank() ? axis : axis_of(axis, x.rank());
         return reshape(x, {x.shape().part(0, at).product(), x.shape().part(at).product()});
       };
     }},
    {"Squeeze", 1,
     [](Node& n) {
       list_as_input(n, "axes", 1, 13);
       return [](In x, In axes) { return squeeze(x, ints_of(axes)); };
     }},
    {"Unsqueeze", 1,
     [](Node& n) {
       list_as_input(n, "axes", 1, 13);
       return [](In x, In axes) { return unsqueeze(x, ints_of(flatten(axes))); };
     }},
    {"Transpose", 1, define_transpose},
    {"Concat", 1, define_concat},
    {"Split", 1, define_split},
    {"Slice", 1, define_slice},
    {"DynamicSlice", 3, define_slice},
    {"Crop", 1, define_crop},
    {"Pad", 1, define_pad},
    {"CenterCropPad", 2,
     [](Node& n) {
       return [axes = n.ints("axes")](In x, In given) {
         Ints pads = Ints::filled(2 * x.rank(), 0);
         for (int i = 0; const int size : ints_of(given)) {
           const int axis = axis_of(axes.at_or(i, i), x.rank());
           pads[2 * axis] = (size - x.size(axis)) / 2;
           pads[2 * axis + 1] = size - x.size(axis) - pads[2 * axis];
           ++i;
         }
         return padded(x, pads, kConstant, {});
       };
     }},
    {"Expand", 2, [](In x, In shape) { return broadcast_to(x, ints_of(shape)); }},
    {"Tile", 2, [](In x, In repeats) { return tile(x, ints_of(repeats)); }},
    {"DepthToSpace", 1,
     [](Node& n) {
       return [block = n.integer("blocksize"),
               is_channel_major = n.choice("mode", "DCR CRD") == 1](In x) {
         return channels_first(depth_to_space(channels_last(x), block, is_channel_major));
       };
     }},
    {"SpaceToDepth", 1,
     [](Node& n) {
       return [block = n.integer("blocksize")](In x) {
         return channels_first(space_to_depth(channels_last(x), block));
       };
     }},
    {"ConstantOfShape", 1,
     [](Node& n) {
       n.inputs = {n.input(0), n.tensor("value")};
       return [](In shape, In value) {
         return broadcast_to(value ? reshape(value, {}) : scalar(0), ints_of(shape));
       };
     }},
    {"Range", 2,
     [](In start, In limit, In given) {
       const Tensor increment = given ? given : scalar(1, start.dtype());
       // onnxruntime subtracts in the dtype, and divides in float64.
       const double distance = real_of(limit) - real_of(start);
       const double rounded = start.dtype() == kFloat32 ? static_cast<float>(distance) : distance;
       return range(start, increment, saturated(std::ceil(rounded / real_of(increment))));
     }},
    {"EyeLike", 1,
     [](Node& n) {
       return [type = n.type("dtype"), k = n.integer("k", 0)](In x) {
         if (x.rank() != 2) fail("its input must be a matrix.");
         return cast(equal(diagonals(x.size(0), x.size(1)), k),
                     type != nullptr ? type->wide() : x.dtype());
       };
     }},
    {"Trilu", 1,
     [](Node& n) {
       return [is_upper = n.flag("upper", true)](In x, In given) {
         const Tensor offsets = diagonals(x.size(-2), x.size(-1));
         const Tensor k =
             given ? cast(clamp(reshape(given, {}), -INT_MAX, INT_MAX), kInt32) : scalar(0, kInt32);
         return select(is_upper ? k <= offsets : offsets <= k, x, 0);
       };
     }},
};

}  // namespace

const Ops kLayoutOps = kOps;

}  // namespace kestrel::models::onnx
