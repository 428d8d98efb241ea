//! TT-Fabric: how chips are cabled, the routes between them, and the routers that carry packets along those routes.

mod mesh;
mod products;
mod router;
mod routing;
mod targets;
#[cfg(test)]
mod tests;
mod timing;
mod topology;

pub use mesh::{ChipId, MeshAxis};
pub(crate) use router::{Command, Notice, RouterId, Routers};
pub use routing::RoutingTables;
pub(crate) use targets::Destination;
pub use topology::Topology;
