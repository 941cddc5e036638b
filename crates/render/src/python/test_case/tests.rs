use insta::assert_snapshot;

use super::*;

/// `tests` are the functions, each with the number of its rows.
fn draft(source: &str, tests: &[(&str, usize)]) -> Draft {
    let rows = tests.iter().flat_map(|(name, rows)| (0..*rows).map(move |row| ((*name).to_owned(), Some(row))));
    let tests = rows.enumerate().map(|(key, (function, row))| DraftTest { key, function, row }).collect();
    Draft { source: source.to_owned(), tests, notes: Vec::new() }
}

fn class(is_django: bool) -> TestClass {
    TestClass { name: "ShopTests".into(), is_django }
}

#[test]
fn pytests_own_tools_give_way_to_the_standard_library() {
    let tests = [("test_price", 3), ("test_ratio", 1), ("test_refusal", 1), ("test_output", 1), ("test_later", 1)];
    let written =
        test_case_file(draft(include_str!("samples/plain.txt"), &tests), &class(false), &mut MethodNames::new());
    assert_snapshot!(written.source);
}

#[test]
fn fixtures_are_set_up_once_and_in_pytests_order() {
    let tests = [("test_list", 1), ("test_edit", 1)];
    let written =
        test_case_file(draft(include_str!("samples/django.txt"), &tests), &class(true), &mut MethodNames::new());
    assert_snapshot!(written.source);
}

#[test]
fn the_class_inherits_what_the_fixture_self_declares() {
    let functions = draft(include_str!("samples/inherited.txt"), &[("test_list", 1), ("test_edit", 1)]);
    assert!(needs_class(&functions) && !needs_class(&draft(include_str!("samples/django.txt"), &[])));
    assert_snapshot!(test_case_file(functions, &class(false), &mut MethodNames::new()).source);
}

#[test]
fn a_row_keeps_its_number_when_another_is_dropped() {
    // A negative value does not read as words, so these rows are numbered.
    let table = |rows| format!("@pytest.mark.parametrize('n', {rows})\ndef test_odd(n):\n    assert odd(n)\n");
    let mut names = MethodNames::new();
    test_case_file(draft(&table("[-1, -3]"), &[("test_odd", 2)]), &class(false), &mut names);
    let mut shorter = draft(&table("[-3]"), &[("test_odd", 1)]);
    shorter.tests[0].key = 1;
    let written = test_case_file(shorter, &class(false), &mut names);
    assert_eq!(written.tests, [DraftTest { key: 1, function: "ShopTests::test_odd_2".into(), row: None }]);
}

#[test]
fn a_row_keeps_its_name_when_another_is_dropped() {
    let table = |rows| format!("@pytest.mark.parametrize('n', {rows})\ndef test_odd(n):\n    assert odd(n)\n");
    let mut names = MethodNames::new();
    test_case_file(draft(&table("[1, 3]"), &[("test_odd", 2)]), &class(false), &mut names);
    let mut shorter = draft(&table("[3]"), &[("test_odd", 1)]);
    shorter.tests[0].key = 1;
    let written = test_case_file(shorter, &class(false), &mut names);
    assert_eq!(written.tests, [DraftTest { key: 1, function: "ShopTests::test_odd_with_n_3".into(), row: None }]);
    assert!(
        written.source.ends_with("    def test_odd_with_n_3(self):\n        self.assertTrue(odd(3))\n"),
        "{}",
        written.source
    );
}
