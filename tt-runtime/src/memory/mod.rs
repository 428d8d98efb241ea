//! Device memory: allocation, the layout of tensors, and their bytes.

mod allocator;
mod bits;
pub(crate) mod codec;
mod core_order;
pub(crate) mod host;
mod layout;
pub(crate) mod padding;
mod page;
mod page_list;
mod placement;
mod recycled;
mod shard;
mod shard_shape;
mod space;

pub(crate) use bits::Bits;
pub use layout::Bank;
pub(crate) use layout::{Layout, Request, pages_name};
pub(crate) use page::{Blank, Page, bits_of};
pub(crate) use page_list::{Gaps, PageList};
pub use placement::{DramSharding, Orientation, Placement, ShardScheme, Sharding};
pub(crate) use recycled::RecycledPages;
pub use shard::{Shard, ShardMap};
pub(crate) use space::AddressSpace;
