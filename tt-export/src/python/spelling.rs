//! How Python and ttnn spell things.

use std::collections::BTreeMap;

use tt_kernel_ir::{Core, Cores, DataFormat, PageShape, Span};
use tt_runtime::__private::RawTensor;
use tt_runtime::{Orientation, Placement, ShardScheme, Sharding};

use crate::program::{BufferId, MetalProgram, Pages};

/// The keywords, and the names that the module's function uses.
const RESERVED: &str = "and as assert async await break class continue def del elif else except finally for from global \
    if import in is lambda nonlocal not or pass raise return try while with yield \
    annotations buffers coordinates device kernels program semaphores ttnn \
    dict enumerate getattr int len list max next range str tuple";

pub(crate) fn is_reserved(name: &str) -> bool {
    RESERVED.split_whitespace().any(|word| word == name)
}

pub(super) fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

pub(super) fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn dtype(format: DataFormat) -> &'static str {
    match format {
        DataFormat::Bf16 => "ttnn.bfloat16",
        DataFormat::F32 => "ttnn.float32",
        DataFormat::Bfp8 => "ttnn.bfloat8_b",
        DataFormat::Bfp4 => "ttnn.bfloat4_b",
        DataFormat::I32 => "ttnn.int32",
        DataFormat::U32 => "ttnn.uint32",
        DataFormat::U16 => "ttnn.uint16",
        DataFormat::U8 => "ttnn.uint8",
        DataFormat::F16 => unreachable!("f16 is refused before anything is printed"),
    }
}

/// Covers `cores` with few rectangles: runs along each row, joined with equal runs above them.
fn rectangles(cores: &[Core]) -> Vec<Cores> {
    let mut sorted = cores.to_vec();
    sorted.sort_by_key(|core| (core.y, core.x));
    let mut covered: Vec<Cores> = Vec::new();
    for run in sorted.chunk_by(|a, b| (a.x + 1, a.y) == (b.x, b.y)) {
        let x = Span::new(run[0].x, run[0].x + run.len() as u32);
        let y = run[0].y;
        match covered.iter_mut().find(|above| above.x == x && above.y.end == y) {
            Some(above) => above.y.end += 1,
            None => covered.push(Cores { x, y: Span::new(y, y + 1) }),
        }
    }
    covered
}

fn core_ranges(rectangles: &[Cores]) -> String {
    let corners = |Cores { x, y }: &Cores| format!("({}, {}, {}, {})", x.start, y.start, x.end - 1, y.end - 1);
    format!("_cores({})", joined(rectangles.iter().map(corners)))
}

pub(super) fn cores(cores: &[Core]) -> String {
    core_ranges(&rectangles(cores))
}

/// The index and the core ranges of each buffer that is on any core, in the order in which Metalium must allocate them.
///
/// Metalium puts a buffer above the earlier ones of each of its ranges. It keeps that height for each distinct range,
/// and can miss a buffer whose range overlaps that one only in part. So where buffers have different cores, all are
/// given in ranges that are either equal or disjoint: those of the cores that have the same buffers.
pub(super) fn buffer_ranges(program: &MetalProgram) -> Vec<(BufferId, String)> {
    if program.shared_l1.is_empty() {
        return BufferId::all(&program.buffers).map(|index| (index, "_CORES".into())).collect();
    }
    let mut groups = BTreeMap::<Vec<bool>, Vec<Core>>::new();
    for core in &program.cores {
        let has = program.shared_l1.iter().map(|(_, cores)| cores.contains(core));
        groups.entry(has.collect()).or_default().push(*core);
    }
    let ranges = |cores: &[Core]| {
        let among = groups.values().filter(|group| cores.contains(&group[0]));
        core_ranges(&among.flat_map(|group| rectangles(group)).collect::<Vec<_>>())
    };
    let own = program.shared_l1.iter().filter(|(_, cores)| !cores.is_empty());
    let added =
        BufferId::all(&program.buffers).skip(program.shared_l1.len()).map(|index| (index, ranges(&program.cores)));
    own.map(|(index, cores)| (*index, ranges(cores))).chain(added).collect()
}

/// A memory config with shards. `more` is further arguments.
fn sharded(sharding: Sharding, shape: Option<&str>, more: &str) -> String {
    let scheme = match sharding.scheme {
        ShardScheme::Height => "HEIGHT",
        ShardScheme::Width => "WIDTH",
        ShardScheme::Block => "BLOCK",
    };
    let order = if sharding.orientation == Orientation::RowMajor { "ROW" } else { "COL" };
    let cores = core_ranges(sharding.rectangles());
    let own = || joined(sharding.shape.expect("a tensor knows the shape of its shards"));
    let shape = shape.map_or_else(own, String::from);
    format!("_sharded(\"{scheme}_SHARDED\", {cores}, [{shape}], \"{order}_MAJOR\"{more})")
}

/// A last argument that gives the rows of a short tile, or nothing for any other page.
pub(super) fn tile_rows(shape: PageShape) -> String {
    if let PageShape::ShortTile(rows) = shape { format!(", tile_rows={rows}") } else { String::new() }
}

pub(crate) fn spec_of(tensor: &RawTensor) -> String {
    spec(Pages::of(tensor), tensor.placement(), &joined(tensor.shape()))
}

/// A tensor's entry in the module's `TENSORS`.
pub(super) fn spec(pages: Pages, placement: Placement, sides: &str) -> String {
    spec_with_shards(pages, placement, sides, None)
}

/// The same, with the sides of a shard if they are not those of `placement`.
pub(super) fn spec_with_shards(pages: Pages, placement: Placement, sides: &str, shard: Option<&str>) -> String {
    let layout = if pages.shape.is_tile() { "TILE" } else { "ROW_MAJOR" };
    let memory = match placement {
        Placement::Sharded(sharding) => sharded(sharding, shard, ""),
        Placement::DramSharded(sharding) => sharded(sharding.on_row_of_cores(), shard, ", memory=\"DRAM\""),
        Placement::L1 => "ttnn.L1_MEMORY_CONFIG".into(),
        Placement::Dram => "ttnn.DRAM_MEMORY_CONFIG".into(),
    };
    let tile = tile_rows(pages.shape);
    let fields = format!("[{sides}], {}, ttnn.{layout}_LAYOUT, {memory}{tile}", dtype(pages.format));
    if fields.len() > 90 { format!("Spec(\n        {fields}\n    )") } else { format!("Spec({fields})") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_covered_exactly() {
        let ragged: Vec<_> = Cores::grid(3, 2).iter().chain([Core::new(0, 2), Core::new(2, 2)]).collect();
        assert_eq!(cores(&ragged), "_cores((0, 0, 2, 1), (0, 2, 0, 2), (2, 2, 2, 2))");
    }
}
