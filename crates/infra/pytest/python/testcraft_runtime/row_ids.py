"""In the search, each table counts its ids from a start of its own, so that an id is known wherever it turns up."""

FIRST_ID, IDS_PER_TABLE, LAST_ID = 730_000, 100, 760_000
