use super::{User, assert_tests_only};
use crate::project::{assert_has, assert_lacks, environment};

#[test]
fn what_native_code_tries_and_shrugs_off_is_seen() {
    let user = User::with("native_calls");
    let ran = user.generate(&["-v"]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_chores.py");
    assert_tests_only(&tests, &["harmless("], &["forget", "lock_away", "sweep", "ping", "archive"]);
    for reason in ["to ~/.notes/today.txt", "starts another program", "uses the network"] {
        assert_has(&ran.stderr, reason);
    }
}

#[test]
fn nothing_is_left_to_happen_later_and_a_fixed_temporary_name_is_not_a_tests_own() {
    let user = User::with("late_effects");
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_jobs.py");
    assert_tests_only(&tests, &["harmless("], &["clean_up_at_exit", "clean_up_soon", "in_the_pool", "reset_spool"]);
}

#[test]
fn a_database_that_conftest_has_had_opened_is_not_a_tests_own() {
    let user = User::with("open_database");
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_orders.py");
    assert_tests_only(&tests, &["harmless("], &["cancel_all"]);
}

#[test]
fn a_service_that_a_module_tries_as_conftest_imports_it_is_noticed() {
    let user = User::with("open_database");
    let port = user.database.local_addr().unwrap().port();
    let source = format!("import socket\nIS_UP = socket.socket().connect_ex(('127.0.0.1', {port})) == 0\n");
    user.project.write("orders.py", source + "def flush():\n    return 'flushed'\n");
    user.project.run(&["generate"]).prints("uses the network");
    assert!(!user.project.root.join("tests/test_orders.py").exists());
}

#[test]
fn what_only_the_real_settings_switch_on_is_seen() {
    let user = User::with("strict_settings");
    user.project.write("shop.ini", "[shop]\nfolder = ~/.notes\n");
    user.generate(&["cleaning.py"]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_cleaning.py");
    assert_tests_only(&tests, &["harmless("], &["tidy"]);
}

#[test]
fn folders_from_settings_and_variables_are_pointed_at_tmp_path() {
    let user = User::with("folders_of_settings");
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_storage.py");
    let redirects = [
        "\"storage.UPLOADS\", tmp_path",
        "\"storage.settings.export_dir\", str(tmp_path)",
        "setenv(\"HOME\", str(tmp_path))",
    ];
    assert_tests_only(&tests, &[&redirects[..], &["drop_uploads()", "drop_exports()", "drop_cache()"]].concat(), &[]);
}

#[test]
fn a_redirection_that_an_existing_test_undoes_is_noticed_in_the_whole_suite() {
    let user = User::with("cached_home");
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_notes.py");
    assert_tests_only(&tests, &["harmless("], &["wipe"]);
}

#[test]
fn nothing_that_is_derived_from_a_private_value_is_recorded() {
    let user = User::with("derived_secrets");
    user.project.write("accounts.json", r#"{"zebra": {"plan": "gold"}}"#);
    std::fs::write(user.home.join("licence"), "zebra ltd").unwrap();
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_client.py");
    assert_tests_only(&tests, &["harmless("], &["fingerprint", "strength", "YXBpOnRyYWNr"]);
}

#[test]
fn what_differs_between_machines_is_pinned_or_not_asserted() {
    let user = User::with("this_machine").using("SHOP_REGION", "north");
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("default"), "tests/test_about.py");
    let unwanted = ["host(", "cores(", "runtime(", "age(", "bucket(", "red(", "checkout(", "empty"];
    assert_tests_only(&tests, &["harmless(", "pages(", "setattr(\"about.PAGE_SIZE\", 20)"], &unwanted);
}

#[test]
fn djangos_uploads_are_redirected_and_its_ids_not_asserted() {
    let user = User::with("django_site").using("VIRTUAL_ENV", environment("frameworks"));
    user.generate(&["desk/models.py"]);
    user.generate(&["--api"]);
    let tests = user.is_unharmed_by(&user.pytest("frameworks"), "tests/test_models.py");
    assert_tests_only(
        &tests,
        &["override_settings(MEDIA_ROOT=tmp_path)", "remove_attachment()", "\"draft\""],
        &["T-1"],
    );
    assert_tests_only(&user.project.read("tests/test_api.py"), &["MEDIA_ROOT", "/tidy/"], &[]);
}

#[test]
fn a_librarys_lazy_cache_costs_no_test_and_the_event_loop_stays() {
    let user = User::with("lazy_libraries").using("VIRTUAL_ENV", environment("frameworks"));
    user.generate(&[]);
    let tests = user.is_unharmed_by(&user.pytest("frameworks"), "tests/test_signup.py");
    assert_tests_only(&tests, &["greeting(", "doubled_now(", "\"own_event_loop\""], &[]);
}

#[test]
fn verify_finds_the_harmful_tests_that_are_there_already() {
    let user = User::with("written_before");
    user.project.write(".env", "API_KEY=zebra-0123\n");
    user.project.write("worker.py", "import asyncio\n\n\ndef loop():\n    return asyncio.get_event_loop()\n");
    let ran = user.project.run(&["verify", "tests/test_shop.py"]).exits(1).prints("1 of 7 tests accepted");
    assert_has(&ran.stdout, "leaves the thread without its event loop");
    assert_lacks(&ran.stdout, "::test_total\n");
    assert_lacks(&ran.stdout, "zebra");
    assert!(user.canaries.iter().all(|file| file.exists()));
}

#[test]
fn neither_a_librarys_stale_bytecode_nor_a_check_of_pythons_version_is_held_against_a_test() {
    let user = User::with("cached_home");
    let library = user.project.outside("library");
    std::fs::write(library.join("rates.py"), "VAT = 1\n").unwrap();
    let mut compiler = user.project.command(environment("default").join("bin/python").to_str().unwrap());
    assert!(compiler.args(["-m", "compileall", "-q"]).arg(&library).status().unwrap().success());
    std::fs::write(library.join("rates.py"), "VAT = 19\n").unwrap();
    // This must go the same way on the simulated machines, which have other patch releases.
    let check = "import sys\n\nassert sys.version_info < (*sys.version_info[:2], 60)\n";
    let prices = "import rates\n\n\ndef gross(net: int) -> int:\n    return net + rates.VAT\n";
    user.project.write("prices.py", format!("{check}{prices}"));
    let (before, user) = (crate::project::tree(&library), user.using("PYTHONPATH", &library));
    user.generate(&["prices.py"]).prints("tests/test_prices.py");
    assert_eq!(crate::project::tree(&library), before);
}
