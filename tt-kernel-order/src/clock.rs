//! Vector clocks that are cheap while a core keeps to itself.

use std::rc::Rc;

use tt_kernel_ir::ir::Role;

/// The threads of one core: one for each role, and then the compute kernel's packer.
pub const CORE_THREADS: usize = 4;
const PACKER: usize = CORE_THREADS - 1;

tt_kernel_ir::id! {
    /// A core, by its place among those of a launch.
    pub struct CoreId;
    /// A kernel on a core, or the packer of a compute kernel. Those of one core are numbered together.
    pub struct Thread;
}

impl Thread {
    #[inline]
    pub fn of(core: CoreId, role: Role) -> Self {
        Self::new(core.index() * CORE_THREADS + role as usize)
    }

    /// All threads of a core.
    #[inline]
    pub fn on(core: CoreId) -> impl Iterator<Item = Self> {
        (0..CORE_THREADS).map(move |place| Self::new(core.index() * CORE_THREADS + place))
    }

    #[inline]
    pub fn core(self) -> CoreId {
        CoreId::new(self.index() / CORE_THREADS)
    }

    #[inline]
    fn first_of_core(self) -> Self {
        Self::new(self.index() - self.index() % CORE_THREADS)
    }

    /// The packer on its core.
    #[inline]
    pub fn packer(self) -> Self {
        Self::new(self.first_of_core().index() + PACKER)
    }

    /// The thread that stands for the kernel that it is part of.
    #[inline]
    pub fn kernel(self) -> Self {
        if self == self.packer() { Self::of(self.core(), Role::Compute) } else { self }
    }
}

/// For each thread, the latest epoch that is known to have happened.
///
/// The entries of the clock's own core stand apart, so a push or pop copies a few words.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    /// The first thread of its own core.
    first: Thread,
    local: [u32; CORE_THREADS],
    /// By thread. Missing entries are 0.
    remote: Option<Rc<Vec<u32>>>,
}

impl Clock {
    #[inline]
    pub fn new(thread: Thread) -> Self {
        let mut clock = Self { first: thread.first_of_core(), local: [0; 4], remote: None };
        clock.tick(thread);
        clock
    }

    /// The place of a thread in `local`, if it is on the clock's own core.
    #[inline(always)]
    fn role_of(&self, thread: Thread) -> Option<usize> {
        let role = thread.index().wrapping_sub(self.first.index());
        (role < CORE_THREADS).then_some(role)
    }

    #[inline(always)]
    pub fn get(&self, thread: Thread) -> u32 {
        match self.role_of(thread) {
            Some(role) => self.local[role],
            None => self.remote.as_ref().and_then(|remote| remote.get(thread.index()).copied()).unwrap_or(0),
        }
    }

    /// A copy to publish. What `thread`, the clock's owner, does from now on is not part of it.
    #[inline(always)]
    pub fn release(&mut self, thread: Thread) -> Self {
        let published = self.clone();
        self.tick(thread);
        published
    }

    #[inline(always)]
    fn tick(&mut self, thread: Thread) {
        // All entries at once, since the host stalls on reading as one what it wrote in pieces.
        const STEPS: [[u32; 4]; CORE_THREADS] = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]];
        for (epoch, step) in self.local.iter_mut().zip(&STEPS[thread.index() % CORE_THREADS]) {
            *epoch += step & u32::from(*epoch != u32::MAX);
        }
    }

    /// How many threads, from the first, the clock can know of.
    pub fn thread_count(&self) -> usize {
        self.remote.as_ref().map_or(0, |remote| remote.len()).max(self.first.index() + CORE_THREADS)
    }

    /// Whether it knows all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (0..other.thread_count()).map(Thread::new).all(|thread| self.get(thread) >= other.get(thread))
    }

    /// What it knows of some threads, and nothing else.
    pub fn only_of(&self, threads: &[Thread]) -> Self {
        let mut clock = Self { first: self.first, local: [0; 4], remote: None };
        for thread in threads {
            clock.raise(*thread, self.get(*thread));
        }
        clock
    }

    #[inline]
    pub fn raise(&mut self, thread: Thread, epoch: u32) {
        if epoch <= self.get(thread) {
            return;
        }
        if let Some(role) = self.role_of(thread) {
            self.local[role] = epoch;
        } else {
            self.remote_mut(thread.index() + 1)[thread] = epoch;
        }
    }

    fn remote_mut(&mut self, len: usize) -> &mut [u32] {
        let remote = Rc::make_mut(self.remote.get_or_insert_default());
        remote.resize(remote.len().max(len), 0);
        remote
    }

    #[inline(always)]
    pub fn join(&mut self, other: &Self) {
        if let Some(theirs) = &other.remote {
            self.join_remote(theirs);
        }
        if self.first == other.first {
            self.local = std::array::from_fn(|role| self.local[role].max(other.local[role]));
        } else {
            self.join_cores(other);
        }
    }

    /// Joins the entries of the two clocks' own cores, which differ.
    #[inline(never)]
    fn join_cores(&mut self, other: &Self) {
        for thread in [self.first, other.first].into_iter().map(Thread::core).flat_map(Thread::on) {
            self.raise(thread, other.get(thread));
        }
    }

    #[inline(never)]
    fn join_remote(&mut self, theirs: &Rc<Vec<u32>>) {
        let covers =
            |a: &[u32], b: &[u32]| a.len() >= b.len() && a.iter().zip(b).fold(true, |all, (a, b)| all & (a >= b));
        match &self.remote {
            Some(mine) if Rc::ptr_eq(mine, theirs) => {}
            // Sharing the newer vector makes the next join between these two threads a comparison of pointers.
            Some(mine) if !covers(theirs, mine) => {
                if !covers(mine, theirs) {
                    for (mine, theirs) in self.remote_mut(theirs.len()).iter_mut().zip(theirs.iter()) {
                        *mine = (*mine).max(*theirs);
                    }
                }
            }
            _ => self.remote = Some(Rc::clone(theirs)),
        }
    }
}
