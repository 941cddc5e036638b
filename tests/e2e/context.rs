//! `context`, which reads files and runs none.

use serde_json::{Value, json};

use crate::project::{Project, assert_has, assert_lacks, checkout, environment};

const CART: &str = "import time
from . import Money
from .base import Basket

open('ran', 'w')
DB_PASSWORD = 'tiger-0123'


class Cart(Basket):
    def __init__(self):
        self.lines = []

    def add(self, price: Money) -> None:
        \"\"\"Adds a line.\"\"\"
        self.check(DB_PASSWORD)
        self.lines.append((time.time(), price))

    def add_twice(self, price: Money) -> None: ...

    def count(self):
        return len(self.lines)
";
const BASE: &str = "class Basket:\n    def add(self, price): ...\n\n    def check(self, word):\n        return word\n";
const MONEY: &str =
    "from enum import Enum\n\n\nclass Currency(Enum):\n    EUR = 1\n\n\nclass Money:\n    currency: Currency\n";
const TESTS: &str = "import os
from unittest.mock import patch
from shop.cart import Cart


def test_add(price):
    cart = Cart()
    with patch('time.time'):
        cart.add(price)
    assert cart.count() == 1


def test_unrelated():
    assert os.sep
";

fn shop(saved: fn(&str) -> String) -> Project {
    let project = Project::new(&[]).with("TESTCRAFT_PYTHON", "/no/python");
    for (path, text) in [
        ("src/shop/__init__.py", "from shop.money import *\n"),
        ("src/shop/money.py", MONEY),
        ("src/shop/base.py", BASE),
        ("src/shop/cart.py", CART),
        ("tests/conftest.py", "import pytest\n\n\n@pytest.fixture\ndef price():\n    return 3\n"),
        ("tests/test_cart.py", TESTS),
    ] {
        project.write(path, saved(text));
    }
    project
}

fn pack(project: &Project) -> Value {
    project.run(&["context", "src/shop/cart.py::Cart.add"]).exits(0).json()
}

fn names(pack: &Value) -> Vec<String> {
    let definitions = pack["resolved_defs"].as_array().unwrap().iter();
    definitions
        .map(|definition| format!("{} {}", definition["kind"].as_str().unwrap(), definition["name"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_pack_holds_what_a_test_needs_and_no_secret() {
    let project = shop(str::to_owned);
    let (before, pack) = (project.tree(), pack(&project));
    assert_eq!(project.tree(), before);
    assert_eq!(pack["import_map"]["target_import"], "from shop.cart import Cart");
    assert_eq!(
        (&pack["import_map"]["sys_path_roots"], &pack["import_map"]["needs_bootstrap"]),
        (&json!(["src"]), &json!(true))
    );
    assert_eq!(pack["focal"]["docstring"], "Adds a line.");
    for expected in [
        "class shop.money.Money",
        "enum shop.money.Currency",
        "func shop.base.Basket.check",
        "const shop.cart.DB_PASSWORD",
        "fixture price",
    ] {
        assert!(names(&pack).iter().any(|name| name == expected), "no {expected} in {:?}", names(&pack));
    }
    let properties = &pack["property_context"];
    let method = |name: &str, level, relation| json!({ "qualname": format!("shop.{name}"), "level": level, "relation": relation });
    let ranked = [
        ("cart.Cart.add_twice", "intra", "complete"),
        ("cart.Cart.__init__", "intra", "G"),
        ("cart.Cart.count", "intra", "T"),
        ("base.Basket.add", "repo", "complete"),
    ];
    assert_eq!(
        properties["ranked_methods"],
        json!(ranked.map(|(name, level, relation)| method(name, level, relation)))
    );
    let call = "with patch('time.time'):\n    cart.add(price)";
    assert_eq!(
        properties["gwt_snippets"],
        json!({ "given": ["cart = Cart()"], "when": [call], "then": ["assert cart.count() == 1"] })
    );
    let imports = ["from unittest.mock import patch", "from shop.cart import Cart"];
    let bundle = json!({ "test_name": "tests/test_cart.py::test_add", "imports": imports, "fixtures": ["price"], "mocks": [call], "assertions": ["assert cart.count() == 1"] });
    assert_eq!(properties["test_bundles"], json!([bundle]));
    assert_eq!(pack["conventions"]["determinism"], json!({ "seed": 1337, "tz": "UTC", "freeze_time": true }));
    assert_lacks(&pack.to_string(), "tiger");
    assert_eq!(self::pack(&shop(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")))), pack);
}

#[test]
fn the_pack_says_how_a_test_gets_a_database_a_client_and_a_user() {
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = config\n"),
        ("depot/models.py", "from django.db import models\n"),
        ("depot/views.py", "from .models import Crate\ntry:\n    import fancy\nexcept ImportError:\n    pass\n"),
        ("depot/maths.py", "import math\n"),
        ("conftest.py", "import pytest\n\n\n@pytest.fixture\ndef api_client(): ...\n"),
    ]);
    let conventions = |path| project.run(&["context", path]).exits(0).json()["conventions"].take();
    let of_views = conventions("depot/views.py");
    for (need, advice) in [("database", "pytest.mark.django_db"), ("client", "`api_client`"), ("user", "force_login")] {
        assert_has(&of_views["application"][need].to_string(), advice);
    }
    assert_eq!(of_views["allowed_libs"], json!(["pytest"]));
    assert_eq!(conventions("depot/maths.py").get("application"), None);
}

#[test]
fn the_published_schema_is_current_and_the_pack_meets_it() {
    let (project, published) = (shop(str::to_owned), checkout().join("docs/context-pack.schema.json"));
    assert_eq!(project.run(&["context", "--schema"]).stdout, std::fs::read_to_string(&published).unwrap());
    let validate = |pack: &Value| {
        let script =
            "import json, sys, jsonschema; jsonschema.validate(json.loads(sys.argv[1]), json.load(open(sys.argv[2])))";
        let mut python = project.command(environment("default").join("bin/python"));
        python.args(["-c", script, &pack.to_string()]).arg(&published).output().unwrap().status.success()
    };
    let mut pack = pack(&project);
    assert!(validate(&pack));
    pack["focal"].as_object_mut().unwrap().remove("docstring");
    assert!(!validate(&pack));
}

#[test]
fn a_small_budget_drops_the_least_useful_first() {
    let project = shop(str::to_owned);
    project.write("testcraft.toml", "[prompt]\ntotal_tokens = 700\n");
    let ran = project.run(&["context", "src/shop/cart.py::Cart.add"]).exits(0);
    assert!(ran.stdout.len() <= 700 * 3 + 1);
    assert_eq!(names(&ran.json())[0], "class shop.cart.Cart");
    assert_eq!(ran.json()["property_context"]["ranked_methods"], json!([]));
    assert_has(ran.json()["focal"]["source"].as_str().unwrap(), "self.lines.append");
    project.write("testcraft.toml", "[enrich]\ndefinitions = false\nexamples = false\n");
    assert_eq!(names(&pack(&project)), ["fixture price"]);
}

#[test]
fn a_target_that_is_no_single_module_is_refused() {
    let project = shop(str::to_owned);
    project.run(&["context", "src"]).exits(2).warns("src is not one Python source file");
    project.run(&["context", "src/shop/cart.py::Kart"]).exits(2).warns("it defines Cart");
}
