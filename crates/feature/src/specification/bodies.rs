//! Lists the code that no template can write, each piece by its address in the specification.

use super::{Body, Function, Named, Specification};

/// Whether the code is more than comments and a placeholder.
pub fn is_written(code: &str) -> bool {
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
    /// Every body, written or not, by an address such as `services.mail.functions.send`.
    pub fn bodies(&mut self) -> Vec<(String, &mut Body)> {
        let mut all = Vec::new();
        for (name, service) in self.services.iter_mut() {
            all.extend(functions(format!("services.{name}.functions"), &mut service.functions));
            all.extend(tests(format!("services.{name}"), &mut service.tests));
        }
        all.extend(
            self.middleware.iter_mut().map(|(name, middleware)| (format!("middleware.{name}"), &mut middleware.code)),
        );
        for (name, module) in self.api.iter_mut() {
            let endpoints = module.endpoints.iter_mut();
            all.extend(endpoints.map(|(endpoint_name, endpoint)| {
                (format!("api.{name}.endpoints.{endpoint_name}"), &mut endpoint.code)
            }));
            all.extend(tests(format!("api.{name}"), &mut module.tests));
        }
        let guarded = self.resources.iter_mut().filter(|(_, resource)| !resource.middleware.is_empty());
        all.extend(
            guarded.map(|(name, resource)| (format!("resources.{name}.test_headers"), &mut resource.test_headers)),
        );
        for (name, context) in self.contexts.iter_mut() {
            all.extend(functions(format!("contexts.{name}.actions"), &mut context.actions));
        }
        for (name, component) in self.components.iter_mut() {
            all.push((format!("components.{name}"), &mut component.code));
            all.extend(tests(format!("components.{name}"), &mut component.tests));
        }
        all
    }

    /// The code that may stand at the top of a file, and need not.
    pub fn helpers(&mut self) -> Vec<(String, &mut Body)> {
        let services =
            self.services.iter_mut().map(|(name, service)| (format!("services.{name}.helpers"), &mut service.helpers));
        let modules = self.api.iter_mut().flat_map(|(name, module)| {
            [
                (format!("api.{name}.helpers"), &mut module.helpers),
                (format!("api.{name}.test_helpers"), &mut module.test_helpers),
            ]
        });
        services.chain(modules).collect()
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
