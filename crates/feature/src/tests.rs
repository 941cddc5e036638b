//! Tests of edits, commands and rollback decisions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testcraft_domain::RepoPath;

use super::*;

fn edited(text: &str, operation: Operation, anchor: Option<&str>, content: &str) -> Result<String, String> {
    FileEdit::new(RepoPath::new("a").unwrap(), operation, anchor.map(Into::into), content).applied_to(text)
}

fn command(text: &str) -> Command {
    Command::new(text, RepoPath::root())
}

#[test]
fn each_operation_keeps_the_files_line_ends_and_its_mark() {
    for (operation, anchor, expected) in [
        (Operation::Append, None, "a\nb c\nd\nx\ny\n"),
        (Operation::Prepend, None, "x\ny\na\nb c\nd"),
        (Operation::Replace, Some("a\nb"), "x\ny c\nd"),
        (Operation::InsertBefore, Some("c"), "a\nx\ny\nb c\nd"),
        (Operation::InsertAfter, Some("b"), "a\nb c\nx\ny\nd"),
        (Operation::InsertAfter, Some("c\n"), "a\nb c\nx\ny\nd"),
        (Operation::InsertAfter, Some("d"), "a\nb c\nd\nx\ny\n"),
    ] {
        for saved in [|text: &str| text.to_owned(), |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(edited(&saved("a\nb c\nd"), operation, anchor, "x\ny"), Ok(saved(expected)), "{operation:?}");
        }
    }
}

#[test]
fn an_anchor_is_text_unless_it_says_otherwise() {
    assert_eq!(edited("f(x)\nfx\n", Operation::Replace, Some("f(x)"), "$0"), Ok("$0\nfx\n".into()));
    let edit = FileEdit::new(RepoPath::new("a").unwrap(), Operation::Replace, Some("^f(x)$".into()), "g");
    assert_eq!(FileEdit { regex: true, ..edit }.applied_to("f(x)\r\nfx\r\n"), Ok("f(x)\r\ng\r\n".into()));
}

#[test]
fn the_commands_of_common_tools_are_known() {
    for back in ["npx knex migrate:down", "npm run migrate:rollback", "alembic downgrade -1", "bin/rails db:rollback"] {
        assert!(command(back).steps_back() && command(back).is_a_migration() && !command(back).migrates(), "{back}");
    }
    for forward in ["npx knex migrate:latest", "npm run migrate", "alembic upgrade head", "./manage.py migrate"] {
        assert!(command(forward).migrates() && !command(forward).steps_back(), "{forward}");
    }
    assert!(!command("alembic downgrade 1a2b").steps_back() && !command("ls migrations").migrates());
}

#[test]
fn a_migration_is_taken_back_only_if_it_took_place() {
    let state = |tables: &[&str], migrations: Option<&[&str]>| DatabaseState {
        objects: tables.iter().map(|name| (format!("table {name}"), String::new())).collect(),
        has_ledger: migrations.is_some(),
        migrations: migrations.unwrap_or_default().iter().map(ToString::to_string).collect(),
    };
    let need = |rollback: &str, done: usize, states: Option<[&DatabaseState; 2]>| {
        let database_before = states.map(|[before, _]| before.clone());
        let step = TaskRun { commands: Count { begun: 1, done }, database_before, ..TaskRun::default() };
        let mut task = Task { commands: vec![command("migrate up")], ..Task::default() };
        task.rollback.commands.push(command(rollback));
        step.rollback_decision(
            &task,
            0,
            RollbackEvidence { database: states.map(|[_, now]| now), ..RollbackEvidence::default() },
        )
    };
    let (first, bare) = (state(&["a"], Some(&["1"])), state(&["a"], None));
    let (second, half) = (state(&["a"], Some(&["1", "2"])), state(&["a", "b"], Some(&["1"])));
    let third = state(&["a"], Some(&["1", "2", "3"]));
    for back in ["migrate down", "npm run db:down", "make db-down", "npm run rollback", "./back.sh"] {
        assert_eq!(need(back, 0, Some([&first, &second])), RollbackDecision::Run);
        assert_eq!(need(back, 0, Some([&first, &half])), RollbackDecision::NothingToTakeBack);
        assert_eq!(need(back, 1, None), RollbackDecision::Run);
        for (done, states) in [(1, Some([&first, &first])), (0, Some([&first, &third])), (0, None)] {
            assert!(matches!(need(back, done, states), RollbackDecision::Unsafe(_)), "{back}");
        }
    }
    assert_eq!(need("migrate.py undo-b", 0, Some([&bare, &bare])), RollbackDecision::NothingToTakeBack);
    assert_eq!(need("migrate.py undo-b", 1, Some([&first, &first])), RollbackDecision::Run);
    assert_eq!(need("psql -c 'DROP TABLE b'", 0, Some([&first, &half])), RollbackDecision::Run);
    for tables in ["if exists \"A\"", "public.a", "b, a"] {
        assert!(matches!(
            need(&format!("psql -c 'drop table {tables}'"), 0, Some([&first, &half])),
            RollbackDecision::Unsafe(_)
        ));
    }
}

#[test]
fn a_damaged_plan_is_refused_or_can_be_played_and_written_again() {
    let yaml = include_str!("../../../fixtures/migrated/plan.yaml");
    let json = serde_json::to_string_pretty(&Plan::read(yaml).unwrap()).unwrap();
    testcraft_damage::check(&[yaml, &json], 150, |text| {
        let Ok(plan) = Plan::read(text) else { return };
        let read =
            |path: &RepoPath| Ok(["app/main.py", "app/old.py"].contains(&path.as_str()).then(|| "# routes\n".into()));
        simulate_plan(&plan, &read).into_iter().for_each(|simulated| assert_eq!(simulated.len(), plan.tasks.len()));
        assert!(plan.tasks.iter().flat_map(Task::checks).all(|check| !check.to_string().is_empty()));
        assert_eq!(Plan::read(&plan.to_yaml().unwrap()).unwrap(), plan);
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn an_insertion_adds_its_own_line_and_changes_no_other(
        before in "[aé \n]{0,8}", after in "[aé \n]{0,8}", is_after: bool
    ) {
        let text = format!("{before}@{after}");
        let operation = if is_after { Operation::InsertAfter } else { Operation::InsertBefore };
        let mut lines: Vec<&str> = text.lines().collect();
        lines.insert(before.matches('\n').count() + usize::from(is_after), "new");
        let result = edited(&text, operation, Some("@"), "new").unwrap();
        prop_assert_eq!(Vec::from_iter(result.lines()), lines);
    }

    #[test]
    fn any_text_survives_yaml_and_json(content in "[ a1:#\\-\"'\\\\é\t\r\n~|{]{0,10}") {
        let mut task = Task::new("a", content.clone(), Category::Api);
        task.files.create.push(NewFile::new(RepoPath::new("a").unwrap(), content));
        let plan = Plan::new("", vec![task]);
        prop_assert_eq!(&Plan::read(&plan.to_yaml().unwrap()).unwrap(), &plan);
        prop_assert_eq!(&Plan::read(&serde_json::to_string(&plan).unwrap()).unwrap(), &plan);
    }
}
