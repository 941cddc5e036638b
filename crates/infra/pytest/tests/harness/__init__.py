"""What the tests share: scratch projects, a client of the worker, and readable forms of its messages."""
