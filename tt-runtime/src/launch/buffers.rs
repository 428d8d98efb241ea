//! The sizes of circular buffers.

use std::cmp::Reverse;

use tt_kernel::__private::Argument;
use tt_kernel_ir::ir::{End, Function, PageType, Param};
use tt_kernel_ir::program::Formula;
use tt_kernel_ir::{Code, Diagnostic, PageShape};

use super::bind::{Binder, at_param};
use super::{Binding, BufferId, PlacedBuffer};
use crate::error::Result;
use crate::memory::pages_name;

impl Binder<'_, '_> {
    pub(super) fn buffer(&mut self, function: &Function, param: &Param, end: End, page: PageType) -> Result<Binding> {
        let identity = self.identity(&param.name);
        if let Some(&Binding::Buffer(index)) = self.known.get(&identity) {
            let PlacedBuffer { format, shape, scratch, ref name, .. } = self.placed.buffers[index];
            if scratch != (end == End::Scratch) {
                let error =
                    Diagnostic::new(Code::Launch, format!("`{name}` is used both as scratch and as a circular buffer"));
                return at_param(function, param, error.help("define one of each"));
            }
            self.check_pages(function, param, page, (format, shape))?;
            return Ok(Binding::Buffer(index));
        }
        // An optional buffer is left out by a depth of 0.
        if let (true, Some(declared)) = (param.optional, self.group.program.buffer(&param.name))
            && self.size(&declared.depth)? == 0
        {
            return Ok(Binding::None);
        }
        let buffer = self.new_buffer(function, param, end, page)?;
        let binding = Binding::Buffer(BufferId::push(&mut self.placed.buffers, buffer));
        self.known.insert(identity, binding);
        Ok(binding)
    }

    fn new_buffer(&mut self, function: &Function, param: &Param, end: End, page: PageType) -> Result<PlacedBuffer> {
        let declared = self.group.program.buffer(&param.name);
        let (name, depth, width, location) = match (self.argument(&param.name), declared) {
            (Some(Argument::Wire(wire)), _) => (&wire.name, wire.depth, wire.width, function.location(param.loc)),
            (_, Some(buffer)) => {
                let width = buffer.width.as_ref().map(|width| self.size(width)).transpose()?;
                (&param.name, self.size(&buffer.depth)?, width, buffer.depth.location())
            }
            _ => {
                return at_param(
                    function,
                    param,
                    Diagnostic::new(Code::Launch, format!("`{}` has no buffer", param.name)),
                );
            }
        };
        let refuse = |code, message: String, help: &str| {
            Err(Diagnostic::new(code, message).label(location, "").help(help).into())
        };
        let chosen =
            self.formats.iter().find(|(variable, ..)| *variable == param.format_name).map(|(_, format, _)| *format);
        let Some(format) = page.format.or(chosen) else {
            let message = format!(
                "no tensor has the format `{}`, so that of `{name}` cannot be chosen at launch",
                param.format_name
            );
            return refuse(Code::FormatMismatch, message, "name a format for it in place of `Any`");
        };
        let shape = width.map_or(PageShape::tile_of(page.tile_rows), PageShape::Row);
        if page.row == Some(width.is_none()) {
            let message = format!("`{name}` must have a width if it holds rows, and only then");
            return refuse(
                Code::Declaration,
                message,
                "declare rows as `name(depth = .., width = ..)`, and tiles as `name = ..`",
            );
        }
        let Some(bytes) = shape.bytes(format) else {
            return refuse(
                Code::FormatMismatch,
                format!("`{name}` holds {}, and there are none of {format}", pages_name(shape.tile_rows())),
                "use bf16 or f32",
            );
        };
        if depth == 0 || bytes == 0 {
            let message = format!("`{name}` has a {} of 0", if depth == 0 { "depth" } else { "width" });
            return refuse(Code::Launch, message, "a buffer holds at least one element in one page; use `.max(1)`");
        }
        let stride = bytes.next_multiple_of(self.placed.device.chip().spec().dram_read_alignment.into());
        // A page too large for `u32` is too large for L1, which is reported with the other buffers.
        let [page_bytes, stride] = [bytes, stride].map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
        let slack = match (declared.and_then(|buffer| buffer.slack.as_ref()), format.element_bytes()) {
            (None, _) => 0,
            // So is a slack of this size.
            (Some(slack), Some(size)) => self.size(slack)?.saturating_mul(size).min(1 << 31),
            (Some(_), None) => {
                let message = format!("`{name}` has slack, and the elements of {format} have no addresses to move to");
                return refuse(Code::FormatMismatch, message, "use bf16 or f32");
            }
        };
        let name = name.clone();
        let scratch = end == End::Scratch;
        let location = location.clone();
        Ok(PlacedBuffer {
            name,
            format,
            shape,
            depth,
            page_bytes,
            stride,
            slack,
            memory: BufferId::new(self.placed.buffers.len()),
            is_shared: false,
            address: 0,
            is_on: Vec::new(),
            scratch,
            location,
        })
    }

    /// Gives the buffers that share memory one place. Those that the launch leaves out take no part.
    pub(super) fn join_shared_buffers(&mut self) {
        let declarations = &self.group.program.buffers;
        for owner in declarations.iter().filter(|owner| owner.shares.is_none()) {
            let sharers = declarations.iter().filter(|other| other.shares.as_ref() == Some(&owner.name));
            let placed = |name: &str| match self.known.get(&self.identity(name)) {
                Some(Binding::Buffer(buffer)) => Some(*buffer),
                _ => None,
            };
            let members: Vec<_> = [owner].into_iter().chain(sharers).filter_map(|it| placed(&it.name)).collect();
            let buffers = &mut self.placed.buffers;
            let Some(&largest) = members.iter().min_by_key(|member| Reverse(buffers[**member].bytes())) else {
                continue;
            };
            for &member in &members {
                buffers[member].memory = largest;
                buffers[member].is_shared = members.len() > 1;
            }
        }
    }

    /// A size is the same on all cores: the largest, since one that lacks a shard sees 0 pages of it.
    fn size(&mut self, formula: &Formula) -> Result<u32> {
        let per_core = formula
            .function
            .params
            .iter()
            .any(|param| !matches!(self.argument(&param.name), Some(Argument::Uniform(_))));
        let positions: Vec<_> = (0..if per_core { self.group.cores.len() } else { 1 }).collect();
        let largest = self.evaluate(formula, &positions)?.into_iter().max();
        Ok(largest.and_then(|size| u32::try_from(size).ok()).unwrap_or(0))
    }
}
