// Attention and rotary embedding: ONNX's own ops, and onnxruntime's.
#include <cfloat>
#include <cmath>

#include "models/onnx/ops/bytes.h"

namespace kestrel::models::onnx {
namespace {

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], and back.
Tensor split_heads(In x, int heads) {
  return move_axis(
      reshape(x, {x.size(0), x.size(1), heads, quotient(x.shape().part(2).product(), heads)}), 1,
      2);
}
Tensor join_heads(In x) {
  return reshape(move_axis(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Tensor after_past(In past, In x) { return past && past.count() > 0 ? concat({past, x}, 2) : x; }

// Each key's place less that of each query, of which the first is at `first`.
Tensor distances(int queries, int keys, int first) {
  return counting(keys) - (counting(queries, 0, 2) + first);
}

// 0 where `allows`, and `value` elsewhere.
Tensor penalty(In allows, double value) { return select(allows, scalar(0), value); }

struct Scoring {
  float scale = 0;  // 0 for one over the root of a head's size
  float cap = 0;
  // These broadcast to [batch, heads, queries, keys], and may be absent.
  Tensor bias{};
  Tensor sink{};  // a further score of each row, which has no value
};

// Gives the result, and the scores after each stage: scaled, capped, biased and normalized. `k` and
// `v` may have fewer heads, each of which serves a group of the queries'.
Tensors attend(In q, In k, In v, const Scoring& how) {
  const int groups = quotient(q.size(1), k.size(1));
  const auto grouped = [&](In x) {
    if (groups == 1 || x.rank() < 3) return x;
    const int own = x.size(-3) == q.size(1) ? groups : 1;
    return reshape(
        x, x.shape().part(0, -3) + Ints{quotient(x.size(-3), own), own} + x.shape().part(-2));
  };
  const Tensor scaled = matmul(grouped(q), grouped(k), false, true) *
                        (how.scale != 0 ? how.scale : 1 / std::sqrt(q.size(-1)));
  const Tensor capped = how.cap > 0 ? tanh(scaled / how.cap) * how.cap : scaled;
  const Tensor biased = how.bias ? capped + grouped(how.bias) : capped;
  const Tensor weights =
      how.sink
          ? slice_axis(
                softmax(concat(
                    {biased, broadcast_to(grouped(how.sink), biased.shape().with(-1, 1))}, -1)),
                -1, 0, k.size(2))
          : softmax(biased);
  return {reshape(matmul(weights, grouped(v)), q.shape().with(-1, v.size(-1))), scaled, capped,
          biased, weights};
}

// Turns the first pairs of the last axis by angles that broadcast to them.
Tensor rotated(In x, In cos, In sin, bool is_interleaved) {
  const int half = cos.size(-1);
  const Tensor a = slice_axis(x, -1, 0, half, is_interleaved ? 2 : 1);
  const Tensor b = slice_axis(x, -1, is_interleaved ? 1 : half, half, is_interleaved ? 2 : 1);
  const Tensors turned{a * cos - b * sin, b * cos + a * sin};
  const Tensor front = is_interleaved ? reshape(stack(turned, -1), a.shape().with(-1, 2 * half))
                                      : concat(turned, -1);
  return 2 * half == x.size(-1)
             ? front
             : concat({front, slice_axis(x, -1, 2 * half, x.size(-1) - 2 * half)}, -1);
}

// `x` has its heads apart or joined. The angles are [batch or 1, tokens, pairs].
struct Rotary {
  explicit Rotary(Node& n)
      : is_interleaved(n.flag("interleaved")),
        heads(n.integer("num_heads", 0)),
        width(n.integer("rotary_embedding_dim", 0)) {}

  Tensor operator()(In x, In cos, In sin) const {
    const int half = width > 0 ? width / 2 : cos.size(-1);
    const auto shaped = [&](In angles) {
      return unsqueeze(slice_axis(angles, -1, 0, half), {x.rank() == 4 ? 1 : 2});
    };
    const int count = heads > 0 ? heads : quotient(x.size(-1), 2 * cos.size(-1));
    const Tensor apart =
        x.rank() == 4 ? x : reshape(x, {x.size(0), x.size(1), count, quotient(x.size(2), count)});
    return reshape(rotated(apart, shaped(cos), shaped(sin), is_interleaved), x.shape());
  }

  bool is_interleaved;
  int heads;
  int width;
};

Work define_standard(Node& n) {
  n.ignore("softmax_precision");
  return [how = Scoring{n.real("scale", 0), n.real("softcap", 0)}, is_causal = n.flag("is_causal"),
          heads = n.integer("q_num_heads", 0), shared_heads = n.integer("kv_num_heads", 0),
          stage = n.output_count > 3 ? n.integer("qk_matmul_output_mode", 0)
                                     : (n.ignore("qk_matmul_output_mode"), -1)](
             In query, In key, In value, In mask, In past_key, In past_value, In lengths) {
    const bool is_joined = query.rank() == 3;
    const Tensor q = is_joined ? split_heads(query, heads) : query;
    const Tensor k = after_past(past_key, is_joined ? split_heads(key, shared_heads) : key);
    const Tensor v = after_past(past_value, is_joined ? split_heads(value, shared_heads) : value);
    const int keys = k.size(2);
    Scoring scoring = how;
    const auto add = [&](In term) { scoring.bias = plus(term, scoring.bias); };
    if (mask) {
      const Tensor term = mask.dtype() == kBool ? penalty(mask, -FLT_MAX) : as_float(mask);
      add(term.size(-1) == 1
              ? term
              : pad(term, Ints::filled(2 * term.rank(), 0).with(-1, keys - term.size(-1)),
                    -FLT_MAX));
    }
    const int queries = q.size(2);
    const Tensor ends = lengths ? along(cast(lengths, kInt32), 0, 4) : Tensor();
    // With lengths, the queries are the last of the keys that count.
    if (is_causal && (queries > 1 || !past_key)) {
      const Tensor ahead = distances(queries, keys, past_key ? past_key.size(2) : 0);
      add(penalty(ends ? ahead <= ends - queries : ahead <= 0, -INFINITY));
    }
    if (ends) add(penalty(counting(keys) < ends, -INFINITY));
    const Tensors all = attend(q, k, v, scoring);
    // A query that may see no key gives zeros.
    const Tensor y =
        mask || ends
            ? select(reduce(KESTREL_REDUCE_MAX, scoring.bias, {-1}, true) <= -FLT_MAX, 0, all[0])
            : all[0];
    Tensors results{is_joined ? join_heads(y) : y, k, v};
    if (stage >= 0) results.push_back(reshape(all[1 + stage], q.shape().with(-1, keys)));
    return results;
  };
}

constexpr Op kOps[] = {
    {"Attention", 3, define_standard},
    {"RotaryEmbedding", 3,
     [](Node& n) {
       return [rotary = Rotary(n)](In x, In cos, In sin, In positions) {
         return positions ? rotary(x, gather(cos, positions, 0), gather(sin, positions, 0))
                          : rotary(x, cos, sin);
       };
     }},
};

// What onnxruntime's Attention and MultiHeadAttention share.
struct Masked {
  explicit Masked(Node& n)
      : heads(n.integer("num_heads")),
        scale(n.real("scale", 0)),
        filter(n.real("mask_filter_value", -10000)),
        is_causal(n.flag("unidirectional")) {}

  // A vector has the end of each row's keys, and perhaps then the start. Otherwise it has flags.
  [[nodiscard]] static Tensor allowed_by(In mask, int batch, int keys) {
    if (mask.rank() > 1)
      return reshape(0 < mask,
                     {mask.size(0), 1, mask.rank() == 3 ? mask.size(1) : 1, mask.size(-1)});
    const auto bound = [&](int first) {
      return reshape(slice_axis(mask, 0, first, batch), {batch, 1, 1, 1});
    };
    const Tensor places = counting(keys);
    return mask.count() == 2 * batch ? (places < bound(0)) & (bound(batch) <= places)
                                     : places < bound(0);
  }

  // The keys from `past` on are new.
  Tensor operator()(In q, In k, In v, In mask, In bias, int past) const {
    Tensor term = mask ? penalty(allowed_by(mask, q.size(0), k.size(2)), filter) : Tensor();
    if (is_causal && q.size(2) > 1) {
      term = select(distances(q.size(2), k.size(2), past) <= 0, term ? term : scalar(0), -FLT_MAX);
    }
    return join_heads(attend(q, k, v, {scale, 0, term ? plus(term, bias) : bias})[0]);
  }

  int heads;
  float scale;
  float filter;
  bool is_causal;
};

// The node's inputs are the joined projections, the mask, the past and the bias of the scores.
Work after_projection(Node& n) {
  if (n.flag("do_rotary")) n.lack("do_rotary");
  if (n.flag("past_present_share_buffer")) n.lack("past_present_share_buffer");
  n.ignore("rotary_embedding_dim");
  return [masked = Masked(n), widths = n.ints("qkv_hidden_sizes"),
          wants_state = n.output_count > 1](In projected, In mask, In past, In bias) -> Tensors {
    const Tensors parts =
        split(projected, -1, widths.empty() ? Ints::filled(3, projected.size(-1) / 3) : widths);
    const auto with_past = [&](int place) {
      return after_past(past ? pick(past, 0, place) : past,
                        split_heads(parts[place + 1], masked.heads));
    };
    const Tensor k = with_past(0);
    const Tensor v = with_past(1);
    const Tensor y =
        masked(split_heads(parts[0], masked.heads), k, v, mask, bias, past ? past.size(3) : 0);
    return wants_state ? Tensors{y, stack({k, v}, 0)} : y;
  };
}

Work define_projecting(Node& n) {
  const int projected =
      n.derive(n.inputs.part(0, 3), [](In x, In w, In bias) { return plus(matmul(x, w), bias); });
  n.inputs = Ints{projected} + n.inputs.part(3, 6);
  return after_projection(n);
}

Work define_quantized(Node& n) {
  const int sums = integer_product(n, {n.input(0), n.input(6)}, {n.input(1), n.input(7)});
  const int projected =
      n.derive({sums, n.input(3), n.input(4), n.input(2)},
               [](In y, In a, In b, In bias) { return as_float(y) * (a * b) + bias; });
  n.inputs = {projected, n.input(5), n.input(8)};
  return after_projection(n);
}

Work define_multi_head(Node& n) {
  if (n.input(8) != kNone || n.input(9) != kNone || n.output_count > 3)
    n.lack("a shared cache, or its scores as an output");
  return [masked = Masked(n)](In query, In key, In value, In bias, In mask, In term, In past_key,
                              In past_value) {
    // The projections may come packed, as [batch, tokens, heads, 2 or 3, size].
    const auto given = [&](int place) {
      In packed = query.rank() == 5 ? query : key;
      const int within = query.rank() == 5 ? place : place - 1;
      return packed.rank() == 5 && within >= 0 ? pick(packed, 3, within)
                                               : Tensors{query, key, value}[place];
    };
    // Keys and values of rank 4 that come apart are those of an earlier call.
    const bool are_ready = key && key.rank() == 4;
    Tensors parts;
    for (int place = 0, first = 0; place < 3; ++place) {
      const Tensor x = given(place);
      const int width = x.shape().part(2).product();
      const Tensor joined =
          place > 0 && are_ready ? Tensor() : reshape(x, {x.size(0), x.size(1), width});
      parts.push_back(!joined
                          ? x
                          : split_heads(bias ? joined + slice_axis(bias, 0, first, width) : joined,
                                        masked.heads));
      first += width;
    }
    const Tensor k = after_past(past_key, parts[1]);
    const Tensor v = after_past(past_value, parts[2]);
    return Tensors{masked(parts[0], k, v, mask, term, past_key ? past_key.size(2) : 0), k, v};
  };
}

struct Grouped {
  enum Input : uint8_t {
    kPastKey = 3,
    kPastValue,
    kLengths,
    kTotal,
    kCos,
    kSin,
    kPositions,
    kBias,
    kSink
  };

  explicit Grouped(Node& n)
      : heads(n.integer("num_heads")),
        shared_heads(n.integer("kv_num_heads")),
        window(n.integer("local_window_size", -1)),
        scale(n.real("scale", 0)),
        cap(n.real("softcap", 0)),
        rotates(n.flag("do_rotary")),
        is_interleaved(n.flag("rotary_interleaved")),
        is_smooth(n.flag("smooth_softmax")) {
    if (n.integer("qk_output", 0) != 0) n.lack("its scores as an output");
  }

  // For rows of the batch whose new tokens all follow `past` earlier ones, of which `length` count.
  // The caches come out `capacity` long.
  [[nodiscard]] Tensors of_rows(const Tensors& in, int past, int length, int capacity) const {
    Tensor q = in[0];
    Tensor k = in[1];
    const int tokens = q.size(2);
    if (rotates) {
      const auto angles = [&](In table) {
        return in[kPositions] ? unsqueeze(gather(table, in[kPositions], 0), {1})
                              : slice_axis(table, 0, past, tokens);
      };
      q = rotated(q, angles(in[kCos]), angles(in[kSin]), is_interleaved);
      k = rotated(k, angles(in[kCos]), angles(in[kSin]), is_interleaved);
    }
    const auto grown = [&](In cache, In x) {
      return after_past(cache ? slice_axis(cache, 2, 0, past) : cache, x);
    };
    const Tensor keys = grown(in[kPastKey], k);
    const Tensor values = grown(in[kPastValue], in[2]);
    Scoring how{scale, cap, in[kBias] ? slice_axis(in[kBias], -1, 0, length) : Tensor()};
    if (tokens > 1 || (window >= 0 && length > window)) {
      const Tensor ahead = distances(tokens, length, past);
      how.bias = plus(
          penalty(window >= 0 ? (ahead <= 0) & (-window < ahead) : ahead <= 0, -FLT_MAX), how.bias);
    }
    if (in[kSink] || is_smooth) how.sink = in[kSink] ? along(in[kSink], 0, 3) : scalar(0);
    const Tensor y =
        attend(q, slice_axis(keys, 2, 0, length), slice_axis(values, 2, 0, length), how)[0];
    const int rest = capacity - keys.size(2);
    return {join_heads(y), pad_axis(keys, 2, 0, rest), pad_axis(values, 2, 0, rest)};
  }

  Tensors operator()(const Tensors& given) const {
    Tensors in = given[1]
                     ? Tensors{split_heads(given[0], heads), split_heads(given[1], shared_heads),
                               split_heads(given[2], shared_heads)}
                     : split(split_heads(given[0], heads + 2 * shared_heads), 1,
                             {heads, shared_heads, shared_heads});
    in.append(given.part(3));
    const int tokens = in[0].size(2);
    const int total = int_of(in[kTotal]);
    const int capacity = std::max(total, in[kPastKey] ? in[kPastKey].size(2) : 0);
    const Ints lasts = ints_of(in[kLengths]);
    // A first prompt may be padded at its end.
    const auto of = [&](const Tensors& rows, int last) {
      return of_rows(rows, total == tokens ? 0 : last + 1 - tokens, last + 1, capacity);
    };
    if (lasts == Ints::filled(in[0].size(0), lasts[0])) return of(in, lasts[0]);
    std::array<Tensors, 3> results;
    for (int row = 0; row < in[0].size(0); ++row) {
      Tensors own;
      for (In x : in) {
        const bool has_rows =
            x && (own.size() <= kPastValue || own.size() == kPositions || own.size() == kBias);
        own.push_back(has_rows && x.size(0) > 1 ? slice_axis(x, 0, row, 1) : x);
      }
      const Tensors some = of(own, lasts[row]);
      for (int i = 0; i < 3; ++i) results[i].push_back(some[i]);
    }
    return {concat(results[0], 0), concat(results[1], 0), concat(results[2], 0)};
  }

  int heads;
  int shared_heads;
  int window;
  float scale;
  float cap;
  bool rotates;
  bool is_interleaved;
  bool is_smooth;
};

constexpr Op kFused[] = {
    {"Attention", 2, define_projecting},
    {"QAttention", 5, define_quantized},
    {"MultiHeadAttention", 1, define_multi_head},
    {"GroupQueryAttention", 1, [](Node& n) { return Grouped(n); }},
    {"RotaryEmbedding", 4,
     [](Node& n) {
       n.ignore("scale");
       if (n.flag("is_packed_batching")) n.lack("is_packed_batching");
       // One position is that of the first token.
       return [rotary = Rotary(n)](In x, In given, In cos, In sin) {
         const Tensor tokens = cast(counting(x.size(-2), 1, 2), given.dtype());
         const Tensor positions = given.count() == 1 ? reshape(given, {1, 1}) + tokens : given;
         return rotary(x, gather(cos, positions, 0), gather(sin, positions, 0));
       };
     }},
};

}  // namespace

const Ops kAttentionOps = kOps;
const Ops kFusedAttentionOps = kFused;

}  // namespace kestrel::models::onnx
