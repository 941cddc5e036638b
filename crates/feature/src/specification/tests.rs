//! Tests of reading specifications.

use super::*;

const SAMPLES: [&str; 2] = [
    include_str!("../../../../fixtures/feature-specs/tasks.yaml"),
    include_str!("../../../../fixtures/feature-specs/accounts-fastify.yaml"),
];

#[test]
fn a_damaged_specification_is_refused_or_can_be_written_again() {
    testcraft_damage::check(&SAMPLES, 60, |text| {
        let Ok(specification) = Specification::read(text) else { return };
        assert_eq!(Specification::read(&specification.to_yaml().unwrap()).unwrap(), specification);
    });
}
