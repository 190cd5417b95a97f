#include "kernels/elementwise/program.h"

#include <algorithm>
#include <cstring>

#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kBlock = 256;
constexpr int kLongestPeriod = 4096;
// An op has at most three arguments, and all but the last op's result is one of them.
constexpr int kMaxTerms = 3 * Program::kMaxOps + 1;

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
      for (int i = 0; i < run; i += kLanes) {
        simd::store(to + i,
                    columns.strides[0] == 0 ? simd::splat(*from) : simd::load(from + column + i));
      }
      to += run;
      count -= run;
    }
  }
}

void gather(const Nest<1>& nest, int element_size, const void* data, int first, int count,
            void* to) {
  const auto as = [&]<class T>(T) {
    gather_as(nest, static_cast<const T*>(data), first, count, static_cast<T*>(to));
  };
  if (element_size == 1) as(uint8_t{});
  if (element_size == 4) as(uint32_t{});
  if (element_size == 8) as(uint64_t{});
}

}  // namespace

Program::Program(int count) : count_(count) { terms_.reserve(8); }

Program::Term Program::define(Definition definition) {
  const auto add_slot = [&](Definition& term) {
    term.buffer = scratch.reserve<std::byte>(int64_t{kBlock} * term.element_size, thread_count());
  };
  // The last op writes the result itself.
  if (!terms_.empty() && terms_.back().source == Source::kComputed) add_slot(terms_.back());
  if (definition.source == Source::kGathered) add_slot(definition);
  terms_.push_back(definition);
  return static_cast<Term>(terms_.size()) - 1;
}

Program::Term Program::operand(int input, DType dtype, const Shape& shape, const Shape& target) {
  Definition term{Source::kDense, size_of(dtype), input};
  const int size = shape.product();
  if (size == count_) {
    cycles_ += 1;
    return define(term);
  }
  term.nest = static_cast<int>(nests_.size());
  Nest<1>& nest = nests_.emplace_back();
  const Dims strides = broadcast_strides(shape, target);
  for (int axis = 0; axis < target.size(); ++axis) nest.add(target[axis], {strides[axis]});

  const bool periodic = size == 1 || (nest.depth() == 2 && nest[0].strides[0] == 0);
  if (periodic && size <= kLongestPeriod) {
    term.source = Source::kPeriodic;
    term.period = size;
    term.buffer = scratch.reserve<std::byte>(int64_t{repeated_length(term)} * term.element_size);
  } else {
    term.source = Source::kGathered;
    cycles_ += 3;
  }
  return define(term);
}

Program::Term Program::apply(const ElementOp& op, std::span<const Term> arguments) {
  Definition term{Source::kComputed, size_of(op.result)};
  term.loop = op.loop;
  std::ranges::copy(arguments, term.arguments.begin());
  cycles_ += op.cycles;
  return define(term);
}

int Program::repeated_length(const Definition& term) const {
  return std::min(term.period - 1 + kBlock, count_);
}

void Program::run_blocks(const Operands& operands, int begin, int end, int thread) const {
  std::byte* const out = operands.out<std::byte>();
  std::array<const void*, kMaxTerms> values;
  for (int block = begin; block < end; ++block) {
    const int first = block * kBlock;
    const int count = std::min(kBlock, count_ - first);
    const void** value = values.data();
    for (const Definition& term : terms_) {
      switch (term.source) {
        case Source::kDense:
          *value = operands.in<std::byte>(term.input) + first * term.element_size;
          break;
        case Source::kPeriodic:
          *value = term.buffer.in(operands) + first % term.period * term.element_size;
          break;
        case Source::kGathered:
          gather(nests_[term.nest], term.element_size, operands.in(term.input), first, count,
                 term.buffer.in(operands, thread));
          *value = term.buffer.in(operands, thread);
          break;
        case Source::kComputed:
          std::byte* const slot = &term == &terms_.back() ? out + first * term.element_size
                                                          : term.buffer.in(operands, thread);
          term.loop(values[term.arguments[0]], values[term.arguments[1]], values[term.arguments[2]],
                    slot, (count + kLoopStep - 1) & -kLoopStep);
          *value = slot;
          break;
      }
      ++value;
    }
  }
}

void Program::run(const Operands& operands) const {
  for (const Definition& term : terms_) {
    if (term.source != Source::kPeriodic) continue;
    gather(nests_[term.nest], term.element_size, operands.in(term.input), 0, repeated_length(term),
           term.buffer.in(operands));
  }
  parallel_for(ceil_div(count_, kBlock), cycles_ * kBlock / 4,
               [&](int begin, int end, int thread) { run_blocks(operands, begin, end, thread); });
}

}  // namespace kestrel
