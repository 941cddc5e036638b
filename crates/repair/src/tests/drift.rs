use testcraft_domain::FileChange;

use super::{TEST, check_repair, path, project};
use crate::Revision;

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
