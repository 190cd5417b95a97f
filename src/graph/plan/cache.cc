#include "graph/plan/cache.h"

#include <algorithm>

#include "graph/plan/builder.h"
#include "graph/record/recording.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

// Plans with one key differ in their assumptions, which a changing scalar would never end.
constexpr int kMostVariants = 4;

}  // namespace

PlanRef PlanCache::plan_for(const Request& request, int64_t room) {
  Key key = request.key();
  const uint32_t checksum = key.checksum();
  const auto holds = [&](const Assumption& assumed) { return assumed.holds_in(request.graph); };
  int variants = 0;
  for (size_t index = entries_.size(); index-- > 0;) {
    const Entry& entry = *entries_[index];
    if (entry.checksum != checksum || entry.key != key) continue;
    if (std::ranges::all_of(entry.plan->assumptions, holds)) return use(index);
    if (++variants >= kMostVariants && entry.plan.use_count() == 1) remove(index);
  }

  ++misses_;
  std::vector<uint64_t> bodies;
  if (request.body != 0) bodies.push_back(request.body);
  PlanRef plan = build_plan(request, room, [&](Node& call) {
    bodies.push_back(std::get_if<op::Call>(&call.op)->body->serial);
    return plan_for_call(call);
  });
  if (!plan) return plan;
  if (request.body != 0 || variants > 0 || std::ranges::count(seen_, checksum) > 0) {
    keep(std::make_unique<Entry>(std::move(key), checksum, plan, std::move(bodies),
                                 recording.new_serial()));
  } else {
    seen_[next_seen_++ % seen_.size()] = checksum;
  }
  return plan;
}

// A body and its constants never change, so its key need not be worked out again.
PlanRef PlanCache::plan_for_call(Node& call) {
  Body::Served& served = std::get_if<op::Call>(&call.op)->body->served;
  uint64_t wanted = thread_count();
  for (const Node::Result& result : call.results()) wanted = mix(wanted, result.value != nullptr);
  for (size_t index = entries_.size(); served.wanted == wanted && index-- > 0;) {
    if (entries_[index]->serial == served.entry) return use(index);
  }
  PlanRef plan = plan_for(Request(call), INT64_MAX);
  if (!entries_.empty() && entries_.back()->plan == plan)
    served = {entries_.back()->serial, wanted};
  return plan;
}

PlanRef PlanCache::use(size_t index) {
  for (; index + 1 < entries_.size(); ++index) std::swap(entries_[index], entries_[index + 1]);
  return entries_.back()->plan;
}

// A plan that another one calls stays for as long as that does, so that its bytes are counted.
void PlanCache::keep(std::unique_ptr<Entry> entry) {
  // The list must not grow while it crowds the heap, since that allocation could clear it.
  entries_.reserve(kMostPlans);
  const int64_t bytes = entry->bytes();
  for (const Plan::Step& step : entry->plan->steps) {
    const auto is_callee = [&](const auto& kept) { return kept->plan == step.callee; };
    if (step.callee && std::ranges::none_of(entries_, is_callee)) return;
  }
  while (bytes_ + bytes > kMostBytes || std::ssize(entries_) == kMostPlans) {
    const auto unused = std::ranges::find_if(
        entries_, [](const auto& kept) { return kept->plan.use_count() == 1; });
    if (bytes > kMostBytes || unused == entries_.end()) return;
    remove(unused - entries_.begin());
    pages_when_full_ = __builtin_wasm_memory_size(0);
  }
  entries_.push_back(std::move(entry));
  bytes_ += bytes;
}

void PlanCache::remove(size_t index) {
  bytes_ -= entries_[index]->bytes();
  entries_.erase(entries_.begin() + index);
}

// A plan is free only once its callers have gone, so this goes on until no more is.
void PlanCache::forget(uint64_t body) {
  for (size_t before = SIZE_MAX; entries_.size() < before;) {
    before = entries_.size();
    for (size_t index = before; index-- > 0;) {
      const Entry& entry = *entries_[index];
      if (entry.plan.use_count() == 1 && std::ranges::count(entry.bodies, body) > 0) remove(index);
    }
  }
}

bool PlanCache::clear() {
  const bool held_any = !entries_.empty();
  entries_ = decltype(entries_)();
  bytes_ = 0;
  seen_ = {};
  return held_any;
}

}  // namespace kestrel
