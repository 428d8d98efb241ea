use tt_kernel::prelude::*;

#[device]
fn activate(slot: &Slot) {
    slot.apply_vector_with(vector::library::clamp, (0.0, 6.0));
}
