"""One reader for each tool: `read(text, request)` gives a `Stage`, or refuses with a `FormatError`."""
