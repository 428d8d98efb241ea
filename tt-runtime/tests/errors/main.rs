//! The cases of `docs/reference/errors.md` that fail at launch. `ui-tests` describes the three files of a case.

use tt_runtime::{Board, Device};

macro_rules! cases {
    ($($name:ident $twin:ident $right:literal,)*) => {$(
        mod $name;
        #[path = $right]
        mod $twin;

        #[test]
        fn $name() {
            let device = Device::open(Board::N150).unwrap();
            $twin::launch(&device).unwrap();
            compare(stringify!($name), &$name::launch(&device).unwrap_err().to_string());
        }
    )*};
}

cases! {
    requirement requirement_twin "requirement.right.rs",
    sender_counts_itself sender_counts_itself_twin "sender_counts_itself.right.rs",
    more_cores_than_pages more_cores_than_pages_twin "more_cores_than_pages.right.rs",
    misaligned_read misaligned_read_twin "misaligned_read.right.rs",
    row_too_wide row_too_wide_twin "row_too_wide.right.rs",
    core_outside_launch core_outside_launch_twin "core_outside_launch.right.rs",
    remainder_unwritten remainder_unwritten_twin "remainder_unwritten.right.rs",
    failed_assertion failed_assertion_twin "failed_assertion.right.rs",
    endless_loop endless_loop_twin "endless_loop.right.rs",
    integers_in_narrow_dst integers_in_narrow_dst_twin "integers_in_narrow_dst.right.rs",
    link_left_open link_left_open_twin "link_left_open.right.rs",
    branch_on_data branch_on_data_twin "branch_on_data.right.rs",
    line_has_an_end line_has_an_end_twin "line_has_an_end.right.rs",
    multicast_across_meshes multicast_across_meshes_twin "multicast_across_meshes.right.rs",
    two_cores_one_router two_cores_one_router_twin "two_cores_one_router.right.rs",
    write_before_greeting write_before_greeting_twin "write_before_greeting.right.rs",
    ring_without_bubble ring_without_bubble_twin "ring_without_bubble.right.rs",
    two_cores_one_page two_cores_one_page_twin "two_cores_one_page.right.rs",
    reset_erases_increment reset_erases_increment_twin "reset_erases_increment.right.rs",
    tile_partly_filled tile_partly_filled_twin "tile_partly_filled.right.rs",
    padding_reaches_result padding_reaches_result_twin "padding_reaches_result.right.rs",
    cursors_differ cursors_differ_twin "cursors_differ.right.rs",
    addresses_differ addresses_differ_twin "addresses_differ.right.rs",
    state_overwritten state_overwritten_twin "state_overwritten.right.rs",
    dst_fault dst_fault_twin "dst_fault.right.rs",
    sum_of_infinity sum_of_infinity_twin "sum_of_infinity.right.rs",
    scaled_maximum scaled_maximum_twin "scaled_maximum.right.rs",
    one_end_moved one_end_moved_twin "one_end_moved.right.rs",
    live_page_overwritten live_page_overwritten_twin "live_page_overwritten.right.rs",
    too_few_values too_few_values_twin "too_few_values.right.rs",
    tensor_too_large tensor_too_large_twin "tensor_too_large.right.rs",
    grid_too_large grid_too_large_twin "grid_too_large.right.rs",
    core_without_argument core_without_argument_twin "core_without_argument.right.rs",
    tensor_of_another_device tensor_of_another_device_twin "tensor_of_another_device.right.rs",
}

fn compare(name: &str, message: &str) {
    let path = format!("{}/tests/errors/{name}.stderr", env!("CARGO_MANIFEST_DIR"));
    let message = message.replace('\\', "/") + "\n";
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &message).unwrap();
    }
    assert_eq!(message, std::fs::read_to_string(path).unwrap(), "set UPDATE_SNAPSHOTS to accept a change");
}
