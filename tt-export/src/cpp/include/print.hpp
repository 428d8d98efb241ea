// Prints pages. Like DPRINT, it does nothing unless TT_METAL_DPRINT_CORES is set.

#pragma once

#include "api/debug/dprint.h"
#include "pages.hpp"

namespace ttk {

enum class Side { Front, Back };

template <DataFormat data_format>
inline auto element(uint32_t page, uint32_t index) {
    if constexpr (data_format == DataFormat::Bfp8_b || data_format == DataFormat::Bfp4_b) {
        constexpr uint32_t exponents = 64;
        const uint32_t code = data_format == DataFormat::Bfp8_b
                                  ? load<uint8_t>(page, exponents + index)
                                  : (load<uint8_t>(page, exponents + index / 2) << (index % 2 ? 0 : 4)) & 0xF0;
        const float magnitude = from_bits(uint32_t{load<uint8_t>(page, index / 16)} << 23) * ((code & 0x7F) / 64.0f);
        return code & 0x80 ? -magnitude : magnitude;
    } else if constexpr (data_format == DataFormat::Float16_b) {
        return from_bf16(load<uint16_t>(page, index));
    } else if constexpr (data_format == DataFormat::Float32) {
        return from_bits(load<uint32_t>(page, index));
    } else if constexpr (data_format == DataFormat::Int32) {
        return load<int32_t>(page, index);
    } else if constexpr (data_format == DataFormat::UInt16) {
        return load<uint16_t>(page, index);
    } else {
        return load<uint32_t>(page, index);
    }
}

// Prints elements offset..offset + len of `count` pages. A whole tile prints row by row.
template <DataFormat data_format, Side side, bool tiles>
inline void print_pages(uint32_t cb, uint32_t first, uint32_t count, uint32_t offset, uint32_t len) {
#ifdef DEBUG_PRINT_ENABLED
#ifdef COMPILE_FOR_TRISC
    if (COMPILE_FOR_TRISC != (side == Side::Front ? 0 : 2)) {
        return;
    }
    ckernel::tensix_sync();
#endif
    for (uint32_t number = first; number < first + count; ++number) {
        const uint32_t page = side == Side::Front ? front_page(cb, number) : back_page(cb, number);
        for (uint32_t index = offset; index < offset + len; ++index) {
            const uint32_t row = index / 32, column = index % 32;
            if (tiles && column == 0) {
                DPRINT("\n");
            }
            const uint32_t face_size = len < 512 ? len / 2 : 256;
            const uint32_t in_faces = 512 * (row / 16) + face_size * (column / 16) + 16 * (row % 16) + column % 16;
            DPRINT("{} ", element<data_format>(page, tiles ? in_faces : index));
        }
    }
#endif
}

}  // namespace ttk
