//! The buffers, semaphores and tensors that a host hands to kernels.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use super::plan::Wire;
use crate::{Plain, Row, Tile};

/// A tensor of pages `P`, as an argument. `tt-runtime`'s `Tensor<P>` is one.
pub trait TensorArg<P> {
    #[doc(hidden)]
    fn erased(&self) -> &(dyn std::any::Any + Send + Sync);
}

/// A circular buffer or scratch for kernels that stand alone. Kernels that are given the same one meet in it.
///
/// A `#[program]` declares its buffers in its attribute instead, and gets the checks across kernels at compile time.
#[derive(Clone, Debug)]
pub struct BufferDef<P>(pub(crate) Wire, PhantomData<fn(P)>);

/// A semaphore for kernels that stand alone.
#[derive(Clone, Debug)]
pub struct SemaphoreDef(pub(crate) Wire);

fn wire(name: &str, depth: u32, width: Option<u32>) -> Wire {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    Wire { id: NEXT.fetch_add(1, Ordering::Relaxed), name: name.into(), depth, width }
}

impl<T: Tile> BufferDef<T> {
    /// A buffer of `depth` tiles. Errors call it `name`.
    pub fn tiles(name: &str, depth: u32) -> Self {
        Self(wire(name, depth, None), PhantomData)
    }
}

impl<F: Plain> BufferDef<Row<F>> {
    /// A buffer of `depth` rows of `width` elements. Errors call it `name`.
    pub fn rows(name: &str, depth: u32, width: u32) -> Self {
        Self(wire(name, depth, Some(width)), PhantomData)
    }
}

impl SemaphoreDef {
    /// A semaphore that errors call `name`.
    pub fn new(name: &str) -> Self {
        Self(wire(name, 0, None))
    }
}
