//! Fourier-Motzkin elimination, which takes each monomial for an unknown of its own.
//!
//! A *row* is a polynomial that is claimed to be at least 0.

use tt_kernel_ir::scalar::Word;

use super::{Atoms, Monomial, Poly, Term};

/// Elimination gives up when it has this many rows.
const MAX_ROWS: usize = 120;
/// Products of rows are sought in this many rounds, since one product can make room for another.
const PRODUCT_ROUNDS: usize = 2;
const MAX_PRODUCTS: usize = 24;

/// No values meet all the rows.
pub(super) struct Contradiction;

/// Whether `a` is `sign * b`, term for term.
pub(super) fn is_multiple(a: &[Term], sign: Word, b: &[Term]) -> bool {
    let mut at = 0;
    while at < a.len() && a.len() == b.len() && a[at].monomial == b[at].monomial && a[at].factor == sign * b[at].factor
    {
        at += 1;
    }
    at == a.len() && at == b.len()
}

/// Adds a tightened row, unless it says nothing new.
fn insert(rows: &mut Vec<Poly>, row: Poly) -> Result<(), Contradiction> {
    if row.is_lost() || row.is_plainly_natural() {
        return Ok(());
    } else if row.is_plainly_negative() {
        return Err(Contradiction);
    }
    let (terms, constant) = row.parts();
    for known in rows.iter_mut() {
        let (known_terms, known_constant) = known.parts();
        if is_multiple(terms, 1, known_terms) {
            if constant < known_constant {
                *known = row;
            }
            return Ok(());
        }
    }
    rows.push(row);
    Ok(())
}

/// The monomial whose elimination makes the fewest rows.
fn cheapest(rows: &[Poly]) -> Option<Monomial> {
    // Each is at least 0, which counts as a lower bound.
    let mut bounds: Vec<(Monomial, isize, isize)> = Vec::new();
    for row in rows {
        for term in row.parts().0 {
            let mut at = 0;
            while at < bounds.len() && bounds[at].0 != term.monomial {
                at += 1;
            }
            if at == bounds.len() {
                bounds.push((term.monomial, 1, 0));
            }
            if term.factor > 0 { bounds[at].1 += 1 } else { bounds[at].2 += 1 }
        }
    }
    bounds.into_iter().min_by_key(|(_, lower, upper)| lower * upper - lower - upper).map(|(monomial, ..)| monomial)
}

/// Fails if no values of the monomials meet all of `rows`.
pub(super) fn eliminate(atoms: &Atoms, mut rows: Vec<Poly>) -> Result<(), Contradiction> {
    while let Some(monomial) = cheapest(&rows) {
        if rows.len() > MAX_ROWS || !atoms.spend(2 * rows.len()) {
            break;
        }
        let mut lower = vec![(1, Poly::term(monomial, 1))];
        let mut upper = Vec::new();
        for row in std::mem::take(&mut rows) {
            match row.factor_of(monomial) {
                0 => rows.push(row),
                factor @ 1.. => lower.push((factor, row)),
                factor => upper.push((-factor, row)),
            }
        }
        for (upper_factor, upper_row) in &upper {
            for (lower_factor, lower_row) in &lower {
                atoms.spend(4 + rows.len() / 4);
                insert(&mut rows, upper_row.combine(*lower_factor, lower_row, *upper_factor).tightened())?;
            }
        }
    }
    Ok(())
}

/// Multiples of `rows` by monomials, which tie their products together. From `i < n` follows `i * m + m <= n * m`.
///
/// A multiple is of use only if the rows have nearly all its monomials already.
pub(super) fn products(atoms: &Atoms, rows: &[Poly]) -> Vec<Poly> {
    let mut monomials: Vec<_> = rows.iter().flat_map(|row| row.parts().0).map(|term| term.monomial).collect();
    monomials.sort_unstable();
    monomials.dedup();
    let mut found = Vec::new();
    for _ in 0..PRODUCT_ROUNDS {
        let wanted: Vec<_> = monomials.iter().copied().filter(|monomial| monomial.is_product()).collect();
        let known = monomials.len();
        for row in rows {
            atoms.spend(wanted.len() * row.terms().len() / 2);
            let divisors = || row.parts().0.iter().map(|term| term.monomial);
            let mut multipliers: Vec<_> =
                wanted.iter().flat_map(|whole| divisors().filter_map(|part| whole.over(part))).collect();
            multipliers.sort_unstable();
            multipliers.dedup();
            for multiplier in multipliers.into_iter().filter(|multiplier| !multiplier.is_one()) {
                atoms.spend(6);
                let product = row.times(multiplier, 1);
                let parts = product.parts().0.iter().map(|term| term.monomial);
                let missing: Vec<_> = parts.filter(|monomial| !monomials.contains(monomial)).collect();
                let allowed = usize::from(product.parts().0.len() > 2);
                if missing.len() <= allowed && found.len() < MAX_PRODUCTS && !found.contains(&product) {
                    monomials.extend(missing);
                    found.push(product);
                }
            }
        }
        if monomials.len() == known {
            break;
        }
    }
    found
}
