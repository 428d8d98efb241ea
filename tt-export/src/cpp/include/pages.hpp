// The pages of a circular buffer, and the elements in them.

#pragma once

#include "internal/circular_buffer_interface.h"
#include "scalar.hpp"

namespace ttk {

#ifdef COMPILE_FOR_TRISC
constexpr uint32_t cursor_unit = 16;  // Compute threads count L1 in 16-byte words.
#else
constexpr uint32_t cursor_unit = 1;
#endif

// A window may run past the end of its buffer, and goes on at the start.
inline uint32_t page_after(uint32_t cb, uint32_t cursor, uint32_t index) {
    const auto& buffer = get_local_cb_interface(cb);
    const uint32_t page = cursor + index * buffer.fifo_page_size;
    return (page < buffer.fifo_limit ? page : page - buffer.fifo_size) * cursor_unit;
}

// The address of page `index` of a waited window. In compute, only the unpacker knows it.
inline uint32_t front_page(uint32_t cb, uint32_t index) {
    return page_after(cb, get_local_cb_interface(cb).fifo_rd_ptr, index);
}

// The address of page `index` of a reserved window. In compute, only the packer knows it.
inline uint32_t back_page(uint32_t cb, uint32_t index) {
    return page_after(cb, get_local_cb_interface(cb).fifo_wr_ptr, index);
}

// A processor goes on past a load until an instruction uses the value. This is such an instruction.
inline uint32_t consume(uint32_t value) {
    asm volatile("addi x0, %0, 0" : : "r"(value) : "memory");
    return value;
}

template <typename T>
inline T load(uint32_t page, uint32_t index) {
    invalidate_l1_cache();
    return reinterpret_cast<volatile tt_l1_ptr T*>(page)[index];
}

template <typename T>
inline void store(uint32_t page, uint32_t index, uint32_t bits) {
    reinterpret_cast<volatile tt_l1_ptr T*>(page)[index] = static_cast<T>(bits);
}

template <typename T>
inline void fill(uint32_t page, uint32_t first, uint32_t count, uint32_t bits) {
    for (uint32_t index = first; index < first + count; ++index) {
        store<T>(page, index, bits);
    }
}

// Four words of L1 that the host reads after the launch. The first is 0, or the line of a `load_in` outside its range.
// All three threads of a compute kernel make the same stores, so their order does not matter.
class LoadReport {
public:
    explicit LoadReport(uint32_t address) : address_(address) { store<uint32_t>(address_, 0, 0); }

    void check(uint32_t value, uint32_t least, uint32_t greatest, uint32_t line) const {
        if (value < least || value > greatest) {
            store<uint32_t>(address_, 0, std::max<uint32_t>(line, 1));
            store<uint32_t>(address_, 1, value);
            store<uint32_t>(address_, 2, least);
            store<uint32_t>(address_, 3, greatest);
        }
    }

private:
    uint32_t address_;
};

}  // namespace ttk
