use proptest::prelude::*;
use testcraft_domain::LocalSettings::{AllChanged, Nothing, OtherStandIns, StandIns};
use testcraft_domain::RepoPath;

use super::*;

const PUBLIC: [&str; 7] = ["gateway", "api_key", "default", "hosts", "port", "EUR", "name"];

fn stand_in(name: &str, text: &str, settings: LocalSettings) -> String {
    rewritten(&RepoPath::new(name).unwrap(), text, settings, &|word| PUBLIC.contains(&word))
}

/// `expected` has `…` for each made-up run of letters and digits.
#[track_caller]
fn check(name: &str, text: &str, expected: &str) {
    let pattern = regex::Regex::new(&format!("^{}$", regex::escape(expected).replace('…', "[[:alnum:]]+"))).unwrap();
    let made_up = stand_in(name, text, StandIns);
    assert!(pattern.is_match(&made_up), "{made_up}");
    for settings in [StandIns, OtherStandIns, AllChanged] {
        assert!(!stand_in(name, text, settings).to_lowercase().contains("zebra"), "{}", stand_in(name, text, settings));
    }
}

#[test]
fn a_dotenv_file_keeps_its_names_and_what_libraries_look_up() {
    check(
        ".env.local",
        "# OLD=zebra\r\nexport db_pass='Zebra 9' # zebra\r\nURL=postgres://zebra:zebra@localhost:5432/zebra\r\nDEBUG=true\r\nEMPTY=\r\n",
        "\r\nexport db_pass='… …'\r\nURL=postgres://…:…@localhost:…/…\r\nDEBUG=true\r\nEMPTY=\r\n",
    );
    check(
        ".env",
        "ZONE=Europe/Berlin\nCURRENCY=EUR\nLIMIT=250\nKEY=\"-----BEGIN KEY-----\nzebra1\nzebraZebra==\n-----END KEY-----\"\n",
        "ZONE=Europe/Berlin\nCURRENCY=EUR\nLIMIT=100\nKEY=\"-----… …-----\n…\n…==\n-----END KEY-----\"\n",
    );
}

#[test]
fn tables_keep_the_keys_that_the_project_knows() {
    check("config.ini", "[gateway]\napi_key = zebra\n[zebra]\nzebra: zebra\n", "[gateway]\napi_key = …\n[…]\n…: …\n");
    check("a.toml", "hosts = [\"zebra.com\", { name = 'zebra' }]\n", "hosts = [\"….com\", { name = '…' }]\n");
    check(
        "a.yaml",
        "hosts:\n  - name: zebra\n    port: 8080\n  - zebra\n",
        "hosts:\n  - name: …\n    port: 1000\n  - …\n",
    );
    check(
        "a.json",
        r#"{"zebra@zebra.org": {"name": "Zebra\n", "port": 80}}"#,
        r#"{"…@….org": {"name": "…\n", "port": 10}}"#,
    );
}

#[test]
fn source_keeps_its_code() {
    check(
        "local_settings.py",
        "from .base import *  # zebra\nDB = {\"default\": {\"ENGINE\": \"django.db.backends.sqlite3\", \"PASSWORD\": 'zebra'}}\n",
        "from .base import *  \nDB = {\"default\": {\"ENGINE\": \"django.db.backends.sqlite3\", \"PASSWORD\": '…'}}\n",
    );
    check(
        "local.go",
        "package a\nimport \"os\"\nconst key = `zebra` // zebra\n",
        "package a\nimport \"os\"\nconst key = `…` \n",
    );
    check(
        "local.js",
        "const a = require('./a');\nexports.b = { c: \"zebra\" };",
        "const a = require('./a');\nexports.b = { c: \"…\" };",
    );
}

#[test]
fn the_confirming_runs_get_other_values_on_the_other_side_of_a_number() {
    let [first, other, changed] = [StandIns, OtherStandIns, AllChanged]
        .map(|settings| stand_in(".env", "A=zebra\nB=250\nC=true\nD=EUR", settings));
    let [first, other, changed] = [&first, &other, &changed].map(|text| Vec::from_iter(text.lines()));
    assert_ne!(first[0].len(), other[0].len());
    assert_eq!([&first[1..], &other[1..]], [["B=100", "C=true", "D=EUR"], ["B=999", "C=true", "D=EUR"]]);
    assert_eq!(changed[1..3], ["B=999", "C=false"]);
    assert_ne!(changed[3], "D=EUR");
}

#[test]
fn the_environment_loses_its_secrets_at_once_and_the_rest_elsewhere() {
    let kept = |name, value: &str| {
        [StandIns, AllChanged, Nothing].map(|settings| variable(name, value, settings).map(|new| new == value))
    };
    assert_eq!(kept("PATH", "/nix/store/0c1bqx8v3k2m9w7z5n4p6r/bin"), [Some(true); 3]);
    assert_eq!(kept("SHOP_REGION", "north"), [Some(true), Some(false), None]);
    assert_eq!(kept("DB_PASS", "zebra"), [Some(false), Some(false), None]);
    assert_eq!(kept("HOOK", "https://example.com/x9Yk2LmN8pQr4StUv6Wz"), [Some(false), Some(false), None]);
}

proptest! {
    #[test]
    fn no_text_panics_and_no_quoted_secret_survives(before in "[ -~\n\u{e9}]{0,40}", name in "(a\\.(py|json|go|ini|yaml)|\\.env)") {
        stand_in(&name, &before, AllChanged);
        let secret: String = before.chars().filter(char::is_ascii_alphanumeric).collect();
        let made_up = stand_in(&name, &format!("password = \"Zq7{secret}Zq7\"\n"), StandIns);
        prop_assert!(!made_up.contains("Zq7"), "{made_up}");
    }
}

#[test]
fn a_colleague_has_another_stage_level_and_zone() {
    let made_up = stand_in(".env", "STAGE=development\nLEVEL=DEBUG\nZONE=Europe/Berlin\n", AllChanged);
    assert_eq!(made_up, "STAGE=production\nLEVEL=WARNING\nZONE=Asia/Kathmandu\n");
}

#[test]
fn a_file_name_may_start_with_any_letter() {
    assert_eq!(["Übersicht.pdf", "鍵"].map(|name| is_settings_file(&RepoPath::new(name).unwrap())), [false, true]);
}

#[test]
fn only_the_toolchains_own_variables_are_kept() {
    let path = "./bin:/opt/editor/0123456789abcdef0123/bin";
    assert_eq!(variable("PATH", path, Nothing).as_deref(), Some(path));
    assert_eq!(["LANGCHAIN_PROJECT", "HOMEPAGE"].map(|name| variable(name, "shop", Nothing)), [None, None]);
}
