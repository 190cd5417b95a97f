#include "graph/run/functions.h"

#include <algorithm>

#include "graph/record/recording.h"
#include "graph/run/policy.h"
#include "runtime/error.h"

namespace kestrel {

int32_t Functions::add(Function function) {
  const auto is_taken = [&](const auto& row) { return row->handle == latest_; };
  do {
    latest_ = latest_ % (1 << 30) + 1;
  } while (std::ranges::any_of(rows_, is_taken));
  rows_.push_back(std::make_unique<Row>(latest_, std::move(function)));
  return latest_;
}

size_t Functions::place_of(int32_t handle) {
  for (size_t place = rows_.size(); place-- > 0;) {
    if (rows_[place]->handle == handle) return place;
  }
  fail("compiled is %d, which is not the handle of a live function.", handle);
}

Function& Functions::find(int32_t handle) { return rows_[place_of(handle)]->function; }

void Functions::remove(int32_t handle) {
  rows_.erase(rows_.begin() + place_of(handle));
  if (rows_.empty()) rows_ = decltype(rows_)();
}

std::vector<Tensor> Functions::run(int32_t handle, std::span<const Tensor> inputs) {
  for (size_t place = place_of(handle); place + 1 < rows_.size(); ++place) {
    std::swap(rows_[place], rows_[place + 1]);
  }
  Function& function = rows_.back()->function;
  const bool had_invariants = function.kept_bytes() > 0;
  std::vector<Tensor> outputs = function.run(inputs);
  if (had_invariants || function.kept_bytes() == 0) return outputs;
  int64_t kept = 0;
  for (const auto& row : rows_) kept += row->function.kept_bytes();
  const int64_t room = policy::room_for_invariants(recording.meter.live - kept);
  for (size_t place = 0; kept > room && place + 1 < rows_.size(); ++place) {
    kept -= rows_[place]->function.kept_bytes();
    rows_[place]->function.drop_invariants();
  }
  return outputs;
}

bool Functions::drop_invariants() {
  bool kept_any = false;
  for (const auto& row : rows_) {
    kept_any |= row->function.kept_bytes() > 0;
    row->function.drop_invariants();
  }
  return kept_any;
}

}  // namespace kestrel
