//! The words that a kernel's variable must not be called.
//!
//! Every variable is local to `kernel_main`, so it may hide any of Metalium's names but those that the kernel uses.

use tt_kernel_ir::TileOp;
use tt_kernel_ir::metalium::Metalium;

const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if \
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch \
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile \
    wchar_t while xor xor_eq";

/// The lower-case macros of Metalium's headers and of the C library.
const MACROS: &str = "errno linux math_errhandling riscv sfpi_inline stderr stdin stdout tt_l1_ptr tt_reg_ptr unix \
    v_block v_else v_endblock v_endif";

const TYPES: &str = "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t std ttk";

/// The calls that the printer makes beside those of the operation table, and what Metalium's macros expand to.
const CALLS: &str = "assert_and_hang cb_pop_front cb_push_back cb_reserve_back cb_wait_front compute_kernel_hw_startup \
    get_absolute_logical_x get_absolute_logical_y get_arg_val get_common_arg_val get_compile_time_arg_val get_ct_arg \
    get_noc_addr get_read_ptr get_semaphore get_tile_size get_write_ptr kernel_main lightweight_assert_trap \
    matmul_block matmul_block_init my_x my_y noc_index noc_semaphore_inc noc_semaphore_set noc_semaphore_wait \
    noc_semaphore_wait_min pack_reconfig_data_format pack_reconfig_l1_acc pack_relu_config pack_tile pack_untilize_init \
    pack_untilize_uninit reconfig_data_format tile_regs_acquire tile_regs_commit tile_regs_release tile_regs_wait \
    fast_tilize_init fast_tilize_uninit tilize_block tilize_init tilize_uninit";

pub(super) fn is_reserved(name: &str) -> bool {
    let calls = |op: Metalium| [op.init, op.call].into_iter().chain(op.uninit);
    [KEYWORDS, MACROS, TYPES, CALLS].iter().any(|words| words.split_whitespace().any(|word| word == name))
        || name.starts_with("noc_async_")
        || TileOp::ALL.iter().filter_map(|op| op.metalium()).flat_map(calls).any(|call| call.function == name)
}
