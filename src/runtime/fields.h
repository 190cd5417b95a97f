// Walks the members of plain structs. Ops are compared, hashed and printed through this, so a new
// attribute cannot be left out of any of them.
#pragma once

#include <cstddef>
#include <type_traits>

namespace kestrel {
namespace fields {

struct Anything {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

// The most initialisers that an aggregate takes.
template <class T, class... Given>
consteval size_t count() {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wmissing-field-initializers"
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): it is never evaluated.
  if constexpr (requires { T{Given{}..., Anything{}}; }) return count<T, Given..., Anything>();
#pragma clang diagnostic pop
  return sizeof...(Given);
}

}  // namespace fields

// Calls `visit` once, with all members of the aggregate `x`.
template <class T, class Visit>
void with_fields(const T& x, const Visit& visit) {
  constexpr size_t kCount = fields::count<T>();
  if constexpr (kCount == 0) {
    static_assert(std::is_empty_v<T>);
    visit();
  } else if constexpr (kCount == 1) {
    const auto& [a] = x;
    visit(a);
  } else if constexpr (kCount == 2) {
    const auto& [a, b] = x;
    visit(a, b);
  } else if constexpr (kCount == 3) {
    const auto& [a, b, c] = x;
    visit(a, b, c);
  } else if constexpr (kCount == 4) {
    const auto& [a, b, c, d] = x;
    visit(a, b, c, d);
  } else if constexpr (kCount == 5) {
    const auto& [a, b, c, d, e] = x;
    visit(a, b, c, d, e);
  } else if constexpr (kCount == 6) {
    const auto& [a, b, c, d, e, f] = x;
    visit(a, b, c, d, e, f);
  } else {
    const auto& [a, b, c, d, e, f, g] = x;
    visit(a, b, c, d, e, f, g);
  }
}

}  // namespace kestrel
