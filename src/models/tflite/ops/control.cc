// Control flow, composites and resource variables.
#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

Work define_while(Node& n) {
  return [test = n.graph(n.options.integer(0), 0), body = n.graph(n.options.integer(1), 0),
          count = n.read.size()](const Tensors& first) {
    Tensors state = first;
    for (int i = 0; i < kMostIterations; ++i) {
      // The test may assign variables too.
      const Tensors verdict = test->call(state);
      state = state.part(0, count);
      state.append(verdict.part(1));
      if (real_of(verdict[0]) == 0) return state;
      state = body->call(state);
    }
    fail_limit("it runs past the limit of %d iterations.", kMostIterations);
  };
}

constexpr Op kOps[] = {
    {"IF", 1,
     [](Node& n) {
       return [yes = n.graph(n.options.integer(0), 1), no = n.graph(n.options.integer(1), 1)](
                  const Tensors& in) { return (real_of(in[0]) != 0 ? yes : no)->call(in.part(1)); };
     }},
    {"WHILE", 1, define_while},
    {"STABLEHLO_COMPOSITE", 0, [](Node& n) { return n.inline_graph(n.options.integer(1)); }},
    // Its subgraph gives the first states.
    {"CALL_ONCE", 0, [](Node&) { return Work(); }},
    {"VAR_HANDLE", 0,
     [](Node& n) {
       n.result().state = n.state_named_by_options();
       return Work();
     }},
    {"ASSIGN_VARIABLE", 2,
     [](Node& n) {
       n.variable(0) = n.slot(1);
       return Work();
     }},
    // One that was never assigned holds zeros.
    {"READ_VARIABLE", 1,
     [](Node& n) {
       n.reads({n.variable(0)});
       const Form& form = n.result().form;
       return [shape = n.result().shape(),
               dtype = form.is_quantized() ? kFloat32 : form.type->wide()](In x) {
         return x.shape() == Ints{0} ? fill(dtype, shape, 0) : x;
       };
     }},
};

}  // namespace

const Ops kControlOps = kOps;

}  // namespace kestrel::models::tflite
