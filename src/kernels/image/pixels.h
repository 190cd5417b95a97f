// Turns an image into the bytes of a canvas.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

namespace kestrel {

// The value of a channel at full strength.
template <class T>
inline constexpr T kWhite = std::is_same_v<T, float> ? 1 : 255;

// Whether no value is below 0 or above kWhite. A NaN passes.
template <class T>
bool is_drawable(std::span<const T> values);

// `channels` is 1 for grey, 3, or 4, which overrides `alpha`. A NaN becomes 0.
template <class T>
void pack_rgba(const T* image, int pixels, int channels, uint8_t alpha, uint32_t* out);

}  // namespace kestrel
