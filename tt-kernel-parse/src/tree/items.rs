//! Finds the items of a module, a block, an `impl` or a trait, and what each is called.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::syntax::Syntax;
use super::tokens::{Token, tokens};

/// Attributes that change neither their item nor the names around it.
const INERT: &str = "allow automatically_derived clippy cold deny deprecated derive diagnostic doc expect forbid ignore \
    inline macro_export macro_use must_use non_exhaustive repr requires rustfmt should_panic test track_caller unsafe warn";

/// An item, as a part of the text of its file.
pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// Empty for an `impl` or a `use`. For a call of a macro, the macro's.
    pub(crate) name: String,
    /// Where its name stands, or else its keyword.
    pub(super) name_start: usize,
    /// All of it, with its attributes.
    pub(crate) range: Range<usize>,
    /// What lies between its braces.
    pub(crate) body: Option<Range<usize>>,
    pub(super) visibility: Visibility,
    pub(crate) attributes: Attributes,
    pub(super) members: OnceCell<Vec<Rc<Item>>>,
    pub(super) syntax: OnceCell<Option<Syntax>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    /// A `use` or an `extern crate`. It is `None` if it could not be read.
    Imports(Option<Vec<Import>>),
    Module,
    Function,
    ConstFunction,
    Constant,
    Static,
    Alias,
    Struct,
    Enum,
    Trait,
    Impl,
    MacroRules,
    MacroCall,
}

/// One leaf of a `use`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Import {
    /// The first segment is empty after a leading `::`.
    pub(super) path: Vec<String>,
    /// The name that it binds, or `None` for a glob.
    pub(super) name: Option<String>,
}

impl Import {
    pub(super) fn binds(&self, name: &str) -> bool {
        matches!(&self.name, Some(own) if own == name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    Private,
    Super,
    Crate,
    Public,
    /// `pub(in path)`, which is not followed.
    Restricted,
}

/// What the attributes of an item say.
#[derive(Default)]
pub(crate) struct Attributes {
    /// The name of the attribute of ours that it has, such as `device`.
    pub(crate) mark: Option<String>,
    /// It has a `#[cfg]`.
    pub(crate) is_conditional: bool,
    /// It has an attribute that may be a macro, which can make anything of it.
    pub(super) may_be_rewritten: bool,
    /// Its `#[path]`.
    pub(super) path: Option<String>,
}

impl Attributes {
    fn add(&mut self, text: &str, attribute: &[Token<'_>]) {
        let path: Vec<_> =
            attribute.iter().map_while(|token| token.word().or((token.text == ":").then_some(""))).collect();
        match (&path[..], attribute) {
            (["cfg"], _) => self.is_conditional = true,
            (["cfg_attr"], [_, list]) if list.is_group() => {
                let list = tokens(text, list.inside());
                let mut added = list.split(|token| token.text == ",").skip(1).filter_map(|added| added.first());
                self.may_be_rewritten |= added.any(|name| !is_inert(name.text));
            }
            (["path"], [_, _, value]) if value.text.starts_with('"') && !value.text.contains('\\') => {
                self.path = Some(value.text.trim_matches('"').into());
            }
            ([.., mark @ ("device" | "program" | "reader" | "compute" | "writer")], _) => {
                self.mark = Some((*mark).into());
            }
            ([.., "requires"], _) => {}
            (path, _) => self.may_be_rewritten |= !path.first().is_some_and(|name| is_inert(name)),
        }
    }
}

fn is_inert(attribute: &str) -> bool {
    INERT.split(' ').any(|inert| inert == attribute)
}

/// The items in `range`. What is no item, such as a statement, is skipped.
pub(super) fn items(text: &str, range: Range<usize>) -> Vec<Rc<Item>> {
    let tokens = tokens(text, range);
    let mut rest = &tokens[..];
    let mut found = Vec::new();
    let mut is_conditional = false;
    while let [first, ..] = rest {
        if let [hash, bang, group, after @ ..] = rest
            && (hash.text, bang.text) == ("#", "!")
        {
            is_conditional |= group.text.trim_start_matches(['[', ' ']).starts_with("cfg(");
            rest = after;
            continue;
        }
        let mut attributes = Attributes { is_conditional, ..Attributes::default() };
        while let [hash, group, after @ ..] = rest
            && hash.text == "#"
            && group.is_group()
        {
            attributes.add(text, &self::tokens(text, group.inside()));
            rest = after;
        }
        let visibility = take_visibility(&mut rest);
        let Some((kind, name, length)) = header(text, rest) else {
            rest = rest.get(1..).unwrap_or(&[]);
            continue;
        };
        let last = rest[length - 1];
        let is_named = !matches!(kind, ItemKind::Impl | ItemKind::Imports(_));
        found.push(Rc::new(Item {
            name: name.word().filter(|_| is_named).map_or_else(String::new, String::from),
            kind,
            name_start: name.start,
            range: first.start..last.end(),
            body: last.is_braced().then(|| last.inside()),
            visibility,
            attributes,
            members: OnceCell::new(),
            syntax: OnceCell::new(),
        }));
        rest = &rest[length..];
    }
    found
}

fn take_visibility(rest: &mut &[Token<'_>]) -> Visibility {
    let (visibility, length) = match rest {
        [first, group, ..] if first.text == "pub" && group.is_group() => match group.text.trim_matches(['(', ')', ' '])
        {
            "self" => (Visibility::Private, 2),
            "super" => (Visibility::Super, 2),
            "crate" => (Visibility::Crate, 2),
            _ => (Visibility::Restricted, 2),
        },
        [first, ..] if first.text == "pub" => (Visibility::Public, 1),
        _ => (Visibility::Private, 0),
    };
    *rest = &rest[length..];
    visibility
}

/// The kind and the name of the item that `tokens` start with, and how many tokens it has.
fn header<'a>(text: &str, tokens: &[Token<'a>]) -> Option<(ItemKind, Token<'a>, usize)> {
    let text_at = |at: usize| tokens.get(at).map_or("", |token| token.text);
    let to_semicolon = || Some(tokens.iter().position(|token| token.text == ";")? + 1);
    // Braces before a `>` or a `,` hold a generic argument.
    let is_end = |at: &usize| text_at(*at) == ";" || tokens[*at].is_braced() && !matches!(text_at(at + 1), ">" | ",");
    let to_body = || Some((0..tokens.len()).find(is_end)? + 1);
    let name_at = |at: usize| tokens.get(at).copied().filter(|name| name.word().is_some());
    let is_qualifier = |at: &usize| {
        matches!(text_at(*at), "const" | "async" | "unsafe" | "extern") || *at > 0 && text_at(*at).starts_with('"')
    };
    let keyword = (0..).take_while(is_qualifier).count();
    Some(match (text_at(0), text_at(keyword)) {
        ("const", "fn") => (ItemKind::ConstFunction, name_at(keyword + 1)?, to_body()?),
        (_, "fn") => (ItemKind::Function, name_at(keyword + 1)?, to_body()?),
        (_, "impl") => (ItemKind::Impl, tokens[keyword], to_body()?),
        (_, "trait") => (ItemKind::Trait, name_at(keyword + 1)?, to_body()?),
        ("const", _) if text_at(2) == ":" && text_at(3) != ":" || text_at(2) == ":" && text_at(4) == ":" => {
            (ItemKind::Constant, name_at(1)?, to_semicolon()?)
        }
        ("static", _) => (ItemKind::Static, name_at(1 + usize::from(text_at(1) == "mut"))?, to_semicolon()?),
        ("type", _) => (ItemKind::Alias, name_at(1)?, to_semicolon()?),
        ("mod", _) => (ItemKind::Module, name_at(1)?, to_body()?),
        ("struct" | "union", _) => (ItemKind::Struct, name_at(1)?, to_body()?),
        ("enum", _) => (ItemKind::Enum, name_at(1)?, to_body()?),
        ("use", _) | ("extern", "crate") => {
            let length = to_semicolon()?;
            let prefix = if keyword == 0 { Vec::new() } else { vec![String::new()] };
            (ItemKind::Imports(imports(text, &tokens[keyword + 1..length - 1], prefix)), tokens[0], length)
        }
        ("macro_rules", _) if text_at(1) == "!" && tokens.len() > 3 => (ItemKind::MacroRules, name_at(2)?, 4),
        ("if" | "while" | "match" | "return" | "break" | "in", _) => return None,
        _ if text_at(1) == "!" && tokens.get(2)?.is_group() => (ItemKind::MacroCall, name_at(0)?, 3),
        _ => return None,
    })
}

/// The leaves of the `use` tree `tree`, which lies under `path`.
fn imports(text: &str, tree: &[Token<'_>], mut path: Vec<String>) -> Option<Vec<Import>> {
    let mut rest = tree;
    loop {
        let texts: Vec<_> = rest.iter().take(3).map(|token| token.text).collect();
        match texts[..] {
            [] => return Some(Vec::new()),
            ["*"] => return Some(vec![Import { path, name: None }]),
            [":", ":", _] => {
                path.push(String::new());
                rest = &rest[2..];
            }
            [_, ":", ":"] => {
                path.push(rest[0].word()?.into());
                rest = &rest[3..];
            }
            // What `$crate` means cannot be read off the text, and no crate has this name.
            ["$", "crate", ":"] => {
                path.extend([String::new(), "$crate".into()]);
                rest = rest.get(4..)?;
            }
            [_] if rest[0].is_braced() => {
                let list = tokens(text, rest[0].inside());
                let trees = list.split(|token| token.text == ",").map(|tree| imports(text, tree, path.clone()));
                return Some(trees.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect());
            }
            [last] | [last, "as", _] => {
                if last != "self" || path.iter().all(String::is_empty) {
                    path.push(rest[0].word()?.into());
                }
                let name = if let Some(rename) = rest.get(2) { rename.word()? } else { path.last()? };
                return Some(vec![Import { name: Some(name.into()), path }]);
            }
            _ => return None,
        }
    }
}
