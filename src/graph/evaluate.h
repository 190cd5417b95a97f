#pragma once

#include "graph/value.h"

namespace kestrel {

// Makes `value` ready, computing only what it depends on. If memory runs out, the finished steps
// stay finished and the rest stay pending.
void evaluate(Value& value);

// Makes every value that has a handle ready.
void evaluate_promised();

// Works off the backlog if it has grown large or old, so that a program that never reads stays
// bounded.
void bound_backlog();

// Computes the inputs of a new result that have waited long. Otherwise a running average that is
// not read would keep all that it averages.
void bound_age(Value& result);

// The elements of `x`, for an op whose shape or validity depends on them.
template <class T>
std::span<const T> elements_of(const Tensor& x) {
  evaluate(*x.value);
  return {x.data<T>(), x.value->bytes() / sizeof(T)};
}

}  // namespace kestrel
