//! A resource, and register and log in, from a specification to passing tests.

use super::{apply, plan, shell, specification, with_node, with_python};
use crate::postgres::Postgres;
use crate::project::{Project, assert_has, assert_lacks, checkout, tree};

#[test]
fn fastify_gets_a_resource_and_accounts_on_postgresql() {
    let server = Postgres::start();
    let database = server.database("tracker");
    let project = with_node(Project::fixture("fastify_app"), &database);
    shell(&project, "cd server && npm run migrate");
    let resource = specification("tasks.yaml").replace("name: Tasks\n", "");

    let planned = plan(&project, "both.yaml", &(specification("accounts-fastify.yaml") + &resource), &[]).exits(0);
    assert_lacks(&planned.stdout, "work_left");
    assert_lacks(&planned.stderr, "warning");
    apply(&project).exits(0);

    // The plan built both packages and ran their suites. This asks the built server, apart from them.
    let script = "import { buildApp } from './dist/src/app.js'; import { db } from './dist/src/database.js';
        const app = await buildApp(), payload = { email: 'a@example.com', password: 'long enough' };
        const post = (url, payload) => app.inject({ method: 'POST', url, payload });
        const [{ id }] = await db('projects').insert({ name: 'Garden' }).returning('id');
        const answers = [await post('/api/auth/register', payload), await app.inject('/api/reports/totals')];
        const headers = { authorization: `Bearer ${(await post('/api/auth/login', payload)).json().token}` };
        answers.push(await app.inject({ url: '/api/reports/totals', headers }));
        for (const project_id of [id, id + 1]) answers.push(await post('/api/tasks', { project_id, title: `Dig ${project_id - id}` }));
        console.log(answers.map((answer) => answer.statusCode).join()); await db.destroy();";
    project.write("server/ask.js", script);
    shell(&project, "cd server && node ask.js").prints("201,401,200,201,409");
    assert_eq!(server.query(&database, "select title, state from tasks").trim(), "Dig 0|open");
    assert!(project.root.join("web/dist/index.html").exists());
    assert_has(&project.read("web/src/App.tsx"), "      <Route path=\"/tasks\" element={<TasksPage />} />\n");
    assert_has(&project.read("web/src/main.tsx"), "    <AuthProvider>\n      <App />\n    </AuthProvider>\n");
    assert_has(&project.read("server/.env.example"), "\nJWT_SECRET=\n");
    assert_has(&project.read("docs/features/accounts.md"), "### `POST /api/auth/login`");
}

#[test]
fn fastapi_gets_a_resource_and_loses_it_again() {
    let project = with_python(Project::fixture("fastapi_app"));
    shell(&project, "python3 -m alembic upgrade head");
    let main = project.read("app/main.py");

    let planned = plan(&project, "tasks.yaml", &specification("tasks.yaml"), &["--json"]).exits(0);
    let tasks = planned.json()["tasks"].as_array().unwrap().clone();
    let categories: Vec<&str> = tasks.iter().map(|task| task["category"].as_str().unwrap()).collect();
    assert_eq!(
        categories.join(" "),
        "database api service api integration testing documentation deployment validation"
    );
    apply(&project).exits(0);

    // `alembic check` fails if the model and the migration differ.
    shell(&project, "python3 -m alembic check && python3 -m pytest -q -p no:cacheprovider").prints("7 passed");
    assert_has(&project.read("app/main.py"), "from app.routers import projects, reports, tasks\n");
    assert_has(&project.read("app/main.py"), "app.include_router(tasks.router, prefix=\"/api\")\n");
    assert_has(&project.read("app/models/__init__.py"), "__all__ = [\"Base\", \"Project\", \"Task\"]");

    project.run(&["undo"]).exits(0);
    assert_eq!(project.read("app/main.py"), main);
    shell(&project, "python3 -m alembic check");
}

#[test]
fn no_template_knows_about_authentication() {
    let templates = tree(&checkout().join("crates/planner/templates"));
    assert!(templates.len() > 20);
    for (path, content) in templates {
        let text = String::from_utf8(content.unwrap_or_default()).unwrap().to_lowercase();
        let word = ["auth", "password", "token", "login", "jwt", "bearer"].into_iter().find(|word| text.contains(word));
        assert_eq!(word, None, "{path}");
    }
}
