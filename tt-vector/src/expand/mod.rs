//! Expands a function's steps to a graph with one node for each instruction.
//!
//! All of this is `const`, so that `cargo check` can run it on a function whose callees lie in other crates. That is
//! why it has arrays of a fixed size, `while` loops, and a problem that is noted and not returned.
//!
//! Calls are inlined and loops unrolled. An `if` on a constant expands one arm. Any other expands both, and then
//! selects between the values that they leave, in variables and on the stack. No step has an effect beyond its value,
//! so it does no harm that lanes compute the arm that they do not take.
//!
//! rustc has checked the types. Each value carries its own only to tell `+` on floats from `+` on integers.

mod condition;
mod finish;
pub(crate) mod graph;
mod operators;
pub(crate) mod pressure;

use self::condition::Condition;
use self::graph::{Graph, Kind, NodeId, Origin};
use crate::Target;
use crate::message::Message;
use crate::operation::{ONE, Operation, Test};
use crate::source::{Source, Step, Type};

/// Calls and `if`s nest no deeper. It keeps within rustc's limit on the depth of constant evaluation.
const MAX_DEPTH: usize = 40;
const MAX_STEPS: usize = 50_000;
const MAX_STACK: usize = 256;
const MAX_VARIABLES: usize = 2048;

#[derive(Clone, Copy)]
enum Item {
    /// A variable that has no value yet.
    Unset,
    /// The start of a statement's values.
    Begin,
    Number(Type, NodeId),
    Condition(Condition),
    Table(&'static [f32]),
}

/// Why a function cannot be expanded.
#[derive(Clone, Copy)]
enum Problem {
    TooDeep,
    TooLong,
    TupleInVariable,
    VariableLoop,
    UnknownSign,
    NeedsBlackhole,
    /// rustc reports the same, unless the steps were made by hand.
    Mistyped,
}

/// A call that is being expanded.
#[derive(Clone, Copy)]
struct Frame {
    source: &'static Source,
    /// Where its variables start.
    base: usize,
}

struct Expander {
    graph: Graph,
    stack: [Item; MAX_STACK],
    height: usize,
    variables: [Item; MAX_VARIABLES],
    variable_count: usize,
    depth: usize,
    steps: usize,
    /// The first problem, and the function that has it.
    problem: Option<(Problem, &'static str)>,
}

/// The graph of `source`, in which every node is used and the results are ready to be stored.
#[allow(clippy::result_large_err, reason = "a constant cannot allocate")]
pub(crate) const fn expand(source: &'static Source, target: Target) -> Result<Graph, Message> {
    let mut expander = Expander {
        graph: Graph::new(target),
        stack: [Item::Unset; MAX_STACK],
        height: 0,
        variables: [Item::Unset; MAX_VARIABLES],
        variable_count: 0,
        depth: 0,
        steps: 0,
        problem: None,
    };
    expander.whole_function(source);
    if let Some((problem, function)) = expander.problem {
        return Err(explain(problem, function));
    }
    let graph = finish::finish(&expander.graph, source.results);
    if expander.graph.is_full || graph.is_full { Err(explain(Problem::TooLong, source.name)) } else { Ok(graph) }
}

const fn explain(problem: Problem, function: &str) -> Message {
    let (what, help) = match problem {
        Problem::TooDeep => ("is recursive, or calls and `if`s nest too deep in it", "write the repetition as a `for`"),
        Problem::TooLong => ("is too long once its calls and loops are expanded", "split it, and apply each part"),
        Problem::TupleInVariable => ("keeps a tuple in one variable", "take it apart: `let (a, b) = ..`"),
        Problem::VariableLoop => ("has a loop whose bounds are not constants", "loop to the most, with an `if` inside"),
        Problem::UnknownSign => {
            ("uses an integer whose type it has not named, where the sign matters", "write `0u32` or `0i32`")
        }
        Problem::NeedsBlackhole => ("uses an instruction that Wormhole lacks", "put it under `if is_blackhole()`"),
        Problem::Mistyped => ("has an operand of the wrong type", "a lane holds an `f32`, `i32`, `u32` or `bool`"),
    };
    let mut message = Message::new(tt_kernel_ir::Code::NotInSubset);
    message.write(&["`", function, "` ", what]);
    message.help(help);
    message
}

impl Expander {
    const fn whole_function(&mut self, source: &'static Source) {
        let mut param = 0;
        while param < source.params.len() {
            let id = self.graph.leaf(Kind::Param(param));
            self.push(match source.params[param] {
                Type::Bool => Item::Condition(self.graph.test(id, Test::NotZero)),
                ty => Item::Number(ty, id),
            });
            param += 1;
        }
        self.call(source);
        self.graph.result_count = source.results.len();
        let mut result = source.results.len();
        while result > 0 {
            result -= 1;
            self.graph.results[result] = match self.pop() {
                Item::Condition(condition) => self.graph.bits_where(condition, ONE),
                item => self.as_number(item).1,
            };
        }
    }

    const fn fail(&mut self, problem: Problem) {
        if self.problem.is_none() {
            self.problem = Some((problem, self.graph.origin.function));
        }
    }

    const fn push(&mut self, item: Item) {
        if self.height == MAX_STACK {
            return self.fail(Problem::TooDeep);
        }
        self.stack[self.height] = item;
        self.height += 1;
    }

    const fn pop(&mut self) -> Item {
        if self.height == 0 {
            self.fail(Problem::Mistyped);
            return Item::Unset;
        }
        self.height -= 1;
        self.stack[self.height]
    }

    const fn as_number(&mut self, item: Item) -> (Type, NodeId) {
        let Item::Number(ty, id) = item else {
            self.fail(Problem::Mistyped);
            return (Type::Integer, 0);
        };
        (ty, id)
    }

    const fn pop_number(&mut self) -> (Type, NodeId) {
        let item = self.pop();
        self.as_number(item)
    }

    const fn push_bool(&mut self, value: bool) {
        self.push(Item::Condition(Condition::constant(value)));
    }

    /// Makes room for `count` more variables, and returns where they start.
    const fn reserve(&mut self, count: usize) -> Option<usize> {
        if self.variable_count + count > MAX_VARIABLES {
            self.fail(Problem::TooDeep);
            return None;
        }
        self.variable_count += count;
        Some(self.variable_count - count)
    }

    const fn call(&mut self, source: &'static Source) {
        let Some(base) = self.reserve(source.locals.len()) else { return };
        let mut local = source.locals.len();
        while local > 0 {
            local -= 1;
            self.variables[base + local] =
                if local < source.params.len() { typed(self.pop(), source.params[local]) } else { Item::Unset };
        }
        let caller = self.graph.origin.function;
        let height = self.height;
        self.graph.origin.function = source.name;
        self.run(source.steps, Frame { source, base });
        if self.height != height + source.results.len() {
            return self.fail(Problem::Mistyped);
        }
        let mut result = 0;
        while result < source.results.len() {
            self.stack[height + result] = typed(self.stack[height + result], source.results[result]);
            result += 1;
        }
        self.graph.origin.function = caller;
        self.variable_count = base;
    }

    const fn run(&mut self, steps: &'static [Step], frame: Frame) {
        self.depth += 1;
        self.steps += 1 + steps.len();
        if self.depth > MAX_DEPTH {
            self.fail(Problem::TooDeep);
        } else if self.steps > MAX_STEPS || self.graph.is_full {
            self.fail(Problem::TooLong);
        }
        let mut next = 0;
        while next < steps.len() && self.problem.is_none() {
            match steps[next] {
                Step::Get(local) => self.push(self.variables[frame.base + local]),
                Step::Begin => self.push(Item::Begin),
                Step::Set(locals) => self.set(locals, frame),
                Step::Discard => while !matches!(self.pop(), Item::Begin) && self.problem.is_none() {},
                Step::Declare(local, ty) => {
                    self.variables[frame.base + local] = typed(self.variables[frame.base + local], ty);
                }
                Step::If(then, otherwise) => self.branch(then, otherwise, frame),
                Step::Repeat { counter, is_inclusive, body } => self.repeat(counter, is_inclusive, body, frame),
                Step::Call(callee) => self.call(callee),
                step => {
                    if let Some(callee) = self.compute(step) {
                        self.call(callee);
                    }
                }
            }
            next += 1;
        }
        self.depth -= 1;
    }

    const fn set(&mut self, locals: &[usize], frame: Frame) {
        let mut left = locals.len();
        while left > 0 {
            left -= 1;
            let place = frame.base + locals[left];
            let item = match self.variables[place] {
                Item::Number(ty, _) => typed(self.pop(), ty),
                _ => self.pop(),
            };
            self.variables[place] = item;
            self.name(item, frame, locals[left]);
        }
        if !matches!(self.pop(), Item::Begin) {
            self.fail(Problem::TupleInVariable);
        }
    }

    /// Notes that a variable holds `item`.
    const fn name(&mut self, item: Item, frame: Frame, local: usize) {
        let ids = match &item {
            Item::Number(_, id) => std::slice::from_ref(id),
            Item::Condition(condition) => condition.subjects(),
            Item::Unset | Item::Begin | Item::Table(_) => return,
        };
        let mut index = 0;
        while index < ids.len() {
            if matches!(item, Item::Number(..)) || self.graph.origin_of(ids[index]).variable.is_empty() {
                let origin = Origin { function: frame.source.name, variable: frame.source.locals[local] };
                self.graph.set_origin(ids[index], origin);
            }
            index += 1;
        }
    }

    const fn branch(&mut self, then: &'static [Step], otherwise: &'static [Step], frame: Frame) {
        let Item::Condition(condition) = self.pop() else { return self.fail(Problem::Mistyped) };
        if let Some(holds) = condition.known() {
            return self.run(if holds { then } else { otherwise }, frame);
        }
        let count = frame.source.locals.len();
        let Some(saved) = self.reserve(count) else { return };
        let mut local = 0;
        while local < count {
            self.variables[saved + local] = self.variables[frame.base + local];
            local += 1;
        }
        // The first arm works on the copy.
        let height = self.height;
        self.run(then, Frame { base: saved, ..frame });
        let middle = self.height;
        self.run(otherwise, frame);
        if self.height + height != 2 * middle || middle < height {
            return self.fail(Problem::Mistyped);
        }

        local = 0;
        while local < count {
            let old = self.variables[frame.base + local];
            let before = self.graph.len;
            self.variables[frame.base + local] = self.merge(condition, self.variables[saved + local], old);
            if self.graph.len != before {
                self.name(self.variables[frame.base + local], frame, local);
            }
            local += 1;
        }
        let mut place = height;
        while place < middle {
            self.stack[place] = self.merge(condition, self.stack[place], self.stack[place + middle - height]);
            place += 1;
        }
        self.height = middle;
        self.variable_count = saved;
    }

    const fn merge(&mut self, condition: Condition, then: Item, otherwise: Item) -> Item {
        match (then, otherwise) {
            (Item::Number(first, a), Item::Number(second, b)) => {
                Item::Number(common(first, second), self.graph.select(condition, a, b))
            }
            (Item::Condition(a), Item::Condition(b)) => Item::Condition(self.graph.choose(condition, a, b)),
            // One arm declared the variable, so nothing reads it from here on.
            _ => Item::Unset,
        }
    }

    const fn repeat(&mut self, counter: usize, is_inclusive: bool, body: &'static [Step], frame: Frame) {
        let (second, end) = self.pop_number();
        let (first, start) = self.pop_number();
        let (Some(start), Some(end)) = (self.graph.bits_of(start), self.graph.bits_of(end)) else {
            return self.fail(Problem::VariableLoop);
        };
        let ty = common(first, second);
        let (mut next, end) = match ty {
            Type::U32 => (start as i64, end as i64),
            _ => (start as i32 as i64, end as i32 as i64),
        };
        while next < end + is_inclusive as i64 && self.problem.is_none() {
            self.variables[frame.base + counter] = Item::Number(ty, self.graph.constant(next as u32));
            self.run(body, frame);
            next += 1;
        }
    }

    const fn instruction(&mut self, operation: Operation, ty: Type) {
        if operation.needs_blackhole() && !self.graph.is_blackhole() {
            return self.fail(Problem::NeedsBlackhole);
        }
        let mut operands = [0; 3];
        let mut left = operation.arity();
        while left > 0 {
            left -= 1;
            operands[left] = self.pop_number().1;
        }
        let id = self.graph.apply(operation, operands.split_at(operation.arity()).0);
        self.push(Item::Number(ty, id));
    }
}

/// `item`, which rustc has found to be a `ty`.
const fn typed(item: Item, ty: Type) -> Item {
    if let Item::Number(Type::Integer, id) = item { Item::Number(ty, id) } else { item }
}

/// The type of two values that have the same one.
const fn common(a: Type, b: Type) -> Type {
    if matches!(a, Type::Integer) { b } else { a }
}
