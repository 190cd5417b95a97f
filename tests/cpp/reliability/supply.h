// Inputs for recipes: new tensors, earlier results and pending views, in random shapes.
#pragma once

#include "reliability/session.h"

namespace kestrel::test {

using DTypes = std::initializer_list<kestrel_dtype>;

inline constexpr kestrel_dtype kFloat = KESTREL_FLOAT32;
inline constexpr kestrel_dtype kInt = KESTREL_INT32;
inline constexpr kestrel_dtype kBool = KESTREL_BOOL;
inline constexpr kestrel_dtype kComplex = KESTREL_COMPLEX64;
inline constexpr DTypes kNumeric = {kFloat, kInt};
inline constexpr DTypes kInteger = {kInt,          kInt,          kInt,           KESTREL_INT8,
                                    KESTREL_UINT8, KESTREL_INT16, KESTREL_UINT16, KESTREL_UINT32,
                                    KESTREL_INT64, KESTREL_UINT64};
inline constexpr DTypes kReal = {
    kFloat,         kFloat,        kFloat,         kFloat,          kInt,
    kInt,           KESTREL_INT8,  KESTREL_UINT8,  KESTREL_INT16,   KESTREL_UINT16,
    KESTREL_UINT32, KESTREL_INT64, KESTREL_UINT64, KESTREL_FLOAT16, KESTREL_FLOAT64};
inline constexpr DTypes kAny = {
    kFloat,         kFloat,        kFloat,         kFloat,          kFloat,
    kInt,           kInt,          kBool,          kBool,           kComplex,
    kComplex,       KESTREL_INT8,  KESTREL_UINT8,  KESTREL_INT16,   KESTREL_UINT16,
    KESTREL_UINT32, KESTREL_INT64, KESTREL_UINT64, KESTREL_FLOAT16, KESTREL_FLOAT64};

inline int some_axis(Session& s, const Operand& x) { return s.dice.between(0, x.rank() - 1); }
inline double some_real(Session& s) { return s.dice.between(-8, 8) / 4.0; }
inline Code some_dtype(Session& s) { return {s.dice.pick(kAny)}; }

// Mostly a few, at times up to `largest`, and rarely none.
int some_size(Session& s, int largest = 40);
// At times large enough to be split over threads.
Sizes some_shape(Session& s, int rank);
Sizes some_order(Session& s, int rank);
// A shape that broadcasts to `shape`.
Sizes narrowed(Session& s, Sizes shape);

Sizes part(const Sizes& shape, int first, int last);
Sizes operator+(Sizes a, const Sizes& b);

Operand tensor(Session& s, kestrel_dtype dtype, const Sizes& shape);
// Often a recent result, so that ops form graphs.
Operand some_tensor(Session& s, DTypes dtypes, int least_rank = 0, int most_rank = 6);
// From 0 to below `bound`. They are mostly int32, and mostly stored.
Operand indices(Session& s, const Sizes& shape, int bound);

}  // namespace kestrel::test
