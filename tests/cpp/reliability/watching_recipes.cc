// Recipes that compile or profile what other recipes do.
#include "reliability/recipes.h"

namespace kestrel::test {
namespace {

Operand some_ops(Session& s) {
  const std::span recipes = s.dice.one_in(6)   ? window_recipes()
                            : s.dice.one_in(3) ? layout_recipes()
                                               : array_recipes();
  return s.dice.among(recipes).make(s);
}

Argument handles_of(const std::vector<Operand>& tensors) {
  Sizes handles;
  for (const Operand& x : tensors) handles.push_back(x.handle);
  return {handles, Argument::Kind::kHandles};
}

// Calls `end` however the scope is left.
template <class End>
struct Finally {
  End end;
  ~Finally() { end(); }
};

Operand compiled(Session& s) {
  std::vector<Operand> inputs{some_tensor(s, {kFloat}), some_tensor(s, kAny)};
  const Operand table = tensor(s, kFloat, {5, 3});
  inputs.push_back(indices(s, {some_size(s)}, 5));
  Operand result;
  std::optional<kestrel_function> function;
  {
    if (!s.control(ABI(trace_begin), {})) throw Refusal{};
    const Finally cancel{[&] { s.control(ABI(trace_cancel), {}); }};
    std::vector<Operand> traced;
    traced.reserve(inputs.size());
    for (const Operand& x : inputs) {
      traced.push_back(s.intact_op(ABI(trace_input), {x, s.dice.one_in(4)}));
    }
    std::vector outputs{s.op(ABI(gather), {table, traced[2], 0, 0}),
                        s.op(ABI(unary), {Code{KESTREL_UNARY_NEG}, traced[0]})};
    // Recipes often take a recent tensor, and so one that is traced.
    for (int i = s.hostile() ? s.dice.between(1, 3) : 0; i > 0; --i) outputs.push_back(some_ops(s));
    result = outputs.back();
    function =
        s.control(ABI(compile), {handles_of({s.dice.among(outputs), s.dice.among(outputs)})});
  }
  if (!function) return result;
  const Finally release{[&] { s.control(ABI(function_release), {*function}); }};
  s.control(ABI(function_digest), {*function});
  for (int run = 0; run < 2; ++run) {
    for (Operand& x : inputs) {
      if (s.hostile() && s.dice.flip()) x = tensor(s, x.dtype, x.shape);
    }
    result = s.intact_op(ABI(function_run), {*function, handles_of(inputs), 2});
  }
  return result;
}

Operand profiled(Session& s) {
  const Operand x = s.op(ABI(unary), {Code{KESTREL_UNARY_NEG}, some_tensor(s, {kFloat})});
  if (!s.control(ABI(profile_begin), {})) throw Refusal{};
  // The report holds times, which no two runs share.
  const Finally end{[&] {
    std::optional<kestrel_tensor> report;
    while (!report) report = s.control(ABI(profile_end), {});
    kestrel_release(*report);
  }};
  const Operand result = s.hostile() ? some_ops(s) : x;
  s.read(result.handle);
  return result;
}

constexpr std::array kRecipes{RECIPE(compiled), RECIPE(profiled)};

}  // namespace

std::span<const Recipe> watching_recipes() { return kRecipes; }

}  // namespace kestrel::test
