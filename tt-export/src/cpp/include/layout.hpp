// Buffers that do not fill their memory: those that share it with a larger one, and those that move in it.

#pragma once

#include "pages.hpp"

namespace ttk {

// Which cursors this processor keeps. Math has no record of the buffers at all.
#ifdef COMPILE_FOR_TRISC
constexpr bool keeps_front = COMPILE_FOR_TRISC == 0, keeps_back = COMPILE_FOR_TRISC == 2;
#else
constexpr bool keeps_front = true, keeps_back = true;
#endif

// Where a buffer's memory starts. It is kept in a field that this processor has no other use for.
inline uint32_t& memory_start(LocalCBInterface& buffer) {
    return keeps_front ? buffer.fifo_wr_tile_ptr : buffer.fifo_rd_ptr;
}

// Metalium spreads a buffer over all of its memory. This leaves it `pages` pages at the start, before its first use.
inline void lay_out(uint32_t cb, uint32_t page_size, uint32_t pages) {
    if constexpr (keeps_front || keeps_back) {
        auto& buffer = get_local_cb_interface(cb);
        const uint32_t start = buffer.fifo_limit - buffer.fifo_size;
        memory_start(buffer) = start;
        buffer.fifo_page_size = page_size / cursor_unit;
        buffer.fifo_num_pages = pages;
        buffer.fifo_size = pages * buffer.fifo_page_size;
        buffer.fifo_limit = start + buffer.fifo_size;
    }
}

// Moves a buffer's slots so that the first starts `bytes` into its memory. Returns how far they went.
inline uint32_t move_slots(LocalCBInterface& buffer, uint32_t bytes) {
    const uint32_t limit = memory_start(buffer) + bytes / cursor_unit + buffer.fifo_size;
    const uint32_t distance = limit - buffer.fifo_limit;
    buffer.fifo_limit = limit;
    return distance;
}

inline void move_front_to(uint32_t cb, uint32_t bytes) {
    if constexpr (keeps_front) {
        auto& buffer = get_local_cb_interface(cb);
        buffer.fifo_rd_ptr += move_slots(buffer, bytes);
    }
}

inline void move_back_to(uint32_t cb, uint32_t bytes) {
    if constexpr (keeps_back) {
        auto& buffer = get_local_cb_interface(cb);
        buffer.fifo_wr_ptr += move_slots(buffer, bytes);
    }
}

}  // namespace ttk
