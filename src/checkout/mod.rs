//! Whatever spans points, pricing and eligibility.

mod configure;
