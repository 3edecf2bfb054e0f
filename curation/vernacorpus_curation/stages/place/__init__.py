"""The `place` stage, which assigns each document its final language and one of the plan's locales."""
