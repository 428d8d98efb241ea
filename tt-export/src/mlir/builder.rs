//! Values, and the lines and regions that define them.

use std::collections::HashSet;
use std::fmt;

use tt_kernel_ir::scalar::{Ty, Word, to_float};

use super::Printer;

/// An SSA value.
#[derive(Clone, Debug)]
pub(super) struct SsaValue {
    name: String,
    /// Its type in MLIR.
    pub spelled: String,
    /// Its type in Rust, which has the sign that MLIR's integers lack. `Resource` if it is no scalar.
    pub ty: Ty,
    pub constant: Option<Word>,
}

impl fmt::Display for SsaValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.name)
    }
}

/// The type of a result.
#[derive(Clone, Copy)]
pub(super) enum Type<'a> {
    Scalar(Ty),
    Other(&'a str),
}

pub(super) const WORD: Type<'static> = Type::Scalar(Ty::U32);
pub(super) const INDEX: Type<'static> = Type::Other("index");

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(ty) => write!(f, "{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits()),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl SsaValue {
    fn new(name: String, result: Type<'_>) -> Self {
        let ty = if let Type::Scalar(ty) = result { ty } else { Ty::Resource };
        Self { name, spelled: result.to_string(), ty, constant: None }
    }

    /// The same bits as another integer type of the same width.
    pub fn retyped(&self, ty: Ty) -> Self {
        Self { ty, constant: self.constant.map(|word| ty.cast(self.ty, word)), ..self.clone() }
    }
}

/// `%a, %b` and `A, B`.
pub(super) fn operand_lists(operands: &[&SsaValue]) -> (String, String) {
    let joined = |spell: fn(&&SsaValue) -> String| operands.iter().map(spell).collect::<Vec<_>>().join(", ");
    (joined(|value| value.to_string()), joined(|value| value.spelled.clone()))
}

/// The ops whose own form is not `name(operands) : type`.
const IRREGULAR: [&str; 3] = ["mm_block_init_short", "my_logical_x_", "my_logical_y_"];

/// A TTKernel op. MLIR's generic form serves those whose own form is irregular or does not parse.
fn spell_op(name: &str, operands: &[&SsaValue], properties: &[String], result: &str) -> String {
    let (values, types) = operand_lists(operands);
    let head = match properties {
        [] if name.contains([':', '<']) || IRREGULAR.contains(&name) => format!("\"ttkernel.{name}\"({values})"),
        [] => format!("ttkernel.{name}({values})"),
        _ => format!("\"ttkernel.{name}\"({values}) <{{{}}}>", properties.join(", ")),
    };
    format!("{head} : ({types}) -> {result}")
}

impl Printer<'_> {
    pub(super) fn line(&mut self, code: impl AsRef<str>) {
        let place = self.place();
        self.unlocated(&format!("{} {place}", code.as_ref()));
    }

    /// Adds a line in the middle of an op, where a location has no place.
    pub(super) fn unlocated(&mut self, code: &str) {
        self.lines.push(format!("{}{code}", "  ".repeat(self.depth)));
    }

    /// A value with a name like `wanted`, which the caller defines.
    pub(super) fn named(&mut self, wanted: &str, result: Type<'_>) -> SsaValue {
        SsaValue::new(self.names.claim(wanted), result)
    }

    fn temporary(&mut self, result: Type<'_>) -> SsaValue {
        self.temporaries += 1;
        SsaValue::new((self.temporaries - 1).to_string(), result)
    }

    pub(super) fn define(&mut self, code: impl AsRef<str>, result: Type<'_>) -> SsaValue {
        let value = self.temporary(result);
        self.line(format!("{value} = {}", code.as_ref()));
        value
    }

    /// `value`, under a name like `wanted` if it is the temporary that the last line defines.
    pub(super) fn rename(&mut self, value: SsaValue, wanted: &str) -> SsaValue {
        let start = format!("{}{value} = ", "  ".repeat(self.depth));
        let is_temporary = value.name.starts_with(|first: char| first.is_ascii_digit());
        let Some(last) = self.lines.pop_if(|last| is_temporary && last.starts_with(&start)) else { return value };
        let renamed = SsaValue { name: self.names.claim(wanted), ..value };
        self.unlocated(&format!("{renamed} = {}", &last[start.len()..]));
        renamed
    }

    /// What `build` defines, once, at the start of the function. It may use only other hoisted values.
    pub(super) fn hoist(&mut self, key: String, name: &str, build: impl FnOnce(&mut Self) -> SsaValue) -> SsaValue {
        if let Some(value) = self.hoisted.get(&key) {
            return value.clone();
        }
        let outer = (std::mem::take(&mut self.lines), self.depth, self.loc);
        (self.depth, self.loc) = (0, self.kernel.loc);
        let value = build(self);
        let value = self.rename(value, name);
        self.prologue.append(&mut self.lines);
        (self.lines, self.depth, self.loc) = outer;
        self.hoisted.insert(key, value.clone());
        value
    }

    pub(super) fn constant(&mut self, word: Word, ty: Ty) -> SsaValue {
        let result = Type::Scalar(ty);
        let float = to_float(word);
        let (bits, bits_ty) = if ty == Ty::F32 { ((float as f32).to_bits().into(), Ty::U32) } else { (word, Ty::U64) };
        let name = match ty {
            Ty::Bool => ty.show(word),
            _ => format!("c{}_{result}", ty.show(word).replace('-', "m")),
        };
        let value = self.hoist(format!("{word} : {result}"), &name, |this| match ty {
            Ty::Bool => this.define(format!("arith.constant {}", word != 0), result),
            // These would be spelled in C++ with macros that a reader lacks, or as a literal that is too large.
            _ if ty.is_float() && !float.is_finite() => {
                let bits = this.constant(bits, bits_ty);
                this.bit_cast(&bits, ty)
            }
            Ty::I64 | Ty::U64 if word as i64 == i64::MIN => {
                this.define("\"emitc.constant\"() <{value = #emitc.opaque<\"INT64_MIN\">}> : () -> i64", result)
            }
            _ if ty.is_float() => this.define(format!("arith.constant {bits:#X} : {result}"), result),
            _ => this.define(format!("arith.constant {word} : {result}"), result),
        });
        SsaValue { ty, constant: Some(word), ..value }
    }

    /// Removes the constants that folding has left without a use.
    pub(super) fn drop_unused_constants(&mut self) {
        let is_constant = |line: &&String| line.split(' ').nth(2) == Some("arith.constant");
        let users = self.prologue.iter().filter(|line| !is_constant(line)).chain(&self.lines);
        let used: HashSet<String> =
            users.flat_map(|line| line.split([' ', ',', '(', ')', '[', ']'])).map(Into::into).collect();
        self.prologue
            .retain(|line| !is_constant(&line) || line.split(' ').next().is_some_and(|name| used.contains(name)));
    }

    pub(super) fn word(&mut self, word: u32) -> SsaValue {
        self.constant(word.into(), Ty::U32)
    }

    /// An unsigned integer as an `index`.
    pub(super) fn index(&mut self, value: &SsaValue) -> SsaValue {
        let Some(word) = value.constant else {
            return self.define(format!("arith.index_castui {value} : {} to index", value.spelled), INDEX);
        };
        let code = format!("arith.constant {word} : index");
        self.hoist(code.clone(), &format!("c{word}"), |this| this.define(code, INDEX))
    }

    /// A TTKernel op without a result.
    pub(super) fn op(&mut self, name: &str, operands: &[&SsaValue]) {
        self.op_with(name, operands, &[]);
    }

    pub(super) fn op_with(&mut self, name: &str, operands: &[&SsaValue], properties: &[String]) {
        self.line(spell_op(name, operands, properties, "()"));
    }

    /// A TTKernel op with a result.
    pub(super) fn query(&mut self, name: &str, operands: &[&SsaValue], result: Type<'_>) -> SsaValue {
        self.define(spell_op(name, operands, &[], &result.to_string()), result)
    }

    /// A call of a Metalium function that has no op.
    pub(super) fn call(&mut self, function: &str, operands: &[&SsaValue]) {
        let (values, types) = operand_lists(operands);
        self.line(format!("emitc.call_opaque \"{function}\"({values}) : ({types}) -> ()"));
    }

    /// A C++ statement, with `operands` in the place of each `{}`.
    pub(super) fn verbatim(&mut self, statement: &str, operands: &[&SsaValue]) {
        let (values, types) = operand_lists(operands);
        let arguments = if operands.is_empty() { String::new() } else { format!(" args {values} : {types}") };
        self.line(format!("emitc.verbatim \"{statement}\"{arguments}"));
    }

    /// Adds `head {` and what `body` adds. The caller closes the region.
    pub(super) fn region(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.unlocated(&format!("{head} {{"));
        let loc = self.loc;
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.loc = loc;
    }

    pub(super) fn when(&mut self, condition: &SsaValue, then: impl FnOnce(&mut Self)) {
        match condition.constant {
            Some(0) => {}
            Some(_) => then(self),
            None => {
                self.region(&format!("scf.if {condition}"), then);
                self.line("}");
            }
        }
    }

    pub(super) fn either(&mut self, condition: &SsaValue, then: impl FnOnce(&mut Self), other: impl FnOnce(&mut Self)) {
        self.region(&format!("scf.if {condition}"), then);
        self.region("} else", other);
        self.line("}");
    }

    /// The value of one of two regions. `arm` builds the first when it is given `true`.
    pub(super) fn choose(
        &mut self,
        condition: &SsaValue,
        ty: Ty,
        arm: &dyn Fn(&mut Self, bool) -> SsaValue,
    ) -> SsaValue {
        let result = self.temporary(Type::Scalar(ty));
        let first = format!("{result} = scf.if {condition} -> ({})", result.spelled);
        for (head, is_first) in [(first.as_str(), true), ("} else", false)] {
            self.region(head, |this| {
                let value = arm(this, is_first);
                this.line(format!("scf.yield {value} : {}", value.spelled));
            });
        }
        self.line("}");
        result
    }

    pub(super) fn repeat_while(&mut self, test: impl FnOnce(&mut Self) -> SsaValue, body: impl FnOnce(&mut Self)) {
        self.region("scf.while : () -> ()", |this| {
            let condition = test(this);
            this.line(format!("scf.condition({condition})"));
        });
        self.region("} do", |this| {
            body(this);
            this.line("scf.yield");
        });
        self.line("}");
    }

    /// A loop over `0..count`, where `count` is below 2^31.
    pub(super) fn repeat(&mut self, name: &str, count: &SsaValue, body: impl FnOnce(&mut Self, &SsaValue)) {
        let zero = self.word(0);
        let one = self.word(1);
        if count.constant == Some(1) {
            return body(self, &zero);
        }
        let counter = self.named(name, WORD);
        self.region(&format!("scf.for {counter} = {zero} to {count} step {one} : i32"), |this| body(this, &counter));
        self.line("}");
    }

    /// Memory for `len` scalars. The lowering has no memref of rank 0, so a variable is an array of one.
    pub(super) fn allocate(&mut self, name: &str, ty: Ty, len: u32) -> SsaValue {
        let memref = format!("memref<{}x{}>", len.max(1), Type::Scalar(ty));
        let memory = self.define(format!("memref.alloca() : {memref}"), Type::Other(&memref));
        SsaValue { ty, ..self.rename(memory, name) }
    }

    /// A variable that starts as `first`.
    pub(super) fn variable(&mut self, name: &str, first: &SsaValue) -> SsaValue {
        let memory = self.allocate(name, first.ty, 1);
        self.set(&memory, None, first);
        memory
    }

    fn element(&mut self, memory: &SsaValue, index: Option<&SsaValue>) -> String {
        let index = index.cloned().unwrap_or_else(|| self.word(0));
        format!("{memory}[{}] : {}", self.index(&index), memory.spelled)
    }

    pub(super) fn get(&mut self, memory: &SsaValue, index: Option<&SsaValue>) -> SsaValue {
        let element = self.element(memory, index);
        self.define(format!("memref.load {element}"), Type::Scalar(memory.ty))
    }

    pub(super) fn set(&mut self, memory: &SsaValue, index: Option<&SsaValue>, value: &SsaValue) {
        let element = self.element(memory, index);
        self.line(format!("memref.store {value}, {element}"));
    }
}
