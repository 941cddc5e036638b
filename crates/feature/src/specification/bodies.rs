//! Lists the code that no template can write, each piece by its address in the specification.

use super::{Body, Function, Named, Specification};

/// Pieces of code, each with an address such as `services.mail.functions.send`.
type Addressed<'a> = Vec<(String, &'a mut Body)>;

/// Whether the code is more than comments and a placeholder.
fn is_written(code: &str) -> bool {
    let is_filler = |line: &str| {
        let words = line.to_lowercase();
        let gives_up =
            ["not implemented", "notimplemented", "not written", "todo"].iter().any(|sign| words.contains(sign));
        line.is_empty()
            || ["#", "//", "/*", "*", "import ", "from "].iter().any(|start| line.starts_with(start))
            || matches!(line, "pass" | "...")
            || gives_up && (line.starts_with("raise ") || line.starts_with("throw "))
    };
    !code.lines().map(str::trim).all(is_filler)
}

impl Specification {
    /// Every body, written or not.
    pub fn bodies(&mut self) -> Addressed<'_> {
        self.bodies_and_helpers().0
    }

    /// Every body, followed by the optional code for the top of each file.
    pub fn code(&mut self) -> Addressed<'_> {
        let (bodies, helpers) = self.bodies_and_helpers();
        bodies.into_iter().chain(helpers).collect()
    }

    fn bodies_and_helpers(&mut self) -> (Addressed<'_>, Addressed<'_>) {
        let (mut bodies, mut helpers) = (Vec::new(), Vec::new());
        for (name, service) in self.services.iter_mut() {
            bodies.extend(functions(format!("services.{name}.functions"), &mut service.functions));
            bodies.extend(tests(format!("services.{name}"), &mut service.tests));
            helpers.push((format!("services.{name}.helpers"), &mut service.helpers));
        }
        for (name, middleware) in self.middleware.iter_mut() {
            bodies.push((format!("middleware.{name}"), &mut middleware.code));
        }
        for (name, module) in self.api.iter_mut() {
            for (endpoint_name, endpoint) in module.endpoints.iter_mut() {
                bodies.push((format!("api.{name}.endpoints.{endpoint_name}"), &mut endpoint.code));
            }
            bodies.extend(tests(format!("api.{name}"), &mut module.tests));
            helpers.push((format!("api.{name}.helpers"), &mut module.helpers));
            helpers.push((format!("api.{name}.test_helpers"), &mut module.test_helpers));
        }
        for (name, resource) in self.resources.iter_mut().filter(|(_, resource)| !resource.middleware.is_empty()) {
            bodies.push((format!("resources.{name}.test_headers"), &mut resource.test_headers));
        }
        for (name, context) in self.contexts.iter_mut() {
            bodies.extend(functions(format!("contexts.{name}.actions"), &mut context.actions));
        }
        for (name, component) in self.components.iter_mut() {
            bodies.push((format!("components.{name}"), &mut component.code));
            bodies.extend(tests(format!("components.{name}"), &mut component.tests));
        }
        (bodies, helpers)
    }

    /// Treats a placeholder as a missing body, and gives each part without tests some that are still to be written.
    pub fn settle(&mut self) {
        let wanted = |name: &str| (format!("{name} does its job"), None);
        for (_, service) in self.services.iter_mut().filter(|(_, service)| service.tests.is_empty()) {
            service.tests = service.functions.names().map(wanted).collect();
        }
        for (_, module) in self.api.iter_mut().filter(|(_, module)| module.tests.is_empty()) {
            module.tests = module.endpoints.names().map(wanted).collect();
        }
        for (name, component) in self.components.iter_mut().filter(|(_, component)| component.tests.is_empty()) {
            component.tests = [wanted(name)].into_iter().collect();
        }
        for (_, body) in self.bodies() {
            body.take_if(|code| !is_written(code));
        }
    }
}

fn functions(at: String, functions: &mut Named<Function>) -> impl Iterator<Item = (String, &mut Body)> {
    functions.iter_mut().map(move |(name, function)| (format!("{at}.{name}"), &mut function.code))
}

fn tests(at: String, tests: &mut Named<Body>) -> impl Iterator<Item = (String, &mut Body)> {
    tests.iter_mut().map(move |(name, body)| (format!("{at}.tests.{name}"), body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filler_is_no_body() {
        for filler in
            ["", "# later\npass", "// TODO", "raise NotImplementedError", "throw new Error('Not implemented');"]
        {
            assert!(!is_written(filler), "{filler}");
        }
        assert!(is_written("# TODO: cache\nreturn 1") && is_written("raise HTTPException(410)"));
    }
}
