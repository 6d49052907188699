//! One argument of a launch, and whether it fits a parameter.

use crate::backend::memory;
use crate::cast;

#[derive(Clone, Copy)]
pub(crate) struct Argument {
    /// As written. Empty where that is not known.
    pub text: &'static str,
    pub size: usize,
    pub value: Value,
}

#[derive(Clone, Copy)]
pub(crate) enum Value {
    Integer(i128),
    Float,
    Address,
    Other,
}

macro_rules! primitives {
    ($($integer:ty),*) => {
        /// For a `T` that is a reference to a primitive. With it goes the place that it refers to.
        #[inline]
        pub(crate) fn behind_reference<T>(text: &'static str, reference: &T) -> Option<(Self, usize)> {
            None$(.or_else(|| Self::behind::<T, $integer>(text, reference)))*
                .or_else(|| Self::behind::<T, f32>(text, reference))
                .or_else(|| Self::behind::<T, f64>(text, reference))
        }

        #[inline]
        pub(crate) fn of<T>(text: &'static str, value: &T) -> Self {
            let integer = None$(.or_else(|| cast::view::<T, $integer>(value).map(|&integer| widened(integer))))*;
            let value = match integer {
                Some(integer) => Value::Integer(integer),
                None if cast::is::<T, f32>() || cast::is::<T, f64>() => Value::Float,
                None if cast::pointer(value).is_some() => Value::Address,
                None => Value::Other,
            };
            Self { text, size: size_of::<T>(), value }
        }
    };
}

fn widened(integer: impl TryInto<i128>) -> i128 {
    integer.try_into().unwrap_or(i128::MAX)
}

impl Argument {
    primitives!(bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

    #[inline]
    fn behind<T, Primitive: 'static>(text: &'static str, reference: &T) -> Option<(Self, usize)> {
        cast::view_borrow::<T, Primitive>(reference)
            .map(|value| (Self::of(text, value), std::ptr::from_ref(value).addr()))
    }

    pub(crate) fn buffer(text: &'static str) -> Self {
        Self { text, size: size_of::<u64>(), value: Value::Address }
    }

    /// A `CUdeviceptr` is an integer, so only the driver can tell.
    pub(crate) fn recognise_address(&mut self) {
        if matches!(self.value, Value::Integer(integer) if u64::try_from(integer).ok().and_then(memory::buffer_id).is_some())
        {
            self.value = Value::Address;
        }
    }

    /// The driver copies as many bytes as the parameter has, so a wider integer works while its value fits.
    pub(super) fn fits(&self, parameter_size: usize) -> bool {
        match self.value {
            Value::Integer(integer) if (1..self.size).contains(&parameter_size) => {
                // The driver does not say whether the parameter is signed.
                let end = 1 << (8 * parameter_size);
                (-end / 2..end).contains(&integer)
            }
            _ => self.size == parameter_size,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Argument;

    #[test]
    fn only_an_integer_may_be_wider_than_its_parameter_and_only_while_its_value_fits() {
        for (argument, size, expected) in [
            (Argument::of("largest unsigned", &u64::from(u32::MAX)), 4, true),
            (Argument::of("one more", &(1u64 << 32)), 4, false),
            (Argument::of("smallest signed", &i64::from(i32::MIN)), 4, true),
            (Argument::of("one less", &(i64::from(i32::MIN) - 1)), 4, false),
            (Argument::of("a flag", &1i32), 1, true),
            (Argument::of("the widest", &u128::MAX), 8, false),
            (Argument::of("narrower", &1i32), 8, false),
            (Argument::of("a bool", &true), 4, false),
            (Argument::of("a double", &0f64), 4, false),
            (Argument::of("a float", &0f32), 4, true),
            (Argument::of("null", &std::ptr::null::<u8>()), 4, false),
            (Argument::of("a struct", &[0u32; 2]), 4, false),
        ] {
            assert_eq!(argument.fits(size), expected, "{}", argument.text);
        }
    }
}
