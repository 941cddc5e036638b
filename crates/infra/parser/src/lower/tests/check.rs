//! What the check blames a plan for.

use std::collections::BTreeMap;

use testcraft_domain::RepoPath;
use testcraft_feature::{Command, IntegrationKind, IntegrationPoint, NewFile, Plan, Severity, Task, simulate_plan};
use testcraft_map::Disk;
use testcraft_map::model::IntegrationReport;

use super::{Lowerings, codebase, files, same};

const PROJECT: &str = r#"
        --- package.json
        { "dependencies": { "fastify": "5", "knex": "3" } }
        --- migrations/001_users.sql
        CREATE TABLE users (id serial PRIMARY KEY, email text NOT NULL);
        --- server.ts
        import Fastify from 'fastify';
        import { EventEmitter } from 'node:events';
        export const app = Fastify(), bus = new EventEmitter();
        const body = { required: ['email'], properties: { email: { type: 'string' } } };
        app.post('/api/users', { schema: { body } }, async () => ({ id: 1 }));
        app.get('/api/me', { preHandler: authenticate }, me);
        bus.on('joined', ({ email }) => email);
        --- Card.tsx
        export const Card = (props: { title: string }) => <b />;
        --- shop/__init__.py
        --- shop/cart.py
        from shop.tax import rate
        from shop.tax import long_gone
        def total(items, *, discount=0): ...
        --- shop/tax.py
        def rate(): ...
        --- shop/_version.py"#;
const IGNORED: &str = "shop/_version.py";

struct Files(BTreeMap<RepoPath, String>);

impl Disk for Files {
    fn exists(&self, path: &RepoPath) -> bool {
        self.0.contains_key(path)
    }

    fn text(&self, path: &RepoPath) -> Option<String> {
        self.0.get(path).cloned()
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Writes these files whole; one that says `deleted` is.
fn task(id: &str, text: &str) -> Task {
    let mut task = Task { id: id.into(), ..Task::default() };
    for (path, content) in files(text) {
        task.files.delete.extend(PROJECT.contains(&format!("--- {path}\n")).then(|| path.clone()));
        task.files.create.extend((content != "deleted\n").then(|| NewFile { path, content, ..NewFile::default() }));
    }
    task
}

fn report(tasks: Vec<Task>) -> IntegrationReport {
    let (plan, mut all) = (Plan::new("", tasks), files(PROJECT));
    let disk = Files(all.iter().cloned().collect());
    all.retain(|(path, _)| path.as_str() != IGNORED);
    let simulated = simulate_plan(&plan, &|path| Ok(disk.text(path).map(String::into_bytes))).unwrap();
    testcraft_map::check(codebase(&all), &simulated, &Lowerings, &disk).unwrap()
}

/// A blocker has a `!`.
#[track_caller]
fn finds(tasks: Vec<Task>, expected: &[&str]) {
    let line = |finding: testcraft_feature::Finding| {
        let place = finding.path.zip(finding.line).map(|(path, line)| format!("{path}:{line}")).unwrap_or_default();
        format!(
            "{} {}{} {place}",
            finding.task,
            finding.kind,
            if finding.severity == Severity::Blocker { "!" } else { "" }
        )
    };
    same(report(tasks).findings.into_iter().map(line), expected);
}

#[test]
fn what_was_broken_already_is_not_blamed_even_if_it_moves() {
    let cart = "# moved down\nfrom shop.tax import rate, long_gone";
    for text in
        [format!("--- shop/cart.py\n{cart}"), format!("--- shop/cart.py\ndeleted\n--- shop/new/cart.py\n{cart}")]
    {
        let report = report(vec![task("a", &text)]);
        assert_eq!(report.findings, []);
        same(
            report.already_broken.iter().map(|problem| format!("{} {}", problem.at.line, problem.message)),
            &["2 shop/tax.py does not export long_gone"],
        );
    }
}

#[test]
fn imports_and_exports() {
    let text = "
        --- shop/new.py
        from shop import cart, _version, nothing
        from shop.tax import rates
        import shop.gone, left_pad
        try:
            from shop.speedups import fast
        except ImportError: ...
        cart.totals([])
        cart.total([], rebate=1)
        --- new.ts
        import server, { app } from './server';
        app.register(routes);
        --- shop/broken.py
        def (";
    let expected = [
        "a missing_export! new.ts:1",
        "a undefined_name! new.ts:2",
        "a syntax_error! shop/broken.py:1",
        "a missing_export! shop/new.py:1",
        "a missing_export! shop/new.py:2",
        "a missing_module! shop/new.py:3",
        "a missing_export! shop/new.py:7",
        "a wrong_arguments! shop/new.py:8",
        "a undeclared_package shop/new.py:3",
        "a missing_module shop/new.py:5",
    ];
    finds(vec![task("a", text)], &expected);
}

#[test]
fn what_python_would_find_is_no_finding() {
    let text = "
        --- shop/wide/__init__.py
        from shop import *
        try:
            from shop.wide import tax as chosen
        except ImportError:
            from shop import tax as chosen
        --- shop/wide/tax.py
        extra = 1
        --- shop/setup.py
        from shop import tax
        tax.outbox = []
        --- shop/new.py
        import shop.tax
        from shop.wide import tax, chosen
        print(tax.extra, chosen.extra, shop.tax.outbox)";
    finds(vec![task("a", text)], &[]);
}

#[test]
fn a_finding_shows_both_sides_and_the_likely_slip() {
    let found = report(vec![task("a", "--- q.py\n\ndb.execute('SELECT emails FROM users')")]).findings.remove(0);
    assert_eq!(
        (found.message.as_str(), found.hint.as_deref()),
        ("the table users has no column emails", Some("did you mean email?"))
    );
    let sides = [
        "q.py:2: db.execute('SELECT emails FROM users')",
        "migrations/001_users.sql:1: CREATE TABLE users (id serial PRIMARY KEY, email text NOT NULL);",
    ];
    assert_eq!(found.evidence, sides);
}

#[test]
fn taking_away_what_others_use_blocks() {
    let query = task("a", "--- q.py\nrun('SELECT id FROM users')\ndef run(sql): ...");
    finds(vec![query, task("b", "--- migrations/002.sql\nDROP TABLE users;")], &["b missing_table! q.py:1"]);
    finds(vec![task("a", "--- shop/tax.py\ndeleted")], &["a missing_module! shop/cart.py:1"]);
    finds(vec![task("a", "--- shop/tax.py\ndef share(): ...")], &["a missing_export! shop/cart.py:1"]);
}

#[test]
fn order_matters_to_what_a_task_uses_and_not_to_what_it_leaves() {
    let (user, provider) =
        (task("a", "--- shop/new.py\nfrom shop.later import x"), task("b", "--- shop/later.py\nx = 1"));
    finds(vec![provider.clone(), user.clone()], &[]);
    let found = report(vec![user, provider]).findings.remove(0);
    assert_eq!(
        (found.severity, found.hint.as_deref()),
        (Severity::Blocker, Some("task b provides it only later: make a depend on b"))
    );
    let renamed = task("a", "--- shop/tax.py\ndef share(): ...");
    finds(
        vec![renamed, task("b", "--- shop/cart.py\nfrom shop.tax import share")],
        &["a missing_export shop/cart.py:1"],
    );
    let routes = task("a", "--- routes.ts\nexport const routes = async (fastify) => fastify.get('/x', x);");
    let mounted = task(
        "b",
        "--- mount.ts\nimport { app } from './server';\nimport { routes } from './routes';\napp.register(routes);",
    );
    finds(vec![routes.clone(), mounted], &[]);
    finds(vec![routes], &["a not_mounted routes.ts:1"]);
}

#[test]
fn a_cycle_blocks_only_if_it_cannot_load() {
    finds(
        vec![task("a", "--- shop/tax.py\nfrom shop.cart import total\ndef rate(): ...")],
        &["a import_cycle! shop/tax.py:1"],
    );
    finds(vec![task("a", "--- shop/tax.py\nimport shop.cart\ndef rate(): ...")], &["a import_cycle shop/tax.py:1"]);
    finds(vec![task("a", "--- shop/tax.py\ndef rate():\n    from shop.cart import total")], &[]);
}

#[test]
fn requests() {
    let calls = "
        await fetch('/api/user').catch(show);
        await fetch('/api/users', { method: 'PUT' }).catch(show);
        await fetch('/api/users', { method: 'POST', body: JSON.stringify({ mail }) }).catch(show);
        fetch('/api/users', { method: 'POST', body: JSON.stringify({ email: 1 }) }).then((r) => r.json()).then((user) => user.token);
        await fetch('/api/me').catch(show);
        await fetch('/api/me', { headers: { Authorization: token } }).catch(show);
        await fetch('/api/users', { method: 'POST', body: JSON.stringify(form) }).catch(show);
        await fetch(somewhere).catch(show);";
    let expected = [
        "a missing_endpoint! web.ts:1",
        "a wrong_method! web.ts:2",
        "a missing_field! web.ts:3",
        "a unknown_field web.ts:3",
        "a missing_response_field web.ts:4",
        "a unhandled_error web.ts:4",
        "a wrong_type web.ts:4",
        "a missing_credentials web.ts:5",
        "a unknown_endpoint web.ts:8",
    ];
    finds(vec![task("a", &format!("--- web.ts{calls}"))], &expected);
    finds(
        vec![task("a", &format!("--- web.test.ts{calls}"))],
        &["a missing_endpoint web.test.ts:1", "a wrong_method web.test.ts:2"],
    );
}

#[test]
fn tables_and_columns() {
    let text = "
        --- migrations/002_more.sql
        CREATE TABLE users (id int);
        ALTER TABLE teams ADD name text;
        CREATE TABLE posts (blog int REFERENCES blogs);
        --- q.ts
        knex('orders').select();
        knex('users').where({ name });
        knex('users').insert({ id: 1 });
        --- shop/models.py
        class User(Base):
            __tablename__ = 'users'
            age = Column(Integer)
        select(User).where(User.aeg > 1)
        if __name__: from sqlalchemy import *";
    let expected = [
        "a already_exists! migrations/002_more.sql:1",
        "a missing_table! migrations/002_more.sql:2",
        "a missing_table! migrations/002_more.sql:3",
        "a missing_table! q.ts:1",
        "a missing_column! q.ts:2",
        "a unmigrated_column! shop/models.py:3",
        "a missing_column! shop/models.py:4",
        "a missing_value q.ts:3",
    ];
    finds(vec![task("a", text)], &expected);
}

#[test]
fn what_a_command_may_provide_is_not_certain() {
    let mut installing =
        task("a", "--- q.ts\nimport hash from 'bcrypt';\nimport { Client } from './made';\nknex('orders').select();");
    let command = |text: &str| Command { command: text.into(), ..Command::default() };
    let made = Command { expected_files: vec![RepoPath::new("made.ts").unwrap()], ..command("generate") };
    installing.commands = vec![command("npm install bcrypt"), command("psql -c 'CREATE TABLE orders ()'"), made];
    finds(vec![installing], &["a missing_table q.ts:3"]);
}

#[test]
fn events_and_components() {
    let text = "
        --- New.tsx
        import { bus } from './server';
        import { Card } from './Card';
        bus.emit('joined', { mail });
        bus.emit('left', {});
        export const New = (rest) => <><Card /><Card {...rest} /><Tile /></>;";
    let expected = [
        "a missing_payload_field! New.tsx:3",
        "a missing_prop! New.tsx:5",
        "a undefined_name! New.tsx:5",
        "a never_heard New.tsx:4",
    ];
    finds(vec![task("a", text)], &expected);
}

#[test]
fn the_integration_points_that_a_task_declares() {
    let with = |kind, target: &str, file: Option<&str>| {
        let target_file = file.map(|file| RepoPath::new(file).unwrap());
        let point = IntegrationPoint {
            kind,
            target: target.into(),
            target_file,
            description: String::new(),
            validation_test: None,
        };
        vec![Task { integration_points: vec![point], ..task("a", "") }]
    };
    for (kind, met, unmet, file) in [
        (IntegrationKind::Imports, "rate", "share", Some("shop/tax.py")),
        (IntegrationKind::ApiCall, "POST /api/users", "GET /api/users", None),
        (IntegrationKind::DatabaseQuery, "users", "orders", None),
    ] {
        finds(with(kind, met, file), &[]);
        finds(with(kind, unmet, file), &["a unmet_integration_point!"]);
    }
    finds(with(IntegrationKind::EventListen, "joined", None), &[]);
    finds(with(IntegrationKind::EventEmit, "joined", None), &["a unmet_integration_point"]);
    let mut untested = with(IntegrationKind::DatabaseQuery, "users", None);
    untested[0].integration_points[0].validation_test = RepoPath::new("tests/test_users.py").ok();
    finds(untested, &["a missing_file!"]);
}

#[test]
fn correct_code_that_only_looks_incomplete_is_not_blocked() {
    let text = "--- new.ts
        import { bus } from './server';
        import { ping } from './ping';
        bus.on('noted', ({ id, note }) => { if (note) ping(); });
        bus.on('noted', (event) => event.tag ?? '');
        bus.emit('noted', { id: 1 });
        --- ping.ts
        export function ping(nothing: void) {}
        --- shop/health.py
        def version(db):
            return db.execute('SELECT version_num FROM alembic_version')";
    finds(vec![task("a", text)], &[]);
}

#[test]
fn python_that_cannot_load_is_blocked() {
    let text = "--- shop/routes.py
        router = APIRouter()
        sizes = sorted(len(word) for word in ('a', 'b'))
        def listing(db=Depends(print)):
            return only_when_called(db)";
    finds(vec![task("a", text)], &["a undefined_name! shop/routes.py:1", "a undefined_name! shop/routes.py:3"]);
}
