//! The checks that a run without data has to leave out.

/// Which checks of values a launch needs, and did not get for lack of data. A card makes none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SkippedChecks {
    /// It sums in Wormhole's 32-bit DST, and does not allow that DST's fault.
    pub dst_fault: bool,
    /// It refuses infinities and NaN on the matrix unit, and uses that unit.
    pub non_finite: bool,
    /// Data give the scaler of a maximum.
    pub scaler: bool,
    /// It has a `load_in`.
    pub stated_range: bool,
}

impl SkippedChecks {
    /// Whether there is any.
    pub fn any(self) -> bool {
        self != Self::default()
    }

    /// Those of either.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            dst_fault: self.dst_fault || other.dst_fault,
            non_finite: self.non_finite || other.non_finite,
            scaler: self.scaler || other.scaler,
            stated_range: self.stated_range || other.stated_range,
        }
    }
}
