// A copy from one slot of DST to another.

#pragma once

#include "api/compute/copy_dest_values.h"
#include "vector.hpp"

namespace ttk {

// In place of `copy_dest_values`. SFPI 6.12 unrolls that and replays a part of it, which loses rows on Wormhole.
template <DataFormat format>
TTK_VECTOR_FUNCTION copy_slot([[maybe_unused]] uint32_t from, [[maybe_unused]] uint32_t to) {
#ifdef TRISC_MATH
#ifdef ARCH_BLACKHOLE
    constexpr uint32_t no_step = ADDR_MOD_7;
#else
    constexpr uint32_t no_step = ADDR_MOD_3;
#endif
    constexpr InstrModLoadStore mode = GetSfpLoadStoreInstrMod<format>();
    _llk_math_eltwise_sfpu_start_(0);
#pragma GCC unroll 0
    for (uint32_t vector = 0; vector < 32; vector += 1) {
        TT_SFPLOAD(0, mode, no_step, 64 * from);
        TT_SFPSTORE(0, mode, no_step, 64 * to);
        TTI_INCRWC(0, 2, 0, 0);
    }
    _llk_math_eltwise_sfpu_done_();
#endif
}

}  // namespace ttk
