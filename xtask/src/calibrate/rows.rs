//! Reads the file of measurements.

use std::fmt;

use csv::{ReaderBuilder, Trim};
use tt_examples::Result;
use tt_runtime::Board;

use super::workloads::TTNN_OPERATION;

const COLUMNS: [&str; 6] = ["arch", "workload", "parameters", "metric", "value", "unit"];
/// Those of a file of TT-NN's operations.
const OPERATION_COLUMNS: [&str; 7] = ["board", "grid", "operation", "inputs", "output", "options", "ns"];

/// One measurement, as text: a field that makes no sense skips only its own row.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub arch: String,
    pub workload: String,
    pub parameters: String,
    pub metric: String,
    pub value: String,
    pub unit: String,
    /// Whether it is one of every fourth row of its file, to which no constant is fitted.
    pub is_held_out: bool,
}

impl Row {
    /// `fields` are those of one of the two lists of columns.
    fn new(fields: &[&str], number: usize) -> Self {
        let [arch, workload, parameters, metric, value, unit] = match *fields {
            [board, grid, operation, inputs, output, options, ns] => {
                let arch = board.parse().map_or_else(|_| board.to_owned(), |board: Board| board.arch().to_string());
                let mut parameters = format!("card={board};grid={grid};op={operation};inputs={inputs};output={output}");
                for option in options.split_whitespace() {
                    parameters += &format!(";{option}{}", if option.contains('=') { "" } else { "=1" });
                }
                [arch.to_lowercase(), TTNN_OPERATION.into(), parameters, "time".into(), ns.into(), "ns".into()]
            }
            _ => std::array::from_fn(|column| fields[column].to_owned()),
        };
        Self { arch, workload, parameters, metric, value, unit, is_held_out: number.is_multiple_of(4) }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.arch, self.workload, self.parameters)
    }
}

/// The rows under the header, whatever the order of its columns and whichever usual delimiter separates them.
pub fn parse(bytes: &[u8]) -> Result<Vec<Row>> {
    let text = decode(bytes).replace("\r\n", "\n");
    for delimiter in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All).comment(Some(b'#'));
        let mut records = builder.from_reader(text.as_bytes()).into_records();
        let header = records.by_ref().flatten().find_map(|record| {
            let place = |name: &&str| record.iter().position(|field| field.eq_ignore_ascii_case(name));
            let places = |names: &[&str]| names.iter().map(place).collect::<Option<Vec<_>>>();
            Some((places(&COLUMNS).or_else(|| places(&OPERATION_COLUMNS))?, record))
        });
        let Some((places, header)) = header else { continue };
        let mut rows = Vec::new();
        for record in records {
            let record = record?;
            let line = record.position().expect("the reader gives each record its position").line();
            if record == header || record.iter().all(str::is_empty) {
                continue;
            } else if record.iter().skip(header.len()).any(|field| !field.is_empty()) {
                let delimiter = char::from(delimiter);
                let fields = format!("line {line} has {} fields and the header {}", record.len(), header.len());
                return Err(format!("{fields}; put quotes round a field that contains {delimiter:?}").into());
            }
            let fields: Vec<_> = places.iter().map(|place| record.get(*place).unwrap_or("")).collect();
            let row = Row::new(&fields, rows.len() + 1);
            let value = &row.value;
            // Spreadsheets that separate fields with semicolons also group thousands with points.
            if delimiter == b';' && value.split_once('.').is_some_and(|(high, low)| high.len() <= 3 && low.len() == 3) {
                return Err(format!("line {line}: `{value}` is ambiguous; write numbers such as 1234.5").into());
            }
            rows.push(row);
        }
        return Ok(rows);
    }
    Err(format!("no line is a header with the columns {}", COLUMNS.join(", ")).into())
}

/// Windows tools write UTF-16, or start UTF-8 with a byte order mark.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
