"""A result as a screen, as Markdown, as JSON and as files. All that came from a report or a run stays text."""
