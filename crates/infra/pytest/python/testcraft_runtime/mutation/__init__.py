"""Rewrites one module so that it reports its branches and can switch mutants on."""
