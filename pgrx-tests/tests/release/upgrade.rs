//! Every released version's data lives on in this build, whether it comes by dump or by `ALTER EXTENSION UPDATE`.
//! These run on this build's library alone. `pgrx-tests/upgrade` has the tests that need the old one.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use loyalty_tests::Cluster;
use loyalty_tests::release::{assert_answers, definitions};

use crate::{assert_same_text, beside_the_tests, freeze, read, sample};

pub const RELEASED: [&str; 2] = ["0.1.0", "0.2.0"];
const CREATE_EXTENSION: &str = "CREATE EXTENSION IF NOT EXISTS loyalty WITH SCHEMA loyalty";

static RELEASES: LazyLock<Vec<Release>> = LazyLock::new(|| {
    if freeze::is_wanted() {
        freeze::keep_current_version();
    }
    let folders = fs::read_dir(beside_the_tests("fixtures")).unwrap().map(Result::unwrap);
    folders
        .map(|entry| Release { version: entry.file_name().into_string().unwrap(), folder: entry.path() })
        .collect()
});

#[test]
fn every_released_version_is_kept() {
    let mut kept = Vec::from_iter(RELEASES.iter().map(|release| release.version.as_str()));
    kept.sort_unstable();
    assert_eq!(kept, RELEASED, "`make freeze` keeps a version, and RELEASED lists it");
}

#[test]
fn a_released_dump_restores_with_its_contents() {
    for release in RELEASES.iter() {
        release.assert_answers(&release.restored());
    }
}

#[test]
fn an_updated_release_equals_a_fresh_install() {
    for release in RELEASES.iter() {
        let updated = release.installed();
        updated.connect().run("ALTER EXTENSION loyalty UPDATE");
        let advice = format!(
            "{} once updated is not what a fresh install is. A change to sql/ needs a new version and an upgrade script.",
            release.version
        );
        assert_same_text(&definitions(&release.restored()), &definitions(&updated), &advice);
        release.assert_answers(&updated);
    }
}

#[test]
fn a_released_order_has_movements_and_can_be_amended() {
    const EVERY_ROW: &str =
        "SELECT * FROM loyalty.order_movements WHERE kind <> 'amended' AND key IS DISTINCT FROM 'end'
                             ORDER BY program, order_id, sequence, line_id";
    const UNEVEN: &str = "
        SELECT order_id FROM loyalty.orders o JOIN loyalty.order_movements m USING (program, order_id)
        GROUP BY program, order_id, o.total_cents, o.refunded_cents
        HAVING sum(m.money_cents) <> o.total_cents - o.refunded_cents
            OR sum(m.discount_cents) <> (SELECT coalesce(sum(discount_cents), 0) FROM loyalty.discount_movements d
                                         WHERE (d.program, d.order_id) = (o.program, o.order_id))
        UNION ALL SELECT subject FROM loyalty.verify()";
    let cluster = RELEASES.iter().find(|release| release.version == "0.1.0").unwrap().restored();
    let conn = cluster.connect();
    conn.set_now("2027-03-01Z");
    assert_eq!(
        conn.rows("SELECT key, sum(-money_cents) FROM loyalty.order_movements WHERE sequence > 1 GROUP BY key ORDER BY key"),
        conn.rows("SELECT key, sum(refund_cents) FROM loyalty.refunds GROUP BY key ORDER BY key")
    );
    let before = conn.rows(EVERY_ROW);
    for change in [
        "SELECT",
        "SELECT loyalty.amend_order('full', 'again', crm.cart('full'))",
        "SELECT loyalty.cancel_order('full', 'end')",
    ] {
        conn.run(change);
        assert_eq!((conn.rows(UNEVEN), &conn.rows(EVERY_ROW)), (Vec::new(), &before), "after {change}");
    }
}

struct Release {
    version: String,
    folder: PathBuf,
}

impl Release {
    /// Its dump, in this build's extension.
    fn restored(&self) -> Cluster {
        self.load_dump(CREATE_EXTENSION)
    }

    /// Its dump, in the extension that its own script makes. That script is installed under another version's
    /// name, with an empty step to the real one, so that it never replaces this build's script.
    fn installed(&self) -> Cluster {
        let (scripts, version) = (freeze::extension_folder(), &self.version);
        fs::copy(self.folder.join("install.sql"), scripts.join(format!("loyalty--kept{version}.sql")))
            .unwrap();
        fs::write(scripts.join(format!("loyalty--kept{version}--{version}.sql")), "").unwrap();
        let cluster = self.load_dump(&format!("{CREATE_EXTENSION} VERSION 'kept{version}'"));
        let installed =
            cluster.connect().text("SELECT extversion FROM pg_extension WHERE extname = 'loyalty'");
        assert_eq!(installed, format!("kept{version}"));
        cluster
    }

    fn load_dump(&self, create_extension: &str) -> Cluster {
        let cluster = Cluster::new();
        sample::run_script(
            &cluster,
            &read(&self.folder.join("dump.sql")).replace(CREATE_EXTENSION, create_extension),
        );
        cluster
    }

    #[track_caller]
    fn assert_answers(&self, cluster: &Cluster) {
        assert_answers(&cluster.connect(), &self.version, &read(&self.folder.join("answers.txt")));
    }
}
