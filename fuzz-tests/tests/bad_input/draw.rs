//! Values for the host API, with zero, huge and overflowing numbers among them.

use fastrand::Rng;
use tt_kernel::Page;
use tt_runtime::{
    Board, ChipCoord, ChipId, Core, Cores, DataFormat, Device, Direction, Launch, MeshAxis, MeshId, Orientation,
    Placement, ShardScheme, Sharding, Tensor, Topology,
};

use crate::answers::check;
use crate::harness::Case;

/// Most of its values are ordinary, so that the odd ones get far. It logs what it draws.
pub struct Draw<'a> {
    pub case: &'a Case,
    pub random: Rng,
    /// Four in this many numbers are odd.
    calm: u8,
}

impl<'a> Draw<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, random: case.random(), calm: [16, 60, 200][case.seed as usize % 3] }
    }

    pub fn logged<T: std::fmt::Debug>(&self, name: &str, value: T) -> T {
        self.case.log(format!("{name}: {value:?}"));
        value
    }

    pub fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.random.usize(..values.len())]
    }

    pub fn wide(&mut self, usual: u64) -> u64 {
        match self.random.u8(..self.calm) {
            0 => 0,
            1 => self.random.u64(..40),
            2 => (1_u64 << self.random.u32(..64)).wrapping_add_signed(self.random.i64(-1..=1)),
            3 => self.pick(&[1 << 16, 1 << 31, (1 << 32) - 1, 1 << 32, u64::MAX - 31, u64::MAX]),
            _ => usual,
        }
    }

    pub fn number(&mut self, usual: std::ops::Range<u32>) -> u32 {
        let usual = self.random.u32(usual);
        self.wide(usual.into()).try_into().unwrap_or(u32::MAX)
    }

    pub fn named(&mut self, name: &str, usual: std::ops::Range<u32>) -> u32 {
        let number = self.number(usual);
        self.logged(name, number)
    }

    pub fn size(&mut self) -> usize {
        let usual = self.pick(&[1, 5, 32, 32, 33, 64, 128]);
        self.wide(usual) as usize
    }

    pub fn core(&mut self) -> Core {
        Core::new(self.number(0..9), self.number(0..9))
    }

    pub fn cores(&mut self) -> Cores {
        Cores::new(self.number(0..1)..self.number(1..4), self.number(0..1)..self.number(1..4))
    }

    pub fn name(&mut self) -> String {
        let names = ["a", "a", "", " ", "0", "é\u{202e}名", "../x", "a\nb", "*/ \"\\", "<script>", "class", "{}", "\0"];
        let name = self.pick(&names);
        self.logged("name", name).repeat(self.pick(&[1, 1, 1, 1, 1, 2000]))
    }

    pub fn board(&mut self) -> Board {
        let mut board = self.pick(Board::ALL);
        for _ in 0..self.random.u8(..3) {
            let lines: Vec<_> = (0..self.random.u8(..4)).map(|_| self.number(0..17)).collect();
            let changed = match self.random.u8(..5) {
                0 => board.with_grid(self.number(1..15), self.number(1..11)),
                1 => board.with_harvested_rows(&lines),
                2 => board.with_harvested_columns(&lines),
                3 => board.with_harvested_dram_bank(lines.first().copied()),
                _ => self.name().parse(),
            };
            board = check(changed).unwrap_or(board);
        }
        self.logged("board", board)
    }

    pub fn placement(&mut self) -> Placement {
        let scheme = self.pick(&[ShardScheme::Height, ShardScheme::Width, ShardScheme::Block]);
        let orientation = self.pick(&[Orientation::RowMajor, Orientation::ColumnMajor]);
        let sharding = Sharding::new(scheme, self.cores()).with_orientation(orientation);
        let shaped = sharding.with_shape([self.size(), self.size()]);
        let scattered = Sharding::over(scheme, [self.cores(), self.cores()]).with_orientation(orientation);
        let in_dram = tt_runtime::DramSharding::width(self.pick(&[0, 1, 7, 12, u32::MAX]));
        let sharded = [sharding.into(), shaped.into(), scattered.into(), in_dram.into()];
        let placement = self.pick(&[&[Placement::Dram; 4][..], &[Placement::L1; 2], &sharded].concat());
        self.logged("placement", placement)
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let shape = (0..self.pick(&[0, 1, 2, 2, 2, 2, 3, 9])).map(|_| self.size()).collect();
        self.logged("shape", shape)
    }

    /// A tensor, with contents if it is small.
    pub fn tensor<P: Page>(&mut self, device: &Device, format: DataFormat) -> Option<Tensor<P>> {
        let (shape, placement) = (self.shape(), self.placement());
        let empty = check(device.alloc_as::<P>(format, &shape, placement))?;
        let bytes = u64::from(empty.pages()) * u64::from(empty.page_bytes());
        if bytes > 1 << 18 {
            return Some(empty);
        }
        check(device.upload_bytes(format, &vec![0; bytes as usize], shape, placement))
    }

    pub fn options<'l>(&mut self, launch: Launch<'l>) -> Launch<'l> {
        // A large limit is a request to run for long, so only loops that end get one.
        let options = (self.wide(2) as usize, self.wide(3000).min(3000), self.wide(0), self.random.u8(..));
        let (threads, steps, seed, flags) = self.logged("threads, steps, shuffle, flags", options);
        let launch = launch.threads(threads).step_limit(steps).trace(flags & 1 == 0).check_padding(flags & 6 == 0);
        if seed == 0 { launch } else { launch.shuffle(seed) }
    }

    pub fn chip(&mut self) -> ChipId {
        ChipId::new(MeshId::new(self.number(0..1)), ChipCoord::new(self.number(0..2), self.number(0..3)))
    }

    pub fn topology(&mut self) -> Topology {
        let (rows, columns) = (self.number(1..3), self.number(1..5));
        let mut topology = match self.random.u8(..5) {
            0 => Topology::torus(rows, columns),
            1 => Topology::ring(columns),
            2 => check(format!("{}:{rows}x{columns}", self.pick(&["mesh", "line", ""])).parse())
                .unwrap_or(Topology::p300()),
            _ => Topology::mesh(rows, columns),
        };
        for _ in 0..self.random.u8(..4) {
            let (side, extreme) = (self.pick(&Direction::ALL), self.pick(&[0, 1, 15, 1 << 16, 1 << 31, u32::MAX]));
            topology = match self.random.u8(..12) {
                0 => topology.with_board(self.board()),
                1 => topology.with_links(extreme),
                2 => topology.wrapped(self.pick(&[MeshAxis::X, MeshAxis::Y])),
                3 => topology.one_dimensional(),
                4 => topology.with_meshes(&Topology::mesh(self.number(1..2), self.number(1..3))),
                5 => {
                    let far = ChipId::new(MeshId::new(1), self.chip().coord);
                    topology.with_meshes(&Topology::line(3)).with_join(self.chip(), side, far, side.opposite())
                }
                6 => topology.with_dead_link(self.chip(), side, self.number(0..2)).relaxed(),
                7 => topology.with_reserved_planes(extreme),
                8 => topology.with_slots(extreme, self.number(1..4)),
                9 => topology.with_slots(self.number(1..4), extreme).without_bubble_rule(),
                10 => topology.with_max_payload(extreme),
                _ => topology.with_start_skew(extreme),
            };
        }
        self.logged("topology", topology)
    }
}
