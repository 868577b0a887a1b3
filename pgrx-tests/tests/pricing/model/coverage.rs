//! Shows that the random cases test each key: some case must get another price when the key is left out.

use loyalty_tests::Value;

use super::fields::entries;

/// The keys that have not mattered yet. `key=text` stands for the key with that value.
pub struct Untested(Vec<&'static str>);

impl Untested {
    pub fn new(keys: &'static str) -> Self {
        Self(keys.split_whitespace().collect())
    }

    pub fn note<T: PartialEq>(&mut self, case: &Value, price: impl Fn(&Value) -> T) {
        if !self.0.is_empty() {
            let with_all_keys = price(case);
            self.0.retain(|key| {
                let simpler = without(case, key);
                simpler == *case || price(&simpler) == with_all_keys
            });
        }
    }

    #[track_caller]
    pub fn assert_none(&self) {
        assert_eq!(self.0, [""; 0], "these keys never changed a price");
    }
}

fn without(document: &Value, key: &str) -> Value {
    let is_meant = |name: &str, value: &Value| match key.split_once('=') {
        Some((key, text)) => name == key && value == text,
        None => name == key,
    };
    match document {
        Value::Array(elements) => elements.iter().map(|element| without(element, key)).collect(),
        Value::Object(_) => {
            let kept = entries(document).filter(|(name, value)| !is_meant(name, value));
            kept.map(|(name, value)| (name, without(value, key))).collect()
        }
        _ => document.clone(),
    }
}
