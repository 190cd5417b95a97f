// What an instruction does: any function of tensors. Its parameters are each `In`, or one `Tensors`
// for all the inputs. It gives a Tensor or Tensors.
#pragma once

#include <utility>

#include "models/tensors/tensor.h"

namespace kestrel::models {

class Work {
 public:
  Work() = default;
  template <class F>
    requires requires { &F::operator(); }
  Work(F function) {  // NOLINT(google-explicit-constructor)
    bind<F>(&F::operator());
    if constexpr (!std::is_empty_v<F>) {
      state_ = new F(std::move(function));
      if (std::is_trivially_copyable_v<F>) follows_from_bytes(sizeof(F));
      destroy_ = [](const void* state) { delete static_cast<const F*>(state); };
    }
  }
  Work(Work&& other) noexcept { swap(other); }
  Work& operator=(Work other) noexcept { return swap(other), *this; }
  ~Work();

  explicit operator bool() const { return call_ != nullptr; }
  Tensors operator()(const Tensors& inputs) const { return call_(state_, inputs); }

  // The most inputs that it takes.
  [[nodiscard]] int arity() const { return arity_; }
  // The same for two only if they are one function. 0 for one that captures something.
  [[nodiscard]] uintptr_t identity() const {
    return state_ == nullptr ? reinterpret_cast<uintptr_t>(call_) : 0;
  }
  // The same for two only if they do the same, though padding may part two that do. 0 if that
  // cannot be told.
  [[nodiscard]] uint64_t digest() const;
  // Says that all which it captures follows from what has that hash.
  void follows_from(uint64_t hash);

 private:
  void follows_from_bytes(size_t count);
  template <class F, class Result, class... Parameters>
  void bind(Result (F::* /*method*/)(Parameters...) const) {
    constexpr bool kTakesAll = (std::is_same_v<Parameters, const Tensors&> || ...);
    arity_ = kTakesAll ? INT_MAX : sizeof...(Parameters);
    call_ = [](const void* state, const Tensors& inputs) -> Tensors {
      const auto apply = [&]<size_t... I>(const F& function, std::index_sequence<I...>) {
        if constexpr (kTakesAll) {
          return function(inputs);
        } else {
          return function(inputs[I]...);
        }
      };
      if constexpr (std::is_empty_v<F>) {
        return apply(F{}, std::index_sequence_for<Parameters...>{});
      } else {
        return apply(*static_cast<const F*>(state), std::index_sequence_for<Parameters...>{});
      }
    };
  }
  void swap(Work& other) noexcept;

  Tensors (*call_)(const void* state, const Tensors& inputs) = nullptr;
  const void* state_ = nullptr;
  void (*destroy_)(const void* state) = nullptr;
  int arity_ = 0;
  uint64_t state_hash_ = 0;
};

// A row of a format's table of ops. `Node` is what that format's definitions see of the file.
template <class Node>
struct Definition {
  // `define` takes the node's attributes, and returns the work. Where there are none, it may be
  // that work itself.
  template <class F>
  constexpr Definition(const char* op, int fewest, F given, int number = 0)
      : name(op), least(fewest), code(number) {
    if constexpr (std::is_pointer_v<F>) {
      define = given;
    } else if constexpr (std::is_invocable_v<F, Node&>) {
      define = [](Node& node) -> Work { return F{}(node); };
    } else {
      define = [](Node&) -> Work { return F{}; };
    }
  }

  const char* name;
  Work (*define)(Node& node) = nullptr;
  int16_t least;  // of its inputs
  int16_t code;   // for a definition that several rows share
};

}  // namespace kestrel::models
