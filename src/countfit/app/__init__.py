"""The browser app: a local server that is a client of the public API, and the page that it serves."""
