//! Nothing is lost and nobody gets in. Most of these tests run every function of `calls.txt`, which must list
//! all that the catalog has.

mod altered_tables;
mod backup;
mod bad_input;
mod boundary;
mod calls;
mod conventions;
mod crash;
mod hidden_programs;
mod installing;
mod interruption;
mod jsonb;
mod limits;
mod logical_replication;
mod ordinary_input;
mod plans;
mod pooler;
mod programs;
mod replica;
mod rights;
mod shop;
mod surroundings;
mod tokens;
mod without_citus;
