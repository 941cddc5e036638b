//! A project whose settings name a PostgreSQL server, and parts of which cannot work in the sandbox.

use std::net::TcpListener;

use crate::project::{Project, assert_has, assert_lacks, checkout, environment};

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

#[test]
fn a_throwaway_server_stands_in_and_each_function_without_a_test_has_its_reason() {
    let developers = TcpListener::bind("127.0.0.1:0").unwrap();
    developers.set_nonblocking(true).unwrap();
    let port = developers.local_addr().unwrap().port().to_string();
    let [settings, models] = [SETTINGS, MODELS].map(|text| text.replace("@PORT@", &port));
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), checkout().join("target/postgresql/bin").display());
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = config\n"),
        ("config.py", &settings),
        ("depot/__init__.py", ""),
        ("depot/models.py", &models),
        ("depot/templates/sticker.html", "{% iff %}"),
    ]);
    let project = project.with("TESTCRAFT_PYTHON", environment("frameworks")).with("PATH", path);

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
