#include "models/replays.h"

#include <algorithm>
#include <cstring>

#include "graph/record/recording.h"
#include "ops/settings.h"

namespace kestrel::models {
namespace {

// Fewer cost no more to record than to replay.
constexpr int kFewestInstructions = 3;
constexpr int kMostFunctions = 8;
constexpr size_t kMostMemos = 64;

// Within a stretch that may be traced, the graphs of its instructions belong to it.
int open_stretches = 0;

template <class End>
struct Finally {
  End end;
  ~Finally() { end(); }
};

// Such a tensor steers the ops, as a shape does, so it is a part of the key and no input.
bool steers(In x) { return x.is_known() && x.count() <= Tensor::kShort; }

}  // namespace

void note_unrepeatable(const char* reason) {
  note_surprise();
  if (recording.trace) recording.trace->spoil(reason);
}

Replays::Memo::~Memo() {
  if (function != 0) kestrel_function_release(function);
}

Tensors Replays::call(const Tensors& arguments, const Ints& wanted) {
  if (!is_cut_ || wanted != wanted_) cut(wanted);
  bool has_ended = false;
  const Finally clean{[&] {
    clear(graph_.inputs);
    if (has_ended && needs_.empty()) {
      for (const Stretch& stretch : stretches_) clear(stretch.gives);
      return;
    }
    for (const Instruction& instruction : graph_.instructions) clear(instruction.outputs);
  }};
  for (int i = 0; i < arguments.size(); ++i) program_[graph_.inputs[i]].value = arguments[i];
  for (Stretch& stretch : stretches_) run(stretch);
  Tensors results;
  for (const int output : wanted) {
    const int slot = graph_.outputs[output];
    results.push_back(slot == kNone ? Tensor() : program_[slot].value);
  }
  has_ended = true;
  return results;
}

void Replays::clear(const Ints& slots) {
  for (const int slot : slots) {
    if (slot != kNone) program_[slot].value = {};
  }
}

bool Replays::is_needed(const Instruction& instruction) const {
  return needs_.empty() || std::ranges::any_of(instruction.outputs, [&](int slot) {
           return slot != kNone && needs_[slot];
         });
}

void Replays::cut(const Ints& wanted) {
  wanted_ = {-1};
  needs_.clear();
  if (wanted != Ints::up_to(graph_.outputs.size())) {
    needs_.resize(program_.slot_count());
    for (const int output : wanted) {
      if (graph_.outputs[output] != kNone) needs_[graph_.outputs[output]] = true;
    }
    for (auto next = graph_.instructions.rbegin(); next != graph_.instructions.rend(); ++next) {
      for (const int slot : is_needed(*next) ? next->reads : Ints()) needs_[slot] = true;
    }
  }
  if (!is_cut_) {
    stretches_.clear();
    std::map<int, bool> is_own;
    const auto close = [&] {
      for (const auto [slot, own] : is_own) {
        if (own && slot != kNone) stretches_.back().gives.push_back(slot);
      }
      is_own.clear();
    };
    for (auto next = graph_.instructions.begin(); next != graph_.instructions.end(); ++next) {
      if (stretches_.empty() || next->is_surprising || stretches_.back().begin->is_surprising) {
        close();
        stretches_.emplace_back(next, next);
      }
      Stretch& stretch = stretches_.back();
      ++stretch.end;
      stretch.length += next->graphs.empty() ? 1 : kFewestInstructions;
      for (const int slot : next->reads) {
        if (is_own.emplace(slot, false).second) stretch.takes.push_back(slot);
      }
      for (const int slot : next->outputs) is_own[slot] = true;
      for (const int slot : next->frees)
        is_own[slot] ? void(is_own.erase(slot)) : stretch.frees.push_back(slot);
    }
    close();
    is_cut_ = true;
  }
  wanted_ = wanted;
}

void Replays::run(Stretch& stretch) {
  if (stretch.begin->is_surprising) return record(stretch);
  const bool may_replay =
      stretch.length >= kFewestInstructions && open_stretches == 0 && !recording.trace;
  Memo* const memo = may_replay ? recall(stretch) : nullptr;
  if (memo != nullptr && memo->function != 0 && replay(stretch, *memo)) return;
  ++open_stretches;
  const Finally close{[] { --open_stretches; }};
  memo != nullptr && memo->function == 0 && memo->may_trace ? trace(stretch, *memo)
                                                            : record(stretch);
}

void Replays::record(const Stretch& stretch) {
  for (Place next = stretch.begin; next != stretch.end; ++next) {
    const int64_t before = surprises();
    if (is_needed(*next)) program_.perform(*next);
    if (surprises() != before && !std::exchange(next->is_surprising, true)) is_cut_ = false;
    clear(next->frees);
  }
}

// Null unless the stretch has met these inputs before.
Replays::Memo* Replays::recall(Stretch& stretch) {
  Key key;
  key.add(settings.may_use_winograd ? 1 : 0);
  key.add(needs_.empty() ? 0 : wanted_.size());
  for (const int output : needs_.empty() ? Ints() : wanted_) key.add(output);
  for (const int slot : stretch.takes) {
    In x = program_[slot].value;
    if (x && !x.is_plain()) return nullptr;
    key.add(x ? x.rank() << 8 | static_cast<int>(x.dtype()) << 1 | (steers(x) ? 1 : 0) : -1);
    if (!x) continue;
    for (const int size : x.shape()) key.add(size);
    if (!steers(x)) continue;
    const auto* const bytes = static_cast<const std::byte*>(x.elements());
    for (int at = 0, end = x.count() * size_of(x.dtype()); at < end; at += 4) {
      uint32_t word = 0;
      std::memcpy(&word, bytes + at, std::min(4, end - at));
      key.add(word);
    }
  }
  std::list<Memo>& memos = stretch.memos;
  const auto found = std::ranges::find(memos, key, &Memo::key);
  if (found != memos.end()) {
    memos.splice(memos.begin(), memos, found);
    return &*found;
  }
  // Shapes that come only once must not drive the functions out.
  if (memos.size() == kMostMemos) {
    memos.erase(std::prev(std::find_if(memos.rbegin(), memos.rend(), [](const Memo& memo) {
                            return memo.function == 0;
                          }).base()));
  }
  memos.emplace_front().key = std::move(key);
  return nullptr;
}

void Replays::trace(Stretch& stretch, Memo& memo) {
  memo.inputs = memo.outputs = memo.are_known = {};
  // What outlives the stretch must not stay a part of its trace.
  Tensors originals;
  const Finally restore{[&] {
    kestrel_trace_cancel();
    for (int i = 0; i < originals.size(); ++i) {
      if (Tensor& value = program_[memo.inputs[i]].value) value = originals[i];
    }
  }};
  check(kestrel_trace_begin());
  for (const int slot : stretch.takes) {
    Tensor& x = program_[slot].value;
    if (!x || steers(x)) continue;
    memo.inputs.push_back(slot);
    originals.push_back(stretch.frees.find(slot) < 0 ? x : Tensor());
    kestrel_tensor input = 0;
    check(kestrel_trace_input(x.handle(), x.is_known(), &input));
    x = Tensor::adopt(input, false);
  }
  record(stretch);
  memo.may_trace = false;
  Ints handles;
  for (const int slot : stretch.gives) {
    In y = program_[slot].value;
    if (!y) continue;
    if (!y.is_plain()) return;
    memo.outputs.push_back(slot);
    memo.are_known.push_back(y.is_known() ? 1 : 0);
    handles.push_back(y.handle());
  }
  // If this fails, the stretch goes on being recorded.
  if (!is_cut_ || kestrel_compile(handles.begin(), handles.size(), &memo.function) != KESTREL_OK)
    return;
  int functions = 0;
  stretch.memos.remove_if(
      [&](const Memo& other) { return other.function != 0 && ++functions > kMostFunctions; });
}

// After a refusal, recording names the instruction.
bool Replays::replay(const Stretch& stretch, const Memo& memo) {
  Ints handles = memo.inputs + memo.outputs;
  for (int i = 0; i < memo.inputs.size(); ++i) handles[i] = program_[handles[i]].value.handle();
  int* next = handles.begin() + memo.inputs.size();
  if (kestrel_function_run(memo.function, handles.begin(), memo.inputs.size(), next,
                           memo.outputs.size()) != KESTREL_OK) {
    return false;
  }
  const Finally release{[&] { std::for_each(next, handles.end(), kestrel_release); }};
  for (int i = 0; i < memo.outputs.size(); ++i) {
    program_[memo.outputs[i]].value = Tensor::adopt(*next++, memo.are_known[i] != 0);
  }
  clear(stretch.frees);
  return true;
}

}  // namespace kestrel::models
