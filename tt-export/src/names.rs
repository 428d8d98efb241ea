//! Turns Rust names into identifiers that are safe in C++, in Python and as file names.

use std::collections::HashSet;

/// The user's name in lower-case ASCII, without the underscores that C++ reserves and that Python hides.
///
/// Nearly all macros are upper case, so the lower case also keeps clear of those.
pub(crate) fn plain(name: &str) -> String {
    let spell = |letter: char| match letter {
        _ if letter.is_ascii_alphanumeric() => letter.to_ascii_lowercase().to_string(),
        _ if letter.is_ascii() => "_".into(),
        _ => format!("_u{:x}_", u32::from(letter)),
    };
    let spelled: String = name.trim_start_matches("r#").chars().map(spell).collect();
    let mut joined = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    joined.truncate(100);
    if joined.starts_with(|first: char| first.is_ascii_alphabetic()) { joined } else { format!("v{joined}") }
}

/// The names in use at one point of a program. None hides another.
pub(crate) struct Namespace {
    reserved: fn(&str) -> bool,
    scopes: Vec<HashSet<String>>,
}

impl Namespace {
    /// `reserved` tells which words the target language and its libraries keep for themselves.
    pub fn new(reserved: fn(&str) -> bool) -> Self {
        Self { reserved, scopes: vec![HashSet::new()] }
    }

    /// A free name that resembles `wanted`. It stays taken until the current scope closes.
    pub fn claim(&mut self, wanted: &str) -> String {
        let base = plain(wanted);
        let mut name = if (self.reserved)(&base) { format!("{base}_") } else { base.clone() };
        for number in 2.. {
            if !self.scopes.iter().any(|scope| scope.contains(&name)) {
                break;
            }
            name = format!("{}_{number}", base.trim_end_matches('_'));
        }
        self.scopes.last_mut().map(|scope| scope.insert(name.clone()));
        name
    }

    pub fn open(&mut self) {
        self.scopes.push(HashSet::new());
    }

    pub fn close(&mut self) {
        self.scopes.pop();
    }
}

/// `text` on one line of printable ASCII, for a comment in any language. Nothing in it ends or continues one.
pub(crate) fn comment(text: &str) -> String {
    let shown = |letter: char| match letter {
        '\\' => "/".into(),
        '"' => "'".into(),
        ' '..='~' => letter.to_string(),
        _ if letter.is_whitespace() => " ".into(),
        _ => format!("<U+{:04X}>", u32::from(letter)),
    };
    // `??/` is an old spelling of the backslash, which compilers still warn about.
    text.chars().map(shown).collect::<String>().replace("??", "? ?").replace("??", "? ?").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_plain_identifiers() {
        let spelled = ["r#type", "__x__y", "NULL", "größe", "", "9 lives", "../a\n"].map(plain);
        assert_eq!(spelled, ["type", "x_y", "null", "gr_uf6_udf_e", "v", "v9_lives", "a"]);
    }

    #[test]
    fn a_name_is_free_again_after_its_scope() {
        let mut names = Namespace::new(|name| name == "int");
        assert_eq!([names.claim("int"), names.claim("INT"), names.claim("int_2")], ["int_", "int_2", "int_2_2"]);
        for _ in 0..2 {
            names.open();
            assert_eq!(names.claim("i"), "i");
            names.close();
        }
    }

    #[test]
    fn comments_stay_on_their_line() {
        assert_eq!(comment("a\nb \"\"\" \u{202e} ???/ \\"), "a b ''' <U+202E> ? ? ?/ /");
    }
}
