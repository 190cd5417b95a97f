#include "kernels/elementwise/pass.h"

#include <algorithm>
#include <cstring>

#include "kernels/nest.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kBlock = 512;
constexpr int kLongestPeriod = 4096;
// A term has at most three arguments, and all but the last term is one of them.
constexpr int kMostStreams = 3 * kMostTermsInPass + 1;

// Copies `count` elements of a broadcast operand from position `first` on. It moves whole vectors,
// and so overshoots on both sides.
template <class T>
void gather_as(Nest<1> nest, const T* data, int first, int count, T* to) {
  constexpr int kLanes = 16 / sizeof(T);
  const auto columns = nest.take_innermost();
  const auto rows = nest.take_innermost();
  int column = first % columns.count;
  int row = first / columns.count % rows.count;
  for (int plane = first / columns.count / rows.count; count > 0; ++plane, row = 0) {
    const T* plane_data = data + nest.offsets(plane)[0];
    for (; row < rows.count && count > 0; ++row, column = 0) {
      const T* from = plane_data + row * rows.strides[0];
      const int run = std::min(columns.count - column, count);
      const auto write = [&](const auto& read) __attribute__((always_inline)) {
        int i = 0;
#pragma clang loop unroll(disable)
        for (T* line = to; i + 4 * kLanes <= run; i += 4 * kLanes, simd::pin(line += 4 * kLanes)) {
          simd::unroll<4>([&](int v) { simd::store(line + v * kLanes, read(i + v * kLanes)); });
        }
#pragma clang loop unroll(disable)
        for (; i < run; i += kLanes) simd::store(to + i, read(i));
      };
      columns.strides[0] == 0 ? write([value = simd::splat(*from)](int) { return value; })
                              : write([&](int i) { return simd::load(from + column + i); });
      to += run;
      count -= run;
    }
  }
}

void gather(const Nest<1>& nest, int element_size, const void* data, int first, int count,
            void* to) {
  with_element_size(element_size, [&]<class T>(T) {
    gather_as(nest, static_cast<const T*>(data), first, count, static_cast<T*>(to));
  });
}

class Pass final : public Kernel {
 public:
  Pass(const Formula& formula, std::span<const BroadcastInput> inputs);

  void run(const Operands& operands) const override;

 private:
  enum class Source : uint8_t {
    kDense,     // read in place
    kPeriodic,  // repeats every `period` elements; `buffer` holds one period and one block more
    kGathered,  // copied into the thread's `buffer` for each block
    kComputed,
  };
  // Where a block of an input or of a term comes from.
  struct Stream {
    Source source;
    int element_size;
    int input = 0;
    int period = 0;
    int nest = 0;  // into nests_
    ElementLoop loop = nullptr;
    std::array<int, 3> arguments{};
    ScratchArray<std::byte> buffer{};
  };

  int add(Stream stream);
  int add_input(int number, const BroadcastInput& input);
  [[nodiscard]] int repeated_length(const Stream& stream) const;
  void run_blocks(const Operands& operands, int begin, int end, int thread) const;

  int count_;
  int cycles_ = 0;
  std::vector<Stream> streams_;
  std::vector<Nest<1>> nests_;
};

KESTREL_COLD Pass::Pass(const Formula& formula, std::span<const BroadcastInput> inputs)
    : count_(inputs[0].target.product()) {
  streams_.reserve(inputs.size() + formula.terms.size());
  std::array<int, kMostTermsInPass> results{};
  int* result = results.data();
  for (const auto& [code, arguments] : formula.terms) {
    const ElementOp op = op_of(code);
    Stream stream{.source = Source::kComputed, .element_size = size_of(op.result), .loop = op.loop};
    int* argument = stream.arguments.data();
    for (const auto& [source, number, width, constant] : arguments) {
      if (source == Formula::Source::kTerm) *argument++ = results[number];
      if (source == Formula::Source::kInput) *argument++ = add_input(number, inputs[number]);
    }
    cycles_ += op.cycles;
    *result++ = add(stream);
  }
}

KESTREL_COLD int Pass::add(Stream stream) {
  const auto add_buffer = [&](Stream& to) {
    to.buffer = scratch.reserve<std::byte>(int64_t{kBlock} * to.element_size, thread_count());
  };
  // The last term writes the result itself.
  if (!streams_.empty() && streams_.back().source == Source::kComputed) add_buffer(streams_.back());
  if (stream.source == Source::kGathered) add_buffer(stream);
  streams_.push_back(stream);
  return static_cast<int>(streams_.size()) - 1;
}

KESTREL_COLD int Pass::add_input(int number, const BroadcastInput& input) {
  const auto& [dtype, shape, target] = input;
  Stream stream{Source::kDense, size_of(dtype), number};
  const int size = shape.product();
  if (size == count_) {
    cycles_ += 1;
    return add(stream);
  }
  stream.nest = static_cast<int>(nests_.size());
  Nest<1>& nest = nests_.emplace_back();
  const Dims strides = broadcast_strides(shape, target);
  for (int axis = 0; axis < target.size(); ++axis) nest.add(target[axis], {strides[axis]});

  const bool periodic = size == 1 || (nest.depth() == 2 && nest[0].strides[0] == 0);
  if (periodic && size <= kLongestPeriod) {
    stream.source = Source::kPeriodic;
    stream.period = size;
    stream.buffer =
        scratch.reserve<std::byte>(int64_t{repeated_length(stream)} * stream.element_size);
  } else {
    stream.source = Source::kGathered;
    cycles_ += 3;
  }
  return add(stream);
}

int Pass::repeated_length(const Stream& stream) const {
  return std::min(stream.period - 1 + kBlock, count_);
}

void Pass::run_blocks(const Operands& operands, int begin, int end, int thread) const {
  std::byte* const out = operands.out<std::byte>();
  std::array<const void*, kMostStreams> values;
  for (int block = begin; block < end; ++block) {
    const int first = block * kBlock;
    const int count = std::min(kBlock, count_ - first);
    const void** value = values.data();
    for (const Stream& stream : streams_) {
      switch (stream.source) {
        case Source::kDense:
          *value = operands.in<std::byte>(stream.input) + first * stream.element_size;
          break;
        case Source::kPeriodic:
          *value = stream.buffer.in(operands) + first % stream.period * stream.element_size;
          break;
        case Source::kGathered:
          gather(nests_[stream.nest], stream.element_size, operands.in(stream.input), first, count,
                 stream.buffer.in(operands, thread));
          *value = stream.buffer.in(operands, thread);
          break;
        case Source::kComputed:
          std::byte* const slot = &stream == &streams_.back() ? out + first * stream.element_size
                                                              : stream.buffer.in(operands, thread);
          stream.loop(values[stream.arguments[0]], values[stream.arguments[1]],
                      values[stream.arguments[2]], slot, (count + kLoopUnit - 1) & -kLoopUnit);
          *value = slot;
          break;
      }
      ++value;
    }
  }
}

void Pass::run(const Operands& operands) const {
  for (const Stream& stream : streams_) {
    if (stream.source != Source::kPeriodic) continue;
    gather(nests_[stream.nest], stream.element_size, operands.in(stream.input), 0,
           repeated_length(stream), stream.buffer.in(operands));
  }
  parallel_for(ceil_div(count_, kBlock), cycles_ * kBlock / 4,
               [&](int begin, int end, int thread) { run_blocks(operands, begin, end, thread); });
}

}  // namespace

KESTREL_COLD KernelPtr prepare_pass(const Formula& formula,
                                    std::span<const BroadcastInput> inputs) {
  return named("one pass", std::make_unique<Pass>(formula, inputs));
}

}  // namespace kestrel
