//! The settings for models and agents.

use testcraft_domain::{RepoPath, Secrets};

/// The settings for what a model or an agent is told, and how often it is asked.
#[derive(Clone, Debug)]
pub struct Guidance {
    pub total_tokens: usize,
    pub section_chars: usize,
    pub item_chars: usize,
    pub context_as_json: bool,
    /// The folder of the project's own prompt templates.
    pub templates: RepoPath,
    /// testcraft's own templates, by file name.
    pub built_in_templates: Vec<(&'static str, &'static str)>,
    pub enrichment: Enrichment,
    /// How many surviving mutants one prompt asks about.
    pub mutation_sample: usize,
    pub seed: u64,
    pub allows_network: bool,
    /// Those of the environment. Others are learnt from the files that are read.
    pub secrets: Secrets,
    /// For the whole run.
    pub max_tokens: Option<u64>,
    pub max_output_tokens: u64,
    pub max_replans: usize,
    pub max_refinements: usize,
    /// An agent's turns on one module.
    pub max_iterations: usize,
    /// Attempts at one cause of failure.
    pub max_repairs: usize,
}

/// What the context holds beside the focal code.
#[derive(Clone, Copy, Debug)]
pub struct Enrichment {
    pub definitions: bool,
    pub related_methods: bool,
    pub examples: bool,
    pub fixtures: bool,
    pub side_effects: bool,
}

impl Default for Guidance {
    fn default() -> Self {
        Self {
            total_tokens: 60_000,
            section_chars: 24_000,
            item_chars: 1500,
            context_as_json: false,
            templates: RepoPath::root().child("testcraft-prompts"),
            built_in_templates: super::TEMPLATES.into(),
            enrichment: Enrichment {
                definitions: true,
                related_methods: true,
                examples: true,
                fixtures: true,
                side_effects: true,
            },
            mutation_sample: 20,
            seed: 1337,
            allows_network: false,
            secrets: Secrets::default(),
            max_tokens: None,
            max_output_tokens: 16_000,
            max_replans: 2,
            max_refinements: 3,
            max_iterations: 5,
            max_repairs: 3,
        }
    }
}
