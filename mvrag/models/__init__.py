"""The networks that embed pictures and texts, and the cache of their vectors."""
