//! A resource, and register and log in, from a specification to passing tests.

use serde_json::json;
use testcraft_feature::Plan;
use testcraft_feature::specification::Specification;

use super::authors::accounts_from_prose;
use super::input::{HOSTILE, hostile};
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
    // The last task would only run the same tests again. The test on a CommonJS project runs that task.
    let mut shortened = Plan::read(&planned.stdout).unwrap();
    assert_eq!(shortened.tasks.pop().unwrap().id, "validate");
    project.write("../plans/plan.yaml", shortened.to_yaml().unwrap());
    apply(&project).exits(0);

    // The plan built both packages and ran the new tests. This asks the built server, apart from them.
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

/// One run covers a model's bodies, a resource and hostile text, since each run starts Python a dozen times.
#[test]
fn fastapi_gets_accounts_and_a_resource_through_alembic_and_loses_them_again() {
    let project = with_python(Project::fixture("fastapi_app"));
    shell(&project, "python3 -m alembic upgrade head");
    let main = project.read("app/main.py");
    let as_json = |text: &str| json!(Specification::read(text).unwrap());
    let (mut all, hostile) = (as_json(&accounts_from_prose(&project)), hostile());
    for key in ["name", "description", "resources"] {
        all[key] = hostile[key].clone();
    }
    all["api"]["later"] = hostile["api"]["later"].clone();
    for (name, field) in as_json(&specification("tasks.yaml"))["resources"]["task"]["fields"].as_object().unwrap() {
        all["resources"]["order"]["fields"][name] = field.clone();
    }

    plan(&project, "all.json", &all.to_string(), &[]).exits(0);
    apply(&project).exits(0).warns("12 passed").prints("Not verified: there is work left");

    // `alembic check` fails if the models and the migrations differ.
    shell(&project, "python3 -m alembic check");
    let script = "import sqlite3; db = sqlite3.connect('tracker.db'); db.execute('select * from projects')\n\
        print(db.execute('insert into \"order\" (project_id, title) values (1, 1) returning \"select\"').fetchone()[0])";
    project.write("../read.py", script);
    assert_eq!(shell(&project, "python3 ../read.py").stdout.trim(), HOSTILE);
    assert!(!project.root.join("hacked").exists());

    // The exit status is 0 only if the database is as it was.
    project.run(&["undo"]).exits(0);
    assert_eq!(project.read("app/main.py"), main);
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
