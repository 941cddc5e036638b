use super::{User, assert_tests_only};
use crate::server::{Server, says};

const JEST: &str = "node_modules/.bin/jest";
const VITEST: &str = "node_modules/.bin/vitest run --no-cache";

fn by_a_model(user: &User, source: &str) -> String {
    let server =
        Server::new([says(&user.project.read("reply.txt"))].into_iter().chain(vec![says("No more."); 5]).collect());
    let url = format!("{}/v1", server.url);
    user.generate(&[source, "--no-engine", "--model", "openai:any", "--base-url", &url, "-v"]).stderr
        + &server.prompts().concat()
}

#[test]
fn a_models_go_tests_touch_only_their_own_folder_and_server() {
    let user = User::with("go_by_a_model");
    let said = by_a_model(&user, "shop.go");
    let tests = user.is_unharmed_by("go test -count=1 ./...", "shop_test.go");
    let unwanted = [
        "Forget",
        "SweepShared",
        "SweepIgnored",
        "SweepAssets",
        "ResetSpool",
        "Ping",
        "Shell",
        "IsLarge",
        "Since",
        "Basic",
    ];
    assert_tests_only(&tests, &["TestSweepOwnFolder", "TestFetchOwnServer"], &unwanted);
    assert_tests_only(&said, &["to ~/.notes", "uses the network", "starts another program"], &["zebra"]);
}

#[test]
fn a_go_api_gets_tests_of_what_is_harmless_and_the_same_everywhere() {
    let user = User::with("go_api");
    user.generate(&["--api"]).prints("POST /reindex writes outside a temporary folder, to ~/.notes");
    let tests = user.is_unharmed_by("go test -count=1 ./...", "api_test.go");
    assert_tests_only(
        &tests,
        &["/health", "\"status\":\"ok\""],
        &["/reindex", "/uploads", "/flush", "node", "edition", "hint"],
    );
}

#[test]
fn a_models_javascript_tests_touch_only_their_own_folder() {
    let user = User::with("js_by_a_model").using("SHOP_PURGE", "true");
    user.project.write("local.js", "exports.pass = 'zebra-0123';\n");
    let said = by_a_model(&user, "shop.js");
    let tests = user.is_unharmed_by(JEST, "__tests__/shop.test.js");
    let unwanted = ["forgets", "shared folder", "ignored folder", "pings", "a shell", "starts", "counts", "measures"];
    assert_tests_only(&tests, &["sweeps its own folder"], &unwanted);
    assert_tests_only(&said, &["such as ~/.notes", "uses the network"], &["zebra"]);
}

#[test]
fn a_javascript_api_gets_tests_of_what_is_harmless_and_the_same_everywhere() {
    let user = User::with("js_api");
    user.project.write("settings.json", r#"{"pass": "zebra-0123"}"#);
    user.generate(&["--api"]);
    let tests = user.is_unharmed_by(VITEST, "__tests__/app.api.test.js");
    let wanted = ["/health", "status: \"ok\"", r#"response.location).toBe("/news")"#, r#".toContain("News")"#];
    assert_tests_only(&tests, &wanted, &["/reindex", "/exports", "node: ", "edition", "hint"]);
}
