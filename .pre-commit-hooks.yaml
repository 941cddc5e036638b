# Both use the testcraft on PATH. An environment of pre-commit's own would hide the project's interpreter from it.
- id: testcraft-verify
  name: testcraft verify
  description: Rejects a staged pytest file with a test that fails, is unstable, or cannot fail.
  entry: testcraft verify --quiet --allow-redundant
  language: system
  files: (^|/)(test_[^/]*|[^/]*_test)\.py$
  exclude: (^|/)test_bug_[^/]*\.py$
  require_serial: true

- id: testcraft-qa
  name: testcraft qa
  description: Runs every suite before a push, and gates the coverage of the changed statements.
  entry: testcraft qa --quiet --dry-run --changed
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push]
