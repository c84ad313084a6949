use thinair::prelude::*;

struct Invoice;

fn main() {
    let mut mail = Thing::new("a mail");
    let _ = imagine!(mail.extract()).returns::<Invoice>();
}
