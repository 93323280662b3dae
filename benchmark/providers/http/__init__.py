"""Models behind HTTP: vendors' APIs and users' applications."""
