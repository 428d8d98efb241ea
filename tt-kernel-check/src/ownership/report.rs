//! The errors of ownership: one for each guard, however many paths go wrong.

use std::collections::BTreeMap;

use tt_kernel_ir::syntax::{BindingId, Function, SiteId};
use tt_kernel_ir::{Code, Diagnostic};

use super::value::{Guard, GuardKind, Place};

/// How a value is dropped.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    OutOfScope,
    /// No variable ever takes it.
    Unnamed,
    /// The jump here, with this keyword, leaves its scope.
    Skipped(SiteId, &'static str),
    Overwritten(SiteId),
    /// The closure that is written or called here takes it or returns it.
    InClosure(SiteId),
    /// This method of `Option` may drop it.
    Consumed(SiteId, &'static str),
}

enum Mistake {
    LeftOpen { guard: Guard, holder: Option<Place>, fate: Fate },
    UsedAfterClose { place: Place, closer: &'static str, used: SiteId, method: Option<String> },
    AlreadyOpen { guard: Guard, holder: Option<BindingId>, used: SiteId, method: Option<String> },
}

#[derive(Default)]
pub(super) struct Mistakes {
    /// By the site that opened the guard, or that closed it too early.
    found: BTreeMap<SiteId, Mistake>,
    /// For the site that opens a guard, one that closes it.
    closers: BTreeMap<SiteId, SiteId>,
}

impl Mistakes {
    pub(super) fn closed(&mut self, guard: &Guard, site: SiteId) {
        self.closers.entry(guard.opened).or_insert(site);
    }

    pub(super) fn left_open(&mut self, guard: &Guard, holder: Option<Place>, fate: Fate) {
        self.found.entry(guard.opened).or_insert_with(|| Mistake::LeftOpen { guard: guard.clone(), holder, fate });
    }

    pub(super) fn used_after_close(
        &mut self,
        place: &Place,
        (closed, closer): (SiteId, &'static str),
        used: SiteId,
        method: Option<&str>,
    ) {
        self.outrank(
            closed,
            Mistake::UsedAfterClose { place: place.clone(), closer, used, method: method.map(Into::into) },
        );
    }

    pub(super) fn already_open(
        &mut self,
        guard: &Guard,
        holder: Option<BindingId>,
        used: SiteId,
        method: Option<&str>,
    ) {
        self.outrank(
            guard.opened,
            Mistake::AlreadyOpen { guard: guard.clone(), holder, used, method: method.map(Into::into) },
        );
    }

    /// Records a mistake that also explains why the guard is left open.
    fn outrank(&mut self, site: SiteId, mistake: Mistake) {
        if matches!(self.found.get(&site), None | Some(Mistake::LeftOpen { .. })) {
            self.found.insert(site, mistake);
        }
    }

    pub(super) fn errors(&self, function: &Function) -> BTreeMap<SiteId, Diagnostic> {
        let words = Wording(function);
        let mut errors = BTreeMap::new();
        // A guard that is closed in a loop is also left open if the loop never runs, which is the same mistake.
        let explained = |guard: &Guard| {
            let closer = self.closers.get(&guard.opened).and_then(|closer| self.found.get(closer));
            matches!(closer, Some(Mistake::UsedAfterClose { .. }))
        };
        for (&site, mistake) in &self.found {
            let (at, diagnostic) = match mistake {
                Mistake::LeftOpen { guard, .. } if explained(guard) => continue,
                Mistake::LeftOpen { holder: None, fate: Fate::Skipped(jump, keyword), .. } => {
                    let error = words.error(
                        Code::LeftOpen,
                        *jump,
                        format!("this `{keyword}` drops a window that is still open"),
                    );
                    (
                        *jump,
                        error.help("close every window first; a loop over an array of windows has to reach the last"),
                    )
                }
                Mistake::LeftOpen { guard, holder, fate } => {
                    (site, words.left_open(guard, holder.as_ref(), *fate, self.closers.get(&site).copied()))
                }
                Mistake::UsedAfterClose { place, closer, used, method } => {
                    (*used, words.used_after_close(place, (site, closer), *used, method.as_deref()))
                }
                Mistake::AlreadyOpen { guard, holder, used, method } => {
                    (*used, words.already_open(guard, *holder, *used, method.as_deref()))
                }
            };
            errors.entry(at).or_insert(diagnostic);
        }
        errors
    }
}

struct Wording<'a>(&'a Function);

/// The method that closes a guard, and its participle.
fn closing(kind: GuardKind) -> (&'static str, &'static str) {
    match kind {
        GuardKind::Reserved => ("push", "pushed"),
        GuardKind::Waited => ("pop", "popped"),
        GuardKind::Connection => ("close", "closed"),
        GuardKind::Math | GuardKind::Packing => ("release", "released"),
    }
}

impl Wording<'_> {
    fn name(&self, binding: BindingId) -> &str {
        &self.0.bindings[binding].name
    }

    fn place(&self, place: &Place) -> String {
        place.fields.iter().fold(self.name(place.root).to_owned(), |path, field| format!("{path}.{field}"))
    }

    fn error(&self, code: Code, site: SiteId, message: String) -> Diagnostic {
        Diagnostic::new(code, message).label(&self.0.location(site), "")
    }

    fn left_open(&self, guard: &Guard, holder: Option<&Place>, fate: Fate, closed: Option<SiteId>) -> Diagnostic {
        let (method, participle) = closing(guard.kind);
        let noun = match guard.kind {
            GuardKind::Reserved | GuardKind::Waited => "window",
            GuardKind::Math | GuardKind::Packing => "dst",
            GuardKind::Connection => "connection",
        };
        let subject = match holder {
            _ if noun == "dst" => "DST".into(),
            Some(holder) => format!("the {noun} `{}`", self.place(holder)),
            None => format!("this {noun}"),
        };
        let (name, is_window) = (holder.map_or(noun.into(), |holder| self.place(holder)), noun == "window");
        let call = format!("`{name}{}.{method}()`", if guard.kind == GuardKind::Math { ".commit()" } else { "" });
        let error = |problem: &str| self.error(Code::LeftOpen, guard.opened, format!("{subject} {problem}"));
        let (never, not_always) = (format!("is never {participle}"), format!("is not {participle} on every path"));
        let nothing = if is_window {
            format!("; to {method} no page there, call `{name}.truncate(0)` first")
        } else {
            String::new()
        };
        match (fate, closed) {
            (Fate::Overwritten(site), _) => error(&if holder.is_some() {
                format!("is overwritten before it is {participle}")
            } else {
                format!("overwrites one that is not {participle}")
            })
            .label(&self.0.location(site), "the assignment")
            .help(format!("{method} the old one before the assignment, or take it out with `mem::replace`")),
            (Fate::InClosure(site), _) => error("moves through a closure, where the compiler cannot follow it")
                .label(&self.0.location(site), "the closure")
                .help(format!("only lend it to the closure, and call {call} outside; or use a `#[device]` function")),
            (Fate::Consumed(site, consumer), _) => error(&format!("may be dropped by `{consumer}`"))
                .label(&self.0.location(site), "the call")
                .help(format!("use `match` or `if let`, and call {call} on every path")),
            (Fate::Unnamed, None) if holder.is_none() => {
                error(&never).help(format!("keep it with `let {name} = ..;`, and end it with {call}"))
            }
            (Fate::Skipped(site, keyword), Some(_)) => error(&not_always)
                .label(&self.0.location(site), "this leaves it open")
                .help(format!("call {call} before the `{keyword}`{nothing}")),
            (_, Some(site)) => error(&not_always)
                .label(&self.0.location(site), "only some paths reach")
                .help(format!("call {call} on the other paths too{nothing}")),
            (_, None) => error(&never).help(match guard.kind {
                GuardKind::Reserved => {
                    format!("call {call} once its pages are filled; memory that is never handed over is `Scratch`")
                }
                GuardKind::Waited => format!("call {call} after its last use, even if that is the end of the kernel"),
                GuardKind::Math => {
                    format!("after the math, write `let {name} = {name}.commit();`, pack, and call `{name}.release()`")
                }
                GuardKind::Connection => {
                    format!("call {call} after the last packet, or no later kernel can use the router")
                }
                GuardKind::Packing => format!("call {call} after the last `pack`"),
            }),
        }
    }

    fn used_after_close(
        &self,
        place: &Place,
        (closed, closer): (SiteId, &str),
        used: SiteId,
        method: Option<&str>,
    ) -> Diagnostic {
        let name = self.place(place);
        let participle = match closer {
            "push" => "pushed",
            "pop" => "popped",
            "commit" => "committed",
            "close" => "closed",
            _ => "released",
        };
        let is_window = matches!(closer, "push" | "pop");
        let error = |message| self.error(Code::UseAfterClose, used, message);
        let (from, to) = (self.0.location(closed), self.0.location(used));
        let pieces = if is_window {
            format!(", or hand over a few pages at a time with `{name}.{closer}_first(n)`")
        } else {
            String::new()
        };
        if to <= from {
            return error(format!("`{name}` was {participle} in an earlier round of the loop"))
                .label(&from, format!("it is {participle} here"))
                .help(format!("open it inside the loop, or {closer} it after the loop{pieces}"));
        }
        let (message, help) = match closer {
            "commit" => (
                format!("`{name}` is used after its `commit`"),
                format!("go on with the guard that `commit` returns: `let {name} = {name}.commit();`"),
            ),
            _ if method == Some(closer) => {
                (format!("`{name}` is {participle} twice"), format!("remove one `{closer}`{pieces}"))
            }
            _ => (
                format!("`{name}` is used after it was {participle}"),
                format!("move `{name}.{closer}()` below its last use"),
            ),
        };
        error(message).label(&from, format!("it is {participle} here")).help(help)
    }

    fn already_open(&self, guard: &Guard, holder: Option<BindingId>, used: SiteId, method: Option<&str>) -> Diagnostic {
        let owner = guard.owner.as_ref().map(|owner| self.place(owner)).unwrap_or_default();
        let (closer, _) = closing(guard.kind);
        let name = holder.map_or("window", |holder| self.name(holder));
        let (message, help) = match (guard.kind, method) {
            (GuardKind::Waited, Some(again @ "wait")) | (GuardKind::Reserved, Some(again @ "reserve")) => (
                format!("`{owner}` has a window open already, and a second `{again}` would yield the same pages"),
                format!("to get more pages, call `{name}.grow_to(total)`; to move on, call `{name}.{closer}()` first"),
            ),
            (GuardKind::Waited | GuardKind::Reserved, Some("wait" | "reserve")) => (
                format!("`{owner}` has a window open at its other end"),
                format!("to hold both at once, call `{owner}.consumer.wait(..)` and `{owner}.producer.reserve(..)`"),
            ),
            (GuardKind::Math | GuardKind::Packing, Some("acquire" | "tilize" | "untilize")) => {
                ("DST is still held".into(), "`commit` and `release` it first".into())
            }
            _ => (
                format!("`{owner}` cannot be used while `{name}` is open"),
                format!("move this above the line that opens `{name}`, or below its `{closer}`"),
            ),
        };
        self.error(Code::AlreadyOpen, used, message)
            .label(&self.0.location(guard.opened), "it was opened here")
            .help(help)
    }
}
