"""Captions as numbers: each word's place in a vocabulary, counted from 1, and then zeros."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

MAX_WORDS = 32
MAX_VOCABULARY = 20_000


def words_of(caption: str) -> list[str]:
    """A caption's first `MAX_WORDS` words, without case or punctuation.

    Example:
        >>> words_of("A red, long-tailed bird.")
        ['a', 'red', 'long', 'tailed', 'bird']
    """
    folded = unicodedata.normalize("NFKC", caption).casefold()
    # To a regular expression, a combining mark is no part of a word.
    spaced = re.sub(
        r"[\W_]", lambda c: c[0] if unicodedata.category(c[0])[0] == "M" else " ", folded
    )
    return spaced.split()[:MAX_WORDS]


def vocabulary_of(captions: np.ndarray) -> tuple[str, ...]:
    """The commonest words, in alphabetical order."""
    counts = Counter(word for caption in captions.ravel().tolist() for word in words_of(caption))
    return tuple(sorted(word for word, _ in counts.most_common(MAX_VOCABULARY)))


def tokenize(captions: np.ndarray, vocabulary: Sequence[str]) -> np.ndarray:
    """Adds an axis of `MAX_WORDS` numbers. Words outside the vocabulary are left out."""
    numbers = {word: number for number, word in enumerate(vocabulary, 1)}
    distinct, places = np.unique(captions, return_inverse=True)
    tokens = np.zeros((len(distinct), MAX_WORDS), np.uint16)
    for row, caption in zip(tokens, distinct.tolist(), strict=True):
        known = [numbers[word] for word in words_of(caption) if word in numbers]
        row[: len(known)] = known
    return tokens[places.reshape(captions.shape)]


def spell(tokens: np.ndarray, vocabulary: Sequence[str]) -> str:
    """One caption's words."""
    return " ".join(vocabulary[number - 1] for number in tokens.tolist() if number)
