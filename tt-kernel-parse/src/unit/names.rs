//! In a program, one name is one value of one type.

use quote::ToTokens;
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{End, PageType, ParamKind};

use super::attribute::BufferOptions;
use super::{BufferDecl, Class, ParamDecl, ProgramOptions, Unit, written};
use crate::Error;
use crate::parse::plain;

fn page_type(kind: &ParamKind) -> Option<PageType> {
    match kind {
        ParamKind::Tensor(_, _, page) | ParamKind::Buffer(_, page) => Some(*page),
        _ => None,
    }
}

impl Unit {
    /// Finds what the host must give, and checks that the kernels agree on each name.
    pub(super) fn merge_arguments(&mut self, options: &ProgramOptions) {
        let extra: Vec<_> = options.arguments.iter().map(|argument| self.param(&mut argument.clone())).collect();
        let owned = self.kernels.iter().flat_map(|kernel| {
            let owner = format!("`{}`", self.functions[kernel.function].syntax.name);
            kernel.leaves().map(move |param| (param.clone(), owner.clone()))
        });
        let all: Vec<_> = owned.chain(extra.into_iter().map(|param| (param, "`args`".into()))).collect();
        let mut firsts: Vec<(ParamDecl, String)> = Vec::new();
        for (param, owner) in all.into_iter().filter(|(param, _)| param.class != Class::Processor) {
            match firsts.iter_mut().find(|(first, _)| first.name == param.name) {
                Some((first, first_owner)) => {
                    self.compare(first, first_owner, &param);
                    first.per_core |= param.per_core;
                    if first.docs.is_empty() {
                        first.docs = param.docs;
                    }
                }
                None => firsts.push((param, owner)),
            }
        }
        let wired = |param: &ParamDecl| self.is_program && matches!(param.class, Class::Buffer | Class::Semaphore);
        self.arguments = firsts.into_iter().map(|(param, _)| param).filter(|param| !wired(param)).collect();
    }

    fn compare(&mut self, first: &ParamDecl, owner: &str, later: &ParamDecl) {
        let pages = [first, later].map(|param| page_type(&param.kind).filter(|page| page.format.is_some()));
        let (code, help) = match (&first.kind, &later.kind) {
            (ParamKind::Tensor(a, ..), ParamKind::Tensor(b, ..)) if a != b => {
                (Code::Declaration, "make both `InOut`, or give them different names")
            }
            _ if first.class != later.class || !first.form.is_like(&later.form) => {
                (Code::Declaration, "give both one type, or different names")
            }
            (ParamKind::Value(a), ParamKind::Value(b)) if a != b => {
                (Code::Declaration, "give both one type, or different names")
            }
            (ParamKind::Buffer(a, _), ParamKind::Buffer(b, _)) if (*a == End::Scratch) != (*b == End::Scratch) => {
                (Code::Declaration, "memory is either `Scratch` or a circular buffer; declare one of each")
            }
            _ if matches!(pages, [Some(a), Some(b)] if a != b) => {
                (Code::FormatMismatch, "give both one format; compute converts formats as it unpacks and packs")
            }
            _ => {
                let unresolved = first.page.clone().zip(later.page.clone()).filter(|(a, b)| a != b);
                return self.same_pages.extend(unresolved);
            }
        };
        let (here, there) = (written(&later.written), written(&first.written));
        let message =
            format!("`{}` is `{here}` here, but `{there}` in {owner}; in a program one name is one value", later.name);
        self.errors.push(Error::new(code, later.at, message, help));
    }

    /// Matches the attribute's buffers with the kernels' parameters.
    pub(super) fn declare_buffers(&mut self, options: &ProgramOptions) {
        let params = self.kernels.iter().flat_map(|kernel| kernel.leaves());
        let users: Vec<_> = params.filter(|param| self.is_program && param.class == Class::Buffer).cloned().collect();
        for BufferOptions { ident, depth, width, slack, shares } in &options.buffers {
            let name = plain(ident);
            if self.buffers.iter().any(|buffer| buffer.name == name) {
                self.errors.push(Error::declaration(
                    ident,
                    format!("the buffer `{name}` is declared twice"),
                    "remove one",
                ));
                continue;
            }
            let user = users.iter().find(|user| user.name == name);
            let mut refuse = |tokens: &dyn ToTokens, message: String, help: String| {
                self.errors.push(Error::declaration(tokens, message, help));
            };
            match (user.map(|user| page_type(&user.kind).and_then(|page| page.row)), width) {
                // A misspelt parameter is reported below, as undeclared.
                (None, _)
                    if users
                        .iter()
                        .all(|user| options.buffers.iter().any(|known| plain(&known.ident) == user.name)) =>
                {
                    refuse(
                        ident,
                        format!("no kernel uses the buffer `{name}`"),
                        format!("remove it, or take it as `{name}: Producer<..>` and `{name}: Consumer<..>`"),
                    )
                }
                (Some(Some(true)), None) => refuse(
                    ident,
                    format!("the buffer `{name}` holds rows, so it needs a width"),
                    format!("declare it as `{name}(depth = {}, width = ..)`, in elements", written(depth)),
                ),
                (Some(Some(false)), Some(width)) => refuse(
                    width,
                    format!("the buffer `{name}` holds tiles, which have no width to choose"),
                    format!("declare it as `{name} = {}`, or make its pages `Row`s", written(depth)),
                ),
                _ => {}
            }
            let (depth, width) = (self.size(depth), width.as_ref().map(|width| self.size(width)));
            let slack = slack.as_ref().map(|slack| self.size(slack));
            let shares = shares.as_ref().map(plain);
            self.buffers.push(BufferDecl { name, ident: ident.clone(), depth, width, slack, shares });
        }
        let mut reported = Vec::new();
        for ParamDecl { name, ident, .. } in users.iter().filter(|_| !options.malformed) {
            if self.buffers.iter().all(|buffer| buffer.name != *name) && !reported.contains(&name) {
                reported.push(name);
                let declare =
                    format!("add it to the program's attribute with its depth in pages: `buffers({name} = 2)`");
                // A buffer that fewer than two kernels take is missing an end, which this may be meant for.
                let takers = |buffer: &&BufferDecl| users.iter().filter(|user| user.name == buffer.name).count();
                let is_like = |buffer: &&BufferDecl| takers(buffer) < 2 && strsim::jaro(&buffer.name, name) > 0.8;
                let help = match self.buffers.iter().find(is_like) {
                    Some(like) => format!("did you mean `{}`? If not, {declare}", like.name),
                    None => declare,
                };
                self.errors.push(Error::declaration(ident, format!("the buffer `{name}` is not declared"), help));
            }
        }
    }
}
