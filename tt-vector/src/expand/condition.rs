//! A `bool` in each lane. It stays a list of tests for as long as it can, since the lanes' flags combine tests by "and".

use super::graph::{Graph, Kind, MAX_TESTS, Node, NodeId};
use crate::operation::Test;

#[derive(Clone, Copy)]
pub(crate) struct Condition {
    subjects: [NodeId; MAX_TESTS],
    tests: [Test; MAX_TESTS],
    count: usize,
    /// The condition is that some test fails. It is never set with just one test.
    is_negated: bool,
}

impl Condition {
    pub const fn constant(value: bool) -> Self {
        Self { subjects: [0; MAX_TESTS], tests: [Test::Zero; MAX_TESTS], count: 0, is_negated: !value }
    }

    /// Its value, if that is the same in every lane.
    pub const fn known(&self) -> Option<bool> {
        if self.count == 0 { Some(!self.is_negated) } else { None }
    }

    pub const fn not(mut self) -> Self {
        if self.count == 1 {
            self.tests[0] = self.tests[0].opposite();
        } else {
            self.is_negated = !self.is_negated;
        }
        self
    }

    pub const fn is_same(&self, other: &Self) -> bool {
        let mut is_same = self.count == other.count && self.is_negated == other.is_negated;
        let mut index = 0;
        while index < self.count {
            is_same &= self.subjects[index] == other.subjects[index];
            is_same &= self.tests[index] as u8 == other.tests[index] as u8;
            index += 1;
        }
        is_same
    }

    /// The nodes that it tests.
    pub const fn subjects(&self) -> &[NodeId] {
        self.subjects.split_at(self.count).0
    }
}

impl Graph {
    pub const fn test(&self, subject: NodeId, test: Test) -> Condition {
        if let Some(bits) = self.bits_of(subject) {
            return Condition::constant(test.holds(bits));
        }
        let mut condition = Condition::constant(true);
        condition.subjects[0] = subject;
        condition.tests[0] = test;
        condition.count = 1;
        condition
    }

    pub const fn select(&mut self, condition: Condition, then: NodeId, otherwise: NodeId) -> NodeId {
        let (then, otherwise) = if condition.is_negated { (otherwise, then) } else { (then, otherwise) };
        if condition.count == 0 || then == otherwise {
            return then;
        }
        let [a, b, c] = condition.subjects;
        self.add(Node::new(Kind::Select(condition.tests), [otherwise, then, a, b, c].split_at(2 + condition.count).0))
    }

    /// `bits` where the condition holds, and 0 elsewhere.
    pub const fn bits_where(&mut self, condition: Condition, bits: u32) -> NodeId {
        let then = self.constant(bits);
        let otherwise = self.constant(0);
        self.select(condition, then, otherwise)
    }

    /// The same condition as one test, of a register that holds its value.
    const fn computed(&mut self, condition: Condition) -> Condition {
        let flag = self.bits_where(condition, 1);
        self.test(flag, Test::NotZero)
    }

    pub const fn both(&mut self, mut a: Condition, mut b: Condition) -> Condition {
        match (a.known(), b.known()) {
            (Some(true), _) | (_, Some(false)) => return b,
            (Some(false), _) | (_, Some(true)) => return a,
            (None, None) => {}
        }
        if b.is_negated || b.count == MAX_TESTS {
            b = self.computed(b);
        }
        if a.is_negated || a.count + b.count > MAX_TESTS {
            a = self.computed(a);
        }
        let mut index = 0;
        while index < b.count {
            a.subjects[a.count] = b.subjects[index];
            a.tests[a.count] = b.tests[index];
            a.count += 1;
            index += 1;
        }
        a
    }

    pub const fn either(&mut self, a: Condition, b: Condition) -> Condition {
        self.both(a.not(), b.not()).not()
    }

    /// `if condition { then } else { otherwise }`, of conditions.
    pub const fn choose(&mut self, condition: Condition, then: Condition, otherwise: Condition) -> Condition {
        match (then.known(), otherwise.known()) {
            _ if then.is_same(&otherwise) => then,
            (Some(true), _) => self.either(condition, otherwise),
            (_, Some(true)) => self.either(condition.not(), then),
            _ => {
                let first = self.both(condition, then);
                let second = self.both(condition.not(), otherwise);
                self.either(first, second)
            }
        }
    }
}
