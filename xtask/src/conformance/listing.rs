//! Reading a folder of cases.

use std::fs;
use std::path::Path;

use tt_kernel::{DataFormat, Fidelity};
use tt_runtime::Arch;

use crate::conformance::case::{Case, INPUT_TILES, Input, Packing, Reference, Work};
use crate::conformance::judge::is_approximated;
use crate::conformance::kernels::MAX_STEPS;
use crate::conformance::step::Step;

/// A line of a chip's listing.
#[derive(serde::Deserialize)]
#[serde(expecting = "a case in braces")]
struct Line {
    name: String,
    op: String,
    a: String,
    b: Option<String>,
    out: String,
    fidelity: Option<String>,
    fp32_dest: Option<bool>,
    bfp8_precise: Option<bool>,
    unpack_to_dest: Option<bool>,
    l1_acc: Option<bool>,
    tiles: u32,
    exact: bool,
    steps: Option<Vec<String>>,
    pack: Option<Packing>,
    digest: Option<String>,
}

/// The cases of one chip. An error names the file and line.
pub fn read(folder: &Path, arch: Arch) -> Result<Vec<Case>, String> {
    let chip = arch.to_string().to_lowercase();
    let path = folder.join(format!("{chip}.jsonl"));
    let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let cases = lines.map(|(line, number)| {
        let origin = format!("{}:{number}", path.display());
        let line: Line = serde_json::from_str(line).map_err(|error| {
            // Each line is a document of its own, so serde's line number is always 1.
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            format!("{origin}: {cause}; each line is one case, as a JSON object")
        })?;
        line.resolve(folder, &chip, &origin).map_err(|error| format!("{origin}: {error}"))
    });
    let cases: Vec<_> = cases.collect::<Result<_, _>>()?;
    if cases.is_empty() { Err(format!("{} lists no case", path.display())) } else { Ok(cases) }
}

impl Line {
    fn resolve(self, folder: &Path, chip: &str, origin: &str) -> Result<Case, String> {
        let work = self.work()?;
        let out = format(&self.out)?;
        let most = INPUT_TILES + u32::from(matches!(work, Work::Steps { .. }));
        if !(INPUT_TILES..=most).contains(&self.tiles) {
            return Err(format!("`tiles` is {}; it is 4, or 5 where steps also accumulate two tiles", self.tiles));
        }
        let a = input(folder, &self.a)?;
        Ok(Case {
            origin: origin.into(),
            b: self.b.as_ref().map_or_else(|| Ok(a.clone()), |file| input(folder, file))?,
            a,
            out,
            tiles: self.tiles,
            fidelity: self.fidelity.as_deref().map_or(Ok(Fidelity::default()), fidelity)?,
            wide_dst: self.fp32_dest == Some(true),
            bfp8_precise: self.bfp8_precise == Some(true),
            reference: self.reference(&folder.join(chip), out, &work)?,
            work,
            name: self.name,
        })
    }

    fn work(&self) -> Result<Work, String> {
        let implied = || Step::implied_by(&self.op, self.b.is_some(), self.unpack_to_dest == Some(true));
        let steps = match self.op.as_str() {
            "tilize" => return Ok(Work::Tilize),
            "untilize" => return Ok(Work::Untilize),
            "matmul_block" => return Ok(Work::MatmulBlock { transposed: false }),
            "matmul_block_transposed_b" => return Ok(Work::MatmulBlock { transposed: true }),
            _ => self.steps.clone().unwrap_or_else(implied),
        };
        if !(1..=MAX_STEPS).contains(&steps.len()) {
            return Err(format!("the case has {} steps; it may have 1 to {MAX_STEPS}", steps.len()));
        }
        let steps = steps.iter().map(|step| Step::parse(step)).collect::<Result<_, _>>();
        Ok(Work::Steps {
            steps: steps.map_err(|error| format!("in the op `{}`, {error}", self.op))?,
            packing: self.pack.unwrap_or(Packing::Plain),
            accumulate_in_l1: self.l1_acc == Some(true),
        })
    }

    fn reference(&self, outputs: &Path, out: DataFormat, work: &Work) -> Result<Reference, String> {
        let recorded = || tiles(&outputs.join(format!("{}.bin", self.name)), out, self.tiles);
        match (self.exact, &self.digest, work) {
            (true, Some(digest), _) if !outputs.is_dir() => u64::from_str_radix(digest, 16)
                .map(Reference::Digest)
                .map_err(|_| format!("the digest `{digest}` is not 16 hexadecimal digits")),
            (true, ..) => recorded().map(Reference::Bytes),
            (false, _, Work::Steps { steps, .. }) if is_approximated(steps[steps.len() - 1].op) => {
                Ok(Reference::Approximation(steps[steps.len() - 1].op, outputs.is_dir().then(recorded).transpose()?))
            }
            (false, ..) => Err(format!("`exact` is false, but `{}` is not a software approximation", self.op)),
        }
    }
}

fn format(name: &str) -> Result<DataFormat, String> {
    DataFormat::from_name(name).ok_or_else(|| {
        let known: Vec<_> = DataFormat::ALL.iter().map(|format| format.name()).collect();
        format!("there is no format `{name}`; there are {}", known.join(", "))
    })
}

fn fidelity(name: &str) -> Result<Fidelity, String> {
    [Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4]
        .into_iter()
        .find(|fidelity| format!("{fidelity:?}").eq_ignore_ascii_case(name))
        .ok_or_else(|| format!("there is no fidelity `{name}`; there are lofi, hifi2, hifi3, hifi4"))
}

fn input(folder: &Path, file: &str) -> Result<Input, String> {
    let named = file.rsplit('.').nth(1).and_then(DataFormat::from_name);
    let format = named.ok_or_else(|| format!("the input `{file}` does not name its format, as `a.bf16.bin` does"))?;
    Ok(Input { format, bytes: tiles(&folder.join("inputs").join(file), format, INPUT_TILES)? })
}

fn tiles(path: &Path, format: DataFormat, count: u32) -> Result<Vec<u8>, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let needed = (count * format.tile_bytes()) as usize;
    if bytes.len() != needed {
        return Err(format!("{} has {} bytes, but {count} {format} tiles have {needed}", path.display(), bytes.len()));
    }
    Ok(bytes)
}
