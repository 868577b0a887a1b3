//! What a DBA does: the record of changes, moving definitions, health, and the money behind bought points.

mod changes;
mod health;
mod moving;
mod revenue;
mod shop;
