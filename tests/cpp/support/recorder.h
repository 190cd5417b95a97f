// Records a small program, in which one value may meet a fate that could upset a rule.
#pragma once

#include <optional>

#include "graph/record/value.h"
#include "support/windows.h"

namespace kestrel::test {

Value& value_of(kestrel_tensor x);
bool is_stored(kestrel_tensor x);

// Unless a fate says otherwise, all values but the last are disposed before that is read.
enum class Fate : uint8_t {
  kNone,
  kUsedUpstream,    // all later inputs are computed from it
  kUsedDownstream,  // an op after the program reads it and the program's result
  kUsedOutside,     // an op reads it that is computed only after the program
  kKept,            // it is read after the program
  kDisposed,        // all others are kept instead
  kReadAtOnce,
  kReadBeforeResult,
  kPending,  // it is not stored although it is an input
};
inline constexpr int kFateCount = static_cast<int>(Fate::kPending) + 1;

class Recorder {
 public:
  // `subject` counts through the inputs and results in their order.
  explicit Recorder(bool eager, Fate fate = Fate::kNone, int subject = -1)
      : eager_(eager), fate_(fate), subject_(subject) {}

  // Up to twice `unit`, of several sizes and with all bits in use, so that the order of a sum
  // shows.
  kestrel_tensor input(const Sizes& shape, double unit = 1);
  kestrel_tensor indices(const Sizes& shape, int count);
  kestrel_tensor scalar(double value) { return given(Array({}, value)); }
  kestrel_tensor given(const Array& array);

  kestrel_tensor conv(kestrel_tensor x, int size, int out_channels, int stride = 1);
  kestrel_tensor depthwise(kestrel_tensor x, int size, int stride = 1);
  kestrel_tensor matmul(kestrel_tensor a, kestrel_tensor b) {
    return op(kestrel_matmul, a, b, false, false);
  }
  kestrel_tensor unary(kestrel_unary_op code, kestrel_tensor x) {
    return op(kestrel_unary, code, x);
  }
  kestrel_tensor binary(kestrel_binary_op code, kestrel_tensor a, kestrel_tensor b) {
    return op(kestrel_binary, code, a, b);
  }
  kestrel_tensor per_channel(kestrel_binary_op code, kestrel_tensor x);
  kestrel_tensor pad(kestrel_tensor x, const Sizes& pads, double value = 0) {
    return op(kestrel_pad, x, pads.data(), std::ssize(pads), value);
  }
  kestrel_tensor slice(kestrel_tensor x, const Sizes& begin, const Sizes& size, int step = 1);
  kestrel_tensor concat(const std::vector<kestrel_tensor>& parts, int axis) {
    return op(kestrel_concat, parts.data(), std::ssize(parts), axis);
  }
  // For reshape, transpose and tile.
  kestrel_tensor listed(decltype(kestrel_reshape) function, kestrel_tensor x, const Sizes& list) {
    return op(function, x, list.data(), std::ssize(list));
  }

  template <class Op, class... Arguments>
  kestrel_tensor op(Op function, const Arguments&... arguments) {
    return add(Owned::from(function, arguments...));
  }

  // Holds on to `x` whatever its fate, and reads it last.
  void keep(kestrel_tensor x);

  [[nodiscard]] int value_count() const { return static_cast<int>(values_.size()); }

  // Ends the program, disposes of what its fate says, and returns the result.
  kestrel_tensor finish();
  // After finish: the result, and then all else that is still held.
  std::vector<Array> read_all();

 private:
  kestrel_tensor add(Owned value);
  [[nodiscard]] Owned computed(Owned value) const;
  [[nodiscard]] Owned tied(kestrel_tensor x, kestrel_tensor other) const;

  bool eager_;
  Fate fate_;
  int subject_;
  Random random_;
  std::vector<std::optional<Owned>> values_;
  std::vector<Owned> kept_;
  std::vector<Array> reads_;
};

}  // namespace kestrel::test
