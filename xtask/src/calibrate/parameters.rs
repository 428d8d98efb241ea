//! The `key=value;key=value` parameters of a row.

use std::cell::Cell;

use tt_examples::Result;
use tt_runtime::{Arch, Board, Core, Cores, Device, Fidelity};

/// No size or count of a benchmark comes near this, and the sum of two such still fits a `u32`.
const MAX_NUMBER: u32 = 1 << 30;
/// No grid has more columns or rows.
const MAX_SIDE: u32 = 1 << 10;

/// A row's chip and parameters. It remembers which ones a workload has looked at.
pub struct Parameters {
    pub arch: Arch,
    entries: Vec<Entry>,
}

struct Entry {
    key: String,
    value: String,
    used: Cell<bool>,
}

impl Parameters {
    pub fn parse(arch: &str, text: &str) -> Result<Self> {
        let arch = match arch.to_lowercase().as_str() {
            "wormhole" | "wormhole_b0" => Arch::Wormhole,
            "blackhole" => Arch::Blackhole,
            _ => return Err(format!("the arch `{arch}` is neither wormhole nor blackhole").into()),
        };
        let mut parameters = Self { arch, entries: Vec::new() };
        for entry in text.to_lowercase().split(';').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (key, value) = entry.split_once('=').ok_or_else(|| format!("`{entry}` is not `key=value`"))?;
            if parameters.has(key.trim()) {
                return Err(format!("`{key}` is given twice").into());
            }
            parameters.entries.push(Entry {
                key: key.trim().into(),
                value: value.trim().into(),
                used: Cell::new(false),
            });
        }
        Ok(parameters)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// The value of `key`, in lower case.
    pub fn text(&self, key: &str) -> Result<&str> {
        let entry = self.entries.iter().find(|entry| entry.key == key);
        let entry = entry.ok_or_else(|| format!("the parameter `{key}` is missing"))?;
        entry.used.set(true);
        Ok(&entry.value)
    }

    /// Marks parameters that describe the measurement and change nothing in the workload.
    pub fn ignore(&self, keys: &[&str]) {
        for entry in self.entries.iter().filter(|entry| keys.contains(&entry.key.as_str())) {
            entry.used.set(true);
        }
    }

    /// The parameters that no workload has looked at.
    pub fn unused(&self) -> Vec<String> {
        self.entries.iter().filter(|entry| !entry.used.get()).map(|entry| entry.key.clone()).collect()
    }

    /// What `read` makes of `key`, or `default` if the row lacks it.
    pub fn or<T>(&self, key: &str, default: T, read: fn(&Self, &str) -> Result<T>) -> Result<T> {
        if self.has(key) { read(self, key) } else { Ok(default) }
    }

    /// The meaning of the one of `choices` that the value is.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.parsed(key, &format!("one of {}", names.join(", ")), |text| {
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, meaning)| *meaning)
        })
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.choice(key, &[("0", false), ("1", true), ("false", false), ("true", true)])
    }

    pub fn fidelity(&self, key: &str) -> Result<Fidelity> {
        use Fidelity::{HiFi2, HiFi3, HiFi4, LoFi};
        self.choice(key, &[("LoFi", LoFi), ("HiFi2", HiFi2), ("HiFi3", HiFi3), ("HiFi4", HiFi4)])
    }

    pub fn count(&self, key: &str) -> Result<u32> {
        let expected = format!("a whole number from 1 to {MAX_NUMBER}");
        self.parsed(key, &expected, |text| text.parse().ok().filter(|number| (1..=MAX_NUMBER).contains(number)))
    }

    /// Two sides, as in `8x7`.
    pub fn size(&self, key: &str) -> Result<(u32, u32)> {
        self.parsed(key, "a size such as 8x7", |text| pair(text, 'x').filter(|(a, b)| *a > 0 && *b > 0))
    }

    /// A logical core, as in `0:1`.
    pub fn core(&self, key: &str) -> Result<Core> {
        self.parsed(key, "a core such as 0:1", |text| pair(text, ':').map(|(x, y)| Core::new(x, y)))
    }

    /// The rectangle whose size and first core two parameters give.
    pub fn rectangle(&self, size: &str, origin: &str) -> Result<Cores> {
        let (width, height) = self.size(size)?;
        let Core { x, y } = self.or(origin, Core::new(0, 0), Self::core)?;
        Ok(Cores::new(x..x + width, y..y + height))
    }

    /// The row's card, or else the first of its architecture that has all of `needed`.
    pub fn device(&self, needed: &[Cores]) -> Result<Device> {
        let mut boards = match self.arch {
            Arch::Wormhole => vec![Board::N300, Board::N150],
            Arch::Blackhole => vec![Board::P150, Board::P150_FULL],
        };
        if let Ok(card) = self.text("card") {
            boards.insert(0, card.parse()?);
        }
        let side = |end: fn(&Cores) -> u32| needed.iter().map(end).max().unwrap_or(1);
        let width = side(|cores| cores.x.end);
        let height = side(|cores| cores.y.end);
        let grown = |board: Board| board.with_grid(width.max(board.grid().width()), height.max(board.grid().height()));
        let board = boards.into_iter().filter(|board| board.arch() == self.arch).find_map(|board| grown(board).ok());
        Ok(Device::open(board.ok_or_else(|| format!("no {} card has {width}x{height} cores", self.arch))?)?)
    }

    fn parsed<T>(&self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text(key)?;
        parse(text).ok_or_else(|| format!("`{key}={text}` is not {expected}").into())
    }
}

fn pair(text: &str, separator: char) -> Option<(u32, u32)> {
    let number = |text: &str| text.trim().parse().ok().filter(|number| *number <= MAX_SIDE);
    text.split_once(separator).and_then(|(a, b)| number(a).zip(number(b)))
}
