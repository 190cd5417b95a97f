// Attention, its cache and rotary embedding, each as one op.
#pragma once

#include "kernels/attention.h"
#include "models/tensors/tensor.h"

namespace kestrel::models {

struct Scoring {
  float scale = 0;  // 0 for one over the root of a head's size
  float cap = 0;
  // It broadcasts to [batch, heads, queries, keys], and may be absent.
  Tensor bias{};
  // For all heads or for each, a further score of every row, which has no value. It may be absent.
  Tensor sinks{};
  // As in Attending.
  Range sight = Attending{}.sight;
  // Whether a query gives zeros if its biases are all the lowest float, or below.
  bool zeroes_masked_rows = false;
};

// All three are [batch, heads, tokens, size]. `k` and `v` may have fewer heads, each of which
// serves a group of the queries'. They may be caches from `appended`.
Tensor attend(In q, In k, In v, const Scoring& how);
// The same by loose ops, followed by the scores after each stage: scaled, capped, biased and
// normalized.
Tensors attend_in_stages(In q, In k, In v, const Scoring& how);

// The tokens of `past`, which may be absent or empty, and then those of `x`. Where it can, the
// result shares its memory with `past`, and is float16 if that is.
Tensor appended(In past, In x);

// Turns the first pairs of the last axis by angles that broadcast to them.
Tensor rotated(In x, In cos, In sin, bool is_interleaved);
// The same for [batch, heads, tokens, size], by the rows of two tables from `first` on.
Tensor rotated_from(int first, In x, In cos, In sin, bool is_interleaved);

// A float32 tensor for one of float16. Any other stays as it is.
Tensor widened(In x);

}  // namespace kestrel::models
