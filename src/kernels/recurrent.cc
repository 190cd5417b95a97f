#include "kernels/recurrent.h"

#include "kernels/gemm/tiles.h"
#include "runtime/pace.h"

namespace kestrel {
namespace {

using namespace simd;

ElementLoop loop_of(ElementFunction function) { return op_of({function, DType::kFloat32}).loop; }

class RecurrentKernel final : public Kernel {
 public:
  KESTREL_COLD RecurrentKernel(const RecurrentCell& cell, const RecurrenceSizes& r)
      : cell_(cell),
        r_(r),
        f_(loop_of(cell.functions[0])),
        g_(loop_of(cell.functions[1])),
        k_(loop_of(cell.functions[2])),
        width_(gates_of(cell.kind) * r.units),
        product_({r.units, width_}),
        sums_(scratch.reserve<float>(int64_t{r.batch} * width_)),
        gates_(scratch.reserve<float>(r.units, 4)),
        zeros_(scratch.reserve<float>(3 * int64_t{r.units})),
        second_sums_(scratch.reserve<float>(cell.kind == Cell::kGru ? width_ : 0)) {
    packed_inputs = {{1, gemm::packing(product_.panels(), 1)}};
    table_bytes = product_.table_bytes();
  }

  void run(const Operands& io) const override {
    const int plane = r_.batch * r_.units;
    float* const state = io.out<float>(1);
    fill_row(zeros_.in(io), 0.0F, 3 * r_.units);
    pace::run_whole([&] { copy_row(state, io.in<float>(2), states_of(cell_.kind) * plane); });
    pace::run_part([&](int& done) {
      for (bool is_due = false; done < r_.times && !is_due; ++done) {
        advance_all(io, cell_.reverse ? r_.times - 1 - done : done, state);
        is_due = pace::is_due_after(int64_t{plane} * width_ / 4);
      }
      return done == r_.times;
    });
  }

 private:
  void advance_all(const Operands& io, int time, float* state) const {
    const int units = r_.units;
    product_.run(state, r_.batch, io.in<float>(1), {}, sums_.in(io));
    for (int row = 0; row < r_.batch; ++row) {
      float* const out = io.out<float>() + (time * r_.batch + row) * units;
      float* const h = state + row * units;
      if (r_.has_lengths && time >= io.in<int32_t>(4)[row]) {
        fill_row(out, 0.0F, units);
        continue;
      }
      advance(io, io.in<float>(0) + (time * r_.batch + row) * width_, sums_.in(io) + row * width_,
              h);
      copy_row(out, h, units);
    }
  }

  // Writes value(i) for every fourth unit i. Only gates have room for more than their units.
  template <class Value>
  KESTREL_INLINE void assign(float* to, const Value& value) const {
    for (int i = 0; i < r_.units; i += 4) store_lanes(to + i, value(i), std::min(4, r_.units - i));
  }

  template <class Sum>
  KESTREL_INLINE const float* activate(float* gate, ElementLoop function, float clip,
                                       const Sum& sum) const {
    for (int i = 0; i < r_.units; i += 4)
      store(gate + i, min(max(sum(i), splat(-clip)), splat(clip)));
    function(gate, gate, gate, gate, round_up(r_.units, kLoopUnit));
    return gate;
  }

  // Takes one row on, from its input `x` and the `sums` of its state times the weights.
  void advance(const Operands& io, const float* x, const float* sums, float* h) const {
    const int units = r_.units;
    const float* const extra = r_.has_extra ? io.in<float>(3) : zeros_.in(io);
    const auto gate = [&](int number, ElementLoop function, const auto& term) {
      return activate(gates_.in(io, number), function, cell_.clip, [&](int i) {
        return load(x + number * units + i) + term(number * units + i, i);
      });
    };
    const auto plain = [&](int at, int) { return load(sums + at); };
    if (cell_.kind == Cell::kPlain) return copy_row(h, gate(0, f_, plain), units);

    if (cell_.kind == Cell::kLstm) {
      float* const c = h + r_.batch * units;
      const auto peeping = [&](int at, int i) {
        return r_.has_extra ? load(sums + at) + load(extra + at) * load(c + i) : load(sums + at);
      };
      const float* const input = gate(0, f_, peeping);
      const float* const memory = gate(2, f_, peeping);
      const float* const fresh = gate(3, g_, plain);
      assign(c, [&](int i) {
        const F32 sum = load(memory + i) * load(c + i) + load(input + i) * load(fresh + i);
        return min(max(sum, splat(-cell_.cell_clip)), splat(cell_.cell_clip));
      });
      const float* const output = gate(1, f_, peeping);
      const float* const shown =
          activate(gates_.in(io, 0), k_, __builtin_inff(), [&](int i) { return load(c + i); });
      return assign(h, [&](int i) { return load(output + i) * load(shown + i); });
    }

    const float* const update = gate(0, f_, plain);
    const float* const reset = gate(1, f_, plain);
    const bool is_late = cell_.kind == Cell::kGruLateReset;
    if (!is_late) {
      assign(gates_.in(io, 3), [&](int i) { return load(reset + i) * load(h + i); });
      product_.run(gates_.in(io, 3), 1, io.in<float>(1), {}, second_sums_.in(io));
      sums = second_sums_.in(io);
    }
    const float* const fresh = gate(2, g_, [&](int at, int i) {
      const F32 sum = load(sums + at) + load(extra + i);
      return is_late ? load(reset + i) * sum : sum;
    });
    assign(h, [&](int i) {
      return (1.0F - load(update + i)) * load(fresh + i) + load(update + i) * load(h + i);
    });
  }

  RecurrentCell cell_;
  RecurrenceSizes r_;
  ElementLoop f_;
  ElementLoop g_;
  ElementLoop k_;
  int width_;  // of all gates
  gemm::DenseProduct product_;
  ScratchArray<float> sums_;
  ScratchArray<float> gates_;
  ScratchArray<float> zeros_;
  ScratchArray<float> second_sums_;
};

}  // namespace

KESTREL_COLD KernelPtr prepare_recurrence(const RecurrentCell& cell, const RecurrenceSizes& sizes) {
  return named("recurrent", std::make_unique<RecurrentKernel>(cell, sizes));
}

}  // namespace kestrel
