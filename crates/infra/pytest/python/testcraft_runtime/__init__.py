"""The part of testcraft that runs inside the project's own interpreter."""
