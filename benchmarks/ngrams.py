"""Time medalist's n-grams against scikit-learn's vectorisers, on the same texts and n-gram ranges.

python benchmarks/ngrams.py train.csv test.csv --column text
"""

import argparse
import time

import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

from medalist.modalities.text.views import ngrams, tokens

KINDS = {
    "words 1-3": (tokens.words, 3, {"token_pattern": r"\w+|[^\w\s]"}),
    "characters 1-5": (tokens.characters, 5, {"analyzer": "char"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--column", default="text")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    texts = [text or "" for file in options.files for text in pl.read_csv(file)[options.column]]
    ngrams.learn(tokens.words(["Load the compiled kernels."]), 1, ngrams.NgramShape(2, 2))
    print(f"{len(texts):,} texts, {sum(map(len, texts)):,} characters, {options.threads} thread(s)")
    for name, (tokenise, longest, settings) in KINDS.items():
        began = time.perf_counter()
        symbols = tokens.in_chunks(tokenise, texts, options.threads)
        entries = len(ngrams.learn(symbols, len(texts), ngrams.NgramShape(longest, longest), options.threads)[1].listed)
        ours, began = time.perf_counter() - began, time.perf_counter()
        vectoriser = CountVectorizer(ngram_range=(1, longest), lowercase=False, binary=True, min_df=2, **settings)
        their_entries = vectoriser.fit_transform(texts).nnz
        theirs = time.perf_counter() - began
        print(
            f"{name}: medalist {ours:.2f} s ({entries:,} entries), "
            f"scikit-learn {theirs:.2f} s ({their_entries:,} entries), {theirs / ours:.1f}x"
        )


if __name__ == "__main__":
    main()
