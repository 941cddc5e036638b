//! Which existing tests run, and that the cache never changes a verdict.

use std::fs;

use serde_json::Value;

use super::{EDGES, FEES};
use crate::project::{Project, Ran, assert_has, tree};

const PRICES: &str = "import functools, json, pathlib\n\nLIMIT = 10\n\n\
    def price(count):\n    return 2 * count if count < LIMIT else count\n\n\
    @functools.cache\ndef rate():\n    return base() + 1\n\n\
    def base():\n    return 3\n\n\
    def table():\n    return json.loads(pathlib.Path(__file__).with_name('table.json').read_text())\n";
const PRICE_TESTS: &str = "from prices import price, rate, table\n\n\
    def test_price(count):\n    assert price(count) == 6\n\n\
    def test_rate_fills():\n    assert rate() > 0\n\n\
    def test_rate_finds():\n    assert rate() == 4\n\n\
    def test_table():\n    assert table() == [1]\n";

fn project() -> Project {
    let project = Project::new(&[
        ("prices.py", PRICES),
        ("table.json", "[1]"),
        ("fees.py", FEES),
        ("tests/conftest.py", "import pytest\n\n@pytest.fixture\ndef count():\n    return 3\n"),
        ("tests/test_prices.py", PRICE_TESTS),
        ("tests/test_fees.py", super::WEAK_TEST),
    ]);
    let cache = project.outside("cache");
    project.with("XDG_CACHE_HOME", cache)
}

fn gaps(project: &Project, args: &[&str]) -> Ran {
    project.run(&[&["gaps", "prices.py", "--json", "-vv"], args].concat())
}

/// The existing tests that ran without any mutant.
fn tests_run(ran: &Ran) -> Vec<&str> {
    let lists = ran.stderr.lines().filter_map(|line| Some(line.split_once("these ran: ")?.1));
    let mut names = Vec::from_iter(lists.flat_map(|list| list.split(", ")));
    names.sort_unstable();
    names.dedup();
    names
}

fn verdicts(ran: &Ran) -> [Value; 3] {
    ["status", "modules", "failing"].map(|field| ran.json()[field].clone())
}

#[test]
fn a_change_runs_the_tests_that_it_can_reach() {
    let project = project();
    let all = ["test_price", "test_rate_fills", "test_rate_finds", "test_table"];
    assert_eq!(tests_run(&gaps(&project, &[]).exits(0)), all);
    assert_eq!(tests_run(&gaps(&project, &[]).exits(0)), [""; 0]);
    project.replace("prices.py", "2 * count", "count * 2");
    assert_eq!(tests_run(&gaps(&project, &[]).exits(0)), ["test_price"]);
    project.replace("tests/conftest.py", "return 3", "return 1 + 2");
    assert_eq!(tests_run(&gaps(&project, &[]).exits(0).warns("tests/conftest.py has changed")).len(), all.len() + 1);
    assert_eq!(tests_run(&gaps(&project, &["--full-suite"]).exits(0)).len(), all.len() + 1);
}

#[test]
fn a_test_that_a_change_breaks_is_never_passed_from_the_cache() {
    let project = project();
    for (file, old, new, broken) in [
        ("prices.py", "LIMIT = 10", "LIMIT = 2", "test_price"),
        ("prices.py", "return 3", "return 4", "test_rate_finds"),
        ("table.json", "[1]", "[2]", "test_table"),
        ("tests/conftest.py", "return 3", "return 4", "test_price"),
    ] {
        gaps(&project, &["--recheck", "0123456789"]);
        project.replace(file, old, new);
        let cached = gaps(&project, &[]).exits(1);
        assert_eq!(cached.json()["failing"][0]["id"], format!("tests/test_prices.py::{broken}"), "{new}");
        assert_eq!(verdicts(&cached), verdicts(&gaps(&project, &["--full-suite"])), "{new}");
        project.replace(file, new, old);
    }
}

#[test]
fn a_damaged_or_newer_cache_is_rebuilt() {
    let project = project();
    let damages: [fn(String) -> String; 3] = [
        |text| text.replace("passed", "skipped").replace("Passed", "Skipped"),
        |text| text[..text.len() / 2].to_owned(),
        |text| text.replacen("testcraft ", "testcraft 9", 1),
    ];
    let (first, cache) = (gaps(&project, &[]).exits(0), project.outside("cache"));
    let record = cache.join(tree(&cache).into_keys().find(|path| path.contains("/tests-")).unwrap());
    for damage in damages {
        fs::write(&record, damage(fs::read_to_string(&record).unwrap())).unwrap();
        let again = gaps(&project, &[]);
        assert_eq!((verdicts(&again), tests_run(&again)), (verdicts(&first), tests_run(&first)));
    }
}

#[test]
fn damaged_code_in_the_cache_is_compiled_again() {
    let project = project();
    let (first, cache) = (gaps(&project, &[]).exits(0), project.outside("cache"));
    let mut damaged = 0;
    for (path, content) in tree(&cache).into_iter().filter(|(path, _)| path.contains("/code/")) {
        let mut code = content.unwrap();
        let places = Vec::from_iter(code.windows(5).enumerate().filter(|(_, text)| text == b"table").map(|(at, _)| at));
        places.iter().for_each(|at| code[*at] = b'c');
        damaged += places.len();
        fs::write(cache.join(path), code).unwrap();
    }
    assert!(damaged > 0);
    assert_eq!(verdicts(&gaps(&project, &["--full-suite"])), verdicts(&first));
}

#[test]
fn a_skip_a_listed_folder_and_a_cached_property_hide_no_failure() {
    let project = project();
    let shop =
        "import functools\n\nclass Shop:\n    @functools.cached_property\n    def rate(self):\n        return 21\n";
    let tests = "import pathlib, shutil, pytest, prices\n\n\
        @pytest.fixture(scope='session')\ndef shop():\n    return prices.Shop()\n\n\
        def test_a(shop):\n    assert shop.rate\n\n\
        def test_b(shop):\n    assert shop.rate == 21\n\n\
        def test_samples():\n    assert len(list(pathlib.Path('samples').glob('*.txt'))) == 1\n\n\
        @pytest.mark.skipif(not shutil.which('rare-tool'), reason='no tool')\ndef test_tool():\n    assert False\n";
    [("prices.py", shop), ("tests/test_prices.py", tests), ("samples/a.txt", "")]
        .iter()
        .for_each(|(path, text)| project.write(path, text));
    gaps(&project, &[]).exits(0);
    project.replace("prices.py", "21", "22");
    project.write("samples/b.txt", "");
    let tools = project.outside("tools");
    std::os::unix::fs::symlink("/bin/sh", tools.join("rare-tool")).unwrap();
    let project = project.with("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    let failing = gaps(&project, &[]).exits(1).json()["failing"].to_string();
    ["::test_b", "::test_samples", "::test_tool"].iter().for_each(|name| assert_has(&failing, name));
}

#[test]
fn a_test_that_starts_python_runs_again_if_that_program_ran_the_change() {
    let project = project();
    let tests = "import subprocess, sys\n\ndef run(code):\n    subprocess.run([sys.executable, '-c', code], check=True)\n\n\
        def test_apart(tmp_path):\n    (tmp_path / 'a.py').write_text('pass')\n    \
        subprocess.run(f'{sys.executable} {tmp_path}/a.py', shell=True, check=True)\n\n\
        def test_through():\n    run('import prices; assert prices.base() == 3')\n\n\
        def test_unseen():\n    subprocess.run('grep -q \"return 3\" prices.py', shell=True, check=True)\n";
    project.write("tests/test_prices.py", tests);
    gaps(&project, &["--budget", "1s"]);
    project.replace("prices.py", "return 3", "return 3 * 1");
    assert_eq!(tests_run(&gaps(&project, &["--budget", "1s"])), ["test_through", "test_unseen"]);
}

#[test]
fn the_cache_holds_no_secret() {
    let (project, secret) = (project(), "hunter2-Zq81xKp0w");
    let test = "import os, pytest, local_settings\nfrom prices import base\n\n\
        @pytest.mark.parametrize('token', [os.environ.get('API_TOKEN')])\ndef test_token(token):\n    assert base()\n";
    project.write("tests/test_token.py", test);
    let written = "import pytest\nfrom prices import base\n\ndb_password = 'TIGER91XQZ77'\n\n\
        @pytest.mark.parametrize('word', [db_password])\ndef test_word(word):\n    assert base()\n";
    project.write("tests/test_word.py", written);
    project.write(".gitignore", "local_settings.py\n");
    project.write("local_settings.py", format!("PASSWORD = '{secret}'\n"));
    project.commit();
    let project = project.with("API_TOKEN", secret);
    assert!(tests_run(&gaps(&project, &[]).exits(0)).iter().any(|name| name.starts_with("test_token")));
    for (path, content) in tree(&project.outside("cache")) {
        let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
        assert!(!text.contains(secret) && !text.contains("TIGER91XQZ77"), "{path}");
    }
}

#[test]
fn verify_leaves_an_unrelated_test_alone_unless_the_full_suite_is_asked_for() {
    let project = project();
    project.write("tests/test_edges.py", EDGES);
    let verify = |args: &[&str]| project.run(&[&["verify", "tests/test_edges.py", "-vv"], args].concat()).exits(0);
    assert_eq!(tests_run(&verify(&[])), ["test_fee"]);
    assert_has(&tests_run(&verify(&["--full-suite"])).join(" "), "test_table");
}

#[test]
fn fix_runs_a_slow_suite_whole_only_at_the_end_and_takes_back_what_harms_it() {
    let old = "from collections import Mapping\n\ndef test_a():\n    assert isinstance({}, Mapping)\n";
    let slow = "import time\n\ndef test_slow():\n    time.sleep(3.1)\n";
    let project = Project::new(&[("tests/test_old.py", old), ("tests/test_slow.py", slow)]);
    project.run(&["fix", "--apply"]).exits(0).warns("running the whole suite with the repairs");
    assert_has(&project.read("tests/test_old.py"), "collections.abc");

    // No import shows that this test depends on the other file.
    project.write("tests/test_old.py", old);
    project.write("tests/test_slow.py", format!("{slow}    assert 'abc' not in open('tests/test_old.py').read()\n"));
    project.run(&["fix", "--apply"]).exits(1).warns("running the whole suite with the repairs");
    assert_eq!(project.read("tests/test_old.py"), old);
}
