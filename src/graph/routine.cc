#include "graph/routine.h"

#include <algorithm>
#include <cstring>

#include "graph/cost.h"
#include "graph/engine.h"
#include "graph/record.h"
#include "graph/rules.h"
#include "graph/steps.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

int64_t bytes_of(const Traced& entry) {
  return int64_t{entry.shape.product()} * size_of(entry.dtype);
}

// Packing undoes such a transposition for free, whereas a stored one would double the weights.
bool is_packed_transposed(const Traced& consumer, size_t index, const Traced& source) {
  const auto* view = source.op ? std::get_if<op::View>(&*source.op) : nullptr;
  return std::holds_alternative<op::MatrixProduct>(*consumer.op) && index == 1 &&
         consumer.dtype == DType::kFloat32 && view != nullptr && source.shape.size() >= 2 &&
         *view == transposition(matrix_transposition(source.shape.size()));
}

}  // namespace

struct Routine::Planned {
  // Only the thread whose turn it is comes here, and it binds the plan anew after each pause.
  bool run(const Operands& io, std::byte* arena, Plan::Cursor& at) {
    for (const auto [slot, input] : borrowed) plan.lend(slot, io.inputs[input]);
    for (const auto [slot, offset] : results) plan.lend(slot, io.out<std::byte>() + offset);
    plan.bind(arena);
    return plan.run(at);
  }

  Plan plan;
  int threads = thread_count();
  std::vector<std::pair<int, int>> borrowed;
  std::vector<std::pair<int, int64_t>> results;
  std::vector<PackedInput> packed_inputs;
};

Routine::Routine(std::shared_ptr<const std::vector<Traced>> entries, std::vector<int> targets)
    : entries_(std::move(entries)), targets_(std::move(targets)), offsets_{0} {
  enum class Role : uint8_t { kNone, kGiven, kComputed };
  const std::vector<Traced>& all = *entries_;
  std::vector<Role> roles(all.size());
  for (const int target : targets_) {
    roles[target] = Role::kComputed;
    offsets_.push_back(offsets_.back() + Buffer::footprint(bytes_of(all[target])));
  }
  for (int at = static_cast<int>(all.size()) - 1; at >= 0; --at) {
    if (roles[at] == Role::kGiven) given_.push_back(at);
    if (roles[at] != Role::kComputed) continue;
    const Traced& entry = all[at];
    computed_.push_back(at);
    cycles_ += cycles_of(*entry.op, entry.uses[0].shape, entry.shape);
    for (size_t i = 0; i < entry.uses.size(); ++i) {
      const Traced& source = all[entry.uses[i].entry];
      const bool is_computed =
          (source.varies && source.op) || is_packed_transposed(entry, i, source);
      Role& role = roles[entry.uses[i].entry];
      role = std::max(role, is_computed ? Role::kComputed : Role::kGiven);
    }
  }
  std::ranges::reverse(computed_);
}

int64_t Routine::plan_ahead() {
  const Flight::Turn turn(engine().flight);
  return prepare()->scratch.bytes + offsets_.back();
}

std::shared_ptr<Routine::Planned> Routine::plan() const {
  const std::vector<Traced>& all = *entries_;
  Draft draft;
  std::vector<Vertex*> vertices(all.size());
  std::unordered_map<const Vertex*, int> input_of;
  for (const int at : given_) {
    const Traced& entry = all[at];
    vertices[at] =
        &draft.add_given(entry.dtype, entry.shape.product(), entry.constant.value().get());
    input_of.emplace(vertices[at], static_cast<int>(input_of.size()));
  }
  for (const int at : computed_) {
    const Traced& entry = all[at];
    std::vector<Edge> inputs;
    inputs.reserve(entry.uses.size());
    for (const auto& [source, shape] : entry.uses) inputs.push_back({vertices[source], shape});
    vertices[at] = draft.add(entry.dtype, entry.shape, *entry.op, std::move(inputs)).source;
  }
  for (const int target : targets_) {
    draft.add_root(*vertices[target]);
    vertices[target]->survives = true;
  }
  apply_rules(draft);

  auto planned = std::make_shared<Planned>();
  Plan& plan = planned->plan;
  std::vector<PackedInput>& packed = planned->packed_inputs;
  const auto ask_packed = [&](const Vertex& weights, const Packing& packing) -> std::optional<int> {
    const int input = input_of[&weights];
    const auto place =
        std::ranges::find_if(packed,
                             [&](const PackedInput& earlier) {
                               return earlier.index == input && earlier.packing == packing;
                             }) -
        packed.begin();
    if (place == std::ssize(packed)) {
      packed.push_back({input, packing});
      planned->borrowed.emplace_back(plan.borrow(), input);
    }
    return planned->borrowed[place].first;
  };
  const Steps steps = add_steps(draft, plan, INT64_MAX, ask_packed);
  std::vector<bool> is_taken(given_.size());
  for (const Vertex* given : steps.given) {
    is_taken[planned->borrowed.emplace_back(given->slot, input_of[given]).second] = true;
  }
  // A packed form takes the place of an input that is not read otherwise.
  for (int i = 0, next = static_cast<int>(given_.size()); i < std::ssize(packed); ++i) {
    packed[i].is_appended = is_taken[packed[i].index];
    is_taken[packed[i].index] = true;
    if (packed[i].is_appended) planned->borrowed[i].second = next++;
  }
  for (size_t i = 0; i < targets_.size(); ++i) {
    const int slot = vertices[targets_[i]]->slot;
    plan.give_away(slot);
    planned->results.emplace_back(slot, offsets_[i]);
  }
  plan.place();
  return planned;
}

KernelPtr Routine::prepare() {
  std::shared_ptr<Planned> planned;
  if (Profile* profile = engine().profile.get()) {
    // The same plan, with timed steps.
    const Profile::Timer timer(profile, &Profile::Times::overhead);
    planned = plan();
  } else {
    if (!planned_ || planned_->threads != thread_count()) planned_ = plan();
    planned = planned_;
  }
  Scratch scratch;
  const auto cursor = scratch.reserve<Plan::Cursor>(1);
  const auto arena = scratch.reserve<std::byte>(planned->plan.arena_bytes());
  const auto replay = [=](const Operands& io) {
    pace::run_part([&](int& has_begun) {
      if (std::exchange(has_begun, 1) == 0) *cursor.in(io) = {};
      return planned->run(io, arena.in(io), *cursor.in(io));
    });
  };
  KernelPtr kernel = resumable(Profile::kTimesItself, make_kernel(replay, scratch));
  kernel->packed_inputs = planned->packed_inputs;
  return kernel;
}

std::vector<ValueRef> Routine::record(FunctionRef<ValueRef(int)> value_of) {
  const std::vector<Traced>& all = *entries_;
  std::vector<Tensor> inputs;
  inputs.reserve(given_.size());
  for (const int at : given_) inputs.push_back({value_of(at), all[at].shape});
  const op::Opaque run{[self = shared_from_this()] { return self->prepare(); }, cycles_};
  if (targets_.size() == 1) {
    const Traced& target = all[targets_[0]];
    return {kestrel::record(target.dtype, target.shape, run, std::move(inputs)).value};
  }
  // An op has one result, so several are copied out of it.
  const Tensor joint =
      kestrel::record(DType::kInt32, {checked_size(offsets_.back() / 4)}, run, std::move(inputs));
  std::vector<ValueRef> results;
  results.reserve(targets_.size());
  for (size_t i = 0; i < targets_.size(); ++i) {
    const Traced& target = all[targets_[i]];
    op::Opaque copy =
        plain_op([offset = offsets_[i], bytes = bytes_of(target)](const Operands& io) {
          std::memcpy(io.out(), io.in<std::byte>(0) + offset, static_cast<size_t>(bytes));
        });
    copy.cycles = 1;
    copy.function = "copy_result";
    results.push_back(kestrel::record(target.dtype, target.shape, copy, {joint}).value);
  }
  return results;
}

}  // namespace kestrel
