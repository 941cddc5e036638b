//! A project whose settings name a PostgreSQL server, and parts of which cannot work in the sandbox.

use std::net::TcpListener;

use crate::postgres::{PASSWORD, Postgres};
use crate::project::{Project, Ran, assert_has, assert_lacks, checkout, environment};

const SETTINGS: &str = "INSTALLED_APPS = ['depot']
DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'depot', 'HOST': '127.0.0.1', 'PORT': @PORT@}}
TEMPLATES = [{'BACKEND': 'django.template.backends.django.DjangoTemplates', 'APP_DIRS': True}]
DEFAULT_AUTO_FIELD = 'django.db.models.AutoField'
";
const MODELS: &str = "import socket

from django.db import models
from django.template.loader import render_to_string


class Crate(models.Model):
    label = models.CharField(max_length=40)


def store(label: str) -> int:
    Crate.objects.create(label=label)
    return Crate.objects.count()


def sticker() -> str:
    return render_to_string('sticker.html')


def forget_cached() -> None:
    socket.create_connection(('127.0.0.1', @PORT@)).close()
";

fn with_postgresql(project: Project) -> Project {
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), checkout().join("target/postgresql/bin").display());
    project.with("TESTCRAFT_PYTHON", environment("frameworks")).with("PATH", path)
}

#[test]
fn a_throwaway_server_stands_in_and_each_function_without_a_test_has_its_reason() {
    let developers = TcpListener::bind("127.0.0.1:0").unwrap();
    developers.set_nonblocking(true).unwrap();
    let port = developers.local_addr().unwrap().port().to_string();
    let [settings, models] = [SETTINGS, MODELS].map(|text| text.replace("@PORT@", &port));
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = config\n"),
        ("config.py", &settings),
        ("depot/__init__.py", ""),
        ("depot/models.py", &models),
        ("depot/templates/sticker.html", "{% iff %}"),
    ]);
    let project = with_postgresql(project);

    project
        .run(&["generate", "depot/models.py", "--executions", "60"])
        .exits(0)
        .prints("models.py:17   renders the template depot/templates/sticker.html, which is broken (Invalid block tag")
        .prints("depot/models.py: sticker, forget_cached: see \"Not reached\"");
    let written = project.read("tests/test_models.py");
    ["django_db", "store("].into_iter().for_each(|part| assert_has(&written, part));
    assert_lacks(&written, "sticker(");
    assert!(developers.accept().is_err(), "the developer's server was reached");
}

#[test]
fn models_that_sqlite_cannot_store_are_tested_in_a_database_that_a_fixture_creates_and_drops() {
    let developers = Postgres::start();
    let url = developers.database("journal");
    let project = with_postgresql(Project::fixture("postgres_only"))
        .with("JOURNAL_URL", url.replace("postgresql:", "postgresql+psycopg:"));

    project.run(&["generate", "journal/entries.py", "--executions", "150"]).exits(0);
    let written = project.read("tests/test_entries.py");
    for part in ["CREATE DATABASE", "write(session", "titles_tagged(session", "count_entries()"] {
        assert_has(&written, part);
    }
    assert_lacks(&written, PASSWORD);

    let mut pytest = project.command(environment("frameworks").join("bin/pytest"));
    Ran::from(pytest.args(["-q", "-p", "no:cacheprovider"]).output().unwrap()).exits(0);
    assert_eq!(developers.query(&url, "SELECT datname FROM pg_database WHERE datname LIKE 'test%'"), "");
    assert_eq!(developers.query(&url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), "");
}

const ASYNC_DATABASE: &str = "import os

from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

engine = create_async_engine(os.environ.get('JOURNAL_URL', 'postgresql+asyncpg://ada@db/journal'))


async def get_session():
    async with AsyncSession(engine) as session:
        yield session
";
const ASYNC_ROUTES: &str = "from fastapi import Depends, FastAPI, HTTPException
from sqlalchemy.ext.asyncio import AsyncSession

from journal.db import get_session
from journal.models import Entry

app = FastAPI()


@app.delete('/entries/{entry_id}')
async def remove(entry_id: int, session: AsyncSession = Depends(get_session)):
    entry = await session.get(Entry, entry_id)
    if entry is None:
        raise HTTPException(404)
    await session.delete(entry)
    await session.commit()
    return {'removed': entry.title}
";

#[test]
fn an_application_with_only_asyncpg_shares_one_event_loop_with_its_tests() {
    let developers = Postgres::start();
    let url = developers.database("journal");
    let project = with_postgresql(Project::fixture("postgres_only"))
        .with("JOURNAL_URL", url.replace("postgresql:", "postgresql+asyncpg:"));
    project.write("conftest.py", "import sys\n\nsys.modules['psycopg'] = None\n");
    project.write("journal/db.py", ASYNC_DATABASE);
    project.write("journal/entries.py", ASYNC_ROUTES);

    project.run(&["generate", "journal/entries.py", "--executions", "60"]).exits(0);
    let written = project.read("tests/test_entries.py");
    for part in ["start_blocking_portal()", "{\"removed\": \"Groceries\"}", "Entry) == 0"] {
        assert_has(&written, part);
    }

    let mut pytest = project.command(environment("frameworks").join("bin/pytest"));
    Ran::from(pytest.args(["-q", "-p", "no:cacheprovider"]).output().unwrap()).exits(0);
    assert_eq!(developers.query(&url, "SELECT datname FROM pg_database WHERE datname LIKE 'test%'"), "");
    assert_eq!(developers.query(&url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), "");
}
