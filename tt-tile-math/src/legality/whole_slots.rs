//! The rules of the operations that move a slot's elements to other places, and so need all of them defined.

use tt_kernel_ir::{DataFormat, PackMode};

use super::{Contents, SlotKind, Unsupported};
use crate::settings::Settings;

/// The most tiles that the packer lays side by side in one call.
const MAX_SLOTS_IN_ROWS: usize = 8;

impl SlotKind {
    /// Checks that the operation `name` may read every element.
    pub(super) fn check_whole(self, name: &str) -> Result<(), Unsupported> {
        refuse_if!(
            self.contents == Contents::Blank,
            "`{name}` reads a slot that nothing has written, where it sees stale data rather than zeros",
            "load the slot first, or `fill(0.0)` it"
        );
        self.check_not_reduced(name)
    }

    fn check_not_reduced(self, name: &str) -> Result<(), Unsupported> {
        refuse_if!(
            self.reduced.is_some(),
            "`{name}` reads all of a slot that holds a reduction, where only the results are defined",
            "`pack` the reduction, and read it back with `copy` or a broadcast"
        );
        Ok(())
    }
}

impl Settings {
    /// Checks that the sort `name` can reorder the first four slots, and returns the kinds that it leaves.
    pub fn check_sort(&self, name: &str, mut slots: [SlotKind; 4]) -> Result<[SlotKind; 4], Unsupported> {
        refuse_if!(
            self.half,
            "`{name}` is not modeled in a kernel whose buffers are f16",
            "use bf16 buffers, as TT-NN does"
        );
        slots.iter().try_for_each(|slot| slot.check_whole(name))?;
        // Each slot takes elements of another.
        for slot in slots.iter_mut().filter(|slot| slot.contents == Contents::Uniform) {
            slot.contents = Contents::Floats;
        }
        let [upper, lower, upper_indices, lower_indices] = slots.map(|slot| slot.contents);
        for (slot, contents) in [upper, lower].into_iter().enumerate() {
            refuse_if!(
                contents != Contents::Floats,
                "`{name}` compares floats, and slot {slot} holds {contents}",
                "put the values in slots 0 and 1, and their indices in slots 2 and 3"
            );
        }
        refuse_if!(
            upper_indices != lower_indices,
            "`{name}` would mix the {upper_indices} of slot 2 with the {lower_indices} of slot 3",
            "load both slots of indices in the same way, from tiles of one format"
        );
        Ok(slots)
    }

    /// Checks a pack of `slots`, side by side, to rows of `format`.
    pub fn check_pack_rows(&self, format: DataFormat, slots: &[SlotKind]) -> Result<(), Unsupported> {
        let count = slots.len();
        refuse_if!(format.element_bytes().is_none(), "{format} exists only as tiles, not as rows", "use bf16 rows");
        refuse_if!(
            count > MAX_SLOTS_IN_ROWS,
            "`pack_rows` is given rows of {count} slots, and the packer takes at most {MAX_SLOTS_IN_ROWS}",
            "`pack` the slots as tiles, and `untilize` those"
        );
        for &slot in slots {
            slot.check_not_reduced("pack_rows")?;
            self.check_pack(format, PackMode::Plain, slot)?;
        }
        Ok(())
    }
}
