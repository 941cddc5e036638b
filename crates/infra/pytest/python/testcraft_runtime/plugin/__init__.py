"""pytest plugins that gather evidence about a run."""
