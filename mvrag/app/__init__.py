"""The page and the HTTP API of `mvrag serve`."""
