//! Decides which nodes share a step.
//!
//! It goes from the results back to the inputs. A node joins a *group* if all its users are in that group, so a group
//! has one root and the steps cannot form a cycle. Every other node that is needed is a root, or a call of the library.
//!
//! A group has element-wise nodes, and either products that sum over one length, or one reduction with the element-wise
//! nodes before it. Movement never joins a group: if it keeps tiles whole it becomes [an index map](view) of a load or
//! of the store, and otherwise a call of the library.

mod convolution;
mod program;
mod rows;
mod view;

use std::collections::{HashMap, HashSet};

use tt_runtime::Result;

pub(super) use self::convolution::FusedConv;
use self::view::{TileView, View, is_movement};
use super::values::is_uploaded;
use super::{Step, Work};
use crate::graph::Op;
use crate::passes::trimmed;
use crate::{Binary, Element, Graph, Id};

/// The most nodes of a group. Each adds to a kernel's code, for which a processor has little room.
const MAX_MEMBERS: usize = 32;
/// The most tensors that a group reads. Each takes a buffer.
const MAX_OPERANDS: usize = 12;
/// The most movements that one view follows.
const MAX_CHAIN: usize = 8;

/// A root, and the value that is written: the root itself, or what some movement makes of it.
#[derive(Clone)]
struct Store {
    root: Id,
    result: Id,
    view: TileView,
}

#[derive(Clone)]
struct Group {
    stores: Vec<Store>,
    /// The shape of the roots, without ones in front.
    shape: Vec<usize>,
    members: Vec<Id>,
    /// The operands of its members that are not members.
    operands: HashSet<Id>,
    reduction: Option<Id>,
    /// The length that its products sum over.
    depth: Option<usize>,
    /// Why its root has not joined its users.
    reason: String,
}

/// A group that takes a value, and whether it does so before its reduction.
type User = (usize, bool);

struct Grouper<'a> {
    graph: &'a Graph,
    max_members: usize,
    users: Vec<Vec<Id>>,
    groups: Vec<Group>,
    steps: Vec<(Id, Step)>,
    /// For each value, the groups that would compute it, and why it must be in memory if it must.
    wanted: Vec<Vec<User>>,
    needed: Vec<Option<String>>,
}

/// The steps of a graph, in order.
pub(super) fn steps(graph: &Graph) -> Result<Vec<Step>> {
    // Only building a program tells how many buffers it takes, and smaller groups take fewer.
    let mut max_members = MAX_MEMBERS;
    loop {
        match Grouper::new(graph, max_members).run() {
            Err(_) if max_members > 1 => max_members /= 2,
            steps => return steps,
        }
    }
}

/// Whether a tile program can compute a node.
fn is_fusible(graph: &Graph, id: Id) -> bool {
    let node = graph.node(id);
    let has_formats = node.operands.iter().chain([&id]).all(|&value| graph.element(value) != Element::U32);
    has_formats
        && match &node.op {
            Op::Binary(Binary::Pow) => node.ty.element.is_float(),
            Op::Reduce(_, axes) => {
                axes.len() == 1 && node.ty.element != Element::I32 && !graph.is_constant(node.operands[0])
            }
            op => op.is_elementwise() || *op == Op::MatMul,
        }
}

/// Whether a node tests a `bf16` input, which is the only kind of `bf16` that is sure to have kept its NaN.
fn tests_for_nan(graph: &Graph, id: Id) -> bool {
    let is_test = graph.element(id) == Element::Bool && matches!(graph.op(id), Op::Unary(_) | Op::Binary(_));
    let is_narrow_input =
        |&x: &Id| graph.element(x) == Element::Bf16 && matches!(graph.op(source(graph, x, false).0), Op::Input(_));
    is_test && graph.node(id).operands.iter().any(is_narrow_input)
}

/// The value that an operand is loaded from, as far back as movement keeps tiles whole, and how.
fn source(graph: &Graph, operand: Id, is_of_product: bool) -> (Id, TileView) {
    let mut chain = vec![operand];
    while let Some(&last) = chain.last().filter(|&&last| is_movement(graph.op(last)) && chain.len() <= MAX_CHAIN) {
        chain.push(graph.node(last).operands[0]);
    }
    let from = |depth: usize| {
        let start = View::of(graph.shape(chain[depth]));
        let view = chain[..depth].iter().rev().try_fold(start, |view, &id| view.through(graph, id))?.by_tiles()?;
        // A product needs every element of its tiles.
        let mut sides = view.repeats().into_iter().rev().zip(graph.shape(operand).iter().rev());
        let is_spread = sides.any(|(repeats, &len)| repeats && len > 1);
        // It also refuses an infinity in what a slice leaves of a tile.
        let suits = !is_of_product || !is_spread && !view.cuts_tiles(graph.shape(operand));
        suits.then_some((chain[depth], view))
    };
    (0..chain.len()).rev().find_map(from).expect("a value is a view of itself")
}

impl<'a> Grouper<'a> {
    fn new(graph: &'a Graph, max_members: usize) -> Self {
        let count = graph.ids().len();
        let (wanted, needed) = (vec![Vec::new(); count], vec![None; count]);
        Self { graph, max_members, users: graph.users(), groups: Vec::new(), steps: Vec::new(), wanted, needed }
    }

    fn run(mut self) -> Result<Vec<Step>> {
        let graph = self.graph;
        for id in graph.output_ids() {
            self.need(id, || "it is a result of the model".into());
        }
        for id in graph.ids().rev() {
            let is_used = self.needed[id.index()].is_some() || !self.wanted[id.index()].is_empty();
            let is_given = matches!(graph.op(id), Op::Input(_)) || is_uploaded(graph, id);
            if matches!(graph.op(id), Op::Require(..)) || is_used && !is_given {
                self.place(id)?;
            }
        }
        for group in merged(graph, std::mem::take(&mut self.groups)) {
            let first = group.stores.iter().map(|store| store.root).min().expect("a group has a root");
            self.steps.push((first, program::step(graph, group)?));
        }
        self.steps.sort_by_key(|(place, _)| *place);
        Ok(self.steps.into_iter().map(|(_, step)| step).collect())
    }

    fn need(&mut self, id: Id, reason: impl FnOnce() -> String) {
        self.needed[id.index()].get_or_insert_with(reason);
    }

    /// Whether only one node takes a value, and nothing else needs it.
    fn is_private(&self, id: Id) -> bool {
        self.users[id.index()].len() == 1 && self.needed[id.index()].is_none()
    }

    fn place(&mut self, id: Id) -> Result<()> {
        let graph = self.graph;
        if let Some(conv) = FusedConv::find(graph, id, &|id| self.is_private(id)) {
            self.add_step(id, conv.step(id));
        } else if is_fusible(graph, id) {
            match self.joinable(id) {
                Ok(user) => self.join(id, user),
                Err(reason) => {
                    self.start_group(Store { root: id, result: id, view: TileView::of(graph.shape(id)) }, reason)
                }
            }
        } else if let Some(store) = self.store_through(id) {
            let reason = self.needed[id.index()].clone().unwrap_or_else(|| "its users load it".into());
            self.start_group(store, reason);
        } else {
            let step = match self.copy_through(id) {
                Some((base, view)) => program::copy(graph, id, base, &view)?,
                None => rows::step(graph, id)?.unwrap_or_else(|| Step::library(graph, id)),
            };
            self.add_step(id, step);
        }
        Ok(())
    }

    fn add_step(&mut self, id: Id, step: Step) {
        let op = self.graph.op(step.nodes[0]);
        let reason = || match is_movement(op) {
            true => format!("it is needed as it is, or its {} does not keep tiles whole", op.name()),
            false => format!("{} has a kernel of its own, which reads it from memory", op.name()),
        };
        for &input in &step.inputs {
            self.need(input, reason);
        }
        self.steps.push((id, step));
    }

    /// The group that a node can join, or why there is none.
    fn joinable(&self, id: Id) -> Result<User, String> {
        if let Some(reason) = &self.needed[id.index()] {
            return Err(reason.clone());
        }
        let users = &self.wanted[id.index()];
        let (index, is_before_reduction) = users[0];
        let (group, node) = (&self.groups[index], self.graph.node(id));
        let sums = !node.op.is_elementwise();
        let has_other_depth =
            |depth: usize| node.op != Op::MatMul || self.graph.shape(node.operands[0]).last() != Some(&depth);
        let reason = if users.iter().any(|user| user.0 != index) {
            "several steps use it"
        } else if users.iter().any(|user| *user != users[0]) {
            "it is used both before and after a reduction"
        } else if group.members.len() >= self.max_members
            || group.operands.len() + node.operands.len() > MAX_OPERANDS + 1
        {
            "its user's step has no room for more operations or operands"
        } else if sums && (group.reduction.is_some() || group.depth.is_some_and(has_other_depth)) {
            "its user's step sums along another axis"
        } else if (node.op == Op::MatMul && group.members.iter().any(|&member| tests_for_nan(self.graph, member)))
            || (group.depth.is_some() && tests_for_nan(self.graph, id))
        {
            "a step with a product cannot tell the NaN of a `bf16` input from infinity"
        } else if sums && trimmed(&node.ty.shape) != group.shape {
            "its user broadcasts it"
        } else {
            return Ok((index, is_before_reduction));
        };
        Err(reason.into())
    }

    fn start_group(&mut self, store: Store, reason: String) {
        let (root, shape) = (store.root, trimmed(self.graph.shape(store.root)).to_vec());
        let (members, operands) = Default::default();
        self.groups.push(Group { stores: vec![store], shape, members, operands, reduction: None, depth: None, reason });
        self.join(root, (self.groups.len() - 1, false));
    }

    fn join(&mut self, id: Id, (index, is_before_reduction): User) {
        let (graph, group) = (self.graph, &mut self.groups[index]);
        let node = graph.node(id);
        let is_product = node.op == Op::MatMul;
        group.members.push(id);
        group.operands.remove(&id);
        group.operands.extend(
            node.operands.iter().filter(|&&x| graph.number(x).is_none()).map(|&x| graph.without_leading_ones(x)),
        );
        if is_product {
            group.depth = graph.shape(node.operands[0]).last().copied();
        }
        if matches!(node.op, Op::Reduce(..)) {
            group.reduction = Some(id);
        }
        let user = (index, is_before_reduction || group.reduction == Some(id));
        for &operand in &node.operands {
            let plain = graph.without_leading_ones(operand);
            if is_product || is_movement(graph.op(plain)) {
                let reason = if is_product {
                    "a product reads each of its tiles several times"
                } else {
                    "its user reads it in another order"
                };
                self.need(source(graph, operand, is_product).0, || reason.into());
            } else {
                self.wanted[plain.index()].push(user);
            }
        }
    }

    /// If `result` only rearranges whole tiles of a node that nothing else takes, a store that does so.
    fn store_through(&self, result: Id) -> Option<Store> {
        let graph = self.graph;
        let (mut root, mut view) = (result, View::of(graph.shape(result)));
        for _ in 0..MAX_CHAIN {
            view = view.back_through(graph, root)?;
            root = Some(graph.node(root).operands[0]).filter(|&operand| self.is_private(operand))?;
            if is_fusible(graph, root) && FusedConv::find(graph, root, &|id| self.is_private(id)).is_none() {
                return Some(Store { root, result, view: view.by_tiles()? });
            }
        }
        None
    }

    /// If a chain of movement would take the library several launches, the view that does it in one.
    fn copy_through(&self, id: Id) -> Option<(Id, TileView)> {
        let graph = self.graph;
        let (base, view) = source(graph, id, false);
        let chain = std::iter::successors(Some(id), |&id| graph.node(id).operands.first().copied())
            .take_while(|&id| id != base);
        let launches = chain.filter(|&id| graph.without_leading_ones(id) == id).count();
        // Compute would turn a `bf16`'s NaN into infinity, as whatever computed the base has done already.
        let keeps_bits = match graph.element(id) {
            Element::Bf16 => {
                is_fusible(graph, base) || matches!(graph.op(base), Op::Attention { .. } | Op::Norm { .. })
            }
            element => element != Element::U32,
        };
        (launches > 1 && keeps_bits && !graph.is_constant(base)).then_some((base, view))
    }
}

/// Joins groups that multiply one left operand by weights, so that it is read once and there is one launch.
fn merged(graph: &Graph, groups: Vec<Group>) -> Vec<Group> {
    let left_operand = |group: &Group| {
        let product = group.members.iter().find(|&&id| *graph.op(id) == Op::MatMul)?;
        let left = graph.node(*product).operands[0];
        // With nothing else to wait for, the later group can run as early as the other.
        let (left_base, _) = source(graph, left, true);
        let is_at_hand = |operand: Id, is_of_product: bool| {
            let (base, _) = source(graph, operand, is_of_product);
            let is_given = matches!(graph.op(base), Op::Input(_)) || is_uploaded(graph, base);
            is_given || base == left_base || group.members.contains(&base)
        };
        let needs_only_left = group
            .members
            .iter()
            .map(|&id| graph.node(id))
            .all(|node| node.operands.iter().all(|&operand| is_at_hand(operand, node.op == Op::MatMul)));
        needs_only_left.then(|| ([graph.without_leading_ones(left), left_base], group.shape.clone()))
    };
    let mut places: HashMap<([Id; 2], Vec<usize>), usize> = HashMap::new();
    let mut all: Vec<Group> = Vec::new();
    for group in groups {
        let key = left_operand(&group);
        let has_room =
            |other: &Group| other.members.len() + group.members.len() <= MAX_MEMBERS / 2 && other.stores.len() < 3;
        match key.as_ref().and_then(|key| places.get(key)).filter(|&&place| has_room(&all[place])) {
            Some(&place) => {
                all[place].stores.extend(group.stores);
                all[place].members.extend(group.members);
            }
            None => {
                places.extend(key.map(|key| (key, all.len())));
                all.push(group);
            }
        }
    }
    all
}
