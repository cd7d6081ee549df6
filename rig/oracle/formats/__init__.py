"""Each format as SQL: its columns, and each value as text or as JSON, with nothing coerced."""
