// Blackhole's fast untilize, anywhere in the windows of its buffers.

#pragma once

#include "api/compute/experimental/fast_untilize.h"
#include "compute.hpp"

namespace ttk {

template <uint32_t tiles>
ALWI void fast_untilize(uint32_t from, uint32_t first_tile, uint32_t to, int32_t first_row) {
    move_back(to, first_row);
    ckernel::fast_untilize_block<tiles>(from, to, first_tile);
    move_back(to, -first_row);
}

}  // namespace ttk
