#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use loyalty_fuzz::shop::Choices;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut choices = Choices(Unstructured::new(bytes));
    if let (Ok(cart), Ok(rules)) = (choices.cart(), choices.rules()) {
        loyalty_fuzz::checks::pricing(&cart, &rules);
    }
});
