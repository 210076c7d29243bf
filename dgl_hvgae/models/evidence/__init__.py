"""The default model: a retriever proposes candidates, and a reranker weighs named blocks of evidence about them."""
