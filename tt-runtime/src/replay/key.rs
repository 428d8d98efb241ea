//! All that the engine is given, apart from the bytes of the tensors.
//!
//! A key is the whole description and no digest of it, so two launches cannot meet by chance. Structs are taken apart
//! field by field, so that a new field does not compile until it is added here.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use tt_kernel::__private::Settings;
use tt_kernel_ir::scalar::Word;

use crate::launch::{Binding, ChipIndex, Instance, Placed, PlacedBuffer, PlacedKernel, PlacedTensor, TensorId};
use crate::memory::PageList;
use crate::memory::padding::Padding;

/// What is asked of a launch.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Verify,
    Run(Padding),
}

#[derive(Default)]
pub(super) struct Key {
    pub bytes: Vec<u8>,
    /// What the key names by its address. While these are held, nothing else can come to lie there.
    pub named: Vec<Weak<dyn Any + Send + Sync>>,
}

/// What `Hash` writes for one value is never the start of what it writes for another, so the bytes tell values apart.
impl Hasher for Key {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key only collects bytes")
    }
}

impl Key {
    /// `contents` are those of each tensor.
    pub fn new(placed: &Placed<'_>, contents: &[PageList], purpose: Purpose) -> Self {
        // Each device has a cache of its own.
        let Placed { name, device: _, cores, buffers, semaphores, tensors, kernels, settings, chips } = placed;
        let mut key = Self::default();
        key.add(match purpose {
            Purpose::Verify => 0_u8,
            Purpose::Run(Padding::Zero) => 1,
            Purpose::Run(Padding::Poison) => 2,
        });
        key.add((name, cores, semaphores, [buffers.len(), tensors.len(), kernels.len()]));
        key.add_settings(settings);
        key.add(chips.is_some());
        if let Some(chips) = chips {
            key.add_address_of(&chips.tables);
            for chip in &chips.each {
                key.add(&chip.cores);
            }
        }
        for buffer in buffers {
            key.add_buffer(buffer);
        }
        for (id, pages) in TensorId::enumerate(contents) {
            key.add_tensor(placed, id, pages);
        }
        for kernel in kernels {
            key.add_kernel(kernel);
        }
        key
    }

    fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    fn add_address_of<T: Any + Send + Sync>(&mut self, value: &Arc<T>) {
        self.add(Arc::as_ptr(value));
        self.named.push(Arc::<T>::downgrade(value));
    }

    fn add_settings(&mut self, settings: &Settings) {
        let Settings {
            fidelity,
            bfp8_precise,
            step_limit,
            shuffle,
            check_padding,
            refuse_non_finite,
            allow_dst_fault,
            threads,
            trace,
        } = *settings;
        self.add((fidelity as u8, step_limit, shuffle, threads));
        self.add([bfp8_precise, check_padding, refuse_non_finite, allow_dst_fault, trace]);
    }

    fn add_buffer(&mut self, buffer: &PlacedBuffer) {
        // The programs and the bindings decide the location.
        let PlacedBuffer {
            name,
            format,
            shape,
            depth,
            page_bytes,
            stride,
            slack,
            memory,
            is_shared,
            address,
            is_on,
            scratch,
            location: _,
        } = buffer;
        self.add((name, format, shape, [depth, page_bytes, stride, slack, address], memory, is_shared, is_on, scratch));
    }

    fn add_tensor(&mut self, placed: &Placed<'_>, id: TensorId, pages: &PageList) {
        let PlacedTensor { name, raw, access, location: _ } = &placed.tensors[id];
        self.add((name, *access as u8, raw.layout(), raw.is_persistent));

        // The engine asks two things of an address: how it is aligned, and whether it is the same on another chip. So
        // the layers of a model, whose weights lie at different addresses, share their launches.
        let spec = placed.device.chip().spec();
        let alignment = spec.dram_read_alignment.max(spec.dram_write_alignment).max(spec.l1_alignment);
        self.add(raw.address() % u64::from(alignment));
        if let Some(chips) = &placed.chips {
            let on_first_chip = placed.tensors[chips.tensor_on(ChipIndex::new(0), id)].raw;
            self.add(raw.address().wrapping_sub(on_first_chip.address()));
        }

        // What an output held is never read.
        if *access != tt_kernel_ir::ir::Access::Output {
            pages.hash_written(raw.layout().page_count(), self);
        }
    }

    fn add_kernel(&mut self, kernel: &PlacedKernel) {
        let PlacedKernel { program, index, chip, bindings, formats, instances } = kernel;
        self.add_address_of(program);
        self.add((index, chip, formats, instances.len()));
        for binding in bindings {
            self.add(match *binding {
                Binding::None => (0_u8, 0),
                Binding::Buffer(id) => (1, id.index()),
                Binding::Semaphore(id) => (2, id.index()),
                Binding::Tensor(id) => (3, id.index()),
            });
        }
        let mut earlier: &[Vec<Word>] = &[];
        for Instance { core, words } in instances {
            self.add(core);
            for (param, words) in words.iter().enumerate() {
                // Most arguments are the same on all cores.
                let is_new = earlier.get(param) != Some(words);
                self.add(is_new);
                if is_new {
                    self.add_words(words);
                }
            }
            earlier = words;
        }
    }

    /// Seven bits to a byte, since most words are small.
    fn add_words(&mut self, words: &[Word]) {
        for word in [words.len() as Word].iter().chain(words) {
            let mut rest = word.cast_unsigned();
            while rest >= 0x80 {
                self.bytes.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            self.bytes.push(rest as u8);
        }
    }
}
