"""Tables, migrations and queries, written once for SQLite and PostgreSQL."""
