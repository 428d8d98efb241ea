//! Writing keys and values to a cache. Each function gives the cache as it is afterwards.
//!
//! A plain cache is `[users, heads, positions, features]`. A paged one is `[pages, heads, positions of a page,
//! features]`, with a table `[users, pages of a user]` that says which pages a user has.

use tt_runtime::{Code, Result};

use super::{Instance, along, as_indices, positions, sides};
use crate::{Binary, Element, Graph, Id};

fn misfit(graph: &Graph, op: &Instance<'_>, cache: Id, input: Id) -> tt_runtime::Error {
    op.invalid(format!("{} does not fit the cache {} there", graph.ty(input), graph.ty(cache)))
}

/// Writes `[users, heads, tokens, features]` to the first positions of the users from `batch_offset` on.
pub(super) fn fill(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [cache, input] = op.operands()?;
    let [all_users, heads, len, features] = sides(graph, op, cache)?;
    let [users, _, tokens, _] = sides(graph, op, input)?;
    let first = op.size("batch_offset")?;
    if graph.shape(input) != [users, heads, tokens, features] || first + users > all_users || tokens > len {
        return Err(misfit(graph, op, cache, input));
    }
    let input = graph.cast(input, graph.element(cache))?;
    let front = graph.part(cache, 2, 0..tokens)?;
    let front = graph.splice(front, 0, first, input)?;
    graph.splice(cache, 2, 0, front)
}

/// Writes `[1, heads, users, features]` to one position, or one for each user, from the user `batch_offset` on.
pub(super) fn update(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [cache, input, index] = op.operands()?;
    let input = graph.transpose(input, 0, 2)?;
    write_token(graph, op, cache, op.size("batch_offset")?, input, index)
}

/// `input` is `[users, heads, 1, features]`.
fn write_token(graph: &mut Graph, op: &Instance<'_>, cache: Id, first: usize, input: Id, index: Id) -> Result<Id> {
    let [all_users, heads, len, features] = sides(graph, op, cache)?;
    let [users, ..] = sides::<4>(graph, op, input)?;
    let has_indices = [1, users].contains(&graph.ty(index).count());
    if graph.shape(input) != [users, heads, 1, features] || first + users > all_users || !has_indices {
        return Err(misfit(graph, op, cache, op.operands[1]));
    }
    let index = checked_position(graph, index, len)?;
    let index = along(graph, index, 0, 4)?;
    let all = positions(graph, len, 2, 4)?;
    let is_written = graph.binary(Binary::Eq, all, index)?;
    let input = graph.cast(input, graph.element(cache))?;
    let old = graph.narrow(cache, 0, first..first + users)?;
    let new = graph.select(is_written, input, old)?;
    graph.splice(cache, 0, first, new)
}

/// The positions as `i32`. The run fails unless each is from 0 to `len - 1`.
fn checked_position(graph: &mut Graph, index: Id, len: usize) -> Result<Id> {
    let index = graph.cast(index, Element::I32)?;
    let is_natural = graph.with_number(Binary::Ge, index, 0.0)?;
    let is_below = graph.with_number(Binary::Lt, index, len as f64)?;
    let is_inside = graph.binary(Binary::And, is_natural, is_below)?;
    graph.require(is_inside, Code::OutOfBounds, &format!("a position lies outside the cache, which has {len}"))?;
    Ok(index)
}

/// Writes `[users, heads, tokens, features]` to the first positions of the users that the last operand names.
pub(super) fn paged_fill(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let ([cache, input, table], chosen) = op.operands_and_option()?;
    let [_, _, page_len, _] = sides(graph, op, cache)?;
    let [users, _, tokens, _] = sides(graph, op, input)?;
    let [_, pages] = sides(graph, op, table)?;
    if page_len == 0 || tokens.div_ceil(page_len) > pages {
        return Err(misfit(graph, op, cache, input));
    }
    let table = match chosen {
        Some(chosen) => {
            let chosen = as_indices(graph, chosen)?;
            let chosen = graph.reshape(chosen, &[users])?;
            graph.take(table, 0, chosen)?
        }
        None => graph.narrow(table, 0, 0..users)?,
    };
    let all = positions(graph, tokens, 1, 2)?;
    let all = graph.broadcast(all, &[users, tokens])?;
    write_to_pages(graph, op, cache, input, table, all)
}

/// Writes `[1, users, heads, features]` to one position of each user. The input may have spare heads.
pub(super) fn paged_update(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let ([cache, input, index], table) = op.operands_and_option()?;
    if op.flag_or("share_cache", false)? {
        return Err(op.unsupported_value("share_cache"));
    }
    let [_, heads, page_len, features] = sides(graph, op, cache)?;
    let [_, users, _, _] = sides(graph, op, input)?;
    let input = graph.narrow(input, 2, 0..heads)?;
    let input = graph.reshape(input, &[users, heads, 1, features])?;
    let Some(table) = table else { return write_token(graph, op, cache, 0, input, index) };
    let [_, pages] = sides(graph, op, table)?;
    let index = checked_position(graph, index, pages.saturating_mul(page_len))?;
    let index = graph.reshape(index, &[users, 1])?;
    write_to_pages(graph, op, cache, input, table, index)
}

/// `input` is `[users, heads, tokens, features]`, and `places` has the `[users, tokens]` positions.
fn write_to_pages(graph: &mut Graph, op: &Instance<'_>, cache: Id, input: Id, table: Id, places: Id) -> Result<Id> {
    let shape @ [pages, heads, page_len, features] = sides(graph, op, cache)?;
    let [users, _, tokens, _] = sides(graph, op, input)?;
    if graph.shape(input) != [users, heads, tokens, features] {
        return Err(misfit(graph, op, cache, input));
    }
    let rows = pages * heads * page_len;
    if rows > i32::MAX as usize {
        return graph.past_limit(format!("the cache {} has more than 2^31 rows", graph.ty(cache)));
    }
    let entry = graph.with_number(Binary::Div, places, page_len as f64)?;
    let table = as_indices(graph, table)?;
    let page = graph.gather(table, 1, entry)?;
    // The lookup checks the page's number.
    let starts = graph.range(Element::I32, pages)?;
    let starts = graph.with_number(Binary::Mul, starts, (heads * page_len) as f64)?;
    let start = graph.take(starts, 0, page)?;
    let offset = graph.with_number(Binary::Rem, places, page_len as f64)?;
    let row = graph.binary(Binary::Add, start, offset)?;
    let row = graph.reshape(row, &[users, 1, tokens])?;
    let head = positions(graph, heads, 1, 3)?;
    let head = graph.with_number(Binary::Mul, head, page_len as f64)?;
    let row = graph.binary(Binary::Add, row, head)?;

    let written = [users * heads * tokens, features];
    let row = along(graph, row, 0, 1)?;
    let input = graph.cast(input, graph.element(cache))?;
    let input = graph.reshape(input, &written)?;
    let cache = graph.reshape(cache, &[rows, features])?;
    let cache = graph.scatter_rows(cache, row, input, false)?;
    graph.reshape(cache, &shape)
}

/// A paged cache as a plain one.
pub(super) fn unpaged(graph: &mut Graph, op: &Instance<'_>, cache: Id, table: Id) -> Result<Id> {
    let [_, heads, page_len, features] = sides(graph, op, cache)?;
    let [users, pages] = sides(graph, op, table)?;
    let table = as_indices(graph, table)?;
    let by_page = graph.take(cache, 0, table)?;
    let by_head = graph.transpose(by_page, 1, 2)?;
    graph.reshape(by_head, &[users, heads, pages * page_len, features])
}
