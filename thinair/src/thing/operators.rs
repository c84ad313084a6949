//! An answer compares, iterates and does arithmetic as its value does. The results are bare values.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Not, Rem, Sub};

use serde_json::Value;

use super::Answer;

impl<T: PartialEq> PartialEq for Answer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Eq> Eq for Answer<T> {}

impl<T: PartialOrd> PartialOrd for Answer<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (**self).partial_cmp(other)
    }
}

macro_rules! compare_with {
    ($([$($generics:tt)*] $other:ty),*) => {$(
        impl<$($generics)* T: PartialEq<$other>> PartialEq<$other> for Answer<T> {
            fn eq(&self, other: &$other) -> bool {
                **self == *other
            }
        }

        impl<$($generics)* T: PartialOrd<$other>> PartialOrd<$other> for Answer<T> {
            fn partial_cmp(&self, other: &$other) -> Option<Ordering> {
                (**self).partial_cmp(other)
            }
        }
    )*};
}

compare_with!([] bool, [] char, [] str, ['a,] &'a str, [] String, [] Value);
compare_with!([U,] Option<U>, [U,] Vec<U>, [U, const N: usize,] [U; N]);

macro_rules! arithmetic {
    ($number:ty: $($Operator:ident $method:ident),*) => {$(
        impl $Operator<$number> for Answer<$number> {
            type Output = $number;

            fn $method(self, other: $number) -> $number {
                (*self).$method(other)
            }
        }

        impl $Operator<$number> for &Answer<$number> {
            type Output = $number;

            fn $method(self, other: $number) -> $number {
                (**self).$method(other)
            }
        }

        impl $Operator<Answer<$number>> for $number {
            type Output = $number;

            fn $method(self, other: Answer<$number>) -> $number {
                self.$method(*other)
            }
        }

        impl $Operator for Answer<$number> {
            type Output = $number;

            fn $method(self, other: Self) -> $number {
                (*self).$method(*other)
            }
        }
    )*};
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        compare_with!([] $number);
        arithmetic!($number: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl<T: Neg> Neg for Answer<T> {
    type Output = T::Output;

    fn neg(self) -> T::Output {
        -self.into_value()
    }
}

impl<T: Not> Not for Answer<T> {
    type Output = T::Output;

    fn not(self) -> T::Output {
        !self.into_value()
    }
}

impl<T: IntoIterator> IntoIterator for Answer<T> {
    type Item = T::Item;
    type IntoIter = T::IntoIter;

    fn into_iter(self) -> T::IntoIter {
        self.into_value().into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Answer<Vec<T>> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
