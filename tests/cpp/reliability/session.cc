#include "reliability/session.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "ops/settings.h"
#include "reliability/damage.h"

namespace kestrel::test {
namespace {

// A tensor with more elements is read, but feeds no op unless it is too large ever to be stored.
constexpr int kLargestInput = 1 << 16;

uint64_t mix(uint64_t hash, uint64_t value) {
  return (hash ^ value) * 0x100000001b3 + (hash >> 40);
}

int64_t bytes_of(const Operand& x) { return count_of(x.shape) * size_of(x.type()); }

// A complex64 counts as two floats.
DType part_of(const Operand& x) {
  return x.dtype == KESTREL_COMPLEX64 ? DType::kFloat32 : x.type();
}

// Whether a read failed for indices that were pending when an op took them.
bool is_about_indices(std::string_view message) {
  return std::ranges::any_of(
      std::array{"the index value", "must be non-negative", "beyond int32"},
      [&](const char* words) { return message.find(words) != message.npos; });
}

// The table of handles never shrinks, so it gets its full size before blocks are counted.
void grow_handle_table() {
  std::vector<kestrel_tensor> handles(2000);
  void* data = nullptr;
  for (kestrel_tensor& handle : handles) kestrel_create(KESTREL_BOOL, nullptr, 0, &data, &handle);
  for (const kestrel_tensor handle : handles) kestrel_release(handle);
}

}  // namespace

uint64_t hash_of(const Operand& x, const void* data) {
  const DType part = part_of(x);
  const Element infinity = highest_of(part);
  const Element magnitude = is_float(part) ? infinity | (infinity - 1) : 0;
  uint64_t hash = 1;
  with_element_size(size_of(part), [&]<class T>(T) {
    for (const T bits : std::span(static_cast<const T*>(data), bytes_of(x) / sizeof(T))) {
      hash = mix(hash, (bits & magnitude) > infinity ? UINT64_MAX : bits);
    }
  });
  return hash;
}

Session::Session(const Options& options, Coverage& coverage)
    : dice(options.seed), options_(options), coverage_(coverage) {
  options_.heap.largest_block = kLargestBlock;
}

Session::Outcome Session::run(const Options& options, Coverage& coverage,
                              FunctionRef<void(Session&)> work) {
  [[maybe_unused]] static const bool grown = (grow_handle_table(), true);
  kestrel_drop_caches();
  const int blocks = live_blocks();
  Outcome outcome{};
  {
    Session session(options, coverage);
    work(session);
    for (const kestrel_tensor handle : session.handles()) session.release(handle);
    kestrel_drop_caches();
    outcome = {session.digest_, session.ran_out_};
  }
  if (options.counts_blocks && live_blocks() != blocks) {
    throw std::runtime_error(std::to_string(live_blocks() - blocks) + " blocks have leaked.");
  }
  return outcome;
}

Operand Session::op(Function function, std::initializer_list<Argument> arguments) {
  Call call(function, arguments);
  while (hostile() && dice.one_in(4)) make_damaged(call);
  if (make(call) != KESTREL_OK) throw Refusal{};
  return operand(call.results[0]);
}

bool Session::order(Function function, std::initializer_list<Argument> arguments) {
  Call call(function, arguments);
  if (hostile() && dice.one_in(8)) make_damaged(call);
  return make(call) == KESTREL_OK;
}

std::optional<int32_t> Session::control(Function function,
                                        std::initializer_list<Argument> arguments) {
  Call call(function, arguments);
  return make(call, false) == KESTREL_OK ? std::optional(call.results[0]) : std::nullopt;
}

Operand Session::intact_op(Function function, std::initializer_list<Argument> arguments) {
  Call call(function, arguments);
  if (make(call) != KESTREL_OK) throw Refusal{};
  return operand(call.results[0]);
}

Operand Session::upload(kestrel_dtype dtype, const Sizes& shape, int low, int high, float unit) {
  range_ = {low, high, unit};
  return op(ABI(create), {Code{dtype}, shape});
}

void Session::read(kestrel_tensor handle) {
  Call call(ABI(read), {operand(handle)});
  if (hostile() && dice.one_in(16)) make_damaged(call);
  const kestrel_status status = make(call);
  if (status == KESTREL_OUT_OF_MEMORY) return;
  if (status == KESTREL_INVALID_ARGUMENT && hostile() && is_about_indices(kestrel_last_error()))
    return;
  require(status == KESTREL_OK, "An accepted op was refused when it ran.");
  Entry& entry = find(handle);
  if (entry.data == nullptr) entry.data = call.data;
  if (!entry.hash) {
    entry.hash = hash_of(entry.operand, call.data);
    digest_ = mix(digest_, *entry.hash);
    if (options_.trace) std::printf("  hash %llx\n", static_cast<unsigned long long>(*entry.hash));
  }
  require(call.data == entry.data, "The elements of a tensor have moved.");
  check_intact(entry);
  if (entry.operand.dtype == KESTREL_BOOL) {
    const std::span flags(static_cast<const uint8_t*>(entry.data), bytes_of(entry.operand));
    require(std::ranges::all_of(flags, [](int flag) { return flag <= 1; }), "A bool is above 1.");
  }
}

void Session::release(kestrel_tensor handle) {
  Call call(ABI(release), {operand(handle)});
  check_intact(find(handle));
  std::erase_if(entries_, [&](const Entry& entry) { return entry.operand.handle == handle; });
  require(make(call) == KESTREL_OK, "A live tensor could not be released.");
  released_ = handle;
  if (hostile() && dice.one_in(32)) require(make(call) != KESTREL_OK, "It was released twice.");
}

void Session::drop_large_tensors() {
  for (const kestrel_tensor handle : handles()) {
    const Operand& x = operand(handle);
    if (count_of(x.shape) <= kLargestInput) continue;
    // What cannot be stored may stay a while, to try the size arithmetic of other ops.
    if (bytes_of(x) > kLargestBlock && bytes_of(x) < 128 << 20 && !dice.one_in(3)) continue;
    read(handle);
    release(handle);
  }
}

std::vector<kestrel_tensor> Session::handles() const {
  std::vector<kestrel_tensor> handles;
  handles.reserve(entries_.size());
  for (const Entry& entry : entries_) handles.push_back(entry.operand.handle);
  return handles;
}

kestrel_status Session::attempt(Call& call) {
  if (options_.trace) std::printf("%s\n", call.text().c_str());
  HeapRules& heap = options_.heap;
  heap.ran_out = heap.refused_size = false;
  const kestrel_status status = (RuledHeap(heap), call.make());
  latest_ = call;
  coverage_.at(call.function.name).add(status);
  require(!heap.used_by_worker, "A worker allocated memory.");
  if (status != KESTREL_OK) check_failure(call, status);
  return status;
}

kestrel_status Session::make(Call& call, bool gives_tensors) {
  kestrel_status status = attempt(call);
  if (options_.heap.ran_out) {
    ran_out_ = true;
    // A sort may do without the memory that it asked for, and so may overdue work. The call can
    // then still be refused for a fault of its own, which more memory does not mend.
    if (status != KESTREL_OK) {
      const kestrel_status first = std::exchange(status, attempt(call));
      require(first == KESTREL_OUT_OF_MEMORY || first == status,
              "A failed allocation was reported as another fault.");
    }
    if (hostile()) options_.heap.grants = dice.between(0, 400);
  }
  digest_ = mix(digest_, status);
  if (status == KESTREL_OK && gives_tensors) adopt(call);
  return status;
}

void Session::make_damaged(Call call) {
  std::vector<kestrel_tensor> others;
  for (const Entry& entry : entries_) {
    const Operand& x = entry.operand;
    if (count_of(x.shape) <= kLargestInput || bytes_of(x) > kLargestBlock)
      others.push_back(x.handle);
  }
  bool invalid = false;
  do {
    invalid = damage(call, dice, {others, released_});
  } while (!invalid && dice.one_in(4));
  const kestrel_status status = make(call);
  require(status != KESTREL_OK || !(invalid || call.passed_null), "An invalid call was accepted.");
}

void Session::check_failure(const Call& call, kestrel_status status) {
  const std::string_view message = kestrel_last_error();
  coverage_.at("kestrel_last_error").add(KESTREL_OK);
  if (options_.trace) std::printf("  %s\n", kestrel_last_error());
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  require(message.starts_with(call.function.name), "The message does not name the function.");
  if (status == KESTREL_OUT_OF_MEMORY) {
    require(says("out of memory"), "The message does not say that memory ran out.");
  } else if (status == KESTREL_LIMIT_EXCEEDED) {
    require(says("limit of "), "The message does not name the limit.");
  } else if (status == KESTREL_NOT_REPLAYABLE) {
    require(message.starts_with("kestrel_compile:"), "Only kestrel_compile has that status.");
  } else {
    require(status == KESTREL_INVALID_ARGUMENT, "The status is none of the header's.");
  }
  require(call.data == nullptr &&
              std::ranges::count(call.results, Call::kUnwritten) == std::ssize(call.results),
          "A failed call wrote to an out parameter.");
  // Bad arguments are caught before anything runs, and hashing after each would take all the time.
  if (status == KESTREL_OUT_OF_MEMORY || dice.one_in(16)) {
    for (const Entry& entry : entries_) check_intact(entry);
  }
}

void Session::adopt(const Call& call) {
  for (const kestrel_tensor handle : std::span(call.results.data(), call.result_count)) {
    Call describe(ABI(describe), {Operand{handle, 0, {}}});
    require(attempt(describe) == KESTREL_OK, "A result is no live tensor.");
    const kestrel_tensor_info& info = describe.info;
    Entry& entry = entries_.emplace_back(
        Entry{.operand = {handle, info.dtype, {info.shape, info.shape + info.rank}}});
    require(std::ranges::all_of(entry.operand.shape, [](int size) { return size >= 0; }) &&
                bytes_of(entry.operand) <= KESTREL_MAX_TENSOR_BYTES,
            "A result's shape is outside the limits.");
    if (options_.trace) {
      const Call result({"  gives ", nullptr}, {entry.operand, info.dtype, entry.operand.shape});
      std::printf("%s\n", result.text().c_str());
    }
    if (call.data != nullptr) write_elements(entry, call.data);
  }
}

void Session::write_elements(Entry& entry, void* data) {
  const Operand& x = entry.operand;
  const bool extreme = hostile() && dice.one_in(12);
  const DType part = part_of(x);
  const int size = size_of(part);
  const int count = static_cast<int>(bytes_of(x) / size);
  const int rarity = extreme ? dice.pick({2, count}) : 0;
  for (int i = 0; i < count; ++i) {
    const int value = dice.between(range_.low, range_.high);
    const bool wild = extreme && dice.one_in(rarity);
    Element element = value & 1;
    if (is_float(part)) element = to_element(wild ? wild_real(dice) : value * range_.unit, part);
    if (is_integer(part)) element = int64_t{wild ? wild_integer(dice, value) : value};
    if (wild && size == 8 && is_integer(part) && dice.flip())
      element = element << 32 | dice.between(0, 1);
    std::memcpy(static_cast<std::byte*>(data) + i * size, &element, size);
  }
  if (!settings.packs_uploads_in_place) entry.data = data;
  entry.hash = hash_of(x, data);
}

void Session::check_intact(const Entry& entry) const {
  require(entry.data == nullptr || hash_of(entry.operand, entry.data) == entry.hash,
          "The elements of a live tensor have changed.");
}

void Session::require(bool promise, const char* complaint) const {
  if (promise) return;
  throw std::runtime_error(complaint + (" The latest call: " + latest_->text()) +
                           ". The latest error: " + kestrel_last_error());
}

Session::Entry& Session::find(kestrel_tensor handle) {
  return *std::ranges::find(entries_, handle, [](const Entry& e) { return e.operand.handle; });
}

}  // namespace kestrel::test
