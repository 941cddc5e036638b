//! `fix`, through real pytest and git.

mod authors;
mod delivery;
mod failures;
mod repairs;
mod updates;
mod upgrades;

use crate::project::Project;

const ROTTEN: &str =
    "from collections import Mapping\n\n\ndef is_table(value):\n    return isinstance(value, Mapping)\n";
const TABLE_TEST: &str = "from tables import is_table\n\n\ndef test_dict():\n    assert is_table({})\n";

fn rotten() -> Project {
    Project::new(&[("tables.py", ROTTEN), ("test_tables.py", TABLE_TEST)])
}
