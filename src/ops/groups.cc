#include "ops/groups.h"

#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/window.h"

namespace kestrel {

Shape group_of(Shape input, const Shape& filter, int groups) {
  constexpr int kMostGroups = 1 << 14;
  require_at_least(groups, 1, "groups");
  require_rank(filter, "filter", input.size());
  if (input.back() % groups != 0 || filter.back() % groups != 0) {
    fail("%d input and %d output channels do not part into %d groups.", input.back(), filter.back(),
         groups);
  }
  if (groups > kMostGroups) fail_limit("%d groups are above the limit of %d.", groups, kMostGroups);
  input.back() /= groups;
  require_filter(filter, input);
  return input;
}

Tensor part_of(const Tensor& x, int group, int groups) {
  if (groups == 1) return x;
  Shape size = x.shape;
  Dims begin = Dims::filled(x.rank(), 0);
  begin.back() = group * (size.back() /= groups);
  return slice(x, begin, size, Dims::filled(x.rank(), 1));
}

Tensor by_groups(int groups, FunctionRef<Tensor(int group)> op) {
  if (groups == 1) return op(0);
  std::vector<Tensor> results;
  results.reserve(groups);
  for (int i = 0; i < groups; ++i) results.push_back(op(i));
  const int axis = results[0].rank() - 1;
  return concat(std::move(results), axis);
}

}  // namespace kestrel
