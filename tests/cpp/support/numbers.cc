#include "support/numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace kestrel::test {
namespace {

constexpr int kHalfInfinity = 0x7c00;

bool is_signed(kestrel_dtype dtype) {
  return dtype == KESTREL_INT8 || dtype == KESTREL_INT16 || dtype == KESTREL_INT32 ||
         dtype == KESTREL_INT64;
}

Number span_of(kestrel_dtype dtype) { return std::ldexp(1.0L, 8 * bytes_of(dtype)); }

// Of the bits of a float16 that is not negative. Infinity counts as 65536.
double half_size(int bits) {
  const int exponent = bits >> 10;
  return std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
}

// Searches for the nearest float16.
uint16_t half_bits(Number x) {
  if (std::isnan(x)) return 0x7e00;
  int low = 0;
  for (int bit = 1 << 14; bit > 0; bit /= 2) {
    if (low + bit <= kHalfInfinity && half_size(low + bit) <= std::abs(x)) low += bit;
  }
  const Number middle = (half_size(low) + half_size(low + 1)) / 2;
  const bool goes_up = std::abs(x) > middle || (std::abs(x) == middle && low % 2 == 1);
  return (std::signbit(x) ? 0x8000 : 0) | std::min(low + (goes_up ? 1 : 0), kHalfInfinity);
}

uint64_t to_bits(Number x, kestrel_dtype dtype) {
  if (dtype == KESTREL_BOOL) return x != 0 ? 1 : 0;
  if (dtype == KESTREL_FLOAT16) return half_bits(x);
  if (dtype == KESTREL_FLOAT32) return std::bit_cast<uint32_t>(static_cast<float>(x));
  if (dtype == KESTREL_FLOAT64) return std::bit_cast<uint64_t>(static_cast<double>(x));
  if (!std::isfinite(x)) return 0;
  const Number rest = std::fmod(std::trunc(x), span_of(dtype));
  return static_cast<uint64_t>(rest < 0 ? rest + span_of(dtype) : rest);
}

Number from_bits(uint64_t bits, kestrel_dtype dtype) {
  if (dtype == KESTREL_FLOAT32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == KESTREL_FLOAT64) return std::bit_cast<double>(bits);
  if (dtype == KESTREL_FLOAT16) {
    const int size = static_cast<int>(bits & 0x7fff);
    const double x = size > kHalfInfinity    ? NAN
                     : size == kHalfInfinity ? INFINITY
                                             : half_size(size);
    return bits >> 15 != 0 ? -x : x;
  }
  const auto x = static_cast<Number>(bits);
  return is_signed(dtype) && x >= span_of(dtype) / 2 ? x - span_of(dtype) : x;
}

Numbers made_by(kestrel_dtype dtype, const Sizes& shape, const std::function<Number()>& next) {
  std::vector<Number> values(std::reduce(shape.begin(), shape.end(), 1, std::multiplies()));
  std::ranges::generate(values, next);
  return {dtype, shape, values};
}

}  // namespace

int bytes_of(kestrel_dtype dtype) {
  return std::array{4, 4, 1, 8, 1, 1, 2, 2, 4, 8, 8, 2, 8}[dtype];
}
bool is_float(kestrel_dtype dtype) { return std::ranges::count(kFloats, dtype) > 0; }
Number lowest_of(kestrel_dtype dtype) { return is_signed(dtype) ? -span_of(dtype) / 2 : 0; }
Number highest_of(kestrel_dtype dtype) { return lowest_of(dtype) + span_of(dtype) - 1; }

Number converted(Number x, kestrel_dtype dtype) { return from_bits(to_bits(x, dtype), dtype); }

Numbers::Numbers(kestrel_dtype dtype, Sizes shape, std::vector<Number> given)
    : dtype(dtype), shape(std::move(shape)), values(std::move(given)) {
  for (Number& x : values) x = converted(x, dtype);
}

Numbers Numbers::read(kestrel_tensor x) {
  kestrel_tensor_info info;
  const void* data = nullptr;
  require_ok(kestrel_describe(x, &info));
  require_ok(kestrel_read(x, &data));
  const auto* from = static_cast<const uint8_t*>(data);
  return made_by(info.dtype, {info.shape, info.shape + info.rank}, [&] {
    uint64_t bits = 0;
    std::memcpy(&bits, std::exchange(from, from + bytes_of(info.dtype)), bytes_of(info.dtype));
    return from_bits(bits, info.dtype);
  });
}

Owned Numbers::upload() const {
  void* data = nullptr;
  Owned x = Owned::from(kestrel_create, dtype, shape.data(), std::ssize(shape), &data);
  for (int i = 0; i < count(); ++i) {
    const uint64_t bits = to_bits(values[i], dtype);
    std::memcpy(static_cast<uint8_t*>(data) + i * bytes_of(dtype), &bits, bytes_of(dtype));
  }
  return x;
}

Numbers wild_numbers(Random& random, kestrel_dtype dtype, const Sizes& shape) {
  return made_by(dtype, shape, [&]() -> Number {
    if (random.one_in(2)) return random.between(-20, 20) / (is_float(dtype) ? 7.0L : 3.0L);
    if (is_float(dtype) && random.one_in(4)) {
      return std::array<Number, 5>{NAN, INFINITY, -INFINITY, 0.0, -0.0}[random.between(0, 4)];
    }
    if (!is_float(dtype) && random.one_in(3)) {
      return (random.one_in(2) ? lowest_of(dtype) : highest_of(dtype)) + random.between(-1, 1);
    }
    const Number bits = random.between(-(1 << 30), 1 << 30) * 0x1p33L + random.between(0, 1 << 30);
    const int reach = dtype == KESTREL_FLOAT16 ? 47 : is_float(dtype) ? -4 : 0;
    return std::ldexp(bits, -random.between(reach, is_float(dtype) ? 90 : 60));
  });
}

Numbers summable_numbers(Random& random, kestrel_dtype dtype, const Sizes& shape) {
  if (!is_float(dtype)) return wild_numbers(random, dtype, shape);
  return made_by(dtype, shape, [&] { return random.between(-6, 6) / 4.0L; });
}

testing::AssertionResult holds(kestrel_tensor actual, const Numbers& expected, double tolerance) {
  const Numbers got = Numbers::read(actual);
  if (got.dtype != expected.dtype || got.shape != expected.shape) {
    return testing::AssertionFailure()
           << "dtype " << got.dtype << testing::PrintToString(got.shape) << " should be dtype "
           << expected.dtype << testing::PrintToString(expected.shape);
  }
  for (int i = 0; i < got.count(); ++i) {
    const Number a = got.values[i];
    const Number b = expected.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    // A subnormal float16 has the unit of the least normal one.
    const Number scale = std::max(std::abs(b), got.dtype == KESTREL_FLOAT16 ? 0x1p-14L : 0);
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * scale) continue;
    return testing::AssertionFailure()
           << "element " << i << " of dtype " << got.dtype << " is " << static_cast<double>(a)
           << " and should be " << static_cast<double>(b) << ", which is off by "
           << static_cast<double>(a - b);
  }
  return testing::AssertionSuccess();
}

}  // namespace kestrel::test
