#include "support/recorder.h"

#include "graph/run/engine.h"

namespace kestrel::test {
namespace {

const Shape& shape_of(kestrel_tensor x) { return engine().handles.find(x, "x").shape; }

}  // namespace

Value& value_of(kestrel_tensor x) { return *engine().handles.find(x, "x").value; }
bool is_stored(kestrel_tensor x) { return value_of(x).is_stored(); }

kestrel_tensor Recorder::input(const Sizes& shape, double unit) {
  Array array = random_.array(shape, -2'000'000, 2'000'000);
  for (double& value : array.values) value *= unit / 1'000'003 / random_.pick({1, 1, 7, 90});
  return given(array);
}

kestrel_tensor Recorder::indices(const Sizes& shape, int count) {
  return given(random_.array(shape, 0, count - 1, KESTREL_INT32));
}

kestrel_tensor Recorder::given(const Array& array) {
  Owned x(array);
  if (fate_ == Fate::kUsedUpstream && value_count() > subject_) x = tied(x, *values_[subject_]);
  if (fate_ == Fate::kPending && value_count() == subject_) x = tied(x, x);
  return add(std::move(x));
}

kestrel_tensor Recorder::conv(kestrel_tensor x, int size, int out_channels, int stride) {
  const kestrel_window window = same_window(size, stride);
  return op(kestrel_conv2d, x, input({size, size, shape_of(x).back(), out_channels}), &window);
}

kestrel_tensor Recorder::depthwise(kestrel_tensor x, int size, int stride) {
  const kestrel_window window = same_window(size, stride);
  return op(kestrel_depthwise_conv2d, x, input({size, size, shape_of(x).back(), 1}), &window);
}

kestrel_tensor Recorder::per_channel(kestrel_binary_op code, kestrel_tensor x) {
  return binary(code, x, input({shape_of(x).back()}, 1.0 / 3));
}

kestrel_tensor Recorder::slice(kestrel_tensor x, const Sizes& begin, const Sizes& size, int step) {
  const auto rank = std::ssize(begin);
  return op(kestrel_slice, x, begin.data(), rank, size.data(), rank, Sizes(rank, step).data(),
            rank);
}

void Recorder::keep(kestrel_tensor x) {
  const int count = shape_of(x).product();
  kept_.push_back(Owned::from(kestrel_reshape, x, &count, 1));
}

kestrel_tensor Recorder::add(Owned value) {
  const bool is_subject = value_count() == subject_;
  const Owned& added = *values_.emplace_back(computed(std::move(value)));
  if (is_subject && fate_ == Fate::kReadAtOnce) reads_.push_back(added.read());
  return added;
}

Owned Recorder::computed(Owned value) const {
  if (eager_) require_ok(kestrel_compute(value));
  return value;
}

// The elements of `x`, by ops that read all of `other`.
Owned Recorder::tied(kestrel_tensor x, kestrel_tensor other) const {
  const int count = shape_of(other).product();
  const int axis = 0;
  const Owned flat = Owned::from(kestrel_reshape, other, &count, 1);
  const Owned top =
      computed(Owned::from(kestrel_reduce, KESTREL_REDUCE_MAX, flat, &axis, 1, false));
  const Owned flag = computed(Owned::from(kestrel_cast, top, KESTREL_BOOL));
  return computed(Owned::from(kestrel_select, flag, x, x));
}

kestrel_tensor Recorder::finish() {
  std::optional<Owned> result = std::exchange(values_.back(), std::nullopt);
  const bool is_result = subject_ == value_count() - 1;
  const kestrel_tensor subject = subject_ < 0 || is_result ? *result : *values_[subject_];
  std::optional<Owned> outside;
  if (fate_ == Fate::kUsedDownstream) result = tied(*result, subject);
  if (fate_ == Fate::kUsedOutside)
    outside = computed(Owned::from(kestrel_unary, KESTREL_UNARY_NEG, subject));
  const bool keeps_subject = fate_ == Fate::kKept || fate_ == Fate::kReadBeforeResult;
  for (int i = 0; i < value_count(); ++i) {
    if (i == subject_ ? !keeps_subject : fate_ != Fate::kDisposed) values_[i].reset();
  }
  if (fate_ == Fate::kReadBeforeResult && !is_result) {
    reads_.push_back(values_[subject_]->read());
    values_[subject_].reset();
  }
  values_.push_back(std::move(outside));
  return *values_.emplace_back(std::move(result));
}

std::vector<Array> Recorder::read_all() {
  for (; !values_.empty(); values_.pop_back()) {
    if (values_.back()) reads_.push_back(values_.back()->read());
  }
  for (const Owned& x : kept_) reads_.push_back(x.read());
  return std::move(reads_);
}

}  // namespace kestrel::test
