//! The stored form of a program, and the limits on one that is read.
//!
//! What only the checks of `cargo check` use is left out: the places in the source, the allowed codes and the board that
//! they assume.

use serde::{Deserialize, Serialize};
use tt_kernel_ir::ir::{
    Access, End, Expr, Function, Loc, Origin, PageType, Param, ParamKind, Role, Shape, Var, View, walk,
};
use tt_kernel_ir::machine::Bytecode;
use tt_kernel_ir::program::{Argument, BufferDecl, Draft, Formula, Kernel, Limits, Program};
use tt_kernel_ir::scalar::{Ty, Word};
use tt_kernel_ir::syntax::SiteId;
use tt_kernel_ir::verify::Scope;
use tt_kernel_ir::{DstMode, Location, OwnType, TypeDef, Variant};

use super::values::is_tile_height;
use super::vectors;
use super::words::{Parsed, Reader, Stored, Writer, ensure, stored_enum, stored_struct};

/// The most kernels, buffers and formulas of a program, and the most parameters of a function.
pub(crate) const MAX_ITEMS: usize = 256;
/// The most variables of a function, with each element of an array as one, and the most words of a parameter.
const MAX_VARIABLES: u64 = 1 << 16;
/// The elements that the arrays of a program may have: this many, and one for each byte of its code.
const FREE_ELEMENTS: u64 = 1 << 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredProgram {
    /// The vector functions that it calls.
    vectors: String,
    code: String,
}

impl StoredProgram {
    pub fn new(program: &Program) -> Result<Self, String> {
        let mut out = Writer::default();
        Draft::write(program, &mut out);
        Ok(Self { code: out.take()?, vectors: vectors::write_all(&mut out)? })
    }

    /// The program, if it keeps the limits and passes the verifier.
    pub fn read(&self) -> Result<Program, String> {
        let mut from = Reader::new(&self.code);
        from.vectors = vectors::read_all(&self.vectors)?;
        from.elements_left = FREE_ELEMENTS + self.code.len() as u64;
        Program::new(from.whole()?).map_err(|error| error.message)
    }
}

impl Stored for Draft {
    fn write(&self, out: &mut Writer) {
        let Self { name, kernels, buffers, requires, arguments, wired_by_name, limits: _, allowed: _ } = self;
        name.write(out);
        wired_by_name.write(out);
        arguments.write(out);
        buffers.write(out);
        requires.write(out);
        kernels.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let draft = Self {
            name: Stored::read(from)?,
            wired_by_name: Stored::read(from)?,
            arguments: Stored::read(from)?,
            buffers: Stored::read(from)?,
            requires: Stored::read(from)?,
            kernels: Stored::read(from)?,
            limits: Limits::default(),
            allowed: Vec::new(),
        };
        let most = draft.arguments.len().max(draft.functions().count());
        ensure(most <= MAX_ITEMS, "it has more arguments, or more kernels and formulas, than the limit of 256")?;
        for argument in &draft.arguments {
            charge_words(from, &argument.kind)?;
        }
        Ok(draft)
    }
}

impl Stored for Kernel {
    fn write(&self, out: &mut Writer) {
        let Self { role, function, when, requires, code: _, allowed: _ } = self;
        role.write(out);
        when.write(out);
        requires.write(out);
        function.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let role = Stored::read(from)?;
        let when = Stored::read(from)?;
        let requires = Stored::read(from)?;
        let function = Function::read(from)?;
        Ok(Self { role, when, requires, code: Bytecode::compile(&function), function, allowed: Vec::new() })
    }
}

impl Stored for Formula {
    fn write(&self, out: &mut Writer) {
        let Self { text, function, code: _ } = self;
        text.write(out);
        function.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        Ok(Self::new(Stored::read(from)?, Stored::read(from)?))
    }
}

impl Stored for Function {
    fn write(&self, out: &mut Writer) {
        let Self { name, params, vars, body, results, loc: _, origins: _ } = self;
        name.write(out);
        params.write(out);
        vars.write(out);
        results.write(out);
        body.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let name = String::read(from)?;
        let mut location = Location::default();
        location.file = name.as_str().into();
        let function = Self {
            name,
            params: Stored::read(from)?,
            vars: Stored::read(from)?,
            results: Stored::read(from)?,
            body: Stored::read(from)?,
            loc: Loc::new(0),
            origins: vec![Origin { location, call: None, function: 0, site: SiteId::new(0), keeps_window: false }],
        };
        check_function(&function, from).map_err(|cause| format!("in `{}`, {cause}", function.name))?;
        Ok(function)
    }
}

/// What must hold before a function is compiled to bytecode, and what the verifier takes for granted.
fn check_function(function: &Function, from: &mut Reader<'_>) -> Parsed<()> {
    ensure(function.params.len() <= MAX_ITEMS, "there are more parameters than the limit of 256")?;
    charge(from, function.vars.iter().map(|var| u64::from(var.len.unwrap_or(1))).sum())?;
    for param in &function.params {
        charge_words(from, &param.kind)?;
        let types = if let ParamKind::Value(shape) = &param.kind { shape.types() } else { Vec::new() };
        let taken = param.words.iter().map(|(var, _)| function.vars.get(var.index()).map(|var| var.ty));
        ensure(taken.eq(types.into_iter().map(Some)), "the words of a parameter do not suit its type")?;
    }
    ensure(function.results.iter().all(|var| var.index() < function.vars.len()), "a result is no variable")?;
    Scope::of(function).check(&function.body).map_err(|violation| violation.error.message)?;
    let mut constants_fit = true;
    walk(&function.body, &mut |stmt| {
        stmt.for_each_expr(&mut |expr| {
            expr.walk(&mut |inner| {
                if let Expr::Const(word, ty) = *inner {
                    constants_fit &= fits(word, ty);
                }
            });
        });
    });
    ensure(constants_fit, "a constant does not fit its type")
}

fn fits(word: Word, ty: Ty) -> bool {
    match ty {
        // The verifier knows the parameters.
        Ty::Resource => true,
        Ty::F32 | Ty::F64 => u64::try_from(word).is_ok(),
        _ => (ty.limits().0..=ty.limits().1).contains(&word),
    }
}

/// A few bytes can state a long array, so arrays count against the size of the code.
fn charge(from: &mut Reader<'_>, elements: u64) -> Parsed<()> {
    let left = from.elements_left.checked_sub(elements).filter(|_| elements <= MAX_VARIABLES);
    from.elements_left = left.ok_or("the arrays are past the limit for code of this size")?;
    Ok(())
}

fn charge_words(from: &mut Reader<'_>, kind: &ParamKind) -> Parsed<()> {
    let ParamKind::Value(shape) = kind else { return Ok(()) };
    let item = if let Shape::Slice(item) = shape { item } else { shape };
    charge(from, size_of_shape(item)?)
}

/// Its words, or more: what has none counts as one. Fails if it is malformed.
fn size_of_shape(shape: &Shape) -> Parsed<u64> {
    let sum = |items: &mut dyn Iterator<Item = &Shape>| {
        let mut total = 1_u64;
        for item in items {
            total = total.saturating_add(size_of_shape(item)?);
        }
        Ok(total)
    };
    match shape {
        Shape::Scalar(Ty::Resource) | Shape::Slice(_) => Err("a plain value holds a handle or a slice".into()),
        Shape::Tuple(items) => sum(&mut items.iter()),
        Shape::Array(item, len) => Ok(size_of_shape(item)?.saturating_mul(u64::from(*len).max(1))),
        Shape::Own(ty, variants) => {
            let fields = ty.variants.iter().map(|variant| variant.fields.len());
            ensure(fields.eq(variants.iter().map(Vec::len)), "a value lacks the fields of its type")?;
            sum(&mut variants.iter().flatten())
        }
        _ => Ok(shape.types().len() as u64),
    }
}

impl Stored for OwnType {
    fn write(&self, out: &mut Writer) {
        let TypeDef { name, is_enum, variants, derives, identity: _ } = &**self;
        name.write(out);
        is_enum.write(out);
        variants.write(out);
        derives.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        Ok(Self::new(TypeDef {
            name: Stored::read(from)?,
            is_enum: Stored::read(from)?,
            variants: Stored::read(from)?,
            derives: Stored::read(from)?,
            identity: None,
        }))
    }
}

fn check_page(page: &PageType) -> Parsed<()> {
    ensure(is_tile_height(page.tile_rows), "no tile has that many rows")
}

stored_struct! {
    Argument { name, kind, optional, per_core };
    BufferDecl { name, depth, width, slack, shares };
    Param { name, kind, optional, format_name, words, loc };
    Var { name, ty, len, kept, tag_of };
    Variant { name, fields, discriminant };
    PageType { format, any, row, tile_rows } where check_page;
    DstMode { wide, full_sync };
}

stored_enum! {
    Role as "a role" { "reader" => Reader, "compute" => Compute, "writer" => Writer, }
    ParamKind as "a kind of parameter" {
        "noc" => Noc(number),
        "dst" => Dst(mode),
        "value" => Value(shape),
        "tensor" => Tensor(access, view, page),
        "buffer" => Buffer(end, page),
        "semaphore" => Semaphore,
        _ => Self::Fabric | Self::Symbol(_) | Self::Unknown,
    }
    Access as "an access" { "input" => Input, "output" => Output, "in_out" => InOut, }
    View as "a view" { "pages" => Pages, "shard" => Shard, "banks" => Banks, }
    End as "an end of a buffer" {
        "producer" => Producer, "consumer" => Consumer, "local" => Local, "scratch" => Scratch,
    }
    Shape as "the type of a value" {
        "scalar" => Scalar(ty),
        "core" => Core,
        "span" => Span,
        "cores" => Cores,
        "chip_coord" => ChipCoord,
        "mesh_id" => MeshId,
        "matmul_block" => MatmulBlock,
        "tuple" => Tuple(items),
        "array" => Array(item, len),
        "slice" => Slice(item),
        "own" => Own(ty, variants),
    }
}
