"""Describes a module to the engine and runs the cases that the engine sends."""
