//! Which units a target matches, and whether a cart meets a rule's conditions.

use loyalty_tests::Value;

use super::basket::Basket;
use super::fields::{entries, int, items, limit, line_subtotal, quantity};

/// For each name in `wanted`, whether `attributes` has one of its values.
fn attribute_matches(attributes: &Value, wanted: &Value) -> Vec<bool> {
    let has = |own: &Value, value: &Value| own == value || items(own).contains(value);
    entries(wanted).map(|(name, values)| items(values).iter().any(|v| has(&attributes[name], v))).collect()
}

fn has_attributes(attributes: &Value, all_of: &Value, none_of: &Value) -> bool {
    !attribute_matches(attributes, all_of).contains(&false)
        && !attribute_matches(attributes, none_of).contains(&true)
}

fn matches(line: &Value, is_discounted: bool, target: &Value) -> bool {
    let has_sku = |key: &str| items(&target[key]).contains(&line["sku"]);
    let has_category = |key: &str| items(&line["categories"]).iter().any(|c| items(&target[key]).contains(c));
    let lists_nothing = target["skus"].is_null() && target["categories"].is_null();
    let price = line["unit_price_cents"].as_i64().unwrap_or(line_subtotal(line) / int(&line["quantity"]));
    (lists_nothing || has_sku("skus") || has_category("categories"))
        && !has_sku("exclude_skus")
        && !has_category("exclude_categories")
        && has_attributes(&line["attributes"], &target["attributes"], &target["exclude_attributes"])
        && (int(&target["min_unit_price_cents"])..=limit(&target["max_unit_price_cents"])).contains(&price)
        && target["reduced"] != (price >= int(&line["options"]["list_price_cents"]))
        && target["discounted"] != !is_discounted
}

impl Basket<'_> {
    fn matching(&self, target: &Value) -> Vec<usize> {
        let discounts = self.by_line(&self.all(), |unit| unit.price - unit.left);
        let lines = items(&self.cart["lines"]).iter().zip(discounts);
        let by_line: Vec<bool> = lines.map(|(line, discount)| matches(line, discount > 0, target)).collect();
        self.all().into_iter().filter(|&unit| by_line[self.units[unit].line]).collect()
    }

    pub fn targeted(&self, target: &Value) -> Vec<usize> {
        let mut units = self.matching(target);
        units.retain(|&unit| self.line_of(unit)["options"]["discountable"] != false);
        units
    }

    /// What these units count for toward the rule's minimums.
    pub fn spent_on(&self, units: &[usize], rule: &Value) -> i64 {
        let before = units.iter().map(|&unit| self.units[unit].price).sum();
        if rule["minimums"] == "after_discounts" { self.sum(units) } else { before }
    }

    /// The units that the rule makes gifts of: none, if it is of another kind.
    pub fn gifts(&self, rule: &Value) -> Vec<usize> {
        if rule["kind"] != "gift" {
            return Vec::new();
        }
        let mut units = self.cheapest_first(self.in_no_deal(&self.targeted(&rule["get_target"])));
        units.truncate(quantity(rule));
        units
    }

    pub fn qualifies_for(&self, rule: &Value) -> bool {
        let gifts = self.gifts(rule);
        let without_gifts = |mut units: Vec<usize>| {
            units.retain(|unit| !gifts.contains(unit));
            units
        };
        let holds = |requirement: &Value| {
            let units = without_gifts(self.matching(&requirement["target"]));
            units.len() as i64 >= int(&requirement["min_quantity"]).max(1)
                && self.spent_on(&units, rule) >= int(&requirement["min_cents"])
        };
        let least_units = int(&rule["min_quantity"]).max(i64::from(!rule["target"].is_null()));
        has_attributes(&self.cart["attributes"], &rule["when"], &rule["unless"])
            && without_gifts(self.targeted(&rule["target"])).len() as i64 >= least_units
            && self.spent_on(&without_gifts(self.all()), rule) >= int(&rule["min_subtotal_cents"])
            && items(&rule["requires"]).iter().all(holds)
    }
}
