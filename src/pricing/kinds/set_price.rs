//! `set_price`: one price, or a percentage off, for a set that fills every slot.
