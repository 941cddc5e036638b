"""A throwaway PostgreSQL server for the project's tests. `plugin/databases.py` decides who may use it."""
