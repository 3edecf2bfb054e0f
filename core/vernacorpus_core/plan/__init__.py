"""The coverage plan: its schema, its loader, and locales."""
