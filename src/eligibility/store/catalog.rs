//! The queries that read none of the extension's tables. They look users' tables and functions up in the catalog, or
//! have PostgreSQL parse a text.

use crate::eligibility::values::{LiteralChecker, Type};
use crate::error::Result;
use crate::pg::row::{FromRow, ToRow};
use crate::pg::{Db, Ending, Oid, Query, SubtransactionError, sql};
use crate::sql_text::quote_name;

/// A user's table or function.
pub struct UserObject {
    /// The name, qualified and quoted.
    pub name: String,
    /// Whether the object is of the right kind, and will outlast the session.
    pub is_usable: bool,
    /// Whether the caller may read the table or call the function.
    pub is_granted: bool,
}

fn object(db: &Db, query: &Query, oid: Oid) -> Result<Option<UserObject>> {
    let row = db.read_one::<(String, String, bool, bool)>(query, (oid, db.caller()))?;
    Ok(row.map(|(schema, name, is_usable, is_granted)| UserObject {
        name: format!("{}.{}", quote_name(&schema), quote_name(&name)),
        is_usable,
        is_granted,
    }))
}

pub fn relation(db: &Db, oid: Oid) -> Result<Option<UserObject>> {
    let query = sql!(
        "SELECT n.nspname::text, c.relname::text,
                c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't',
                has_table_privilege($2, c.oid, 'SELECT') AND has_schema_privilege($2, n.oid, 'USAGE')
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1"
    );
    object(db, query, oid)
}

pub fn function(db: &Db, oid: Oid) -> Result<Option<UserObject>> {
    let query = sql!(
        "SELECT n.nspname::text, p.proname::text,
                p.prokind = 'f' AND p.proretset AND p.pronargs = 1 AND p.provariadic = 0
                    AND n.nspname NOT LIKE 'pg\\_temp\\_%'
                    AND p.proargtypes[0] = 'text[]'::regtype
                    AND ARRAY['text', 'jsonb']::regtype[]::oid[] = coalesce(
                        p.proallargtypes[2:],
                        ARRAY(SELECT a.atttypid FROM pg_type t JOIN pg_attribute a ON a.attrelid = t.typrelid
                              WHERE t.oid = p.prorettype AND a.attnum > 0 AND NOT a.attisdropped
                              ORDER BY a.attnum)),
                has_function_privilege($2, p.oid, 'EXECUTE') AND has_schema_privilege($2, n.oid, 'USAGE')
         FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.oid = $1"
    );
    object(db, query, oid)
}

/// Finds the function that takes `text[]` and has this name, which must include the schema.
pub fn find_provider_function(db: &Db, name: &str) -> Result<Option<Oid>> {
    let query = sql!(
        "SELECT p.oid FROM parse_ident($1) parts, pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
         WHERE cardinality(parts) = 2 AND n.nspname = parts[1]::name AND p.proname = parts[2]::name
           AND p.pronargs = 1 AND p.proargtypes[0] = 'text[]'::regtype"
    );
    unless_malformed(db, query, (name,))
}

/// The names of the columns that have a non-deterministic collation. `relation` is a qualified name.
pub fn nondeterministic_columns(db: &Db, relation: &str) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT a.attname::text FROM pg_attribute a JOIN pg_collation c ON c.oid = a.attcollation
         WHERE a.attrelid = to_regclass($1) AND NOT a.attisdropped AND NOT c.collisdeterministic"
    );
    db.read(query, (relation,))
}

/// The `sub` of `request.jwt.claims`, if that is set and is JSON.
pub fn jwt_subject(db: &Db) -> Result<Option<String>> {
    let query = sql!("SELECT $1::jsonb ->> 'sub'");
    Ok(unless_malformed::<Option<String>>(db, query, (db.original_jwt_claims(),))?.flatten())
}

/// Runs a query that casts a text. Gives None if the text is not a value of the type.
fn unless_malformed<T: FromRow>(db: &Db, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
    match db.try_subtransaction(|| db.read_one(query, parameters).map(Ending::Undo)) {
        Ok(row) => Ok(row),
        Err(SubtransactionError::Raised(caught))
            if matches!(caught.sqlstate().get(..2), Some("22" | "54")) =>
        {
            Ok(None)
        }
        Err(error) => Err(error.pass_on()),
    }
}

/// Has PostgreSQL check literals.
pub struct CatalogLiterals<'a>(pub &'a Db);

impl LiteralChecker for CatalogLiterals<'_> {
    fn is_valid(&self, text: &str, ty: &Type) -> Result<bool> {
        let query = match ty {
            Type::Enum(name) => {
                let query =
                    sql!("SELECT true FROM pg_enum WHERE enumtypid = to_regtype($2) AND enumlabel = $1");
                return Ok(self.0.read_one::<bool>(query, (text, name))?.is_some());
            }
            Type::Interval => sql!("SELECT $1::interval IS NOT NULL"),
            Type::Double => sql!("SELECT $1::float8 IS NOT NULL"),
            _ => sql!("SELECT $1::numeric IS NOT NULL"),
        };
        Ok(unless_malformed::<bool>(self.0, query, (text,))?.is_some())
    }

    fn digits(&self, number: &str) -> Result<usize> {
        let length = self.0.read_one::<i32>(sql!("SELECT length($1::numeric::text)"), (number,))?;
        Ok(length.unwrap_or(0) as usize)
    }

    fn elements(&self, text: &str) -> Result<Option<Vec<Option<String>>>> {
        unless_malformed(self.0, sql!("SELECT $1::text[]"), (text,))
    }
}
