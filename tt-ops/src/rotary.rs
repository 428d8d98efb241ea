//! The rotary embedding of positions.

use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::Result;

use crate::error::{bad_shape, out_of_host_memory};
use crate::helpers::load;
use crate::host::reserve;
use crate::view::{View, batch_shape, check_broadcasts, matrix_size};
use crate::{Binary, Context, Storage, Tensor};

/// The cosines and sines by which a rotary embedding turns pairs of features.
///
/// Both are `[.., tokens, pairs]`. Feature `i` is paired with feature `i + pairs`, as in Hugging Face's Llama, and any
/// features after those stay as they are.
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, Rotation, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let x = Tensor::from_slice(&context, &[1.0, 0.0, 1.0, 0.0], [2, 2], Bf16)?;
/// let quarter_turns = Rotation::new(&context, 0..2, &[std::f64::consts::FRAC_PI_2], Bf16)?;
/// let turned = x.rotary(&quarter_turns)?.to_vec::<f32>()?;
/// assert_eq!([turned[0], turned[1], turned[3]], [1.0, 0.0, 1.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rotation {
    pub(crate) cos: Tensor,
    pub(crate) sin: Tensor,
}

impl Rotation {
    /// The rotation of a token at each of `positions`. Each pair turns by the position times its frequency.
    pub fn new(
        context: &Context,
        positions: impl IntoIterator<Item = usize>,
        frequencies: &[f64],
        storage: impl Into<Storage>,
    ) -> Result<Self> {
        let (positions, storage) = (positions.into_iter(), storage.into());
        let mut all = reserve(positions.size_hint().0)?;
        for position in positions {
            all.try_reserve(1).map_err(|_| out_of_host_memory("the positions of a rotation"))?;
            all.push(position);
        }
        let table = |function: fn(f64) -> f64| {
            let row = |position: usize| frequencies.iter().map(move |frequency| function(position as f64 * frequency));
            let mut values = reserve(all.len().saturating_mul(frequencies.len()))?;
            values.extend(all.iter().copied().flat_map(row));
            Tensor::from_slice(context, &values, [all.len(), frequencies.len()], storage)
        };
        // The host's own functions would give other last bits on other computers.
        Self::from_tables(&table(libm::cos)?, &table(libm::sin)?)
    }

    /// The usual frequencies for heads of so many `features`: `theta ^ (-2 * i / features)` for pair `i`.
    pub fn frequencies(features: usize, theta: f64) -> Vec<f64> {
        (0..features / 2).map(|pair| libm::pow(theta, -2.0 * pair as f64 / features as f64)).collect()
    }

    /// A rotation by tables of your own, which have one shape.
    pub fn from_tables(cos: &Tensor, sin: &Tensor) -> Result<Self> {
        cos.check_rank("rotary", &["tokens", "pairs"])?;
        if cos.shape() != sin.shape() {
            let message = format!("the cosines have shape {:?}, and the sines {:?}", cos.shape(), sin.shape());
            return bad_shape(message, "give both the shape [.., tokens, pairs]");
        }
        let cos = cos.operand("rotary")?.addressable_if(true)?;
        Ok(Self { sin: sin.operand("rotary")?.to_format(cos.format())?, cos })
    }

    /// Whether it turns all features of such heads, and each half of a head is whole tiles.
    pub(crate) fn pairs_tiles(&self, features: usize) -> bool {
        features.is_multiple_of(64) && features == 2 * self.cos.width()
    }
}

impl Tensor {
    /// The rotary embedding of `[.., tokens, features]`. The rotation's leading dimensions broadcast to this tensor's.
    pub fn rotary(&self, rotation: &Rotation) -> Result<Self> {
        self.check_rank("rotary", &["tokens", "features"])?;
        let Rotation { cos, sin } = rotation;
        self.check_device("rotary", [("rotation", Some(cos)), ("rotation", Some(sin))])?;
        let pairs = cos.width();
        if 2 * pairs > self.width() {
            let message = format!("the rotation has {pairs} pairs, and the tensor has {} features", self.width());
            return bad_shape(message, "give one frequency for each two features");
        }
        check_broadcasts("the rotation", cos.shape(), &self.with_width(pairs))?;
        let source = self.operand("rotary")?;
        let is_for_each_token = matrix_size(cos.shape())[0] == matrix_size(self.shape())[0];
        if !(rotation.pairs_tiles(self.width()) && is_for_each_token) {
            return source.rotary_in_steps(rotation);
        }
        let angles = View::repeating(batch_shape(cos.shape()), batch_shape(&self.shape)).walk()?;
        source.result(&self.shape, self.format(), |y| {
            let (work, cores) = (split(y.pages() / 2), self.context.cores_for(y.pages() / 2));
            let rows = [&source, cos].map(Self::rows_to_move);
            let args = rotate::Args { x: source.tiles()?, cos: cos.tiles()?, sin: sin.tiles()?, y, work, angles, rows };
            let launch = match [source.format(), cos.format()].map(|format| format == F32) {
                [true, true] => args.on::<true, true>(cores),
                [true, false] => args.on::<true, false>(cores),
                [false, _] => args.on::<false, false>(cores),
            };
            self.context.run_operation("rotary", launch)
        })
    }

    fn rotary_in_steps(&self, Rotation { cos, sin }: &Rotation) -> Result<Self> {
        let pairs = cos.width();
        let x = self.addressable_if(true)?;
        let (first, second) = (x.slice(-1, ..pairs)?, x.slice(-1, pairs..2 * pairs)?);
        let mix = |own: &Self, function, other: &Self| {
            own.binary_as(Binary::Mul, cos, F32)?.binary_as(
                function,
                &other.binary_as(Binary::Mul, sin, F32)?,
                x.format(),
            )
        };
        let mut parts = vec![mix(&first, Binary::Sub, &second)?, mix(&second, Binary::Add, &first)?];
        if 2 * pairs < self.width() {
            parts.push(x.slice(-1, 2 * pairs..)?);
        }
        Self::concat(&parts.iter().collect::<Vec<_>>(), -1)?.to_with_room(self.storage())
    }
}

#[vector]
fn turn(first: f32, second: f32, cos: f32, sin: f32) -> (f32, f32) {
    (first * cos - second * sin, second * cos + first * sin)
}

/// Pushes the next `count` tiles. If there are `angles`, they are a pair, which `turns` by those or stays.
#[device]
pub(crate) fn push_turned<X: Format, C: Format, Y: Format, const WIDE: bool, const WIDE_ANGLES: bool>(
    dst: Dst<'_>,
    (input, count): (&mut Consumer<X>, u32),
    (angles, turns): (Option<&mut Consumer<C>>, bool),
    output: &mut Producer<Y>,
) {
    let tiles = input.wait(count);
    for i in 0..count {
        load::<X, WIDE>(&dst[i], &tiles[i]);
    }
    tiles.pop();
    if let Some(angles) = angles {
        let tables = angles.wait(2);
        for i in 0..2 {
            load::<C, WIDE_ANGLES>(&dst[2 + i], &tables[i]);
        }
        tables.pop();
        if turns {
            dst.call_vector(turn, (&dst[0], &dst[1], &dst[2], &dst[3]), (&dst[0], &dst[1]));
        }
    }
    let dst = dst.commit();
    let mut results = output.reserve(count);
    for i in 0..count {
        dst[i].pack(&mut results[i]);
    }
    dst.release();
    results.push();
}

/// A piece of work is a tile in the first half of a row, with its partner in the second.
#[tt_kernel::program(buffers(input = 4, tables = 4, output = 4), tensors(
    y.shape() == x.shape() && x.shape().2 == 2 * cos.shape().2 && cos.shape().2.is_multiple_of(32),
    sin.shape() == cos.shape() && cos.shape().1 == x.shape().1,
    cos.shape().0 >= angles.end(),
    rows[0] >= x.shape().1.min(17) && rows[1] >= x.shape().1.min(17),
    work.end <= x.pages() / 2
))]
mod rotate {
    use tt_kernel::prelude::*;

    use super::push_turned;
    use crate::few_rows::read_rows;
    use crate::helpers::drain;
    use crate::shared::Sink;
    use crate::view::Walk;

    /// The page of the first or second tile of a pair, in a tensor of so many `columns` of tiles.
    #[device]
    fn page_of(pair: u32, half: u32, columns: u32) -> u32 {
        (pair / (columns / 2) * 2 + half) * (columns / 2) + pair % (columns / 2)
    }

    #[device]
    struct Sources<X, C> {
        x: Input<X>,
        cos: Input<C>,
        sin: Input<C>,
    }

    #[reader]
    fn read<X: Plain, C: Plain>(
        noc: Noc0,
        work: Span,
        angles: Walk,
        rows: [u32; 2],
        mut input: Producer<X>,
        mut tables: Producer<C>,
        Sources { x, cos, sin }: Sources<X, C>,
    ) {
        for pair in work {
            let mut tiles = input.reserve(2);
            for half in 0..2 {
                read_rows(noc, x, page_of(pair, half, x.page_columns()), rows[0], &mut tiles[half]);
            }
            let mut both = tables.reserve(2);
            let in_matrix = cos.pages() / cos.shape().0;
            let page = angles.position(pair / in_matrix) * in_matrix + pair % in_matrix;
            read_rows(noc, cos, page, rows[1], &mut both[0]);
            read_rows(noc, sin, page, rows[1], &mut both[1]);
            noc.read_barrier();
            tiles.push();
            both.push();
        }
    }

    #[compute]
    fn turn_pairs<X: Plain, C: Plain, Y: Format, const WIDE: bool, const WIDE_ANGLES: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        mut input: Consumer<X>,
        mut tables: Consumer<C>,
        mut output: Producer<Y>,
    ) {
        for _ in work {
            push_turned::<X, C, Y, WIDE, WIDE_ANGLES>(
                regs.acquire(),
                (&mut input, 2),
                (Some(&mut tables), true),
                &mut output,
            );
        }
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, work: Span) {
        for pair in work {
            drain(noc, output.wait(2), |tiles| {
                for half in 0..2 {
                    noc.write(&tiles[half], y.page(page_of(pair, half, y.page_columns())));
                }
            });
        }
        noc.write_barrier();
    }
}
