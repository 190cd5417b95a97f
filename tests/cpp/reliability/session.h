// Makes calls of kestrel.h and holds each to the header's promises. A broken promise is thrown as
// a std::runtime_error.
#pragma once

#include <optional>

#include "reliability/call.h"
#include "reliability/coverage.h"
#include "reliability/dice.h"
#include "reliability/heap.h"
#include "runtime/function_ref.h"

namespace kestrel::test {

// Thrown when the library turns down a call whose result was needed.
struct Refusal {};

// Of the elements. Engines choose the bits of a NaN freely, so all hash alike.
uint64_t hash_of(const Operand& x, const void* data);

class Session {
 public:
  // Larger blocks are refused, which bounds the time that a damaged size can cost.
  static constexpr int kLargestBlock = 2 << 20;

  struct Options {
    uint64_t seed = 0;
    HeapRules heap{};
    // Whether calls are preceded by damaged copies, and data holds extreme values.
    bool hostile = false;
    bool trace = false;
    // Blocks are counted by thread, so work that starts threads would seem to leak.
    bool counts_blocks = true;
  };

  struct Outcome {
    uint64_t digest;  // of every status, and of all that was read
    bool ran_out;     // whether the heap's grants were used up
  };

  // Runs `work`, releases all tensors, and checks that no memory is left.
  static Outcome run(const Options& options, Coverage& coverage, FunctionRef<void(Session&)> work);

  // Returns the op's first result. A call for which the heap's grants run out is made again.
  Operand op(Function function, std::initializer_list<Argument> arguments);
  // For the functions that make no tensor. Returns whether the call was accepted.
  bool order(Function function, std::initializer_list<Argument> arguments);

  // Makes a call that is never damaged, and takes no result for a tensor. Returns what it left in
  // the first result's place, or nothing if it was refused.
  std::optional<int32_t> control(Function function, std::initializer_list<Argument> arguments);
  // As op, and never damaged.
  Operand intact_op(Function function, std::initializer_list<Argument> arguments);

  // Floats and ints are whole numbers from `low` to `high`, times `unit`.
  Operand upload(kestrel_dtype dtype, const Sizes& shape, int low = -4, int high = 4,
                 float unit = 1);

  void read(kestrel_tensor handle);
  void release(kestrel_tensor handle);
  // Releases those that would make later calls slow, or fail them all for want of memory.
  void drop_large_tensors();

  // From the oldest to the newest.
  [[nodiscard]] std::vector<kestrel_tensor> handles() const;
  [[nodiscard]] const Operand& operand(kestrel_tensor handle) { return find(handle).operand; }
  [[nodiscard]] bool hostile() const { return options_.hostile; }

  Dice dice;

 private:
  struct Entry {
    Operand operand;
    const void* data = nullptr;      // once the elements must stay there
    std::optional<uint64_t> hash{};  // once they have been seen
  };
  struct Range {
    int low = -4;
    int high = 4;
    float unit = 1;
  };

  Session(const Options& options, Coverage& coverage);

  kestrel_status attempt(Call& call);
  kestrel_status make(Call& call, bool gives_tensors = true);
  void make_damaged(Call call);
  void check_failure(const Call& call, kestrel_status status);
  void adopt(const Call& call);
  void write_elements(Entry& entry, void* data);
  void check_intact(const Entry& entry) const;
  void require(bool promise, const char* complaint) const;
  Entry& find(kestrel_tensor handle);

  Options options_;
  Coverage& coverage_;
  std::vector<Entry> entries_;
  kestrel_tensor released_ = 0;
  Range range_;
  std::optional<Call> latest_;
  uint64_t digest_ = 0;
  bool ran_out_ = false;
};

}  // namespace kestrel::test
