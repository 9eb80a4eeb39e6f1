//! How a record becomes the integers that a [`Table`](crate::Table) stores.

/// A value that converts to and from a few integers. Every value of a type must give the same
/// number of them, and a record at most 24. Small and zero integers take the least room.
pub trait Packed: Copy {
    /// Calls `put` with each integer.
    fn pack(self, put: &mut impl FnMut(u64));
    /// Calls `take` for each integer, in the same order.
    fn unpack(take: &mut impl FnMut() -> u64) -> Self;
}

/// Implements [`Packed`] for a struct, from the list of its fields.
#[macro_export]
macro_rules! packed_struct {
    ($name:ident: $($field:tt),+ $(,)?) => {
        impl $crate::Packed for $name {
            #[inline(always)]
            fn pack(self, put: &mut impl FnMut(u64)) {
                $($crate::Packed::pack(self.$field, put);)+
            }

            #[inline(always)]
            fn unpack(take: &mut impl FnMut() -> u64) -> Self {
                Self { $($field: $crate::Packed::unpack(take)),+ }
            }
        }
    };
}

/// Implements [`Packed`] for an enum without fields, from the list of its variants.
#[macro_export]
macro_rules! packed_enum {
    ($name:ident: $first:ident, $($variant:ident),+ $(,)?) => {
        impl $crate::Packed for $name {
            #[inline(always)]
            fn pack(self, put: &mut impl FnMut(u64)) {
                // The match makes a variant that is missing from the list a compile error.
                match self {
                    Self::$first $(| Self::$variant)+ => put(self as u64),
                }
            }

            #[inline(always)]
            fn unpack(take: &mut impl FnMut() -> u64) -> Self {
                match take() {
                    $(word if word == Self::$variant as u64 => Self::$variant,)+
                    _ => Self::$first,
                }
            }
        }
    };
}

macro_rules! packed_integers {
    ($($integer:ty),+) => {$(
        impl Packed for $integer {
            #[inline(always)]
            fn pack(self, put: &mut impl FnMut(u64)) {
                put(self as u64);
            }

            #[inline(always)]
            fn unpack(take: &mut impl FnMut() -> u64) -> Self {
                take() as Self
            }
        }
    )+};
}

packed_integers!(u16, u32, u64, usize);

impl Packed for bool {
    #[inline(always)]
    fn pack(self, put: &mut impl FnMut(u64)) {
        put(self.into());
    }

    #[inline(always)]
    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        take() != 0
    }
}

/// `T` is one integer, and `None` is stored as 0. `Some(u64::MAX)` comes back one less, which no
/// time or size in a real run reaches.
impl<T: Packed> Packed for Option<T> {
    #[inline(always)]
    fn pack(self, put: &mut impl FnMut(u64)) {
        match self {
            Some(value) => value.pack(&mut |word| put(word.saturating_add(1))),
            None => put(0),
        }
    }

    #[inline(always)]
    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        take().checked_sub(1).map(|word| T::unpack(&mut || word))
    }
}
