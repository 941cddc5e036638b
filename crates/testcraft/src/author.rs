//! Builds the model or the agent that the settings name, and the guidance for its prompts.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use testcraft_application::{Enrichment, Error, Guidance, LlmBackend, Model};
use testcraft_domain::{Secrets, Step};
use testcraft_llm::{AcpAgent, AgentCommand, AgentSetup, HttpModel, ModelSetup};

use crate::settings::Layer;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_RETRIES: u32 = 3;
/// The API version that every gateway knows.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The model or the agent of one run.
pub(crate) enum Configured {
    Model(Arc<dyn Model + Send>),
    Agent(AcpAgent),
}

impl Configured {
    pub(crate) fn new(
        settings: &Layer,
        for_agent: impl FnOnce(AgentCommand) -> AgentSetup,
    ) -> Result<Option<Self>, Error> {
        if let Some(agent) = &settings.agent {
            return Ok(Some(Self::Agent(AcpAgent(for_agent(agent.0.clone())))));
        }
        let (models, request) = (&settings.models, &settings.request);
        let steps = [
            (Step::Generate, &models.generate),
            (Step::Plan, &models.plan),
            (Step::Refine, &models.refine),
            (Step::ManualFix, &models.manual_fix),
            (Step::Fix, &models.fix),
        ];
        let Some(model) = settings.model.as_ref().or(steps.iter().find_map(|(_, model)| model.as_ref())) else {
            return Ok(None);
        };
        let model = HttpModel::new(ModelSetup {
            model: model.0.clone(),
            by_step: steps.into_iter().filter_map(|(step, model)| Some((step, model.clone()?.0))).collect(),
            base_url: settings.base_url.clone().map(|url| url.0),
            timeout: request.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            retries: request.retries.unwrap_or(DEFAULT_RETRIES),
            anthropic_version: request.anthropic_version.clone().unwrap_or(ANTHROPIC_VERSION.to_owned()),
        });
        Ok(Some(Self::Model(Arc::new(model.map_err(Error::Unanswered)?))))
    }

    pub(crate) fn author(&self) -> LlmBackend<'_> {
        match self {
            Self::Model(model) => LlmBackend::Model(&**model),
            Self::Agent(agent) => LlmBackend::Agent(agent),
        }
    }
}

pub(crate) fn secrets() -> Secrets {
    let text = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
    Secrets::of_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
}

pub(crate) fn guidance(settings: &Layer) -> Guidance {
    let (usual, prompt, enrich, rounds) = (Guidance::default(), &settings.prompt, &settings.enrich, &settings.rounds);
    let is_on = |switch: Option<bool>| switch.unwrap_or(true);
    Guidance {
        total_tokens: prompt.total_tokens.map_or(usual.total_tokens, NonZeroUsize::get),
        section_chars: prompt.section_chars.map_or(usual.section_chars, NonZeroUsize::get),
        item_chars: prompt.item_chars.map_or(usual.item_chars, NonZeroUsize::get),
        context_as_json: prompt.context_as_json.unwrap_or(usual.context_as_json),
        templates: prompt.templates.clone().unwrap_or(usual.templates),
        built_in_templates: [
            testcraft_python::TEMPLATES,
            &usual.built_in_templates,
            testcraft_go_js::TEMPLATES,
            testcraft_http::TEMPLATES,
        ]
        .concat(),
        enrichment: Enrichment {
            definitions: is_on(enrich.definitions),
            related_methods: is_on(enrich.related_methods),
            examples: is_on(enrich.examples),
            fixtures: is_on(enrich.fixtures),
            side_effects: is_on(enrich.side_effects),
        },
        mutation_sample: settings.mutation.sample.unwrap_or(usual.mutation_sample),
        seed: settings.seed.unwrap_or(usual.seed),
        allows_network: settings.sandbox.allow.iter().any(|entry| entry == "network"),
        secrets: Secrets::default(),
        max_tokens: settings.max_tokens.map(NonZeroU64::get),
        max_output_tokens: settings.request.max_output_tokens.map_or(usual.max_output_tokens, NonZeroU64::get),
        max_replans: rounds.replans.map_or(usual.max_replans, usize::from),
        max_refinements: rounds.refinements.map_or(usual.max_refinements, usize::from),
        max_repairs: rounds.repairs.map_or(usual.max_repairs, NonZeroUsize::get),
        max_iterations: rounds.iterations.map_or(usual.max_iterations, NonZeroUsize::get),
    }
}
