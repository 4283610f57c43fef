"""Names as people type them: which captions to ask Lucene for, and whether a caption names the very thing."""
