//! The kernels of this repository, with tokens and trees changed at random.

use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use proc_macro2::{Group, Literal, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Pat, Stmt, Type};

use crate::harness::fuzz;
use crate::{front_end, launches};

const EXTREMES: [u64; 12] = [0, 1, 2, 3, 31, 33, 1024, 65536, 1 << 31, (1 << 32) - 1, 1 << 32, u64::MAX];

/// The text of every item that is under one of the macros, and whether rustc accepts it.
static CORPUS: LazyLock<Vec<(String, bool)>> = LazyLock::new(|| {
    let mut corpus = Vec::new();
    for folder in [
        "examples",
        "xtask/src/bench.rs",
        "xtask/src/calibrate",
        "xtask/src/conformance",
        "tt-ops/src",
        "tt-runtime/tests/production",
        "tt-runtime/tests/fabric",
        "ui-tests/cases",
    ] {
        collect(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder), &mut corpus);
    }
    corpus.sort();
    corpus.dedup();
    corpus
});

fn collect(path: &Path, corpus: &mut Vec<(String, bool)>) {
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|entry| collect(&entry.unwrap().path(), corpus));
    }
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let Some(file) = path.extension().filter(|extension| *extension == "rs").and_then(|_| syn::parse_file(&text).ok())
    else {
        return;
    };
    for item in file.items {
        if let Item::Fn(syn::ItemFn { attrs, .. }) | Item::Mod(syn::ItemMod { attrs, .. }) = &item
            && attrs.iter().any(|attribute| front_end::mark(attribute).is_some())
        {
            corpus.push((item.to_token_stream().to_string(), !path.with_extension("stderr").exists()));
        }
    }
}

fn draw(random: &mut Rng) -> TokenStream {
    CORPUS[random.usize(..CORPUS.len())].0.parse().unwrap()
}

fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let with_contents = |token: TokenTree| match &token {
        TokenTree::Group(group) => [flatten(group.stream()), vec![token]].concat(),
        _ => vec![token],
    };
    tokens.into_iter().flat_map(with_contents).collect()
}

fn map_tokens(tokens: TokenStream, change: &mut impl FnMut(TokenTree) -> Vec<TokenTree>) -> TokenStream {
    let map = |token| match token {
        TokenTree::Group(group) => {
            let group = Group::new(group.delimiter(), map_tokens(group.stream(), change));
            change(group.into())
        }
        other => change(other),
    };
    tokens.into_iter().flat_map(map).collect()
}

fn mutate_tokens(random: &mut Rng) -> TokenStream {
    let tokens = draw(random);
    let own = flatten(tokens.clone());
    let pool = [own.clone(), own.clone(), flatten(draw(random))].concat();
    map_tokens(tokens, &mut |token| {
        let is_alike = |other: &&TokenTree| std::mem::discriminant(*other) == std::mem::discriminant(&token);
        match random.usize(..own.len() * 4) {
            0 => Vec::new(),
            1 => vec![token.clone(), token],
            2 => vec![Literal::u64_unsuffixed(random.choice(EXTREMES).unwrap()).into()],
            3..9 => vec![random.choice(pool.iter().filter(is_alike).collect::<Vec<_>>()).unwrap().clone()],
            _ => vec![token],
        }
    })
}

/// Gathers subtrees and, once it has a `rate`, puts them in the place of others.
#[derive(Default)]
struct Grafter {
    random: Rng,
    rate: Option<usize>,
    exprs: Vec<Expr>,
    patterns: Vec<Pat>,
    types: Vec<Type>,
    stmts: Vec<Stmt>,
}

fn graft<T: Clone>(node: &mut T, pool: &mut Vec<T>, rate: Option<usize>, random: &mut Rng) {
    match rate {
        None => pool.push(node.clone()),
        Some(rate) if random.usize(..rate) == 0 => *node = pool[random.usize(..pool.len())].clone(),
        Some(_) => {}
    }
}

impl VisitMut for Grafter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        graft(expr, &mut self.exprs, self.rate, &mut self.random);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        graft(pattern, &mut self.patterns, self.rate, &mut self.random);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        graft(ty, &mut self.types, self.rate, &mut self.random);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        block.stmts.iter_mut().for_each(|stmt| graft(stmt, &mut self.stmts, self.rate, &mut self.random));
        if let (Some(rate), count @ 2..) = (self.rate, block.stmts.len())
            && self.random.usize(..rate) < count
        {
            block.stmts.swap(self.random.usize(..count), self.random.usize(..count));
        }
    }
}

fn mutate_trees(random: &mut Rng) -> TokenStream {
    let [mut item, mut donor] = [(); 2].map(|()| syn::parse2::<Item>(draw(random)).unwrap());
    let mut grafter = Grafter { random: random.fork(), ..Grafter::default() };
    grafter.visit_item_mut(&mut item);
    let rate = grafter.exprs.len() / random.usize(1..4) + 4;
    if random.bool() {
        grafter.visit_item_mut(&mut donor);
    }
    grafter.rate = Some(rate);
    grafter.visit_item_mut(&mut item);
    item.into_token_stream()
}

#[test]
fn mutants_get_a_verdict() {
    fuzz("mutants", 300, |case| {
        let mutate = if case.seed % 2 == 0 { mutate_tokens } else { mutate_trees };
        let text = mutate(&mut case.random()).to_string();
        case.log(&text);
        front_end::expand(&text).is_some()
    });
}

/// Other numbers leave the types as they were, so these mutants can run.
#[test]
fn programs_with_other_numbers_are_run_and_exported() {
    let programs: Vec<_> = CORPUS.iter().filter(|(text, compiles)| *compiles && text.contains(" mod ")).collect();
    fuzz("other numbers", 40, |case| {
        let mut random = case.random();
        let (tokens, mut previous) = (random.choice(&programs).unwrap().0.parse().unwrap(), String::new());
        let tokens = map_tokens(tokens, &mut |token| {
            let is_field = std::mem::replace(&mut previous, token.to_string()) == ".";
            match previous.parse::<u32>() {
                Ok(_) if !is_field && random.u8(..8) == 0 => {
                    vec![Literal::u64_unsuffixed(EXTREMES[random.usize(..10)]).into()]
                }
                _ => vec![token],
            }
        });
        case.log(tokens.to_string());
        let compiled = tt_kernel_parse::compile("fuzz.rs", &tokens.to_string()).unwrap();
        compiled.errors.is_empty() && launches::try_out(case, compiled.program)
    });
}
