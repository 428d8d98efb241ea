//! Counts and indices of a kernel that is being built. Most are known to the host, and then cost the kernel nothing.

use std::ops;

use tt_kernel::builder::{Body, Value};

#[derive(Clone, Copy)]
pub(super) enum Count<'p> {
    Known(u32),
    Computed(Value<'p>),
}

use Count::{Computed, Known};

impl From<u32> for Count<'_> {
    fn from(count: u32) -> Self {
        Known(count)
    }
}

impl<'p> Count<'p> {
    pub fn value(self, k: Body<'p>) -> Value<'p> {
        match self {
            Known(count) => k.constant(count),
            Computed(value) => value,
        }
    }

    pub fn named(self, name: &str) -> Self {
        if let Computed(value) = self { Computed(value.named(name)) } else { self }
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        match (self, other.into()) {
            (Known(a), Known(b)) => Known(a.min(b)),
            (Known(a), Computed(b)) | (Computed(b), Known(a)) => Computed(b.min(a)),
            (Computed(a), Computed(b)) => Computed(a.min(b)),
        }
    }

    /// `self - other`, or 0.
    pub fn beyond(self, k: Body<'p>, other: Self) -> Self {
        match (self, other) {
            (Known(a), Known(b)) => Known(a.saturating_sub(b)),
            (_, Known(0)) => self,
            _ => Computed(self.value(k).saturating_sub(other.value(k))),
        }
    }

    /// 1 if it is `number`, and otherwise 0.
    pub fn is(self, number: u32) -> Self {
        match self {
            Known(count) => Known((count == number).into()),
            Computed(value) => Computed(value.eq(number).cast::<u32>()),
        }
    }

    /// Runs `body` if it is not 0.
    pub fn then(self, k: Body<'p>, body: impl FnOnce()) {
        match self {
            Known(0) => {}
            Known(_) => body(),
            Computed(value) => k.if_then(value.ne(0), body),
        }
    }

    /// Runs `body` for each number below it.
    pub fn each(self, k: Body<'p>, name: &str, body: impl FnOnce(Self)) {
        match self {
            Known(1) => body(Known(0)),
            _ => k.for_each(k.range(0u32, self.value(k)), |index| body(Computed(index.named(name)))),
        }
    }

    /// Runs `body` with the start and the length of each piece of at most `size`.
    pub fn pieces(self, k: Body<'p>, name: &str, size: u32, body: impl FnOnce(Self, Self)) {
        let pieces = match self {
            Known(count) => Known(count.div_ceil(size)),
            Computed(value) => Computed(value.div_ceil(size)),
        };
        pieces.each(k, name, |piece| {
            let start = piece * size;
            let is_even = size == 1 || matches!(self, Known(count) if count.is_multiple_of(size));
            body(start, if is_even { Known(size) } else { self.beyond(k, start).min(size) });
        });
    }
}

impl<'p, T: Into<Count<'p>>> ops::Add<T> for Count<'p> {
    type Output = Self;

    fn add(self, other: T) -> Self {
        match (self, other.into()) {
            (Known(0), count) | (count, Known(0)) => count,
            (Known(a), Known(b)) => Known(a + b),
            (Known(a), Computed(b)) | (Computed(b), Known(a)) => Computed(b + a),
            (Computed(a), Computed(b)) => Computed(a + b),
        }
    }
}

impl<'p, T: Into<Count<'p>>> ops::Mul<T> for Count<'p> {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        match (self, other.into()) {
            (Known(1), count) | (count, Known(1)) => count,
            (Known(0), _) | (_, Known(0)) => Known(0),
            (Known(a), Known(b)) => Known(a * b),
            (Known(a), Computed(b)) | (Computed(b), Known(a)) => Computed(b * a),
            (Computed(a), Computed(b)) => Computed(a * b),
        }
    }
}

impl ops::Div<u32> for Count<'_> {
    type Output = Self;

    fn div(self, divisor: u32) -> Self {
        match self {
            Known(count) => Known(count / divisor),
            Computed(value) => Computed(if divisor == 1 { value } else { value / divisor }),
        }
    }
}

impl ops::Rem<u32> for Count<'_> {
    type Output = Self;

    fn rem(self, divisor: u32) -> Self {
        match self {
            Known(count) => Known(count % divisor),
            Computed(_) if divisor == 1 => Known(0),
            Computed(value) => Computed(value % divisor),
        }
    }
}
