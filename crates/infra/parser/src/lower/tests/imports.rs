//! Imports and exports in the map.

use testcraft_domain::RepoPath;
use testcraft_map::model::{ImportTarget, Loading, ProjectMap};

use super::{codebase, files, map, same, unknowns};

fn imports(map: &ProjectMap, path: &str) -> Vec<String> {
    let line = |import: &testcraft_map::model::Import| {
        let target = match &import.target {
            ImportTarget::Files(files) => files.iter().map(RepoPath::as_str).collect::<Vec<_>>().join(","),
            other => format!("{other:?}"),
        };
        format!(
            "{} {target} {}",
            import.line,
            if import.loading == Loading::Eager { String::new() } else { format!("{:?}", import.loading) }
        )
    };
    map.files[&RepoPath::new(path).unwrap()].imports.iter().map(line).collect()
}

fn exports(map: &ProjectMap, path: &str) -> Vec<String> {
    let exports = &map.files[&RepoPath::new(path).unwrap()].exports;
    exports
        .iter()
        .map(|export| {
            format!("{} {:?} {}", export.name, export.kind, export.origin.as_ref().map_or("", RepoPath::as_str))
        })
        .collect()
}

#[test]
fn python_finds_modules_as_the_interpreter_does() {
    let map = map(r#"
        --- requirements.txt
        PyYAML
        alembic
        --- src/shop/__init__.py
        from .cart import Cart
        VERSION = 1
        --- src/shop/cart.py
        import json, yaml, numpy
        from . import tax, VERSION
        from shop.parts import wheel
        import shop.gone
        from alembic import op
        "import shop.tax"
        if TYPE_CHECKING:
            from .tax import Rate
        def late(name):
            import shop.parts.wheel as wheel
            return importlib.import_module(name)
        class Cart: ...
        --- src/shop/tax.py
        --- src/shop/json.py
        --- src/shop/parts/wheel.py
        --- alembic/env.py
        --- tools/run.py
        import helper, shop
        --- tools/helper.py"#);
    let expected = [
        "1 External",
        "1 External",
        "1 Undeclared",
        "2 src/shop/tax.py",
        "2 src/shop/__init__.py",
        "3 src/shop/parts/wheel.py",
        "4 Missing",
        "5 External",
        "8 src/shop/tax.py Types",
        "10 src/shop/parts/wheel.py Lazy",
        "11 Unknown Lazy",
    ];
    same(imports(&map, "src/shop/cart.py"), &expected);
    same(imports(&map, "tools/run.py"), &["1 tools/helper.py", "1 src/shop/__init__.py"]);
    same(exports(&map, "src/shop/__init__.py"), &["Cart Class src/shop/cart.py", "VERSION Value"]);
    same(unknowns(&map), &["src/shop/cart.py:11 the module's name is computed"]);
}

#[test]
fn scripts_are_found_through_endings_settings_and_workspaces() {
    let map = map(r##"
        --- tsconfig.base.json
        { /* shared */ "compilerOptions": { "baseUrl": ".", "paths": { "@/*": ["web/nowhere/*", "web/src/*"], }, }, }
        --- web/tsconfig.json
        { "extends": "../tsconfig.base" }
        --- web/package.json
        { "dependencies": { "react": "19" }, "imports": { "#log": "./src/log.ts" } }
        --- packages/kit/package.json
        { "name": "@acme/kit", "exports": { ".": { "import": "./dist/index.js" }, "./*": "./src/*.ts" } }
        --- packages/kit/src/index.ts
        --- packages/kit/src/dates.ts
        --- web/src/log.ts
        --- web/src/log.js
        --- web/src/style.css
        --- web/src/parts/index.tsx
        --- web/src/main.ts
        import { a } from './log.js';
        import b from '@/parts';
        import './style.css?inline';
        import * as kit from '@acme/kit';
        export * from '@acme/kit/dates';
        import type { T } from '#log';
        import React from 'react';
        import fs from 'node:fs';
        import left from 'left-pad';
        import gone from '@/gone';
        const late = () => import('web/src/log');
        const named = require(`./${a}`);
        import { Shape } from './parts/';
        let shape: Shape;"##);
    let expected = [
        "1 web/src/log.ts",
        "2 web/src/parts/index.tsx",
        "3 web/src/style.css",
        "4 packages/kit/src/index.ts",
        "5 packages/kit/src/dates.ts",
        "6 web/src/log.ts Types",
        "7 External",
        "8 External",
        "9 Undeclared",
        "10 Missing",
        "11 web/src/log.ts Lazy",
        "12 Unknown",
        "13 web/src/parts/index.tsx Types",
    ];
    same(imports(&map, "web/src/main.ts"), &expected);
}

const BARRELS: &str = "
        --- a.ts
        export default function make() {}
        export const { one, two: [second] } = load(), three = 3;
        export interface Shape {}
        export enum Colour { Red }
        export namespace Inner { export const hidden = 1; }
        class Own {}
        export { Own as Renamed };
        --- b.ts
        export * from './a';
        export * from './index';
        --- index.ts
        export * from './b';
        export { default as make } from './a';
        export * as all from './a';
        --- open.ts
        export * from 'elsewhere';
        --- common.js
        function first() {}
        module.exports = { first, second: 2 };
        --- star.py
        from lazy import *
        --- lazy.py
        def __getattr__(name): ...";

#[test]
fn reexports_lead_to_the_file_that_defines_the_name() {
    let map = map(BARRELS);
    let expected = [
        "Colour Value a.ts",
        "Inner Value a.ts",
        "Renamed Class a.ts",
        "Shape Type a.ts",
        "one Value a.ts",
        "second Value a.ts",
        "three Value a.ts",
        "make Function a.ts",
        "all Value a.ts",
    ];
    same(exports(&map, "index.ts"), &expected);
    same(exports(&map, "common.js"), &["default Value", "first Function", "second Value"]);
}

#[test]
fn an_export_is_absent_only_where_all_are_seen() {
    let codebase = codebase(&files(BARRELS));
    for (path, name, expected) in [
        ("index.ts", "Renamed", Some(true)),
        ("index.ts", "default", Some(false)),
        ("index.ts", "hidden", Some(false)),
        ("open.ts", "anything", None),
        ("common.js", "second", Some(true)),
        ("common.js", "third", Some(false)),
        ("star.py", "anything", None),
        ("gone.py", "anything", Some(false)),
    ] {
        assert_eq!(testcraft_map::exports(&codebase, &RepoPath::new(path).unwrap(), name), expected, "{path} {name}");
    }
}

#[test]
fn only_imports_that_happen_on_loading_make_a_cycle() {
    let map = map("
        --- a.py
        import b
        --- b.py
        import c, d
        --- c.py
        import a
        --- d.py
        def late():
            import a
        --- x.ts
        import { y } from './y';
        export const x = y;
        --- y.ts
        import type { x } from './x';");
    same(
        map.cycles.iter().map(|files| files.iter().map(RepoPath::as_str).collect::<Vec<_>>().join(" ")),
        &["a.py b.py c.py"],
    );
}

#[test]
fn go_imports_every_file_of_a_package_but_its_tests() {
    let map = map(r#"
        --- svc/go.mod
        module example.com/shop
        --- svc/main.go
        package main
        import (
            "fmt"
            st "example.com/shop/store"
            "example.com/shop/gone"
            "example.com/shopping"
        )
        --- svc/store/a.go
        package store
        type Store struct{}
        func (s *Store) Get() {}
        func Open() {}
        func closed() {}
        --- svc/store/b.go
        package store
        --- svc/store/a_test.go
        package store"#);
    same(imports(&map, "svc/main.go"), &["3 External", "4 svc/store/a.go,svc/store/b.go", "5 Missing", "6 External"]);
    same(exports(&map, "svc/store/a.go"), &["Store Class", "Open Function"]);
}
