// A call of kestrel.h as data, so that it can be damaged, printed and made again.
#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "kestrel.h"
#include "runtime/dtype.h"

namespace kestrel::test {

using Sizes = std::vector<int32_t>;

struct Operand {
  kestrel_tensor handle = 0;
  kestrel_dtype dtype = KESTREL_FLOAT32;
  Sizes shape;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] DType type() const { return static_cast<DType>(dtype); }
  [[nodiscard]] bool is_real() const { return is_float(type()) || is_integer(type()); }
};

int64_t count_of(const Sizes& shape);

// A value of one of the header's enums.
struct Code {
  int value;
};

// An input. A list stands for its pointer and its length.
struct Argument {
  enum class Kind : uint8_t { kInteger, kCode, kFlag, kReal, kHandle, kList, kHandles, kWindow };

  Argument(int value) : kind(Kind::kInteger), integer(value) {}
  Argument(Code code) : kind(Kind::kCode), integer(code.value) {}
  Argument(bool flag) : kind(Kind::kFlag), integer(flag ? 1 : 0) {}
  Argument(double value) : kind(Kind::kReal), real(value) {}
  Argument(const Operand& x, bool is_optional = false)
      : kind(Kind::kHandle), is_optional(is_optional), integer(x.handle) {}
  Argument(const Sizes& values, Kind of = Kind::kList);
  Argument(const kestrel_window& value) : kind(Kind::kWindow), window(value) {}

  Kind kind;
  bool is_optional = false;  // of a handle: whether it may be 0
  int32_t integer = 0;       // of a list, its length
  double real = 0;
  Sizes list;
  kestrel_window window{};
};

class Call;

struct Function {
  const char* name;
  kestrel_status (*invoke)(Call&);
};

class Call {
 public:
  // What a handle's place holds until the library writes to it.
  static constexpr kestrel_tensor kUnwritten = -7;

  Call(Function function, std::initializer_list<Argument> arguments)
      : function(function), arguments(arguments) {}

  // Allocates nothing of its own.
  kestrel_status make();
  [[nodiscard]] std::string text() const;

  template <class... Parameters>
  kestrel_status pass_to(kestrel_status (*target)(Parameters...)) {
    // Braces evaluate from left to right.
    return std::apply(target, std::tuple<Parameters...>{next(Parameters{})...});
  }

  Function function;
  std::vector<Argument> arguments;
  // Which of the pointers, outputs included, is null. An empty list does not count.
  int null_pointer = -1;

  // What the latest make() left.
  bool passed_null = false;
  int result_count = 0;
  std::array<kestrel_tensor, 4> results{};
  void* data = nullptr;
  bool done = false;
  uint64_t digest = 0;
  kestrel_tensor_info info{};

 private:
  int32_t next(int32_t) { return arguments[position_++].integer; }
  bool next(bool) { return next(0) != 0; }
  double next(double) { return arguments[position_++].real; }
  float next(float) { return static_cast<float>(next(0.0)); }
  const int32_t* next(const int32_t*);
  const kestrel_window* next(const kestrel_window*) {
    return or_null(&arguments[position_++].window);
  }
  // A copy, so that the call can be made again.
  kestrel_window* next(kestrel_window*) {
    window_ = arguments[position_++].window;
    return or_null(&window_);
  }
  kestrel_tensor* next(kestrel_tensor*) { return or_null(&results[result_count++]); }
  kestrel_tensor_info* next(kestrel_tensor_info*) { return or_null(&info); }
  uint64_t* next(uint64_t*) { return or_null(&digest); }
  bool* next(bool*) { return or_null(&done); }
  void** next(void**) { return or_null(&data); }
  const void** next(const void**) { return or_null(const_cast<const void**>(&data)); }

  template <class T>
  T* or_null(T* pointer) {
    if (pointers_++ != null_pointer) return pointer;
    passed_null = true;
    return nullptr;
  }

  int position_ = 0;
  int pointers_ = 0;
  kestrel_window window_{};
};

template <auto kTarget>
kestrel_status invoke(Call& call) {
  return call.pass_to(kTarget);
}

}  // namespace kestrel::test

// ABI(conv2d) is the Function of kestrel_conv2d.
#define ABI(name) (kestrel::test::Function{"kestrel_" #name, kestrel::test::invoke<kestrel_##name>})
