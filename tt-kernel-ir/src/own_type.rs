//! The user's own structs and enums, and `Option`, which is an enum like theirs.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::scalar::Word;

/// A struct or an enum, without the types of its fields: a value brings those with it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeDef {
    /// Its name.
    pub name: String,
    /// Whether it is an enum. A struct has one variant, of its own name.
    pub is_enum: bool,
    /// Its variants. The tag of a value is a position in this list.
    pub variants: Vec<Variant>,
    /// The traits that it derives, so that they act field by field.
    pub derives: Vec<String>,
    /// Only at compile time: which definition it is, so that the macro can find its methods.
    pub identity: Option<usize>,
}

/// A variant of an enum, or the one form of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// Its name.
    pub name: String,
    /// The names of its fields, which are numbers in a tuple struct.
    pub fields: Vec<String>,
    /// What `as` makes of it, if that is known.
    pub discriminant: Option<Word>,
}

/// A [`TypeDef`] that is kept for as long as the process runs. Equal ones are kept once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OwnType(&'static TypeDef);

impl OwnType {
    /// The tag of `None`.
    pub const NONE: usize = 0;
    /// The tag of `Some`.
    pub const SOME: usize = 1;

    /// Keeps `definition`.
    pub fn new(definition: TypeDef) -> Self {
        static KEPT: LazyLock<Mutex<HashSet<&'static TypeDef>>> = LazyLock::new(Mutex::default);
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = kept.get(&definition) {
            return Self(known);
        }
        let leaked = &*Box::leak(Box::new(definition));
        kept.insert(leaked);
        Self(leaked)
    }

    /// `Option`.
    pub fn option() -> Self {
        static OPTION: LazyLock<OwnType> = LazyLock::new(|| {
            let variants = vec![Variant::new("None", &[], Some(0)), Variant::new("Some", &["0"], Some(1))];
            OwnType::named("Option", true, variants, &["Clone", "Debug", "PartialEq", "PartialOrd"])
        });
        *OPTION
    }

    /// The fabric's `Direction`.
    pub fn direction() -> Self {
        let variant = |side: crate::Direction| Variant::new(&format!("{side:?}"), &[], Some(side as Word));
        Self::named(
            "Direction",
            true,
            crate::Direction::ALL.map(variant).into(),
            &["Clone", "Debug", "PartialEq", "PartialOrd"],
        )
    }

    /// A type from its parts, as generated code gives them.
    pub fn named(name: &str, is_enum: bool, variants: Vec<Variant>, derives: &[&str]) -> Self {
        let derives = derives.iter().map(|derive| (*derive).into()).collect();
        Self::new(TypeDef { name: name.into(), is_enum, variants, derives, identity: None })
    }

    /// Whether it derives the trait `name`.
    pub fn derives(self, name: &str) -> bool {
        self.derives.iter().any(|derived| derived == name)
    }

    /// The tag of the variant `name`. A struct has its one variant under any name, since it may be `Self` or an alias.
    pub fn tag_of(self, name: &str) -> Option<usize> {
        if self.is_enum { self.variants.iter().position(|variant| variant.name == name) } else { Some(0) }
    }

    /// The variant with this tag.
    pub fn variant(self, tag: usize) -> &'static Variant {
        &self.0.variants[tag]
    }
}

impl Deref for OwnType {
    type Target = TypeDef;

    fn deref(&self) -> &TypeDef {
        self.0
    }
}

impl Variant {
    /// A variant from its parts.
    pub fn new(name: &str, fields: &[&str], discriminant: Option<Word>) -> Self {
        Self { name: name.into(), fields: fields.iter().map(|field| (*field).into()).collect(), discriminant }
    }

    /// The position of the field `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field == name)
    }

    /// The texts before each field and after the last, as `{:?}` prints them.
    pub fn punctuation(&self) -> Vec<String> {
        let is_tuple = self.fields.first().is_some_and(|field| field == "0");
        let (open, close) = if is_tuple { ("(", ")") } else { (" { ", " }") };
        let mut texts = Vec::new();
        for (position, field) in self.fields.iter().enumerate() {
            let lead = if position == 0 { format!("{}{open}", self.name) } else { ", ".into() };
            texts.push(if is_tuple { lead } else { format!("{lead}{field}: ") });
        }
        texts.push(if self.fields.is_empty() { self.name.clone() } else { close.into() });
        texts
    }
}
