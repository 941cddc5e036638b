//! Repairs of references to what the project has moved or renamed.

use testcraft_domain::FileChange;

use super::{TEST, check_repair, error, path, project};
use crate::{Codebase, RepairKind, Revision, known_repairs};

const PRICING: &str = "def net_total(items, tax_rate=0):\n    pass\n\nclass Cart:\n    def add_item(self):\n        pass\n    def tally(self):\n        pass\n";
const NO_PRICES: &str = "ModuleNotFoundError: No module named 'shop.prices'";

#[track_caller]
fn check(said: &str, history: &[Revision], before: &str, expected: &str) {
    let service = "from shop import mail\nfrom requests import get\nmail.send()\n";
    let files = [
        ("shop/__init__.py", ""),
        ("shop/pricing.py", PRICING),
        ("shop/mail.py", "def send(): pass\n"),
        ("shop/service.py", service),
        (TEST, before),
    ];
    let mut code = project(&files);
    code.history = history.to_vec();
    check_repair(&code, said, before.lines().count() as u32, expected);
}

#[test]
fn a_moved_module() {
    check(
        NO_PRICES,
        &[],
        "from shop.prices import Cart\npatch('shop.prices.net_total')\nCart()\n",
        "from shop.pricing import Cart\npatch('shop.pricing.net_total')\nCart()\n",
    );
    check(
        NO_PRICES,
        &[],
        "import shop.mail\nimport shop.prices\nshop.prices.Cart(shop.mail)\n",
        "import shop.mail\nimport shop.pricing\nshop.pricing.Cart(shop.mail)\n",
    );
    check(
        "ImportError: cannot import name 'prices' from 'shop'",
        &[],
        "from shop import mail, prices\nprices.Cart()\n",
        "from shop import mail, pricing\npricing.Cart()\n",
    );
    check(
        NO_PRICES,
        &[],
        "from shop.prices import Cart, send\n",
        "from shop.pricing import Cart\nfrom shop.mail import send\n",
    );
}

#[test]
fn history_knows_what_no_likeness_tells() {
    let moved = Revision { renames: vec![(path("shop/post.py"), path("shop/mail.py"))], ..Revision::default() };
    check(
        "ModuleNotFoundError: No module named 'shop.post'",
        &[moved],
        "import shop.post as p\n",
        "import shop.mail as p\n",
    );
    let change = FileChange {
        path: path("shop/pricing.py"),
        before: Some(PRICING.replace("tally", "count")),
        after: Some(PRICING.into()),
    };
    let renamed = Revision { changes: vec![change], ..Revision::default() };
    check(
        "AttributeError: 'Cart' object has no attribute 'count'",
        &[renamed],
        "assert cart.count() == 1\n",
        "assert cart.tally() == 1\n",
    );
}

#[test]
fn renamed_symbols_methods_and_parameters() {
    check(
        "ImportError: cannot import name 'total' from 'shop.pricing'",
        &[],
        "from shop.pricing import total\nassert total([]) == 0\n",
        "from shop.pricing import net_total\nassert net_total([]) == 0\n",
    );
    check(
        "AttributeError: 'Cart' object has no attribute 'add'",
        &[],
        "seen.add(1)\ncart.add()\n",
        "seen.add(1)\ncart.add_item()\n",
    );
    check(
        "TypeError: net_total() got an unexpected keyword argument 'tax'",
        &[],
        "other(tax=1)\nnet_total([], tax=1)\n",
        "other(tax=1)\nnet_total([], tax_rate=1)\n",
    );
}

#[test]
fn stale_patch_targets() {
    let lacks = |name: &str| {
        format!("AttributeError: <module 'shop.service' from 'shop/service.py'> does not have the attribute '{name}'")
    };
    check(&lacks("send"), &[], "patch('shop.service.send')\n", "patch('shop.mail.send')\n");
    check(
        &lacks("send"),
        &[],
        "from shop import service\npatch.object(service, 'send', x=service)\n",
        "from shop import service\npatch('shop.mail.send', x=service)\n",
    );
    check(
        &lacks("requests"),
        &[],
        "monkeypatch.setattr('shop.service.requests.get', f)\n",
        "monkeypatch.setattr('shop.service.get', f)\n",
    );
}

#[test]
fn an_import_keeps_its_layout_and_its_comments() {
    let import = |module: &str, name: &str| format!("from {module} import (\n\tCart,  # noqa\n\t{name})\n");
    let after = import("shop.pricing", "net_total");
    check(NO_PRICES, &[], &import("shop.prices", "net_total"), &after);
    let said = "ImportError: cannot import name 'net_totals' from 'shop.pricing'";
    check(said, &[], &import("shop.pricing", "net_totals"), &after);
}

/// The project after one commit, which changed `file` from `before`.
fn after_a_commit(files: &[(&str, &str)], file: &str, before: &str) -> Codebase {
    let code = project(files);
    let change =
        FileChange { path: path(file), before: Some(before.into()), after: code.files.get(&path(file)).cloned() };
    Codebase { history: vec![Revision { changes: vec![change], ..Revision::default() }], ..code }
}

#[test]
fn a_near_name_is_only_a_guess_and_a_deleted_function_is_not_replaced_by_its_neighbour() {
    let (four, six) = ("def is_ipv4(text):\n    return '.' in text\n", "def is_ipv6(text):\n    return ':' in text\n");
    let files = [("net.py", four), (TEST, "import net\nassert not net.is_ipv6('junk')\n")];
    let failure = error("AttributeError: module 'net' has no attribute 'is_ipv6'", TEST, 2);
    let guess = known_repairs(&[&failure], &project(&files)).remove(0);
    assert_eq!((guess.kind, &*guess.explanation), (RepairKind::Guess, "net.is_ipv6 is now net.is_ipv4 (1 place)"));
    assert!(guess.is_only_plausible());
    assert_eq!(known_repairs(&[&failure], &after_a_commit(&files, "net.py", &format!("{four}\n\n{six}"))), []);
}

#[test]
fn a_renamed_fixture_is_followed_into_every_test() {
    let old = "import pytest\n\n\n@pytest.fixture\ndef cart():\n    return [1]\n";
    let tests =
        "def test_a(cart):\n    assert cart == [1]\n\n\ndef test_b(tmp_path, cart):\n    assert len(cart) == 1\n";
    let code = after_a_commit(&[("conftest.py", &old.replace("cart", "basket")), (TEST, tests)], "conftest.py", old);
    let said = "FixtureLookupError: fixture 'cart' not found";
    check_repair(&code, said, 1, &tests.replace("cart", "basket"));
    let repair = known_repairs(&[&error(said, TEST, 1)], &code).remove(0);
    assert_eq!(
        (repair.is_only_plausible(), &*repair.explanation),
        (false, "the fixture cart is now basket (4 places)")
    );
}
