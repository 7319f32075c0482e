"""Prints the documents of the corpus that match a query, the best first."""

import sys
from pathlib import Path

from search.index import Index

CORPUS = Path(__file__).parent.parent / "corpus"

if __name__ == "__main__":
    index = Index({path.stem: path.read_text() for path in CORPUS.glob("*.txt")})
    print("\n".join(index.search(" ".join(sys.argv[1:]))))
