//! Compile errors are interface. After a change to one, or to rustc: `TRYBUILD=overwrite`.

#[test]
#[cfg_attr(
    feature = "embedded",
    ignore = "trybuild would build candle again: use --no-default-features"
)]
fn each_mistake_has_one_message() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
