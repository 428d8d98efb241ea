//! Modules, functions and operations.

use std::collections::{HashMap, HashSet};

use tt_runtime::{Error, Result};

use super::scanner::MAX_NESTING;
use super::{Attribute, Function, Module, Name, Operation, Scanner, Source, Span};
use crate::Type;
use crate::error::printable;

const PARENTHESES: [&str; 2] = ["(", ")"];
const BRACES: [&str; 2] = ["{", "}"];

struct Parser<'a> {
    scanner: Scanner<'a>,
    module: Module<'a>,
    /// The line of the last operation, and where that operation starts.
    line: usize,
    counted_to: usize,
}

impl<'a> Module<'a> {
    pub fn parse(source: &'a Source) -> Result<Self> {
        let module = Self { source, functions: Vec::new(), symbols: HashMap::new(), definitions: HashMap::new() };
        let mut parser = Parser { scanner: module.scan(0..source.text.len()), module, line: 1, counted_to: 0 };
        parser.file()?;
        Ok(parser.module)
    }
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> Result<()> {
        let source = self.module.source;
        let mut open_modules = 0;
        loop {
            self.scanner.count_items(1)?;
            let start = self.scanner.start();
            match self.scanner.peek() {
                None if open_modules == 0 => return Ok(()),
                None => return Err(self.scanner.expected("`}`")),
                Some(b'#' | b'!') if open_modules == 0 => self.alias()?,
                Some(b'{') if open_modules == 0 && self.scanner.eat("{-#") => self.resources()?,
                Some(b'}') if open_modules > 0 => {
                    self.scanner.expect("}")?;
                    self.scanner.skip_location()?;
                    open_modules -= 1;
                }
                _ => match self.scanner.word_or_string("`module` or `func.func`")? {
                    name @ ("builtin.module" | "func.func") if source.text[start..].starts_with('"') => {
                        let message = format!("the generic form of `{name}` is not supported");
                        return Err(source.unsupported(start..self.scanner.at, message));
                    }
                    "module" | "builtin.module" | "ttcore.device_module" => {
                        if open_modules == MAX_NESTING {
                            let message = format!("modules nest more than {MAX_NESTING} deep");
                            return Err(source.past_limit(start..self.scanner.at, message));
                        }
                        if self.scanner.peek() == Some(b'@') {
                            self.scanner.symbol()?;
                        }
                        self.scanner.skip_attributes()?;
                        self.scanner.expect("{")?;
                        open_modules += 1;
                    }
                    "func.func" => self.function()?,
                    name => return Err(self.unknown(name, start, "`module` or `func.func`")),
                },
            }
        }
    }

    /// The error for the word that was just read. With a dialect it is an operation that we lack, and else a mistake.
    fn unknown(&mut self, name: &str, start: usize, wanted: &str) -> Error {
        let span = start..self.scanner.at;
        if name.contains('.') && self.scanner.peek().is_some() {
            let message = format!("the operation `{}` is not supported in this form or place", printable(name));
            return self.module.source.unsupported(span, message);
        }
        self.scanner.at = start;
        self.scanner.expected(wanted)
    }

    /// `#name = attribute` or `!name = type`.
    fn alias(&mut self) -> Result<()> {
        let start = self.scanner.at;
        self.scanner.at += 1;
        self.scanner.suffix()?;
        let name = start..self.scanner.at;
        self.scanner.expect("=")?;
        let value = self.scanner.skip_until(b"\n")?;
        self.define(&self.module.source.text[name.clone()], name, self.resolved(value))
    }

    fn define(&mut self, name: &'a str, span: Span, value: Span) -> Result<()> {
        match self.module.definitions.insert(name, value) {
            Some(_) => Err(self.module.source.invalid(span, format!("`{}` is defined twice", printable(name)))),
            None => Ok(()),
        }
    }

    /// What a value is an alias of, or else the value.
    fn resolved(&self, value: Span) -> Span {
        let mut scanner = self.module.scan(value.clone());
        let is_named = (scanner.eat("#") || scanner.eat("!")) && scanner.suffix().is_ok();
        let name = &self.module.source.text[value.start..scanner.at];
        self.module.definitions.get(name).filter(|_| is_named && scanner.peek().is_none()).cloned().unwrap_or(value)
    }

    /// After `{-#`: sections of groups of named values. Constants name those of `dialect_resources`' group `builtin`.
    fn resources(&mut self) -> Result<()> {
        let mut blobs = Vec::new();
        self.scanner.separated(|scanner| {
            let section = scanner.key()?;
            scanner.list(BRACES, |scanner| {
                let group = scanner.key()?;
                let values = scanner.list(BRACES, |scanner| Ok((scanner.key()?, scanner.skip_until(b",")?)))?;
                if (section, group) == ("dialect_resources", "builtin") {
                    blobs.extend(values);
                }
                Ok(())
            })
        })?;
        self.scanner.expect("#-}")?;
        blobs.into_iter().try_for_each(|(name, value)| self.define(name, value.start..value.start, value))
    }

    /// After `func.func`.
    fn function(&mut self) -> Result<()> {
        let Self { scanner, module, .. } = self;
        let is_private = scanner.eat("private");
        let _is_visible = is_private || scanner.eat("public") || scanner.eat("nested");
        let start = scanner.start();
        let name = scanner.symbol()?;
        let span = start..scanner.at;
        if module.symbols.insert(name, module.functions.len()).is_some() {
            return Err(module.source.invalid(span, format!("two functions are called `{}`", printable(name))));
        }

        let annotated_type = |scanner: &mut Scanner<'a>| {
            let ty = scanner.tensor_type(&module.definitions)?;
            if scanner.peek() == Some(b'{') {
                scanner.skip_brackets(BRACES)?;
            }
            scanner.skip_location()?;
            Ok(ty)
        };
        let arguments = scanner.list(PARENTHESES, |scanner| {
            // A declaration's arguments have no names.
            let mut name = Name { text: "", index: 0, start: scanner.start() };
            if scanner.peek() == Some(b'%') {
                name = scanner.name()?;
                scanner.expect(":")?;
            }
            Ok((name, annotated_type(scanner)?))
        })?;
        let results = match (scanner.eat("->"), scanner.peek()) {
            (false, _) => Vec::new(),
            (true, Some(b'(')) => scanner.list(PARENTHESES, annotated_type)?,
            (true, _) => vec![scanner.tensor_type(&module.definitions)?],
        };
        scanner.skip_attributes()?;

        let is_declared = is_private && scanner.peek() != Some(b'{');
        if let Some((name, _)) = arguments.iter().find(|(name, _)| name.text.is_empty() && !is_declared) {
            scanner.at = name.start;
            return Err(scanner.expected("an argument's name"));
        }
        let body = if is_declared { None } else { Some(self.body()?) };
        self.scanner.skip_location()?;
        self.module.functions.push(Function { name, is_private, arguments, results, body });
        Ok(())
    }

    fn body(&mut self) -> Result<Vec<Operation<'a>>> {
        self.scanner.expect("{")?;
        let mut body: Vec<Operation<'_>> = Vec::new();
        while body.last().is_none_or(|operation| operation.name != "func.return") {
            // It takes the memory of several names.
            self.scanner.count_items(2)?;
            body.push(self.operation()?);
        }
        self.scanner.expect("}")?;
        Ok(body)
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        const WANTED: &str = "an operation or `return`";
        let source = self.module.source;
        let results = self.scanner.result_names()?;
        let start = self.scanner.start();
        let is_generic = self.scanner.peek() == Some(b'"');
        let name = match self.scanner.word_or_string(WANTED)? {
            "return" => "func.return",
            "call" => "func.call",
            name if is_generic || matches!(name, "func.return" | "func.call" | "ttir.empty") => name,
            name => return Err(self.unknown(name, start, WANTED)),
        };
        let span = start..self.scanner.at;
        self.line += source.text[self.counted_to..start].matches('\n').count();
        self.counted_to = start;

        let is_short = |wanted: &str| !is_generic && name == wanted;
        let mut callee = if is_short("func.call") { Some(self.scanner.symbol()?) } else { None };
        let operands = match self.scanner.peek() {
            Some(b'%') if is_short("func.return") => self.scanner.separated(Scanner::operand)?,
            _ if is_short("func.return") => Vec::new(),
            _ => self.scanner.list(PARENTHESES, Scanner::operand)?,
        };
        let mut attributes = self.attributes(name, &span)?;
        if is_generic && name == "func.call" {
            let Some(position) = attributes.iter().position(|attribute| attribute.name == "callee") else {
                return Err(source.invalid(span, "this call has no `callee`"));
            };
            callee = Some(self.module.scan(attributes.remove(position).value).symbol()?);
        }

        let Self { scanner, module, .. } = self;
        let ty = |scanner: &mut Scanner<'a>| scanner.tensor_type(&module.definitions);
        let mut operand_types = Vec::new();
        let mut result_types = Vec::new();
        if !is_short("func.return") {
            scanner.expect(":")?;
            if !is_short("ttir.empty") {
                operand_types = scanner.list(PARENTHESES, ty)?;
                scanner.expect("->")?;
            }
            result_types =
                if scanner.peek() == Some(b'(') { scanner.list(PARENTHESES, ty)? } else { vec![ty(scanner)?] };
        } else if !operands.is_empty() {
            scanner.expect(":")?;
            operand_types = scanner.separated(ty)?;
        }
        scanner.skip_location()?;

        let paired = |what: &str, names: Vec<Name<'a>>, types: Vec<Type>| {
            if names.len() == types.len() {
                return Ok(names.into_iter().zip(types).collect());
            }
            let message =
                format!("the number of {what} is {}, and that of their types is {}", names.len(), types.len());
            Err(source.invalid(span.clone(), message))
        };
        // MLIR lets results that nothing uses go without a name.
        let unnamed = vec![Name { text: "", index: 0, start }; result_types.len()];
        let results = paired("results", if results.is_empty() { unnamed } else { results }, result_types)?;
        let operands = paired("operands", operands, operand_types)?;
        Ok(Operation { name, span, line: self.line, callee, operands, results, attributes })
    }

    /// An operation's `<{properties}>` and `{attributes}`, which are the same to us.
    fn attributes(&mut self, operation: &str, span: &Span) -> Result<Vec<Attribute<'a>>> {
        let source = self.module.source;
        let mut attributes = Vec::new();
        if self.scanner.eat("<") {
            attributes = self.scanner.list(BRACES, Scanner::attribute)?;
            self.scanner.expect(">")?;
        }
        if matches!(self.scanner.peek(), Some(b'(' | b'[')) {
            let message = format!("`{}` has a region or a successor, which is not supported", printable(operation));
            return Err(source.unsupported(span.clone(), message));
        }
        if self.scanner.peek() == Some(b'{') {
            attributes.extend(self.scanner.list(BRACES, Scanner::attribute)?);
        }
        let mut names = HashSet::new();
        for attribute in &mut attributes {
            if !names.insert(attribute.name) {
                let message = format!("the attribute `{}` is given twice", printable(attribute.name));
                return Err(source.invalid(attribute.span.clone(), message));
            }
            attribute.value = self.resolved(attribute.value.clone());
        }
        Ok(attributes)
    }
}

impl<'a> Scanner<'a> {
    fn symbol(&mut self) -> Result<&'a str> {
        self.expect("@")?;
        self.word_or_string("a name")
    }

    fn key(&mut self) -> Result<&'a str> {
        let key = self.word_or_string("a name")?;
        self.expect(":")?;
        Ok(key)
    }

    fn name(&mut self) -> Result<Name<'a>> {
        let start = self.start();
        self.expect("%")?;
        Ok(Name { text: self.suffix()?, index: 0, start })
    }

    fn operand(&mut self) -> Result<Name<'a>> {
        let name = self.name()?;
        Ok(if self.eat("#") { Name { index: self.count()?, ..name } } else { name })
    }

    /// `%a, %b:2 =`, or nothing.
    fn result_names(&mut self) -> Result<Vec<Name<'a>>> {
        let mut names = Vec::new();
        if self.peek() == Some(b'%') {
            self.separated(|scanner| {
                let name = scanner.name()?;
                let count = if scanner.eat(":") { scanner.count()? } else { 1 };
                scanner.count_items(count.saturating_sub(1))?;
                names.extend((0..count).map(|index| Name { index, ..name }));
                Ok(())
            })?;
            self.expect("=")?;
        }
        Ok(names)
    }

    fn attribute(&mut self) -> Result<Attribute<'a>> {
        let start = self.start();
        let name = self.word_or_string("an attribute's name")?;
        let span = start..self.at;
        let value = if self.eat("=") { self.skip_until(b",")? } else { self.at..self.at };
        Ok(Attribute { name, span, value })
    }

    /// Those of a module or a function say how it was made, and nothing about its results.
    fn skip_attributes(&mut self) -> Result<()> {
        if self.eat("attributes") {
            self.skip_brackets(BRACES)?;
        }
        Ok(())
    }

    fn skip_location(&mut self) -> Result<()> {
        if self.eat("loc") {
            self.skip_brackets(PARENTHESES)?;
        }
        Ok(())
    }
}
