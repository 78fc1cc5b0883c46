"""Finding things by their words: one set of terms, one BM25 and one rank fusion, for pages and for tools."""
