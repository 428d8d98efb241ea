//! Where a mistake may go. The rule looks only at the syntax, and is the same for every program.
//!
//! The places are:
//!
//! - the count of a window, the value that a semaphore is awaited at, a depth, and a `when`;
//! - each barrier, signal, wait for a semaphore, and reset;
//! - the bounds of a loop and the condition of a branch, if it holds an operation on a buffer, a barrier or a semaphore,
//!   itself or in a helper. Those that only move or use pages are a kind of their own;
//! - the `let` or the helper's argument that gives a variable in any of these its value.

use std::collections::BTreeMap;
use std::ops::Range;

use syn::{Expr, Stmt};
use tt_kernel_ir::dsl::Intrinsic;

use super::edits::{Edit, Editor, Sort};
use super::functions::{Function, bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Count,
    Depth,
    Bound,
    Condition,
    When,
    Barrier,
    Signal,
    Wait,
    Reset,
    PageBound,
    PageCondition,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Count => "Count of a window",
            Self::Depth => "Depth",
            Self::Bound => "Bound of a loop",
            Self::Condition => "Condition",
            Self::When => "`when`",
            Self::Barrier => "Barrier",
            Self::Signal => "Signal",
            Self::Wait => "Wait for a semaphore",
            Self::Reset => "Reset",
            Self::PageBound => "Bound of a loop that only moves or uses pages",
            Self::PageCondition => "Condition that only moves or uses pages",
        }
    }
}

/// The weightiest operation in some code.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    #[default]
    Nothing,
    Pages,
    Protocol,
}

/// What a call of a built-in method does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    /// It opens or resizes a window, by its one argument.
    Count,
    Close,
    Barrier(Intrinsic),
    /// Its last argument is the amount or the value.
    Signal,
    Wait,
    Reset,
    Pages,
}

/// What the callers of a helper must know.
#[derive(Clone, Default, PartialEq)]
struct Summary {
    holds: Holds,
    /// The arguments that reach a place, by position.
    arguments: BTreeMap<usize, (Kind, Sort)>,
}

/// The edits of each function.
pub fn edits_of(functions: &[Function]) -> Vec<Vec<Edit>> {
    let mut summaries = vec![Summary::default(); functions.len()];
    // Each round carries the summaries one call further. No helper calls itself.
    loop {
        let search = |function| Search { function, functions, summaries: &summaries }.run();
        let (next, edits): (Vec<_>, Vec<_>) = functions.iter().map(search).unzip();
        if next == summaries {
            return edits;
        }
        summaries = next;
    }
}

fn operation(expr: &Expr) -> Option<Operation> {
    use Intrinsic::*;
    let Expr::MethodCall(call) = expr else { return None };
    Some(match Intrinsic::from_name(&call.method.to_string())? {
        Wait | Reserve | PopFirst | PushFirst | GrowTo | Truncate => Operation::Count,
        Pop | Push => Operation::Close,
        barrier @ (ReadBarrier | WriteBarrier | AtomicBarrier | Flush) => Operation::Barrier(barrier),
        Set if call.args.len() == 1 => Operation::Reset,
        Set | Increment | MulticastSet | WriteThenIncrement => Operation::Signal,
        WaitEq | WaitMin => Operation::Wait,
        Read | Write | Scatter | Zero | Multicast | MulticastLinked | MulticastInto => Operation::Pages,
        Pack | PackAdd | PackRelu | PackRows | Tilize | Untilize => Operation::Pages,
        _ => return None,
    })
}

/// The barrier that is most easily taken for this one.
fn wrong_barrier(barrier: Intrinsic) -> Intrinsic {
    match barrier {
        Intrinsic::WriteBarrier => Intrinsic::Flush,
        Intrinsic::Flush => Intrinsic::ReadBarrier,
        _ => Intrinsic::WriteBarrier,
    }
}

struct Search<'a> {
    function: &'a Function,
    functions: &'a [Function],
    summaries: &'a [Summary],
}

impl<'a> Search<'a> {
    fn run(&self) -> (Summary, Vec<Edit>) {
        let function = self.function;
        let mut editor = Editor::new(function);
        for depth in &function.depths {
            editor.change(Kind::Depth, Sort::Number, depth);
        }
        if let Some(when) = &function.when {
            editor.change(Kind::When, Sort::Condition, when);
        }
        for (_, expr) in &function.expressions {
            self.search_expression(expr, &mut editor);
        }
        for block in &function.blocks {
            search_statements(&block.stmts, &mut editor);
        }
        let (edits, arguments) = editor.finish();
        (Summary { holds: self.holds(0..function.file.text.len()), arguments }, edits)
    }

    fn search_expression(&self, expr: &Expr, editor: &mut Editor<'_>) {
        let (place, sort, body, kinds) = match expr {
            Expr::ForLoop(each) => (&each.expr, Sort::Items, bytes(&each.body), [Kind::Bound, Kind::PageBound]),
            Expr::While(repeat) => (&repeat.cond, Sort::Condition, bytes(&repeat.body), [Kind::Bound, Kind::PageBound]),
            Expr::If(branch) => {
                let arms = bytes(&branch.then_branch).start..bytes(branch).end;
                (&branch.cond, Sort::Condition, arms, [Kind::Condition, Kind::PageCondition])
            }
            _ => return self.search_call(expr, editor),
        };
        // A jump decides about the code that it skips.
        let is_jump = |expr: &Expr| matches!(expr, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_));
        let governed = if self.within(&body).any(is_jump) { 0..self.function.file.text.len() } else { body };
        match self.holds(governed) {
            Holds::Protocol => editor.change(kinds[0], sort, place),
            Holds::Pages => editor.change(kinds[1], sort, place),
            Holds::Nothing => {}
        }
    }

    fn search_call(&self, expr: &Expr, editor: &mut Editor<'_>) {
        let arguments = match expr {
            Expr::MethodCall(call) => &call.args,
            Expr::Call(call) => &call.args,
            _ => return,
        };
        if let Some(callee) = self.callee(expr) {
            for (position, argument) in arguments.iter().enumerate() {
                if let Some((kind, sort)) = callee.arguments.get(&position) {
                    editor.change(*kind, *sort, argument);
                }
            }
        }
        let kind = match operation(expr) {
            Some(Operation::Count) => Kind::Count,
            Some(Operation::Signal) => Kind::Signal,
            Some(Operation::Wait) => Kind::Wait,
            Some(Operation::Reset) => Kind::Reset,
            Some(Operation::Close | Operation::Barrier(_) | Operation::Pages) | None => return,
        };
        editor.change(kind, Sort::Number, arguments.last().expect("these operations take a number"));
    }

    /// The helper that `expr` calls: one of this file, or else one of any other that has the name.
    fn callee(&self, expr: &Expr) -> Option<&'a Summary> {
        let name = match expr {
            Expr::MethodCall(call) => (call.method.to_string(), true),
            Expr::Call(call) => {
                let Expr::Path(callee) = &*call.func else { return None };
                (callee.path.segments.last()?.ident.to_string(), false)
            }
            _ => return None,
        };
        let is_here = |function: &Function| function.file.path == self.function.file.path;
        // Nothing imports from a lesson.
        let is_visible = |function: &Function| is_here(function) || function.file.path.contains("/src/");
        let named = self.functions.iter().zip(self.summaries);
        let named = named.filter(|(function, _)| function.callee.as_ref() == Some(&name) && is_visible(function));
        named.max_by_key(|(function, _)| is_here(function)).map(|(_, summary)| summary)
    }

    fn within(&self, code: &Range<usize>) -> impl Iterator<Item = &'a Expr> {
        self.function.expressions.iter().filter(|(range, _)| code.contains(&range.start)).map(|(_, expr)| expr)
    }

    fn holds(&self, code: Range<usize>) -> Holds {
        let is_window = |expr| self.function.variable(expr).is_some_and(|variable| variable.is_window);
        let weigh = |expr: &'a Expr| match (operation(expr), expr) {
            (Some(Operation::Pages), _) => Holds::Pages,
            (Some(_), _) => Holds::Protocol,
            (None, Expr::Index(page)) if is_window(&page.expr) => Holds::Pages,
            (None, _) => self.callee(expr).map_or(Holds::Nothing, |callee| callee.holds),
        };
        self.within(&code).map(weigh).fold(Holds::Nothing, Holds::max)
    }
}

/// Drops, doubles, replaces and moves the statements of one block.
fn search_statements(stmts: &[Stmt], editor: &mut Editor<'_>) {
    for (index, stmt) in stmts.iter().enumerate() {
        let Stmt::Expr(expr @ Expr::MethodCall(call), Some(_)) = stmt else { continue };
        let before = index.checked_sub(1).map(|index| &stmts[index]);
        let after = stmts.get(index + 1);
        match operation(expr) {
            Some(Operation::Barrier(barrier)) => {
                editor.replace(Kind::Barrier, stmt, String::new());
                editor.replace(Kind::Barrier, &call.method, wrong_barrier(barrier).name().into());
                editor.swap(Kind::Barrier, before, Some(stmt));
                editor.swap(Kind::Barrier, Some(stmt), after);
            }
            Some(Operation::Signal) => {
                editor.replace(Kind::Signal, stmt, String::new());
                editor.double(Kind::Signal, stmt);
                editor.swap(Kind::Signal, before, Some(stmt));
            }
            Some(Operation::Wait) => editor.replace(Kind::Wait, stmt, String::new()),
            Some(Operation::Reset) => {
                editor.replace(Kind::Reset, stmt, String::new());
                editor.swap(Kind::Reset, before, Some(stmt));
                editor.swap(Kind::Reset, Some(stmt), after);
            }
            Some(Operation::Count | Operation::Close | Operation::Pages) | None => {}
        }
    }
}
