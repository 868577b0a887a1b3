//! The manual's Python and shell blocks. `release/docs.rs` runs its SQL, and installing has tests of its own.

use std::fs;
use std::process::Command;

use loyalty_tests::shop::{Shop, cart, percent_off};
use loyalty_tests::{Cluster, TestDb, json, output_of, repo_path};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};

use crate::{example, transcript};

#[test]
fn each_python_block_is_part_of_an_example_that_runs() {
    let unindented = |code: &str| code.lines().map(|line| format!("{}\n", line.trim())).collect::<String>();
    let programs = ["python/django_shop.py", "python/sqlalchemy_shop.py"]
        .map(|script| unindented(&fs::read_to_string(example(script)).unwrap()));
    for block in blocks("docs/python.md", "python") {
        assert!(programs.iter().any(|code| code.contains(&unindented(&block))), "no example has:\n{block}");
    }
}

#[test]
fn the_commands_that_run_the_examples_work() {
    let db = TestDb::new();
    db.psql(&["--file", &example("order_trigger.sql")]);
    db.configure(json!({"queues": {"crm": ["order_placed"]}}));
    let run = |block: String| {
        transcript(shell(db.command("sh"), &block).current_dir(repo_path("")).output().unwrap())
    };
    let [payments, orms, invoices, events] = blocks("examples/README.md", "sh").try_into().unwrap();
    for (block, ending) in [
        (payments, "placed order-2: 7500 paid\nexit 0"),
        (orms, "refused total_changed\nexit 0"),
        (invoices, "exit 1"),
    ] {
        let printed = run(block);
        assert!(printed.ends_with(ending), "{printed}");
    }
    // Each checkout and each ORM has placed one order, and the loader three.
    assert_eq!(run(events).lines().filter(|line| line.contains("order_placed")).count(), 7);
}

#[test]
fn the_commands_of_going_live_backing_up_and_moving_work() {
    let [definitions, sweep] = blocks("docs/going-live.md", "sh").try_into().unwrap();
    let [backup, restore, copy_schema] = blocks("docs/operations.md", "sh").try_into().unwrap();
    let (old, new) = (Cluster::new(), Cluster::new());
    let run = |server: &Cluster, block: &str| {
        output_of(shell(server.command("sh"), block).current_dir(old.folder()))
    };

    let [staging, shop] = ["staging", "shop"].map(|name| {
        old.connect().run(&format!("CREATE DATABASE {name}"));
        let conn = old.login(name, "postgres");
        conn.run("CREATE EXTENSION loyalty");
        conn
    });
    staging.create_rule("sale", &percent_off(10));
    assert!(run(&old, &definitions).contains("rule | sale | created"));

    // The page's SQL makes the roles and the procedure, and imports 750 points.
    fs::write(old.folder().join("page.sql"), blocks("docs/going-live.md", "sql").concat()).unwrap();
    run(&old, "psql -X --set=ON_ERROR_STOP=1 --file=page.sql shop");
    run(&old, &sweep);

    shop.place("1", &cart(&[(1, 1000)]));
    run(&old, &backup);
    assert!(run(&new, &restore).contains("(0 rows)"));
    let contents = "SELECT count(*), loyalty.balance('ann') FROM loyalty.orders";
    assert_eq!(new.login("shop", "back_office").text(contents), "1|750");

    new.connect().run("DROP DATABASE shop WITH (FORCE)");
    let host = |server: &Cluster| format!("--host={}", server.folder().display());
    run(&new, &copy_schema.replace("--host=old", &host(&old)).replace("--host=new", &host(&new)));
    assert_eq!(new.login("shop", "back_office").text(contents), "0|0");
}

fn shell(mut sh: Command, block: &str) -> Command {
    sh.args(["-e", "-c", block]);
    sh
}

/// The code of a page's fenced blocks in this language, of which it must have some.
#[track_caller]
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repo_path(page)).unwrap();
    let events = Vec::from_iter(TextMergeStream::new(Parser::new(&text)));
    let code = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))), Event::Text(code)] => {
            (fence.as_ref() == language).then(|| code.to_string())
        }
        _ => None,
    };
    let found = Vec::from_iter(events.windows(2).filter_map(code));
    assert!(!found.is_empty(), "{page} has no {language} block");
    found
}
