//! Compares the predicted time of tt-ops with what TT-NN's operations took on cards.

mod row;

use std::error::Error;
use std::fs;

use tt_examples::Result;

use self::row::Row;
use crate::tasks::Ttnn;
use crate::timed::microseconds;

const PUBLISHED: &str = include_str!("../../measurements/ttnn-ops.csv");

pub fn run(cli: &Ttnn) -> Result {
    let text = match &cli.csv {
        Some(path) => fs::read_to_string(path).map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))?,
        None => PUBLISHED.into(),
    };
    let mut rows = parse(&text)?;
    rows.retain(|(_, row)| cli.only.is_empty() || cli.only.contains(&row.operation));
    rows.retain(|(line, _)| cli.lines.is_empty() || cli.lines.contains(line));
    rows.retain(|(_, row)| !cli.skip.contains(&row.operation));
    if rows.is_empty() {
        return Err("no row is chosen; name operations as the file's third column does".into());
    }

    println!("| Line | Board | Operation | Inputs | Launches | Ours, µs | TT-NN, µs | Ratio |");
    println!("|---|---|---|---|---|---|---|---|");
    let mut ratios = Vec::new();
    let mut failures = Vec::new();
    for (line, row) in &rows {
        let lap = match row.predict() {
            Ok(lap) => lap,
            Err(cause) => {
                failures.push(format!("line {line}, `{}`: {cause}", row.operation));
                continue;
            }
        };
        let ours = microseconds(lap.time());
        let theirs = row.ns.get() as f64 / 1000.0;
        let ratio = ours / theirs;
        let Row { board, grid, operation, inputs, .. } = row;
        let launches = lap.0.len();
        println!(
            "| {line} | {board} {grid} | {operation} | {inputs} | {launches} | {ours:.1} | {theirs:.1} | {ratio:.2} |"
        );
        if cli.reports {
            for report in &lap.0 {
                println!("\n{report}\n");
            }
        }
        // One ratio of 0 would make the mean 0.
        if launches > 0 {
            ratios.push((ratio, *line));
        }
    }
    println!("\n{}", summary(&ratios));
    if !failures.is_empty() {
        return Err(format!("{} of {} rows did not run\n{}", failures.len(), rows.len(), failures.join("\n")).into());
    }
    Ok(())
}

/// The rows, each with its line in the file.
fn parse(text: &str) -> std::result::Result<Vec<(usize, Row)>, Box<dyn Error>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for (index, row) in reader.deserialize().enumerate() {
        rows.push((index + 2, row?));
    }
    Ok(rows)
}

fn summary(ratios: &[(f64, usize)]) -> String {
    let Some((worst, line)) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return "no row launched anything".into();
    };
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    format!("{} rows with launches, worst ratio {worst:.2} (line {line}), geometric mean {mean:.3}", ratios.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn predict(row: &str) -> std::result::Result<usize, String> {
        let header = PUBLISHED.lines().next().unwrap();
        let rows = parse(&format!("{header}\n{row}")).map_err(|cause| cause.to_string())?;
        rows[0].1.predict().map(|lap| lap.0.len()).map_err(|cause| cause.to_string())
    }

    #[test]
    fn the_summary_has_the_worst_ratio_and_the_geometric_mean() {
        let line = summary(&[(0.25, 2), (1.0, 3)]);
        assert_eq!(line, "2 rows with launches, worst ratio 1.00 (line 3), geometric mean 0.500");
    }

    #[test]
    fn a_row_that_is_not_understood_says_why() {
        assert_eq!(predict("n150,2x2,relu,40x50:bf16:tile,40x50:bf16:tile,,900,log"), Ok(1));
        let rows = [
            ("n150,2x2,fft,40x50:bf16:tile,40x50:bf16:tile,,900,log", "no operation `fft`"),
            ("n150,2x2,relu,40x50:bf12:tile,40x50:bf16:tile,,900,log", "`40x50:bf12:tile` is not"),
            ("n150,2x2,relu,40x50:bf16:tile,40x60:bf16:tile,,900,log", "has shape [40, 50]"),
            ("n150,2x2,relu,40x50:bf16:tile,40x50:bf16:tile,fast,900,log", "option `fast`"),
            ("n150,2x2,sum,40x50:bf16:tile,1x50:bf16:tile,,900,log", "`axis=`"),
            ("n150,22,relu,40x50:bf16:tile,40x50:bf16:tile,,900,log", "`22` is not a grid"),
            ("n150,2x2,relu,40x50:bf16:tile,40x50:bf16:tile,,0,log", "nonzero"),
        ];
        for (row, cause) in rows {
            let message = predict(row).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
