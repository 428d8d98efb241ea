// Rust's scalar operations, where C++ has no operator that means the same.

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

// Arguments are compile-time constants here, so code that they make unreachable, and that verification found never to
// run, can look wrong to the compiler. Metalium turns its warnings into errors.
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wbool-compare"
#pragma GCC diagnostic ignored "-Wdiv-by-zero"
#pragma GCC diagnostic ignored "-Woverflow"
#pragma GCC diagnostic ignored "-Wshift-count-negative"
#pragma GCC diagnostic ignored "-Wshift-count-overflow"
#pragma GCC diagnostic ignored "-Wtautological-compare"
// A variable may be read only by a DPRINT, or by another compute thread.
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

namespace ttk {

template <typename To, typename From>
constexpr To bit_cast(From value) {
    return __builtin_bit_cast(To, value);
}

constexpr uint32_t to_bits(float value) { return bit_cast<uint32_t>(value); }
constexpr float from_bits(uint32_t bits) { return bit_cast<float>(bits); }
constexpr float from_bf16(uint32_t bits) { return from_bits(bits << 16); }

// To nearest, ties to even, as ttnn rounds on the host.
constexpr uint16_t to_bf16(float value) {
    const uint32_t bits = to_bits(value);
    return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

// A 64-bit argument, from its two words.
template <typename T>
constexpr T join(uint32_t low, uint32_t high) {
    return bit_cast<T>((uint64_t{high} << 32) | low);
}

template <typename T>
constexpr T least = std::numeric_limits<T>::min();
template <typename T>
constexpr T greatest = std::numeric_limits<T>::max();

// An unsigned type that holds T and is not promoted to int.
template <typename T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
constexpr T wrapping_add(T a, T b) {
    return static_cast<T>(Bits<T>(a) + Bits<T>(b));
}

template <typename T>
constexpr T wrapping_sub(T a, T b) {
    return static_cast<T>(Bits<T>(a) - Bits<T>(b));
}

template <typename T>
constexpr T wrapping_mul(T a, T b) {
    return static_cast<T>(Bits<T>(a) * Bits<T>(b));
}

template <typename T>
constexpr T shift_left(T a, uint32_t by) {
    return static_cast<T>(Bits<T>(a) << by);
}

template <typename T>
constexpr T saturating_add(T a, T b) {
    T sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? greatest<T> : least<T>) : sum;
}

template <typename T>
constexpr T saturating_sub(T a, T b) {
    T difference = 0;
    return __builtin_sub_overflow(a, b, &difference) ? (b > 0 ? least<T> : greatest<T>) : difference;
}

template <typename T>
constexpr T saturating_mul(T a, T b) {
    T product = 0;
    return __builtin_mul_overflow(a, b, &product) ? ((a > 0) == (b > 0) ? greatest<T> : least<T>) : product;
}

// The number of items in start..end.
template <typename T>
constexpr uint32_t distance(T start, T end) {
    return start < end ? Bits<T>(end) - Bits<T>(start) : 0;
}

// The next value of a loop's counter. It stops at the end rather than wrap round.
template <typename T>
constexpr T step(T counter, uint32_t by, T end) {
    return Bits<T>(end) - Bits<T>(counter) > by ? static_cast<T>(Bits<T>(counter) + by) : end;
}

template <typename T>
constexpr T pow(T base, uint32_t exponent) {
    T power = 1;
    for (; exponent > 0; exponent >>= 1, base = wrapping_mul(base, base)) {
        power = exponent & 1 ? wrapping_mul(power, base) : power;
    }
    return power;
}

template <typename T>
constexpr T div_ceil(T a, T b) {
    return a / b + (a % b > 0);
}

template <typename T>
constexpr T next_multiple_of(T a, T b) {
    return div_ceil(a, b) * b;
}

template <typename T>
constexpr bool is_multiple_of(T a, T b) {
    return (b == 0 ? a : a % b) == 0;
}

template <typename T>
constexpr T div_euclid(T a, T b) {
    return a % b >= 0 ? a / b : b > 0 ? a / b - 1 : a / b + 1;
}

template <typename T>
constexpr T rem_euclid(T a, T b) {
    return a % b >= 0 ? a % b : b > 0 ? a % b + b : a % b - b;
}

template <typename T>
constexpr uint32_t count_ones(T a) {
    return __builtin_popcountll(std::make_unsigned_t<T>(a));
}

template <typename T>
constexpr uint32_t ilog2(T a) {
    return 63 - __builtin_clzll(std::make_unsigned_t<T>(a));
}

template <typename T>
constexpr uint32_t leading_zeros(T a) {
    return 8 * sizeof(T) - (a == 0 ? 0 : ilog2(a) + 1);
}

template <typename T>
constexpr uint32_t trailing_zeros(T a) {
    return a == 0 ? 8 * sizeof(T) : __builtin_ctzll(a);
}

template <typename T>
constexpr bool is_power_of_two(T a) {
    return count_ones(a) == 1;
}

template <typename T>
constexpr T next_power_of_two(T a) {
    return a <= 1 ? 1 : shift_left<T>(2, ilog2<T>(a - 1));
}

template <typename T>
constexpr T abs(T a) {
    if constexpr (std::is_floating_point_v<T>) {
        return bit_cast<T>(bit_cast<Bits<T>>(a) << 1 >> 1);
    } else {
        return a < 0 ? -a : a;
    }
}

// Rust's `as` from a float: toward zero, saturating, and 0 for NaN.
template <typename T, typename Float>
constexpr T saturating_cast(Float value) {
    if (value != value) {
        return 0;
    }
    return value <= Float(least<T>) ? least<T> : value >= Float(greatest<T>) ? greatest<T> : static_cast<T>(value);
}

// Of a number and NaN, these choose the number.
template <typename Float>
constexpr Float min(Float a, Float b) {
    return a < b || b != b ? a : b;
}

template <typename Float>
constexpr Float max(Float a, Float b) {
    return a > b || b != b ? a : b;
}

// Metalium compiles with -ffast-math, which would multiply by a rounded reciprocal.
template <typename Float>
inline Float divide(Float a, Float b) {
    volatile Float divisor = b;
    return a / divisor;
}

template <typename Float>
inline Float remainder(Float a, Float b) {
    return sizeof(Float) == 4 ? __builtin_fmodf(a, b) : __builtin_fmod(a, b);
}

template <typename Float>
inline Float sqrt(Float a) {
    return sizeof(Float) == 4 ? __builtin_sqrtf(a) : __builtin_sqrt(a);
}

template <typename Float>
inline Float floor(Float a) {
    return sizeof(Float) == 4 ? __builtin_floorf(a) : __builtin_floor(a);
}

template <typename Float>
inline Float ceil(Float a) {
    return sizeof(Float) == 4 ? __builtin_ceilf(a) : __builtin_ceil(a);
}

}  // namespace ttk
