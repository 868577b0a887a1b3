//! The Debian package, installed over the old version's by a dpkg that is confined to a scratch folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use loyalty_tests::{output_of, repo_path};

use crate::client::{Client, assert_nothing_is_lost, wait_for_more_sales, while_busy};
use crate::server::{Server, copy_files, libraries, new_files, old_files, prefix, sandbox};
use crate::{NEW_LIBRARY, OLD_LIBRARY, OLD_VERSION, UPDATE};

static NEW_PACKAGE: LazyLock<PathBuf> = LazyLock::new(new_package);
static OLD_PACKAGE: LazyLock<PathBuf> = LazyLock::new(old_package);

#[test]
fn checkouts_go_on_while_the_package_is_upgraded() {
    let server = Server::with_shop();
    let (old, new) = (&*OLD_PACKAGE, &*NEW_PACKAGE);
    dpkg(&prefix(), "--install", old);
    let mut clients = Vec::from_iter((0..2).map(|n| Client::new(&server, &format!("member {n}"))));
    let mut newcomers = Vec::new();

    while_busy(&mut clients, || {
        let admin = server.connect();
        // Only a new connection shows that the library's file is there.
        let mut check_out_with = |library: &str| {
            let mut client = Client::new(&server, &format!("newcomer {}", newcomers.len()));
            client.round();
            assert_eq!(libraries(&client.conn), [library]);
            newcomers.push(client);
            wait_for_more_sales(&admin);
        };
        check_out_with(OLD_LIBRARY);
        dpkg(&prefix(), "--unpack", new);
        check_out_with(OLD_LIBRARY);
        dpkg(&prefix(), "--configure", field("Package").as_ref());
        check_out_with(OLD_LIBRARY);
        admin.run(UPDATE);
        check_out_with(NEW_LIBRARY);
    });
    assert_nothing_is_lost(&server, clients.iter().chain(&newcomers));
}

#[test]
fn the_old_library_stays_untouched_until_a_purge() {
    let root = sandbox().join("debian/root");
    let (old, new, name) = (&*OLD_PACKAGE, &*NEW_PACKAGE, field("Package"));
    let dpkg = |action: &str, subject: &Path| dpkg(&root, action, subject);
    let folder = output_of(Command::new(env::var_os("PG_CONFIG").unwrap()).arg("--pkglibdir"));
    let library = |name: &str| root.join(folder.trim().trim_start_matches('/')).join(name);
    // Moving the file away and back, or replacing it with a copy, would change these.
    let identity =
        || fs::metadata(library(OLD_LIBRARY)).map(|file| (file.ino(), file.ctime(), file.ctime_nsec())).ok();
    let diversions = || fs::read_to_string(root.join("var/lib/dpkg/diversions")).unwrap_or_default();

    dpkg("--install", old);
    let installed = identity();
    assert!(installed.is_some());
    for step in ["the upgrade", "a reinstall"] {
        dpkg("--install", new);
        assert_eq!(identity(), installed, "after {step}");
        assert!(library(NEW_LIBRARY).exists());
        assert_eq!(diversions(), "");
    }
    dpkg("--remove", name.as_ref());
    assert_eq!((identity(), library(NEW_LIBRARY).exists()), (installed, false));
    dpkg("--purge", name.as_ref());
    assert_eq!(identity(), None);

    // An upgrade that stops half way leaves nothing behind either.
    dpkg("--install", old);
    dpkg("--unpack", new);
    assert!(identity().is_some());
    dpkg("--purge", name.as_ref());
    assert_eq!((identity(), diversions()), (None, String::new()));
}

fn dpkg(root: &Path, action: &str, subject: &Path) {
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    output_of(
        Command::new("dpkg")
            .arg(format!("--root={}", root.display()))
            .arg(format!("--log={}", root.join("dpkg.log").display()))
            .args(["--force-script-chrootless,depends,not-root,bad-path", action])
            .arg(subject),
    );
}

/// A field of the new package's control file.
fn field(name: &str) -> String {
    output_of(Command::new("dpkg-deb").arg("--field").arg(&*NEW_PACKAGE).arg(name)).trim().to_owned()
}

fn new_package() -> PathBuf {
    let folder = &sandbox().join("debian/new");
    fs::create_dir_all(folder).unwrap();
    let mut script = Command::new(repo_path("scripts/debian/package.sh"));
    output_of(script.arg(new_files()).arg(folder).env("DPKG_DEB_COMPRESSOR_TYPE", "none"));
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

/// Like the released package, it has the old files and no maintainer scripts.
fn old_package() -> PathBuf {
    let folder = &sandbox().join("debian/old");
    let (name, architecture) = (field("Package"), field("Architecture"));
    fs::create_dir_all(folder.join("DEBIAN")).unwrap();
    copy_files(&old_files(), folder);
    let control = format!(
        "Package: {name}\nVersion: {OLD_VERSION}-1\nArchitecture: {architecture}\n\
         Maintainer: nobody <root@localhost>\nDescription: the old version\n"
    );
    fs::write(folder.join("DEBIAN/control"), control).unwrap();
    output_of(Command::new("dpkg-deb").args(["--root-owner-group", "-Znone", "--build"]).arg(folder));
    folder.with_extension("deb")
}
