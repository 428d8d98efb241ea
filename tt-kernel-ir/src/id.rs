//! A type for each kind of index, so that one cannot be used in place of another.

/// Declares an index type. It indexes vectors and slices directly, and prints as its number.
#[macro_export]
macro_rules! id {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident;)*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $visibility struct $name(u32);

        #[allow(dead_code, reason = "not every kind of index needs every method")]
        impl $name {
            /// The id of the item at `index`.
            #[inline]
            pub const fn new(index: usize) -> Self {
                assert!(index <= u32::MAX as usize, "every list of a program is limited to far fewer items");
                Self(index as u32)
            }

            /// The position of the item.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// Adds `item` to the end of `items`, and returns its id.
            pub fn push<T>(items: &mut ::std::vec::Vec<T>, item: T) -> Self {
                items.push(item);
                Self::new(items.len() - 1)
            }

            /// The ids of all `items`.
            pub fn all<T>(items: &[T]) -> impl DoubleEndedIterator<Item = Self> + Clone + use<T> {
                (0..items.len()).map(Self::new)
            }

            /// Each of `items` with its id.
            pub fn enumerate<T>(items: &[T]) -> impl DoubleEndedIterator<Item = (Self, &T)> + Clone {
                items.iter().enumerate().map(|(index, item)| (Self::new(index), item))
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::std::fmt::Display::fmt(&self.0, f)
            }
        }

        $crate::id!(@index $name, [T]);
        $crate::id!(@index $name, ::std::vec::Vec<T>);
    )*};
    (@index $name:ident, $list:ty) => {
        impl<T> ::std::ops::Index<$name> for $list {
            type Output = T;

            #[inline]
            #[track_caller]
            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> ::std::ops::IndexMut<$name> for $list {
            #[inline]
            #[track_caller]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}
