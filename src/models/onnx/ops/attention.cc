// Attention and rotary embedding: ONNX's own ops, and onnxruntime's.
#include "models/tensors/attention.h"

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

// Each query sees the keys up to its own, or just the last `window` of those.
Range causal_sight(int first, int window = -1) {
  constexpr int kFar = Attending::kFar;
  return {window < 0 ? -kFar : first + 1 - std::min(window, kFar), first + 1};
}

// For an op whose second and third outputs continue two of its inputs. Where the model takes those
// as float16, the work gets them as they are, and what it gives for them can leave as it is.
Work with_caches(Node& n, int first_cache, Work work) {
  const Ints narrow{n.facts(n.input(first_cache)).narrow, n.facts(n.input(first_cache + 1)).narrow};
  if (narrow.find(kNone) >= 0 || n.output_count != 3) return work;
  Ints outputs = n.derive(n.inputs.with(first_cache, narrow[0]).with(first_cache + 1, narrow[1]), 3,
                          std::move(work));
  for (const int place : {1, 2}) {
    const int given = outputs[place];
    n.facts(outputs[place] = n.derive({given}, [](In x) { return widened(x); })).narrow = given;
  }
  return n.gives(outputs);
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
  Work work = [how = Scoring{n.real("scale", 0), n.real("softcap", 0)},
               is_causal = n.flag("is_causal"), heads = n.integer("q_num_heads", 0),
               shared_heads = n.integer("kv_num_heads", 0),
               stage = n.output_count > 3 ? n.integer("qk_matmul_output_mode", 0)
                                          : (n.ignore("qk_matmul_output_mode"), -1)](
                  In query, In key, In value, In mask, In past_key, In past_value, In lengths) {
    const bool is_joined = query.rank() == 3;
    const Tensor q = is_joined ? split_heads(query, heads) : query;
    const Tensor k = appended(past_key, is_joined ? split_heads(key, shared_heads) : key);
    const Tensor v = appended(past_value, is_joined ? split_heads(value, shared_heads) : value);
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
      const int past = past_key ? past_key.size(2) : 0;
      if (ends) add(penalty(distances(queries, keys, past) <= ends - queries, -INFINITY));
      if (!ends) scoring.sight = causal_sight(past);
    }
    if (ends) add(penalty(counting(keys) < ends, -INFINITY));
    scoring.zeroes_masked_rows = mask || ends;
    const Tensors all =
        stage >= 0 ? attend_in_stages(q, k, v, scoring) : Tensors{attend(q, k, v, scoring)};
    Tensors results{is_joined ? join_heads(all[0]) : all[0], k, v};
    if (stage >= 0) results.push_back(reshape(all[1 + stage], q.shape().with(-1, keys)));
    return results;
  };
  return with_caches(n, 4, std::move(work));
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
    Scoring how{scale};
    if (is_causal && q.size(2) > 1) {
      // Later keys get the lowest float, which counts in a row whose other scores are as low.
      constexpr float kFarAboveLowest = -1e30F;
      if (!bias && (!mask || filter > kFarAboveLowest)) {
        how.sight = causal_sight(past);
      } else {
        term =
            select(distances(q.size(2), k.size(2), past) <= 0, term ? term : scalar(0), -FLT_MAX);
      }
    }
    how.bias = term ? plus(term, bias) : bias;
    return join_heads(attend(q, k, v, how));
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
  Work work = [masked = Masked(n)](In query, In key, In value, In bias, In mask, In term,
                                   In past_key, In past_value) {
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
    const Tensor k = appended(past_key, parts[1]);
    const Tensor v = appended(past_value, parts[2]);
    return Tensors{masked(parts[0], k, v, mask, term, past_key ? past_key.size(2) : 0), k, v};
  };
  return with_caches(n, 6, std::move(work));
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
      const auto picked = [&](In table) {
        return in[kPositions] ? unsqueeze(gather(table, in[kPositions], 0), {1}) : table;
      };
      const Tensor cos = picked(in[kCos]);
      const Tensor sin = picked(in[kSin]);
      for (Tensor* x : {&q, &k}) {
        *x = in[kPositions] ? rotated(*x, cos, sin, is_interleaved)
                            : rotated_from(past, *x, cos, sin, is_interleaved);
      }
    }
    // A cache that is just as long as its tokens can grow in place.
    const auto first = [](In cache, int count) {
      return !cache || cache.size(2) == count ? cache : slice_axis(widened(cache), 2, 0, count);
    };
    const auto padded = [&](In cache) {
      const int rest = capacity - cache.size(2);
      return rest == 0 ? cache : pad_axis(cache, 2, 0, rest);
    };
    const Tensor keys = appended(first(in[kPastKey], past), k);
    const Tensor values = appended(first(in[kPastValue], past), in[2]);
    Scoring how{scale, cap, in[kBias] ? slice_axis(in[kBias], -1, 0, length) : Tensor()};
    if (in[kSink] || is_smooth) how.sinks = in[kSink] ? flatten(in[kSink]) : scalar(0);
    if (tokens > 1 || (window >= 0 && length > window)) how.sight = causal_sight(past, window);
    return {join_heads(attend(q, first(keys, length), first(values, length), how)), padded(keys),
            padded(values)};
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
      for (int i = 0; i < 3; ++i) results[i].push_back(widened(some[i]));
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
    {"GroupQueryAttention", 1,
     [](Node& n) { return with_caches(n, Grouped::kPastKey, Grouped(n)); }},
    {"RotaryEmbedding", 4,
     [](Node& n) {
       n.ignore("scale");
       if (n.flag("is_packed_batching")) n.lack("is_packed_batching");
       // One position is that of the first token.
       return [rotary = Rotary(n)](In x, In given, In cos, In sin) {
         Tensor positions = given.count() == 1 ? reshape(given, {1, 1}) : given;
         if (given.count() == 1 && x.size(-2) != 1) {
           positions = positions + cast(counting(x.size(-2), 1, 2), given.dtype());
         }
         return rotary(x, gather(cos, positions, 0), gather(sin, positions, 0));
       };
     }},
};

}  // namespace

const Ops kAttentionOps = kOps;
const Ops kFusedAttentionOps = kFused;

}  // namespace kestrel::models::onnx
