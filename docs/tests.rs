//! Compiles and runs the code in these pages. The README's is thinair's own crate doc.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!(stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(things plans types confidence models testing saving);
