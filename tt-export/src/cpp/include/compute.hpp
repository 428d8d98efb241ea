// What a compute kernel needs beyond Metalium's own calls.

#pragma once

#include "api/compute/compute_kernel_api.h"
#include "api/compute/pack_untilize.h"
#include "api/compute/reduce.h"
#include "api/compute/tilize.h"
#include "pages.hpp"

namespace ttk {

constexpr ckernel::ThreadId threads[] = {
    ckernel::ThreadId::UnpackThreadId, ckernel::ThreadId::MathThreadId, ckernel::ThreadId::PackThreadId};
constexpr ckernel::ThreadId this_thread = threads[COMPILE_FOR_TRISC];

// Gives all three threads the `value` of one. The others wait for it.
template <ckernel::ThreadId sender>
ALWI uint32_t share(uint32_t value) {
    if (this_thread != sender) {
        return consume(ckernel::mailbox_read(sender));
    }
    for (const ckernel::ThreadId thread : threads) {
        if (thread != sender) {
            ckernel::mailbox_write(thread, value);
        }
    }
    return value;
}

// Holds thread `waiter` until thread `awaited` has come this far and, if it `drains`, has done the work that it queued.
template <ckernel::ThreadId awaited, ckernel::ThreadId waiter, bool drains>
ALWI void await() {
    if constexpr (this_thread == awaited) {
        if constexpr (drains) {
            ckernel::tensix_sync();
        }
        ckernel::mailbox_write(waiter, 0);
    } else if constexpr (this_thread == waiter) {
        consume(ckernel::mailbox_read(awaited));
    }
}

template <bool drains>
ALWI void await_unpacker() {
    await<ckernel::ThreadId::UnpackThreadId, ckernel::ThreadId::PackThreadId, drains>();
}

template <bool drains>
ALWI void await_packer() {
    await<ckernel::ThreadId::PackThreadId, ckernel::ThreadId::UnpackThreadId, drains>();
}

template <typename T>
ALWI T load_front([[maybe_unused]] uint32_t cb, [[maybe_unused]] uint32_t page, [[maybe_unused]] uint32_t index) {
    uint32_t bits = 0;
    UNPACK((bits = load<T>(front_page(cb, page), index)));
    return share<ckernel::ThreadId::UnpackThreadId>(bits);
}

template <typename T>
ALWI T load_back([[maybe_unused]] uint32_t cb, [[maybe_unused]] uint32_t page, [[maybe_unused]] uint32_t index) {
    uint32_t bits = 0;
    PACK((ckernel::tensix_sync()));  // The page may still be being packed.
    PACK((bits = load<T>(back_page(cb, page), index)));
    return share<ckernel::ThreadId::PackThreadId>(bits);
}

// Puts back the mask that `reduce_init` sets, for a slot that is packed after another kind of slot.
template <ReduceDim dim>
ALWI void mask_packer() {
    PACK((_llk_pack_reduce_mask_config_<dim, PackMode::Default>(FACE_R_DIM)));
}

// A copy's init makes the matrix unit keep -0 and denormals. The inits of arithmetic undo that, but some others do not.
ALWI void flush_operands() { MATH((ckernel::math::_configure_default_zero_flag_state_())); }

// Moves between DST and the operand registers go by the format that was unpacked last, and ttsim has none for `u16`.
// This overrides it, as Metalium's 32-bit transposition does.
template <bool overrides>
ALWI void move_as_bf16() {
#ifdef TRISC_MATH
    TTI_STALLWAIT(p_stall::STALL_CFG, p_stall::MATH);
    constexpr uint32_t format = static_cast<uint32_t>(DataFormat::Float16_b);
#ifdef ARCH_BLACKHOLE
    cfg_reg_rmw_tensix<ALU_FORMAT_SPEC_REG0_SrcA_RMW>(format);
    TTI_SETC16(DISABLE_IMPLIED_SRCA_FMT_Base_ADDR32, overrides);
#else
    cfg_reg_rmw_tensix<ALU_FORMAT_SPEC_REG_SrcA_val_RMW>(format);
    cfg_reg_rmw_tensix<ALU_FORMAT_SPEC_REG_SrcA_override_RMW>(overrides);
#endif
#endif
}

// `alias` is a second index for the memory of `cb`, which is unpacked straight to DST. It is never popped.
ALWI void follow([[maybe_unused]] uint32_t alias, [[maybe_unused]] uint32_t cb) {
    UNPACK((get_local_cb_interface(alias).fifo_rd_ptr = get_local_cb_interface(cb).fifo_rd_ptr));
}

// Metalium tilizes and untilizes at the cursors, so these move them there and back.
ALWI void move_front([[maybe_unused]] uint32_t cb, [[maybe_unused]] int32_t pages) {
    UNPACK((get_local_cb_interface(cb).fifo_rd_ptr += pages * get_local_cb_interface(cb).fifo_page_size));
}

ALWI void move_back([[maybe_unused]] uint32_t cb, [[maybe_unused]] int32_t pages) {
    PACK((get_local_cb_interface(cb).fifo_wr_ptr += pages * get_local_cb_interface(cb).fifo_page_size));
}

// On Blackhole these record as many instructions as a face of `to` has rows, and SFPI 6.12 needs a constant for that.
// Left to itself, it stops inlining in a kernel that tilizes to many buffers.
template <uint32_t from, uint32_t tiles, uint32_t to>
[[gnu::flatten]] inline void begin_tilize() {
    tilize_init(from, tiles, to);
}

template <uint32_t from, uint32_t tiles, uint32_t to>
[[gnu::flatten]] inline void begin_fast_tilize() {
    fast_tilize_init(from, tiles, to);
}

template <uint32_t tiles>
ALWI void tilize(uint32_t from, int32_t first_row, uint32_t to, uint32_t first_tile) {
    move_front(from, first_row);
    tilize_block(from, tiles, to, 0, first_tile);
    move_front(from, -first_row);
}

template <uint32_t tiles>
ALWI void fast_tilize(uint32_t from, int32_t first_row, uint32_t to, uint32_t first_tile) {
    move_front(from, first_row);
    fast_tilize_block(from, tiles, to, 0, first_tile);
    move_front(from, -first_row);
}

template <uint32_t block, uint32_t tiles>
ALWI void untilize(uint32_t from, int32_t first_tile, uint32_t to, int32_t first_row) {
    move_front(from, first_tile);
    move_back(to, first_row);
    for (uint32_t done = 0; done < tiles / block; ++done) {
        pack_untilize_block<block, tiles>(from, 1, to, done);
        move_front(from, block);
    }
    move_front(from, -first_tile - static_cast<int32_t>(tiles));
    move_back(to, -first_row);
}

// Blackhole's packer reads rows from another layout of DST, which must be chosen before math writes to it.
ALWI void prepare_pack_rows() {
#ifdef ARCH_BLACKHOLE
    MATH((llk_math_reconfig_remap(true)));
#endif
}

template <uint32_t slots>
ALWI void pack_rows(uint32_t to, int32_t first_row) {
    constexpr bool narrow_row = false, dense = false, configure_remap = false;
    pack_untilize_dest_init<slots, slots, narrow_row, TILE_C_DIM, dense, configure_remap>(to);
    move_back(to, first_row);
    pack_untilize_dest<slots, slots>(to);
    move_back(to, -first_row);
    pack_untilize_uninit(to);
}

}  // namespace ttk
