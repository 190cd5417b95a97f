// The arithmetic of views: where their elements lie, and in what order.
#pragma once

#include <optional>

#include "graph/record/op.h"
#include "kernels/copy.h"

namespace kestrel {

// Where the elements of a view are, if those of its input are at `input`.
Placement placement_of(const op::View& view, const Placement& input);

// The same elements in the shape `to`. There is no such placement if an axis of `to` would
// straddle two that do not follow each other in memory.
std::optional<Placement> reshaped(const Placement& placement, const Shape& from, const Shape& to);

// Whether these are all `count` elements of their source, in order.
bool is_dense(const Placement& placement, const Shape& shape, int count);

// The order of axes that walks the source forwards, or nothing if that is the present order.
// Axes that do not move in the source keep their places.
std::optional<Dims> memory_order(const Placement& placement, const Shape& shape);

// The matrices of a dense tensor of `shape`, for a `batch` whose sizes are multiples of its own:
// each serves as many neighbours. Nothing if that takes too many loops.
std::optional<Matrices> matrices_of(const Shape& shape, const Shape& batch, bool transposes);

// Axis i of the result is axis `order[i]` of the input.
op::View transposition(const Dims& order);

Dims identity_order(int rank);
Dims inverse(const Dims& order);

// The order that exchanges the last two of `rank` axes.
Dims matrix_transposition(int rank);

}  // namespace kestrel
