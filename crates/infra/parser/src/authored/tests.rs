//! Tests of adopting, excerpting and pruning authored test code.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testcraft_domain::{Module, RepoPath};

use super::*;

const FILE: &str = "import datetime\n\n\ndef cart():\n    return 1\n\n\ndef test_old():\n    assert cart()\n";
const TABLE: &str =
    "@pytest.mark.parametrize('n', [\n    1,  # one\n    2,\n    3\n])\ndef test_n(n):\n    assert total(n)\n";

fn adopted(code: &str) -> Adopted {
    adopted_into(FILE, code)
}

fn adopted_into(file: &str, code: &str) -> Adopted {
    let path = |text| RepoPath::new(text).unwrap();
    let target = Module {
        path: path("src/shop/cart.py"),
        import: "shop.cart".into(),
        root: path("src"),
        member: path(""),
        set_aside: None,
    };
    let surroundings = AdoptionContext {
        target: &target,
        target_source: "def total(): ...",
        defined: &["total".into()],
        importable: &[Binding::of_name("shop.cart", "total")],
        packages: &["shop".into()],
        file,
        known: &[file.into()],
    };
    adopt(code, &surroundings)
}

#[track_caller]
fn check(code: &str, without: &[usize], expected: &str) {
    assert_eq!(adopted(code).proposal.draft(&without.iter().copied().collect()).source, expected);
}

#[test]
fn a_fixture_that_reads_the_same_but_uses_a_renamed_helper_is_renamed_too() {
    let with =
        |now: u8| format!("@pytest.fixture\ndef clock():\n    return Clock()\n\n\nclass Clock:\n    now = {now}\n");
    let code = with(2) + "def test_a(clock):\n    assert total(clock)\n";
    let source = adopted_into(&with(1), &code).proposal.draft(&BTreeSet::new()).source;
    assert!(source.contains("def clock_2():\n    return Clock_2()") && source.contains("test_a(clock_2)"), "{source}");
}

#[test]
fn a_new_autouse_fixture_reaches_only_the_new_tests() {
    let code = "@pytest.fixture(autouse=True)\ndef now():\n    return 1\ndef test_a():\n    assert total()\n\
                def test_b(now):\n    assert total(now)\n";
    let expected = "import pytest\n\nfrom shop.cart import total\n\n\n@pytest.fixture\ndef now():\n    return 1\n\n\n\
                    @pytest.mark.usefixtures(\"now\")\ndef test_a():\n    assert total()\n\n\n\
                    def test_b(now):\n    assert total(now)\n";
    check(code, &[], expected);
}

#[test]
fn every_wrong_way_to_the_code_under_test_becomes_the_canonical_import() {
    for start in [
        "",
        "from src.shop.cart import total, invented",
        "from your_module import total",
        "from shop import total",
        "from ..cart import *",
        "import sys\nsys.path.insert(0, 'src')\nfrom cart import total",
        "def total():\n    return 1",
    ] {
        let test = "def test_a():\n    assert total() == 1\n";
        check(&format!("{start}\n{test}"), &[], &format!("from shop.cart import total\n\n\n{test}"));
    }
}

#[test]
fn forgotten_imports_are_added_and_invented_marks_go() {
    let test = "def test_a(json):\n    with pytest.raises(OSError):\n        os.stat(Mock(json.x))\n";
    let imports = "import os\nfrom unittest.mock import Mock\n\nimport pytest\n";
    check(&format!("@pytest.mark.unit\n{test}"), &[], &format!("{imports}\n\n{test}"));
}

#[test]
fn names_that_the_file_has_already_are_avoided_and_its_tests_not_repeated() {
    let code = "from datetime import datetime\ndef cart(): return 2\ndef test_old():\n    assert cart()\n\
                def test_old(): assert cart(cart=datetime.min)\n";
    let expected = "from datetime import datetime as datetime_2\n\n\ndef cart_2(): return 2\n\n\n\
                    def test_old_2(): assert cart_2(cart=datetime_2.min)\n";
    check(code, &[], expected);
}

#[test]
fn a_row_goes_alone_and_the_last_takes_its_function_along() {
    let draft = adopted(TABLE).proposal.draft(&[0].into());
    assert!(draft.source.contains("('n', [\n    2,\n    3\n])"), "{}", draft.source);
    assert_eq!(draft.tests.iter().map(|t| (t.key, t.row)).collect::<Vec<_>>(), [(1, Some(0)), (2, Some(1))]);
    check(TABLE, &[0, 1, 2], "\n");
}

#[test]
fn a_helper_goes_with_the_last_test_that_needs_it() {
    let code = "import os\nN = 1\n@pytest.fixture\ndef home(): return os.sep\nclass TestA:\n    # why\n    def test_a(self, home): pass\n\n    def test_b(self): assert N\n";
    check(
        code,
        &[0],
        "N = 1\n\n\nclass TestA:\n\n    def test_b(self): assert N\n"
            .replace("TestA:\n", "TestA:\n    # why\n")
            .as_str(),
    );
    check(code, &[0, 1], "\n");
}

#[test]
fn prose_a_syntax_error_and_a_missing_end_cost_only_themselves() {
    let code = "Here they are:\ndef test_a(): assert total(\nclass TestB:\n    def test_b(self): assert 1\n    def test_c(self):\n        assert [";
    assert_eq!(adopted(code).unreadable, ["test_a", "test_c"]);
    check(code, &[], "class TestB:\n    def test_b(self): assert 1\n");
}

#[test]
fn an_excerpt_keeps_the_files_own_imports() {
    let source = format!("import os, pytest\nfrom .helpers import total\n{TABLE}def test_other(): os.stat(1)\n");
    let expected = "import pytest\n\nfrom .helpers import total\n\n\n@pytest.mark.parametrize('n', [\n    2,\n])\n";
    assert!(excerpt(&source, "test_n", 1, &[]).unwrap().starts_with(expected));
}

#[test]
fn damaged_tests_can_each_be_left_out() {
    let fixtures = "from cart import total as t\n@pytest.fixture(autouse=True)\ndef cart():\n    \"\"\"A cart.\"\"\"\n    return Mock()\n\
                    class TestA:\n    N = 1\n    @pytest.mark.unit\n    def test_a(self, cart): assert t(cart)\n\n    \
                    async def test_b(self):\n        assert datetime.now()  # é\n";
    testcraft_damage::check(&[FILE, TABLE, fixtures, &format!("{fixtures}{TABLE}")], 100, |code| {
        let proposal = adopted(code).proposal;
        let all = proposal.draft(&BTreeSet::new()).tests;
        let Some(first) = all.first() else { return };
        let rest = proposal.draft(&[first.key].into()).tests;
        let named = |tests: &[DraftTest]| Vec::from_iter(tests.iter().map(|test| (test.key, test.function.clone())));
        assert_eq!(named(&rest), named(&all[1..]));
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn damage_to_one_test_leaves_the_one_before_it(at in 1..TABLE.len(), noise in "\\PC{0,6}") {
        let code = format!("def test_first():\n    assert total()\n\n\n{}{noise}", &TABLE[..at]);
        prop_assert_eq!(&adopted(&code).proposal.draft(&BTreeSet::new()).tests[0].function, "test_first");
    }
}
