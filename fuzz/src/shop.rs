//! Turns a fuzzer's bytes into a cart and rules. They are nearly always valid, and share names so that rules match lines.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde_json::{Value, json};

/// The fuzzer's bytes, read as a series of choices.
pub struct Choices<'a>(pub Unstructured<'a>);

impl Choices<'_> {
    pub fn cart(&mut self) -> Result<Value> {
        let lines: Result<Vec<Value>> = (0..self.0.int_in_range(0..=8)?).map(|_| self.line()).collect();
        Ok(json!({
            "lines": lines?, "shipping_cents": self.cents()? - 1, "codes": [self.name()?],
            "attributes": {"channel": self.name()?}, "identifiers": {"card": self.name()?},
        }))
    }

    pub fn rules(&mut self) -> Result<Value> {
        (0..self.0.int_in_range(1..=8)?).map(|index| Ok((format!("rule {index}"), self.rule()?))).collect()
    }

    fn line(&mut self) -> Result<Value> {
        let total = self.maybe(Self::cents)?;
        Ok(json!({
            "sku": self.name()?, "category": self.maybe(Self::name)?, "attributes": {"brand": self.name()?},
            "quantity": self.units()?, "unit_price_cents": total.is_none().then_some(self.cents()? - 1),
            "options": {
                "discountable": self.maybe(|_| Ok(false))?, "total_cents": total,
                "list_price_cents": self.maybe(Self::cents)?, "floor_cents": self.maybe(Self::cents)?,
            },
        }))
    }

    fn rule(&mut self) -> Result<Value> {
        let is_pooled = self.0.arbitrary()?;
        let mut rule = if is_pooled { self.kind_for_a_pool()? } else { self.kind()? };
        if is_pooled {
            rule["pool"] = json!(self.0.choose(&["p", "q"])?);
        } else {
            rule["group"] = json!(self.maybe(Self::name)?);
            rule["stop"] = json!(self.maybe(|_| Ok(true))?);
        }
        rule["target"] = json!(self.maybe(Self::target)?);
        rule["min_subtotal_cents"] = json!(self.maybe(Self::cents)?);
        rule["min_quantity"] = json!(self.maybe(Self::units)?);
        rule["priority"] = json!(self.0.int_in_range(0..=8)?);
        rule["code"] = json!(self.maybe(Self::name)?);
        rule["when"] = json!(self.maybe(Self::channel)?);
        rule["unless"] = json!(self.maybe(Self::channel)?.filter(|_| rule["when"].is_null()));
        rule["requires"] = json!(self.maybe(Self::requirements)?);
        rule["minimums"] = json!(self.maybe(|_| Ok("after_discounts"))?);
        Ok(rule)
    }

    fn kind(&mut self) -> Result<Value> {
        let maximum = self.maybe(Self::cents)?;
        let pick = self.maybe(|_| Ok("cheapest"))?;
        Ok(match self.0.int_in_range(0..=9)? {
            0 => json!({"kind": "percent_off", "percent": self.percent()?, "max_discount_cents": maximum}),
            1 => {
                json!({"kind": "percent_off", "percent": self.percent()?, "max_units": self.units()?, "pick": pick})
            }
            2 => {
                json!({"kind": "unit_off", "amount_cents": self.cents()?, "max_units": self.units()?, "pick": pick})
            }
            3 => {
                json!({"kind": "unit_price", "price_cents": self.cents()? - 1, "max_units": self.units()?, "pick": pick})
            }
            4 => json!({"kind": "fixed_off", "amount_cents": self.cents()?}),
            5 => json!({"kind": "tiered", "tiers": [
                {"min_cents": 0, "amount_cents": self.cents()?},
                {"min_cents": self.cents()?, "percent": self.percent()?},
            ]}),
            6 => json!({"kind": "gift", "get_target": self.target()?, "quantity": self.maybe(Self::units)?}),
            7 => {
                json!({"kind": "free_shipping", "percent": self.maybe(Self::percent)?, "max_discount_cents": maximum})
            }
            _ => self.kind_for_a_pool()?,
        })
    }

    fn kind_for_a_pool(&mut self) -> Result<Value> {
        let maximum = self.maybe(Self::units)?;
        Ok(match self.0.int_in_range(0..=6)? {
            0 => json!({"kind": "percent_off", "percent": self.percent()?, "max_units": maximum}),
            1 => json!({"kind": "unit_off", "amount_cents": self.cents()?, "max_units": maximum}),
            2 => json!({"kind": "unit_price", "price_cents": self.cents()? - 1, "max_units": maximum}),
            3 => json!({
                "kind": "buy_x_get_y", "buy_x": self.units()?, "get_y": self.units()?, "max_applications": maximum,
                "percent": self.maybe(Self::percent)?, "get_target": self.maybe(Self::target)?,
                "spread": self.maybe(|_| Ok(true))?,
            }),
            4 => json!({
                "kind": "bundle_price", "quantity": self.units()?, "price_cents": self.cents()? - 1,
                "max_applications": maximum,
            }),
            5 => json!({
                "kind": "set_price", "slots": self.slots()?, "price_cents": self.cents()? - 1, "max_applications": maximum,
            }),
            _ => {
                json!({"kind": "set_price", "slots": self.slots()?, "percent": self.percent()?, "max_applications": maximum})
            }
        })
    }

    fn slots(&mut self) -> Result<Value> {
        let count = self.0.int_in_range(1..=4)?;
        (0..count)
            .map(|_| Ok(json!({"target": self.target()?, "quantity": self.maybe(Self::units)?})))
            .collect()
    }

    fn requirements(&mut self) -> Result<Value> {
        let requirement = json!({
            "target": self.target()?, "min_quantity": self.maybe(Self::units)?, "min_cents": self.maybe(Self::cents)?,
        });
        Ok(json!([requirement]))
    }

    fn channel(&mut self) -> Result<Value> {
        Ok(json!({"channel": [self.name()?, self.name()?]}))
    }

    fn target(&mut self) -> Result<Value> {
        let list = self.0.choose(&["skus", "categories", "exclude_skus", "exclude_categories"])?;
        let attributes = self.0.choose(&["attributes", "exclude_attributes"])?;
        let bound = self.0.choose(&["min_unit_price_cents", "max_unit_price_cents"])?;
        let flag = self.0.choose(&["reduced", "discounted"])?;
        Ok(json!({
            *list: [self.name()?, self.name()?], *attributes: {"brand": self.maybe(Self::name)?},
            *bound: self.maybe(Self::cents)?, *flag: self.maybe(|choices| choices.0.arbitrary::<bool>())?,
        }))
    }

    /// Chooses a value about one time in four, and otherwise `None`.
    fn maybe<T>(&mut self, choose: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.0.int_in_range(0..=3)? == 3).then(|| choose(self)).transpose()
    }

    fn name(&mut self) -> Result<&'static str> {
        self.0.choose(&["a", "b", "c", "d"]).copied()
    }

    fn percent(&mut self) -> Result<String> {
        let basis_points = self.0.int_in_range(1..=10_000)?;
        Ok(format!("{}.{:02}", basis_points / 100, basis_points % 100))
    }

    fn units(&mut self) -> Result<i64> {
        let most = *self.0.choose(&[3, 10, 1000, 1_000_000_000])?;
        self.0.int_in_range(1..=most)
    }

    fn cents(&mut self) -> Result<i64> {
        let most = *self.0.choose(&[10, 200, 10_000, 1 << 32, i64::MAX])?;
        self.0.int_in_range(1..=most)
    }
}
