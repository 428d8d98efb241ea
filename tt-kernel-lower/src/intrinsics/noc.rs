//! The methods of the NoC, and of the things that it addresses.

use super::Invocation;
use super::buffers::{element_type, fact, fact_of, one_element, region, slice, tensor_shape, writable};
use super::sequences::rectangle_method;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::{Kind, Value};
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::{
    Axis, Barrier, Bounded, Expr, Fact, Far, Op, Rect, TransferMode, TransferWay, USUAL_CHANNEL, VIRTUAL_CHANNELS, View,
};
use tt_kernel_ir::scalar::{BinOp, Ty};

const TRANSACTION_IDS: u32 = 16;

pub(crate) fn here() -> Value {
    Value::of(Kind::Core, [Expr::Here(Axis::X), Expr::Here(Axis::Y)])
}

/// The transaction id and the virtual channel of a NoC, if the kernel has chosen them.
fn id_and_channel(receiver: &Value) -> (Option<Expr>, Option<Expr>) {
    let [first, second] = receiver.leaves();
    match receiver.kind() {
        Some(Kind::Transaction(_)) => (Some(first), Some(second)),
        Some(Kind::VirtualChannel(_)) => (None, Some(first)),
        _ => (None, None),
    }
}

pub(crate) fn noc_method(out: &mut Emitter, noc: u8, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let (id, channel) = id_and_channel(call.receiver);
    let barriers = [Barrier::Read, Barrier::Flush, Barrier::Write, Barrier::Atomic];
    if let Some(kind) = barriers.into_iter().find(|kind| kind.method() == call.method.name()) {
        return Ok(Some(out.op(Op::Barrier { noc, id, kind })));
    }
    let op = match (call.method, call.arguments) {
        (M::Read | M::ReadWithState, [from, to]) => {
            let mode = TransferMode { channel, uses_state: call.method == M::ReadWithState };
            Op::Read { noc, id, mode, from: far(out, from, noc)?, to: writable(out, to)? }
        }
        (M::Write | M::WriteWithState, [from, to]) => {
            let mode = TransferMode { channel, uses_state: call.method == M::WriteWithState };
            Op::Write { noc, id, mode, from: region(out, from)?, to: far(out, to, noc)? }
        }
        (M::SetReadState, [from]) => Op::SetState { noc, way: TransferWay::Read, channel, far: far(out, from, noc)? },
        (M::SetWriteState, [to]) => Op::SetState { noc, way: TransferWay::Write, channel, far: far(out, to, noc)? },
        (M::Multicast | M::MulticastLinked, [from, cores]) => {
            let linked = call.method == M::MulticastLinked;
            Op::Multicast { noc, from: region(out, from)?, into: None, cores: rect(out, cores, noc)?, linked }
        }
        (M::MulticastInto | M::MulticastIntoLinked, [from, into, cores]) => {
            let linked = call.method == M::MulticastIntoLinked;
            let into = Some(writable(out, into)?);
            Op::Multicast { noc, from: region(out, from)?, into, cores: rect(out, cores, noc)?, linked }
        }
        (M::Zero, [to]) => Op::Zero { noc, to: writable(out, to)? },
        (M::Increment | M::Set, [semaphore, core, value]) => {
            let [semaphore] = fields(out, semaphore, Kind::Semaphore)?;
            let [x, y] = fields(out, core, Kind::NocCoord(noc))?;
            Op::SemaphoreSend {
                noc,
                channel,
                semaphore,
                x,
                y,
                value: out.u32(value)?,
                increment: call.method == M::Increment,
            }
        }
        (M::MulticastSet | M::MulticastSetAll, [semaphore, cores, value]) => {
            let loops_back = call.method == M::MulticastSetAll;
            let [semaphore] = fields(out, semaphore, Kind::Semaphore)?;
            Op::SemaphoreMulticast { noc, semaphore, cores: rect(out, cores, noc)?, value: out.u32(value)?, loops_back }
        }
        (M::Store | M::StoreBits, [page, index, value]) => {
            let raw = call.method == M::StoreBits;
            let value = out.typed(value, if raw { Ty::U32 } else { element_type(page) })?;
            Op::Store { to: one_element(out, page, index, &call.names[1])?, value, raw }
        }
        (M::Fill, [pages, value]) => {
            Op::Store { to: writable(out, pages)?, value: out.typed(value, element_type(pages))?, raw: false }
        }
        _ => return noc_address(out, noc, call),
    };
    Ok(Some(out.op(op)))
}

fn noc_address(out: &mut Emitter, noc: u8, call: &Invocation<'_>) -> Lower<Option<Value>> {
    Ok(Some(match (call.method, call.arguments) {
        (M::Here, []) => here(),
        (M::Locate, [core]) => {
            let [x, y] = fields(out, core, Kind::Core)?.map(|part| out.share(part));
            out.op(Op::Locate { x: x.clone(), y: y.clone() });
            Value::of(Kind::NocCoord(noc), [x, y])
        }
        (M::Cover, [cores]) => {
            let [x0, x1, y0, y1] = fields(out, cores, Kind::Cores)?.map(|part| out.share(part));
            out.op(Op::Cover(Rect { x0: x0.clone(), x1: x1.clone(), y0: y0.clone(), y1: y1.clone() }));
            Value::Struct(Kind::NocRect(noc), vec![Value::of(Kind::Span, [x0, x1]), Value::of(Kind::Span, [y0, y1])])
        }
        (M::Transaction, [id]) => {
            let id = out.u32(id)?;
            let id = out.checked_index(Bounded::TransactionId, id, Expr::u32(TRANSACTION_IDS));
            let channel = id_and_channel(call.receiver).1.unwrap_or(Expr::u32(USUAL_CHANNEL.into()));
            Value::of(Kind::Transaction(noc), [id, channel])
        }
        (M::VirtualChannel, [channel]) => {
            let channel = out.u32(channel)?;
            let channel = out.checked_index(Bounded::VirtualChannel, channel, Expr::u32(VIRTUAL_CHANNELS));
            Value::of(Kind::VirtualChannel(noc), [channel])
        }
        _ => return Ok(None),
    }))
}

pub(crate) fn address_method(out: &mut Emitter, kind: Kind, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let [resource, a, b, c] = call.receiver.leaves();
    Ok(Some(match (kind, call.method, call.arguments) {
        (Kind::NocRect(_), ..) => return rectangle_method(out, call),
        (Kind::Semaphore, M::WaitEq | M::WaitMin, [value]) => {
            let value = out.u32(value)?;
            out.op(Op::SemaphoreWait { semaphore: resource, value, exact: call.method == M::WaitEq, field: None })
        }
        (Kind::Semaphore, M::WaitField, [bits, value]) => {
            let (first, len) = slice(out, Bounded::SemaphoreBits, Expr::u32(0), Expr::u32(u32::BITS), bits)?;
            let value = out.u32(value)?;
            out.op(Op::SemaphoreWait { semaphore: resource, value, exact: false, field: Some([first, len]) })
        }
        (Kind::Semaphore, M::Load, []) => {
            let to = out.new_var("loaded", Ty::U32, true);
            out.op(Op::SemaphoreLoad { to, semaphore: resource });
            Value::Scalar(Expr::Var(to))
        }
        (Kind::Semaphore, M::Set, [value]) => {
            let value = out.u32(value)?;
            out.op(Op::SemaphoreSet { semaphore: resource, value })
        }
        (Kind::Tensor(View::Pages), M::Page, [page]) => {
            let width = fact(Fact::Width, &resource);
            Value::of(Kind::TensorPage, [resource, out.u32(page)?, Expr::u32(0), width])
        }
        (Kind::Tensor(View::Pages), M::ShardRun, [shard, first, count]) => {
            Value::of(Kind::BankPages { is_shard: true }, [resource, out.u32(shard)?, out.u32(first)?, out.u32(count)?])
        }
        (Kind::Tensor(View::Banks), M::Bank, [bank]) => Value::of(Kind::Bank, [resource, out.u32(bank)?]),
        (Kind::Tensor(_), M::Shape, []) => tensor_shape(&resource),
        (Kind::Tensor(_), name, []) => {
            return Ok(fact_of(name).map(|wanted| Value::Scalar(fact(wanted, &resource))));
        }
        (Kind::TensorPage, M::Part, [range]) => {
            let (offset, len) = slice(out, Bounded::Elements(String::new()), b, c, range)?;
            Value::of(Kind::TensorPage, [resource, a, offset, len])
        }
        (Kind::Bank, M::Pages, []) => {
            let later = out.binary(BinOp::SaturatingSub, fact(Fact::Pages, &resource), a);
            Value::Scalar(out.binary(BinOp::DivCeil, later, fact(Fact::Banks, &resource)))
        }
        (Kind::Bank, M::Run, [first, count]) => {
            Value::of(Kind::BankPages { is_shard: false }, [resource, a, out.u32(first)?, out.u32(count)?])
        }
        _ => return Ok(None),
    }))
}

pub(crate) fn fields<const N: usize>(out: &mut Emitter, value: &Value, kind: Kind) -> Lower<[Expr; N]> {
    // At compile time a `Noc<N>` may be either.
    let on_noc = |a: u8, b: u8| a == b || a.max(b) == tt_kernel_ir::ir::ParamKind::GENERIC_NOC;
    match (value.kind(), kind) {
        (Some(Kind::NocCoord(a)), Kind::NocCoord(b)) | (Some(Kind::NocRect(a)), Kind::NocRect(b)) if on_noc(a, b) => {
            Ok(value.leaves())
        }
        (Some(found), _) if found == kind => Ok(value.leaves()),
        (_, Kind::NocCoord(_)) => Err(out.expected("a core that this NoC has located", value)),
        (_, Kind::NocRect(_)) => Err(out.expected("a rectangle that this NoC has covered", value)),
        _ => Err(out.expected(&format!("a `{kind:?}`"), value)),
    }
}

fn rect(out: &mut Emitter, cores: &Value, noc: u8) -> Lower<Rect<Expr>> {
    let [x0, x1, y0, y1] = fields(out, cores, Kind::NocRect(noc))?;
    Ok(Rect { x0, x1, y0, y1 })
}

pub(crate) fn far(out: &mut Emitter, value: &Value, noc: u8) -> Lower<Far<Expr>> {
    let [tensor, a, b, c] = value.leaves();
    Ok(match (value.kind(), value.referent().parts()) {
        (Some(Kind::TensorPage), _) => Far::Page { tensor, page: a, offset: b, len: c },
        (Some(Kind::BankPages { is_shard }), _) => Far::Bank { tensor, bank: a, first: b, count: c, is_shard },
        (Some(Kind::Remote), [pages, core]) => {
            let [x, y] = fields(out, core, Kind::NocCoord(noc))?;
            Far::Core { region: region(out, pages)?, x, y }
        }
        _ => Far::Local(region(out, value)?),
    })
}
